//! A stream-ordered memory pool. A block is reused once the stream that freed it has run the free.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{MemoryKind, PoolAttribute, Result};

use super::allocations;
use crate::device::CpuDevice;

#[derive(Default)]
pub(crate) struct Pool(Mutex<State>);

#[derive(Default)]
struct State {
    /// The size of each block in use, by address.
    taken: HashMap<usize, usize>,
    /// The size and address of each free block.
    spare: BTreeSet<(usize, usize)>,
    used: u64,
    reserved: u64,
    /// The peaks, the release threshold, and the reuse flags. The flags are stored but have no
    /// effect.
    values: HashMap<PoolAttribute, u64>,
}

impl State {
    fn get(&self, attribute: PoolAttribute) -> u64 {
        match attribute {
            PoolAttribute::UsedBytes => self.used,
            PoolAttribute::ReservedBytes => self.reserved,
            _ => *self
                .values
                .get(&attribute)
                .unwrap_or(&attribute.is_flag().into()),
        }
    }

    /// Frees spare blocks, largest first, until at most `keep` bytes are reserved.
    fn trim(&mut self, keep: u64) {
        while self.reserved > keep
            && let Some((bytes, address)) = self.spare.pop_last()
        {
            self.reserved -= bytes as u64;
            // SAFETY: a block becomes spare only when its stream runs the free, after all work that
            // uses it.
            let _ = unsafe { allocations::free(address) };
        }
    }
}

impl Pool {
    /// Allocates a block, reusing a spare one that is less than twice the size if there is one.
    pub(crate) fn take(&self, device: &CpuDevice, bytes: usize) -> Result<usize> {
        let state = &mut *lock(&self.0);
        let fitting = state
            .spare
            .range((bytes, 0)..(bytes.saturating_mul(2), 0))
            .next();
        let (bytes, address) = match fitting.copied() {
            Some(block) => block,
            None => {
                let allocate = || allocations::allocate(device, MemoryKind::Device, bytes);
                let address = allocate().or_else(|_| {
                    state.trim(0);
                    allocate()
                })?;
                state.reserved += bytes as u64;
                (bytes, address)
            }
        };
        state.spare.remove(&(bytes, address));
        state.taken.insert(address, bytes);
        state.used += bytes as u64;
        for (peak, now) in [
            (PoolAttribute::PeakUsedBytes, state.used),
            (PoolAttribute::PeakReservedBytes, state.reserved),
        ] {
            state.values.insert(peak, state.get(peak).max(now));
        }
        Ok(address)
    }

    pub(crate) fn release(&self, address: usize) {
        let state = &mut *lock(&self.0);
        if let Some(bytes) = state.taken.remove(&address) {
            state.used -= bytes as u64;
            state.spare.insert((bytes, address));
            state.trim(state.get(PoolAttribute::ReleaseThreshold));
        }
    }

    pub(crate) fn trim(&self, keep_bytes: usize) {
        lock(&self.0).trim(keep_bytes as u64);
    }

    pub(crate) fn attribute(&self, attribute: PoolAttribute) -> u64 {
        lock(&self.0).get(attribute)
    }

    pub(crate) fn set_attribute(&self, attribute: PoolAttribute, value: u64) {
        let mut state = lock(&self.0);
        let value = match attribute {
            PoolAttribute::PeakUsedBytes => state.used,
            PoolAttribute::PeakReservedBytes => state.reserved,
            _ => value,
        };
        state.values.insert(attribute, value);
    }
}
