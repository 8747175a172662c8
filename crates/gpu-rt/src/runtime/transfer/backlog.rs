//! Bounding the pinned memory that one stream's queued uploads hold (its *backlog*), and returning
//! that memory to the vendor afterwards.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gpu_rt_hal::Result;
use gpu_rt_hal::sync::lock;

use crate::runtime::alloc::Arena;
use crate::runtime::order::{Timeline, after};
use crate::runtime::reaper::{Kind, Progress};

/// Past this backlog, an upload waits for earlier ones, as a launch waits for a full queue.
const MAX_BYTES: usize = 32 << 20;
/// A backlog up to this size stays cached, since freeing it is not worth a call to the vendor.
const KEPT_BYTES: usize = 4 << 20;
/// A larger backlog's memory is freed once the backlog has been small for this long, so a busy loop
/// keeps its memory.
const QUIET: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Backlog(Mutex<State>);

#[derive(Default)]
struct State {
    /// The pinned blocks that hold queued uploads, oldest first: the last sequence number issued
    /// before each was allocated, and its size. A block is no longer in use once the next block's
    /// number is complete.
    blocks: VecDeque<(u64, usize)>,
    bytes: usize,
    /// When the backlog was last seen to exceed `KEPT_BYTES`. It is set while a reaper task waits
    /// to free the memory.
    last_large: Option<Instant>,
}

impl State {
    /// Stops counting the blocks whose copies are complete.
    fn forget_up_to(&mut self, completed: u64, issued: u64) {
        while let Some(&(_, bytes)) = self.blocks.front()
            && self.blocks.get(1).map_or(issued, |&(seq, _)| seq) <= completed
        {
            self.bytes -= bytes;
            self.blocks.pop_front();
        }
    }
}

impl Backlog {
    /// Waits until the backlog has room for a block of `bytes`, and counts the block.
    ///
    /// If the backlog is large, returns `overflow` as the arena to allocate from. That arena's free
    /// segments go back to the vendor once the backlog has ended.
    pub(super) fn admit(
        self: &Arc<Self>,
        timeline: &Arc<Timeline>,
        overflow: &'static Arena,
        bytes: usize,
    ) -> Result<Option<&'static Arena>> {
        let mut state = lock(&self.0);
        if state.bytes + bytes > KEPT_BYTES {
            timeline.poll()?;
        }
        loop {
            state.forget_up_to(timeline.completed(), timeline.issued());
            match state.blocks.get(1) {
                Some(&(seq, _)) if state.bytes + bytes > MAX_BYTES => {
                    drop(state);
                    timeline.wait_for(seq)?;
                    state = lock(&self.0);
                }
                _ => break,
            }
        }
        state.blocks.push_back((timeline.issued(), bytes));
        state.bytes += bytes;
        // When the backlog first becomes large, start the task that frees its memory afterwards.
        if state.bytes > KEPT_BYTES && state.last_large.replace(Instant::now()).is_none() {
            let (backlog, stream) = (Arc::clone(self), Arc::downgrade(timeline));
            after(timeline.context, Kind::Watch, None, move |_| {
                let is_quiet = (stream.upgrade()).is_none_or(|stream| backlog.is_quiet(&stream));
                if !is_quiet {
                    return Progress::NotYet;
                }
                overflow.release_free_segments();
                Progress::Done
            });
        }
        Ok((state.bytes > KEPT_BYTES).then_some(overflow))
    }

    /// Returns whether the backlog has been small for `QUIET`, and if so clears `last_large`.
    fn is_quiet(&self, timeline: &Timeline) -> bool {
        let asked = timeline.poll_in_background();
        let mut state = lock(&self.0);
        state.forget_up_to(timeline.completed(), timeline.issued());
        if state.bytes > KEPT_BYTES && asked.is_ok() {
            state.last_large = Some(Instant::now());
        }
        (state.last_large.take_if(|when| when.elapsed() >= QUIET)).is_some()
    }
}
