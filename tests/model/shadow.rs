//! The sequential model. Each buffer has a "shadow", a plain `Vec` to which each operation is
//! applied immediately.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use gpu_rt::ErrorKind;

use super::generate::LONGEST;

/// Returns a range of one fixed sequence of random numbers.
pub fn data(start: usize, len: usize) -> &'static [u32] {
    static NUMBERS: LazyLock<Vec<u32>> = LazyLock::new(|| {
        let mut numbers = vec![0; LONGEST + 1000];
        fastrand::Rng::with_seed(0).fill(bytemuck::cast_slice_mut(&mut numbers));
        numbers
    });
    &NUMBERS[start..][..len]
}

/// Returns a file that holds the whole sequence of [`data`].
pub fn data_file() -> &'static File {
    static FILE: LazyLock<File> = LazyLock::new(|| {
        let mut file = tempfile::tempfile().unwrap();
        (file.write_all(bytemuck::cast_slice(data(0, LONGEST + 1000)))).unwrap();
        file
    });
    &FILE
}

/// The change that host code makes to elements. It does not commute with the other operations, so a
/// wrong order shows.
pub fn stir(values: &mut [u32]) {
    values.reverse();
    values.iter_mut().take(1).for_each(|first| *first ^= 0x55);
}

pub struct State {
    /// The elements. For a growable buffer, this has the maximum length.
    pub values: Vec<u32>,
    /// For each element, whether it is tainted: it depends on failed work. This vector's length is
    /// the buffer's current length.
    pub is_tainted: Vec<bool>,
    /// If a guard is held or was forgotten, whether it is a write guard.
    pub guard: Option<bool>,
}

/// The model of one buffer. Graphs and the buffer's parts share it, as they share its memory.
#[derive(Clone)]
pub struct Shadow(Arc<Mutex<State>>);

impl Shadow {
    pub fn new(len: usize) -> Self {
        Self(Arc::new(Mutex::new(State {
            values: vec![0; len],
            is_tainted: vec![false; len],
            guard: None,
        })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

/// A range of a shadow.
#[derive(Clone)]
pub struct Part(pub Shadow, pub Range<usize>);

impl Part {
    pub fn values(&self) -> Vec<u32> {
        self.0.state().values[self.1.clone()].to_vec()
    }

    fn change(&self, change: impl FnOnce(&mut [u32])) {
        change(&mut self.0.state().values[self.1.clone()]);
    }

    pub fn is_tainted(&self) -> bool {
        self.0.state().is_tainted[self.1.clone()].contains(&true)
    }

    fn set_tainted(&self, is_tainted: bool) {
        self.0.state().is_tainted[self.1.clone()].fill(is_tainted);
    }

    /// Returns the error that a host read should give, if no guard conflicts with the read.
    pub fn failure(&self) -> Option<ErrorKind> {
        self.is_tainted().then_some(ErrorKind::Callback)
    }

    /// Returns this range, extended to the buffer's current end if `has_grown`.
    fn grown(&self, has_grown: bool) -> Self {
        let end = has_grown.then(|| self.0.state().is_tainted.len());
        Self(self.0.clone(), self.1.start..end.unwrap_or(self.1.end))
    }

    /// Returns the error that an access should give because of a guard.
    pub fn refusal(&self, writes: bool) -> Option<ErrorKind> {
        let is_guarded = self.0.state().guard.is_some_and(|write| write || writes);
        (is_guarded && !self.1.is_empty()).then_some(ErrorKind::HostAccess)
    }
}

/// The values that a reading callback saw, each time that it ran.
pub type Sightings = Arc<Mutex<Vec<Vec<u32>>>>;

/// What an operation does to the model. A graph is modelled as a list of effects.
#[derive(Clone)]
pub enum Effect {
    Set(Part, &'static [u32]),
    Fill(Part, Vec<u32>),
    Copy(Part, Part),
    /// The kernel `to = 3 * from + add`. The flags, for `from` and `to`, say whether the range
    /// extends to a growable buffer's current end. That affects only taints, and not values.
    Step(Part, Part, u32, [bool; 2]),
    /// The host changes the elements with [`stir`].
    Stir(Part),
    /// A callback that was to write the elements panics, which taints them.
    Fail(Part),
    /// A callback reads the elements, and records them.
    Look(Part, Sightings),
}

impl Effect {
    /// Returns the error that the operation should give because the host holds a conflicting guard.
    pub fn refusal(&self) -> Option<ErrorKind> {
        match self {
            Self::Set(to, _) | Self::Fill(to, _) | Self::Stir(to) | Self::Fail(to) => {
                to.refusal(true)
            }
            Self::Copy(from, to) | Self::Step(from, to, ..) => {
                from.refusal(false).or(to.refusal(true))
            }
            Self::Look(from, _) => from.refusal(false),
        }
    }

    /// Returns whether the effect reaches past a growable buffer's current length.
    pub fn is_premature(&self) -> bool {
        matches!(self, Self::Step(_, to, ..) if to.1.end > to.0.state().is_tainted.len())
    }

    /// Updates which elements are tainted. A kernel need not write all of its output, so `Step`
    /// never clears a taint.
    fn pass_failures_on(&self) {
        match self {
            Self::Set(to, _) | Self::Fill(to, _) => to.set_tainted(false),
            Self::Copy(from, to) => to.set_tainted(from.is_tainted()),
            Self::Step(_, to, ..) if to.1.is_empty() => {}
            Self::Step(from, to, _, grow) => {
                let (from, to) = (from.grown(grow[0]), to.grown(grow[1]));
                to.set_tainted(from.is_tainted() || to.is_tainted());
            }
            // Taints are passed on for a whole access, so one tainted element taints the range.
            Self::Stir(to) => to.set_tainted(to.is_tainted()),
            Self::Fail(to) => to.set_tainted(true),
            Self::Look(..) => {}
        }
    }

    /// Applies the effect to the model's taints and values.
    pub fn apply(&self) {
        self.pass_failures_on();
        let set = |to: &Part, values: &[u32]| to.change(|old| old.copy_from_slice(values));
        match self {
            Self::Set(to, values) => set(to, values),
            Self::Fill(to, pattern) => set(to, &pattern.repeat(to.1.len() / pattern.len())),
            Self::Copy(from, to) => set(to, &from.values()),
            Self::Step(from, to, add, _) => {
                let step = |value: u32| value.wrapping_mul(3).wrapping_add(*add);
                set(to, &from.values().into_iter().map(step).collect::<Vec<_>>())
            }
            Self::Stir(to) => to.change(stir),
            Self::Fail(_) => {}
            // gpu-rt skips a callback whose memory is tainted.
            Self::Look(from, _) if from.is_tainted() => {}
            Self::Look(from, sightings) => sightings.lock().unwrap().push(from.values()),
        }
    }
}
