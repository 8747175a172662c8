//! Helpers for the fault-injection scenarios: short programs that are run many times, each time
//! with a different vendor call failing. See `main.rs`.

use std::cell::RefCell;

use gpu_rt::{Device, Error, Feature, Kernel, Launch, Memory, MemoryMut, Result, Stream};
use vendor_spy::Step;

pub const KIB: usize = 1 << 10;

/// Why a scenario ended early.
pub enum Stop {
    Failed(Error),
    Skipped(String),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Outcome = Result<(), Stop>;

/// The devices that a scenario runs on, and the errors that it has met.
pub struct Rig {
    pub device: Device,
    /// A second device of the same backend, if there is one.
    pub peer: Option<Device>,
    /// The errors after which the scenario continued, usually by a retry in `twice!`.
    pub errors: RefCell<Vec<Error>>,
}

/// Makes a call, and retries it once if it fails. The scenario then continues with the same
/// objects, so its results show whether the failure damaged them.
macro_rules! twice {
    ($rig:expr, $call:expr) => {
        match $call {
            Ok(value) => value,
            Err(error) => {
                $rig.errors.borrow_mut().push(error);
                $call?
            }
        }
    };
}
pub(crate) use twice;

impl Rig {
    /// Skips the scenario if the device lacks `feature`.
    pub fn need(&self, feature: Feature) -> Outcome {
        let lacking = || Stop::Skipped(format!("the device lacks {feature:?}"));
        self.device
            .supports(feature)
            .then_some(())
            .ok_or_else(lacking)
    }

    pub fn streams(&self) -> Result<[Stream; 2]> {
        Ok([
            twice!(self, self.device.stream()),
            twice!(self, self.device.stream()),
        ])
    }

    /// Loads the kernel that [`step`] launches.
    pub fn kernel(&self) -> Result<Kernel<Step>> {
        let module = twice!(self, vendor_spy::module(&self.device));
        Ok(twice!(self, module.kernel("step")))
    }
}

/// Returns `len` seeded random numbers. They repeat with a prime period, so that data copied to a
/// wrong offset is unlikely to match.
pub fn numbers(len: usize, seed: u64) -> Vec<u32> {
    let mut block = [0; 1021];
    fastrand::Rng::with_seed(seed).fill(bytemuck::cast_slice_mut(&mut block));
    let mut numbers = block.repeat(len.div_ceil(block.len()));
    numbers.truncate(len);
    numbers
}

/// Launches a kernel that sets `to[i] = 3 * from[i] + 1` for each `i` below `len`.
pub fn step(
    stream: &Stream,
    kernel: &Kernel<Step>,
    from: impl Memory<Element = u32>,
    to: impl MemoryMut<Element = u32>,
    len: usize,
) -> Result<()> {
    // SAFETY: the scenarios pass memory of at least `len` elements.
    unsafe { stream.launch(kernel, Launch::over(len), (from, to, 3, 1, len as u32, 0)) }
}

/// What [`step`] computes.
pub fn stepped(values: &[u32]) -> Vec<u32> {
    let step = |value: &u32| value.wrapping_mul(3).wrapping_add(1);
    values.iter().map(step).collect()
}
