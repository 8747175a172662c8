//! The part of an event that a stream writes when it reaches a recording.
//!
//! For an event within one process, the stream writes the time. For a *shared* event, which is
//! exportable or imported, the stream updates counters in shared memory. A shared event's
//! recordings are numbered from 1.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, Result};

use crate::memory::pages::SharedPages;

/// Recordings on different streams can be reached out of order, so each recent one has a slot.
const SLOTS: usize = 8191;
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// The memory that the processes which share an event all map.
#[repr(C)]
pub(super) struct Counters {
    /// The number of the latest recording.
    pub(super) recorded: AtomicU64,
    /// The highest recording that has been reached, among those with each remainder by `SLOTS`.
    reached: [AtomicU64; SLOTS],
}

impl Counters {
    fn slot(&self, number: u64) -> &AtomicU64 {
        &self.reached[(number % SLOTS as u64) as usize]
    }
}

pub(crate) struct Signal {
    pub(super) pages: Option<SharedPages>,
    pub(super) reached_at: Mutex<Option<Instant>>,
}

impl Signal {
    /// Creates a signal, which is shared if it is given pages for its [`Counters`].
    pub(super) fn new(pages: Option<SharedPages>) -> Result<Self> {
        if (pages.as_ref()).is_some_and(|pages| pages.bytes() != size_of::<Counters>()) {
            return Err(Error::invalid("the handle is not an event's"));
        }
        let reached_at = Mutex::default();
        Ok(Self { pages, reached_at })
    }

    pub(super) fn counters(&self) -> Option<&Counters> {
        // SAFETY: `new` has checked the size of the pages, which stay mapped while `self` lives.
        // Any bytes are valid counters, and every access to them is atomic.
        Some(unsafe { &*(self.pages.as_ref()?.address() as *const Counters) })
    }

    /// Marks recording `number` as reached. An event that is not shared stores the time instead.
    pub(super) fn reach(&self, number: u64) {
        match self.counters() {
            Some(counters) => _ = counters.slot(number).fetch_max(number, Ordering::AcqRel),
            None => *lock(&self.reached_at) = Some(Instant::now()),
        }
    }

    /// Returns whether this recording of a shared event has been reached.
    pub(super) fn has_reached(&self, number: u64) -> bool {
        (self.counters()).is_none_or(|all| all.slot(number).load(Ordering::Acquire) >= number)
    }

    /// Polls until this recording of a shared event has been reached.
    pub(super) fn wait_for(&self, number: u64) {
        let start = Instant::now();
        while !self.has_reached(number) {
            std::thread::sleep((start.elapsed() / 8).min(LONGEST_SLEEP));
        }
    }
}
