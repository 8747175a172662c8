//! Reusing the memory of buffers that are created and dropped within one capture.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use gpu_rt_hal::process;
use gpu_rt_hal::sync::lock;

use crate::runtime::alloc::ALIGNMENT;

/// How many of the `held` allocations each request checks again.
const RECHECKS: usize = 8;

/// Tells a capture that a buffer created in it was dropped. The buffer holds this, and may be
/// dropped on any thread.
#[derive(Default)]
pub(crate) struct DropNotice {
    /// The buffer's index in [`MadeBuffers`], and where to send it.
    notice: Option<(usize, Arc<Mutex<Vec<usize>>>)>,
    /// Shared by the live buffers that were created in one body of a loop or a branch.
    pub(super) body: Option<Arc<()>>,
}

impl Drop for DropNotice {
    fn drop(&mut self) {
        if let Some((index, notices)) = self.notice.take().filter(|_| !process::is_forked()) {
            lock(&notices).push(index);
        }
    }
}

/// The allocations that were made in one capture. `A` is a parameter only for the tests.
pub(super) struct MadeBuffers<A> {
    /// Each allocation, with its capacity.
    all: Vec<(A, usize)>,
    /// The indices of the buffers that were dropped since the last request.
    notices: Arc<Mutex<Vec<usize>>>,
    /// The capacity and index of each allocation whose buffer has been dropped.
    dropped: BTreeSet<(usize, usize)>,
    /// Allocations whose buffer was dropped, but that something else, such as a texture, still held
    /// when they were checked. Such a holder sends no notice, so these are checked again in turn.
    held: VecDeque<usize>,
}

impl<A> Default for MadeBuffers<A> {
    fn default() -> Self {
        Self {
            all: Vec::new(),
            notices: Arc::default(),
            dropped: BTreeSet::new(),
            held: VecDeque::new(),
        }
    }
}

impl<A: Clone> MadeBuffers<A> {
    pub(super) fn add(&mut self, capacity: usize, allocation: A) -> (A, DropNotice) {
        self.all.push((allocation, capacity));
        self.hand_out(self.all.len() - 1)
    }

    /// Returns the smallest dropped allocation that fits `bytes` and that `is_free` accepts. An
    /// allocation is free if only the capture holds it.
    pub(super) fn reuse(
        &mut self,
        bytes: usize,
        is_free: impl Fn(&A) -> bool,
    ) -> Option<(A, DropNotice)> {
        let rechecked = self.held.drain(..self.held.len().min(RECHECKS));
        let indices = std::mem::take(&mut *lock(&self.notices))
            .into_iter()
            .chain(rechecked);
        (self.dropped).extend(indices.map(|index| (self.all[index].1, index)));
        // Accept at most twice the size, so that a small buffer that outlives the capture cannot
        // tie up a large allocation.
        let fitting = (bytes, 0)..=(bytes.saturating_mul(2).max(ALIGNMENT), usize::MAX);
        loop {
            let (capacity, index) = *self.dropped.range(fitting.clone()).next()?;
            self.dropped.remove(&(capacity, index));
            if is_free(&self.all[index].0) {
                return Some(self.hand_out(index));
            }
            self.held.push_back(index);
        }
    }

    fn hand_out(&self, index: usize) -> (A, DropNotice) {
        let notice = Some((index, Arc::clone(&self.notices)));
        (self.all[index].0.clone(), DropNotice { notice, body: None })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    const COUNT: usize = 1000;

    #[test]
    fn a_request_looks_at_no_live_buffer_and_at_few_held_ones() {
        for (are_dropped, most_looks) in [(false, 0), (true, (RECHECKS + 1) * COUNT)] {
            let (mut made, looks, mut live) = (MadeBuffers::default(), Cell::new(0), Vec::new());
            for id in 0..COUNT {
                let is_free = |_: &usize| {
                    looks.set(looks.get() + 1);
                    false
                };
                assert!(made.reuse(512, is_free).is_none());
                live.extend(Some(made.add(512, id)).filter(|_| !are_dropped));
            }
            assert!(looks.get() <= most_looks, "{} looks", looks.get());
        }
    }

    #[test]
    fn a_held_allocation_is_reused_once_it_is_free() {
        let mut made = MadeBuffers::default();
        (0..COUNT).for_each(|id| drop(made.add(512, id)));
        assert!(made.reuse(512, |_| false).is_none());
        let reused = (0..COUNT / RECHECKS).find_map(|_| made.reuse(512, |&id| id == COUNT - 1));
        assert_eq!(reused.map(|(id, _)| id), Some(COUNT - 1));
    }
}
