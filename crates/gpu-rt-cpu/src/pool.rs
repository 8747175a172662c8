//! A memory pool. It reuses a block once the stream that freed it has passed the free.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{MemoryKind, PoolAttribute, Result};

use super::device::CpuDevice;
use super::ledger;

#[derive(Default)]
pub(super) struct Pool(Mutex<State>);

#[derive(Default)]
struct State {
    /// The size of each block in use, by address.
    taken: HashMap<usize, usize>,
    /// The size and address of each other one.
    spare: BTreeSet<(usize, usize)>,
    used: u64,
    reserved: u64,
    /// The peaks, the threshold, and the flags, which change nothing here.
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

    fn trim(&mut self, keep: u64) {
        while self.reserved > keep
            && let Some((bytes, address)) = self.spare.pop_last()
        {
            self.reserved -= bytes as u64;
            // SAFETY: a spare block is not in use.
            let _ = unsafe { ledger::free(address) };
        }
    }
}

impl Pool {
    pub(super) fn take(&self, device: &CpuDevice, bytes: usize) -> Result<usize> {
        let state = &mut *lock(&self.0);
        let fitting = state
            .spare
            .range((bytes, 0)..(bytes.saturating_mul(2), 0))
            .next();
        let (bytes, address) = match fitting.copied() {
            Some(block) => block,
            None => {
                let allocate = || ledger::allocate(device, MemoryKind::Device, bytes);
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

    pub(super) fn give_back(&self, address: usize) {
        let state = &mut *lock(&self.0);
        if let Some(bytes) = state.taken.remove(&address) {
            state.used -= bytes as u64;
            state.spare.insert((bytes, address));
            state.trim(state.get(PoolAttribute::ReleaseThreshold));
        }
    }

    pub(super) fn trim(&self, keep_bytes: usize) {
        lock(&self.0).trim(keep_bytes as u64);
    }

    pub(super) fn attribute(&self, attribute: PoolAttribute) -> u64 {
        lock(&self.0).get(attribute)
    }

    pub(super) fn set_attribute(&self, attribute: PoolAttribute, value: u64) {
        let mut state = lock(&self.0);
        let value = match attribute {
            PoolAttribute::PeakUsedBytes => state.used,
            PoolAttribute::PeakReservedBytes => state.reserved,
            _ => value,
        };
        state.values.insert(attribute, value);
    }
}
