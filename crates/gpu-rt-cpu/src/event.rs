//! Events, within a process and between processes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gpu_rt_hal::backend::{EventFlags, Ticket};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, Result};

use super::pages::SharedPages;
use super::queue::Queue;

/// Recordings on different streams can be reached out of order, so each of the latest has a slot.
const SLOTS: usize = 8191;
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

/// What the processes that share an event see.
#[repr(C)]
struct Board {
    recorded: AtomicU64,
    reached: [AtomicU64; SLOTS],
}

impl Board {
    fn slot(&self, number: u64) -> &AtomicU64 {
        &self.reached[(number % SLOTS as u64) as usize]
    }
}

#[derive(Clone)]
pub(super) enum Moment {
    /// When that many of the queue's commands have finished.
    Queued(Arc<Queue>, u64),
    /// When that recording of a shared event is reached, in whichever process.
    Shared(Arc<Event>, u64),
}

impl Moment {
    pub(super) fn is_reached(&self) -> bool {
        match self {
            Self::Queued(queue, count) => queue.has_finished(*count),
            Self::Shared(event, number) => event
                .board()
                .is_none_or(|board| board.slot(*number).load(Ordering::Acquire) >= *number),
        }
    }

    pub(super) fn wait(&self) {
        if let Self::Queued(queue, count) = self {
            return queue.wait_for(*count);
        }
        let start = Instant::now();
        while !self.is_reached() {
            std::thread::sleep((start.elapsed() / 8).min(LONGEST_PAUSE));
        }
    }
}

#[derive(Default)]
pub(super) struct Event {
    has_timing: bool,
    shared: Option<SharedPages>,
    moment: Mutex<Option<Moment>>,
    reached_at: Mutex<Option<Instant>>,
}

impl Event {
    pub(super) fn new(flags: EventFlags) -> Result<Self> {
        let shared = flags
            .is_exportable
            .then(|| SharedPages::create(size_of::<Board>()));
        Ok(Self {
            has_timing: flags.has_timing,
            shared: shared.transpose()?,
            ..Self::default()
        })
    }

    pub(super) fn import(ticket: &Ticket) -> Result<Self> {
        let pages = SharedPages::open(ticket)?;
        if pages.bytes() != size_of::<Board>() {
            return Err(Error::invalid("the handle is not an event's"));
        }
        Ok(Self {
            shared: Some(pages),
            ..Self::default()
        })
    }

    pub(super) fn ticket(&self) -> Option<Ticket> {
        self.shared.as_ref().map(SharedPages::ticket)
    }

    fn board(&self) -> Option<&Board> {
        // SAFETY: the pages have the board's size, any bytes are valid, and all access is atomic.
        self.shared
            .as_ref()
            .map(|pages| unsafe { &*(pages.address() as *const Board) })
    }

    pub(super) fn record(self: &Arc<Self>, queue: &Arc<Queue>) -> Result<()> {
        queue.take_turn()?;
        if let Some(board) = self.board() {
            let number = board.recorded.fetch_add(1, Ordering::AcqRel) + 1;
            // Nobody may be left waiting for a recording that failed.
            return queue
                .push_reach(Arc::clone(self), number)
                .inspect_err(|_| self.reach(number));
        }
        if self.has_timing {
            queue.push_reach(Arc::clone(self), 0)?;
        }
        *lock(&self.moment) = Some(queue.end());
        Ok(())
    }

    pub(super) fn reach(&self, number: u64) {
        match self.board() {
            Some(board) => _ = board.slot(number).fetch_max(number, Ordering::AcqRel),
            None => *lock(&self.reached_at) = Some(Instant::now()),
        }
    }

    /// That of its latest recording.
    pub(super) fn moment(self: &Arc<Self>) -> Option<Moment> {
        match self.board() {
            Some(board) => Some(Moment::Shared(
                Arc::clone(self),
                board.recorded.load(Ordering::Acquire),
            )),
            None => lock(&self.moment).clone(),
        }
    }

    pub(super) fn reached_at(&self) -> Option<Instant> {
        *lock(&self.reached_at)
    }
}
