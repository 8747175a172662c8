//! The generator's random choices, which must never change, because recorded results depend on
//! them.

use crate::support::split_mix;

pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u64 {
        split_mix(&mut self.0)
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        (self.word() % u64::from(limit)) as u32
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize].clone()
    }
}
