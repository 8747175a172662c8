//! How far the device has come with a communicator's operations.
//!
//! The device counts in pinned memory, before and after each launch. Reading that takes no call to the
//! driver, which could be held up by a thread that is waiting for the very kernel that is stuck.
//! Since each launch writes the counter, `gpu-rt` also keeps them in order across streams.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use gpu_rt::{Device, KeptMemory, PinnedBuffer, Stream};

use crate::error::Result;
use crate::sync::lock;

pub(crate) struct Progress {
    /// Its lock is one launch's turn.
    counter: Mutex<PinnedBuffer<u32>>,
    kept: KeptMemory,
    on_host: usize,
    /// What the counter will be once every launch so far has run.
    goal: AtomicU32,
    /// How far it is known to have come with no failure.
    succeeded: AtomicU32,
}

/// A value of the counter, which wraps.
#[derive(Clone, Copy)]
pub(crate) struct Count(u32);

impl Count {
    pub(crate) fn is_at_least(self, other: Self) -> bool {
        self.0.wrapping_sub(other.0).cast_signed() >= 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Idle,
    /// The next launch is behind other work of this rank.
    Queued,
    /// The device is in the launch of this number.
    Running(u32),
}

impl Progress {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        let mut counter = device.zeroed_pinned::<u32>(1)?;
        let on_host = counter.write()?.as_mut_ptr() as usize;
        Ok(Self {
            kept: KeptMemory::new(&counter)?,
            counter: Mutex::new(counter),
            on_host,
            goal: AtomicU32::new(0),
            succeeded: AtomicU32::new(0),
        })
    }

    /// Runs `launch`, which queues work on the stream, between two counts and in its turn. It is given
    /// the second.
    pub(crate) fn timed(
        &self,
        stream: &Stream,
        launch: impl FnOnce(Count) -> Result<()>,
    ) -> Result<()> {
        let counter = &mut *lock(&self.counter);
        let before = self.goal.fetch_add(2, Ordering::SeqCst);
        let end = Count(before.wrapping_add(2));
        stream.fill(&mut *counter, before.wrapping_add(1))?;
        launch(end)?;
        Ok(stream.fill(counter, end.0)?)
    }

    pub(crate) fn count(&self) -> Count {
        // SAFETY: `self` keeps the word, which only the device writes, whole.
        let counter = unsafe { AtomicU32::from_ptr(self.on_host as *mut u32) };
        Count(counter.load(Ordering::SeqCst))
    }

    pub(crate) fn note_success(&self, count: Count) {
        let later = |known| count.is_at_least(Count(known)).then_some(count.0);
        let _ = (self.succeeded).fetch_update(Ordering::SeqCst, Ordering::SeqCst, later);
    }

    pub(crate) fn has_succeeded(&self, end: Count) -> bool {
        Count(self.succeeded.load(Ordering::SeqCst)).is_at_least(end)
    }

    pub(crate) fn stage_at(&self, count: Count) -> Stage {
        match count.0 {
            count if count == self.goal.load(Ordering::SeqCst) => Stage::Idle,
            count if count % 2 == 1 => Stage::Running(count),
            _ => Stage::Queued,
        }
    }

    /// Waits for the launches that have returned.
    pub(crate) fn wait(&self) -> Result<()> {
        let stream = self.kept.device().stream()?;
        stream.declare(&[self.kept.as_read()])?;
        Ok(stream.synchronize()?)
    }
}
