//! The buffers that were made in a capture, and which of them can be handed out again.

use std::collections::{BTreeSet, VecDeque};
use std::sync::mpsc::{self, Receiver, Sender};

use gpu_rt_hal::process;

use crate::runtime::alloc::ALIGNMENT;

/// How many of the allocations that outlived their buffers are looked at again for each request.
const RECHECKS: usize = 8;

/// Kept by a buffer that was made in a capture, to tell the capture of its drop, on any thread.
pub(crate) struct DropNotice {
    index: usize,
    capture: Sender<usize>,
}

impl Drop for DropNotice {
    fn drop(&mut self) {
        if !process::is_forked() {
            // The capture may have ended.
            let _ = self.capture.send(self.index);
        }
    }
}

pub(super) struct MadeBuffers<A> {
    /// Each allocation, with its capacity.
    all: Vec<(A, usize)>,
    notices: (Sender<usize>, Receiver<usize>),
    /// The capacity and index of each whose buffer is dropped.
    dropped: BTreeSet<(usize, usize)>,
    /// Those that something else, such as a texture, still held when they were wanted. It gives no notice.
    held: VecDeque<usize>,
}

impl<A> Default for MadeBuffers<A> {
    fn default() -> Self {
        Self {
            all: Vec::new(),
            notices: mpsc::channel(),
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

    /// The smallest that fits, of those that are free: only the capture holds them.
    pub(super) fn reuse(
        &mut self,
        bytes: usize,
        is_free: impl Fn(&A) -> bool,
    ) -> Option<(A, DropNotice)> {
        let rechecked = self.held.drain(..self.held.len().min(RECHECKS));
        let indices = self.notices.1.try_iter().chain(rechecked);
        (self.dropped).extend(indices.map(|index| (self.all[index].1, index)));
        // A small buffer that outlives the capture must not take a large one out of circulation.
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
        let capture = self.notices.0.clone();
        (self.all[index].0.clone(), DropNotice { index, capture })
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
