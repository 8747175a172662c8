//! The sequential model: plain `Vec`s, to which each call happens at once.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use gpu_rt::ErrorKind;

use crate::generate::LONGEST;

pub fn data(start: usize, len: usize) -> &'static [u32] {
    static NUMBERS: LazyLock<Vec<u32>> = LazyLock::new(|| {
        let mut numbers = vec![0; LONGEST + 1000];
        fastrand::Rng::with_seed(0).fill(bytemuck::cast_slice_mut(&mut numbers));
        numbers
    });
    &NUMBERS[start..][..len]
}

/// What the host does to elements that it may write. Its order with all else shows.
pub fn stir(values: &mut [u32]) {
    values.reverse();
    values.iter_mut().take(1).for_each(|first| *first ^= 0x55);
}

pub struct State {
    /// A growable buffer has all that it may grow to.
    pub values: Vec<u32>,
    /// For each element that it has now, whether failed work has left it.
    pub is_spoiled: Vec<bool>,
    /// Of a guard that is held or was forgotten, whether it is for writing.
    pub guard: Option<bool>,
}

/// Graphs share it, as they share the memory.
#[derive(Clone)]
pub struct Shadow(Arc<Mutex<State>>);

impl Shadow {
    pub fn new(len: usize) -> Self {
        Self(Arc::new(Mutex::new(State {
            values: vec![0; len],
            is_spoiled: vec![false; len],
            guard: None,
        })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

#[derive(Clone)]
pub struct Part(pub Shadow, pub Range<usize>);

impl Part {
    pub fn values(&self) -> Vec<u32> {
        self.0.state().values[self.1.clone()].to_vec()
    }

    fn change(&self, change: impl FnOnce(&mut [u32])) {
        change(&mut self.0.state().values[self.1.clone()]);
    }

    pub fn is_spoiled(&self) -> bool {
        self.0.state().is_spoiled[self.1.clone()].contains(&true)
    }

    fn spoil(&self, is_spoiled: bool) {
        self.0.state().is_spoiled[self.1.clone()].fill(is_spoiled);
    }

    /// What the host's reading it gives, if no guard is in the way.
    pub fn failure(&self) -> Option<ErrorKind> {
        self.is_spoiled().then_some(ErrorKind::Callback)
    }

    fn grown(&self, has_grown: bool) -> Self {
        let end = has_grown.then(|| self.0.state().is_spoiled.len());
        Self(self.0.clone(), self.1.start..end.unwrap_or(self.1.end))
    }

    pub fn refusal(&self, writes: bool) -> Option<ErrorKind> {
        let is_guarded = self.0.state().guard.is_some_and(|write| write || writes);
        (is_guarded && !self.1.is_empty()).then_some(ErrorKind::HostAccess)
    }
}

/// What a reading callback was shown, each time that it ran.
pub type Sightings = Arc<Mutex<Vec<Vec<u32>>>>;

#[derive(Clone)]
pub enum Effect {
    Set(Part, &'static [u32]),
    Fill(Part, Vec<u32>),
    Copy(Part, Part),
    /// `to = 3 * from + add`, and for each side whether it covers what its buffer grows by.
    Step(Part, Part, u32, [bool; 2]),
    Stir(Part),
    Fail(Part),
    Look(Part, Sightings),
}

impl Effect {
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

    /// Whether it would run past what a growable buffer has now.
    pub fn is_premature(&self) -> bool {
        matches!(self, Self::Step(_, to, ..) if to.1.end > to.0.state().is_spoiled.len())
    }

    fn pass_failures_on(&self) {
        match self {
            Self::Set(to, _) | Self::Fill(to, _) => to.spoil(false),
            Self::Copy(from, to) => to.spoil(from.is_spoiled()),
            Self::Step(_, to, ..) if to.1.is_empty() => {}
            Self::Step(from, to, _, grow) => {
                let (from, to) = (from.grown(grow[0]), to.grown(grow[1]));
                to.spoil(from.is_spoiled() || to.is_spoiled());
            }
            Self::Stir(to) => to.spoil(to.is_spoiled()),
            Self::Fail(to) => to.spoil(true),
            Self::Look(..) => {}
        }
    }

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
            Self::Look(from, _) if from.is_spoiled() => {}
            Self::Look(from, sightings) => sightings.lock().unwrap().push(from.values()),
        }
    }
}
