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
    pub values: Vec<u32>,
    /// Of a guard that is held or was forgotten, whether it is for writing.
    pub guard: Option<bool>,
}

/// Graphs share it, as they share the memory.
#[derive(Clone)]
pub struct Shadow(Arc<Mutex<State>>);

impl Shadow {
    pub fn new(len: usize) -> Self {
        let (values, guard) = (vec![0; len], None);
        Self(Arc::new(Mutex::new(State { values, guard })))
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
    /// `to = 3 * from + add`.
    Step(Part, Part, u32),
    Stir(Part),
    Look(Part, Sightings),
}

impl Effect {
    pub fn refusal(&self) -> Option<ErrorKind> {
        match self {
            Self::Set(to, _) | Self::Fill(to, _) | Self::Stir(to) => to.refusal(true),
            Self::Copy(from, to) | Self::Step(from, to, _) => {
                from.refusal(false).or(to.refusal(true))
            }
            Self::Look(from, _) => from.refusal(false),
        }
    }

    pub fn apply(&self) {
        let set = |to: &Part, values: &[u32]| to.change(|old| old.copy_from_slice(values));
        match self {
            Self::Set(to, values) => set(to, values),
            Self::Fill(to, pattern) => set(to, &pattern.repeat(to.1.len() / pattern.len())),
            Self::Copy(from, to) => set(to, &from.values()),
            Self::Step(from, to, add) => {
                let step = |value: u32| value.wrapping_mul(3).wrapping_add(*add);
                set(to, &from.values().into_iter().map(step).collect::<Vec<_>>())
            }
            Self::Stir(to) => to.change(stir),
            Self::Look(from, sightings) => sightings.lock().unwrap().push(from.values()),
        }
    }
}
