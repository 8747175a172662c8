//! Bounding the pinned memory that one stream's queued uploads hold, and giving it back afterwards.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gpu_rt_hal::Result;
use gpu_rt_hal::sync::lock;

use crate::runtime::alloc::Arena;
use crate::runtime::order::{Timeline, after};
use crate::runtime::reaper::{Kind, Progress};

/// Past this, an upload waits for earlier ones, as a launch does for a full queue.
const MAX_BYTES: usize = 32 << 20;
/// A backlog of up to this much is not worth a call to the vendor to give back.
const KEPT_BYTES: usize = 4 << 20;
/// A loop that keeps making backlogs keeps their memory, if it pauses for less than this.
const QUIET: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Backlog(Mutex<State>);

#[derive(Default)]
struct State {
    /// The bytes of each block of snapshots, oldest first, with the last tick before it was taken. So a
    /// block is done with once the next one's tick is complete.
    blocks: VecDeque<(u64, usize)>,
    bytes: usize,
    /// When it was last seen to be large. Set while a chore waits to give its memory back.
    last_large: Option<Instant>,
}

impl State {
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
    /// Waits until there is room for a block of this size, and counts it. If the backlog is large,
    /// returns `overflow`, whose memory is then given back afterwards.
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
        if state.bytes > KEPT_BYTES && state.last_large.replace(Instant::now()).is_none() {
            let (own, stream) = (Arc::clone(self), Arc::downgrade(timeline));
            after(timeline.context, Kind::Watch, None, move |_| {
                let is_quiet = (stream.upgrade()).is_none_or(|stream| own.is_quiet(&stream));
                if !is_quiet {
                    return Progress::NotYet;
                }
                overflow.release_free_segments();
                Progress::Done
            });
        }
        Ok((state.bytes > KEPT_BYTES).then_some(overflow))
    }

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
