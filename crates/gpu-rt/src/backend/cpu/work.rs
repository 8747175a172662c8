//! What a CPU stream can do, and doing it.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::block::{Entry, Runner};
use crate::backend::driver::{Geometry, HostTask, Pattern};
use crate::crew::{self, Crew};
use crate::error::{Error, ErrorKind, Result};
use crate::process;

static CREW: Crew = Crew::new("gpu-rt-cpu");
static FAULT: OnceLock<String> = OnceLock::new();

thread_local! {
    static RUNNER: RefCell<Runner> = RefCell::default();
}

pub(super) enum Work {
    Copy {
        from: usize,
        to: usize,
        bytes: usize,
    },
    Fill {
        address: usize,
        bytes: usize,
        pattern: Pattern,
    },
    Kernel {
        entry: Entry,
        geometry: Geometry,
    },
    Host(HostTask),
    Graph(Arc<Recording>),
}

/// Work in order, each with its packed arguments.
pub(super) type Recording = Vec<(Work, Vec<u8>)>;

/// Fails once any work has faulted, as a GPU does.
pub(super) fn check_fault() -> Result<()> {
    FAULT.get().map_or(Ok(()), |fault| {
        Err(Error::new(ErrorKind::DeviceLost, fault))
    })
}

impl Work {
    /// # Safety
    ///
    /// The contract of the [`Driver`](crate::backend::driver::Driver) method that made it holds.
    pub(super) unsafe fn run(&self, arguments: &[u8]) {
        if FAULT.get().is_some() {
            return;
        }
        // SAFETY: by that contract the memory is allocated, and nothing else is using it.
        unsafe {
            match *self {
                Self::Copy { from, to, bytes } => {
                    std::ptr::copy(from as *const u8, to as *mut u8, bytes)
                }
                Self::Fill {
                    address,
                    bytes,
                    pattern,
                } => match pattern {
                    Pattern::Byte(value) => std::ptr::write_bytes(address as *mut u8, value, bytes),
                    Pattern::Half(value) => fill(address, bytes, value),
                    Pattern::Word(value) => fill(address, bytes, value),
                },
                Self::Kernel {
                    entry,
                    ref geometry,
                } => run_grid(entry, geometry, arguments),
                Self::Host(ref task) => {
                    if catch_unwind(AssertUnwindSafe(|| process::run_foreign(&**task))).is_err() {
                        FAULT.get_or_init(|| "foreign work panicked".into());
                    }
                }
                Self::Graph(ref recording) => {
                    for (work, arguments) in recording.iter() {
                        work.run(arguments);
                    }
                }
            }
        }
    }
}

/// # Safety
///
/// The memory is writable, and aligned for `T`.
unsafe fn fill<T: Copy>(address: usize, bytes: usize, value: T) {
    for index in 0..bytes / size_of::<T>() {
        // SAFETY: the element lies within the memory.
        unsafe { (address as *mut T).add(index).write(value) };
    }
}

/// # Safety
///
/// As for [`Runner::run`].
unsafe fn run_grid(entry: Entry, geometry: &Geometry, arguments: &[u8]) {
    const SHARES_PER_CORE: u64 = 16;

    let [width, height, depth] = geometry.grid.map(u64::from);
    let blocks = width * height * depth;
    let cores = crew::cores() as u64;
    let share = blocks.div_ceil(cores * SHARES_PER_CORE);
    let next = AtomicU64::new(0);
    let helpers = (blocks - 1).min(cores);
    CREW.run(helpers as usize, &|| {
        RUNNER.with_borrow_mut(|runner| {
            let claims = std::iter::repeat_with(|| next.fetch_add(share, Ordering::Relaxed));
            let claims = claims.take_while(|&first| first < blocks);
            for block in claims.flat_map(|first| first..blocks.min(first + share)) {
                let index = [
                    block % width,
                    block / width % height,
                    block / width / height,
                ];
                if let Err(fault) =
                    // SAFETY: the caller vouches for the kernel.
                    unsafe {
                        runner.run(entry, geometry, index.map(|i| i as u32), arguments)
                    }
                {
                    FAULT.get_or_init(|| fault);
                }
                if FAULT.get().is_some() {
                    return;
                }
            }
        });
    });
}
