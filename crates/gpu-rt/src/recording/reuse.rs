//! The buffers that were made in a capture, and which of them can be handed out again.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use crate::alloc::{ALIGNMENT, Allocation};
use crate::process;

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

pub(super) struct MadeBuffers {
    all: Vec<Arc<Allocation>>,
    notices: (Sender<usize>, Receiver<usize>),
    /// The capacity and index of each whose buffer is dropped.
    dropped: BTreeSet<(usize, usize)>,
    /// Those that something else, such as a texture, still held when they were wanted. It gives no notice.
    held: VecDeque<usize>,
}

impl Default for MadeBuffers {
    fn default() -> Self {
        Self {
            all: Vec::new(),
            notices: mpsc::channel(),
            dropped: BTreeSet::new(),
            held: VecDeque::new(),
        }
    }
}

impl MadeBuffers {
    pub(super) fn add(&mut self, allocation: Arc<Allocation>) -> (Arc<Allocation>, DropNotice) {
        self.all.push(allocation);
        self.hand_out(self.all.len() - 1)
    }

    /// The smallest that fits, of those that only the capture holds. `in_steps` counts its steps' references.
    pub(super) fn reuse(
        &mut self,
        bytes: usize,
        in_steps: impl Fn(&Arc<Allocation>) -> usize,
    ) -> Option<(Arc<Allocation>, DropNotice)> {
        let rechecked = self.held.drain(..self.held.len().min(RECHECKS));
        let indices = self.notices.1.try_iter().chain(rechecked);
        (self.dropped).extend(indices.map(|index| (self.all[index].capacity(), index)));
        // A small buffer that outlives the capture must not take a large one out of circulation.
        let fitting = (bytes, 0)..=(bytes.saturating_mul(2).max(ALIGNMENT), usize::MAX);
        loop {
            let (capacity, index) = *self.dropped.range(fitting.clone()).next()?;
            self.dropped.remove(&(capacity, index));
            if Arc::strong_count(&self.all[index]) == 1 + in_steps(&self.all[index]) {
                return Some(self.hand_out(index));
            }
            self.held.push_back(index);
        }
    }

    fn hand_out(&self, index: usize) -> (Arc<Allocation>, DropNotice) {
        let capture = self.notices.0.clone();
        (Arc::clone(&self.all[index]), DropNotice { index, capture })
    }
}
