//! Tracking the device's progress through a communicator's operations.
//!
//! The device increments a counter in pinned memory before and after each launch. Reading the
//! counter needs no driver call. A driver call could be blocked by a thread that is waiting for a
//! stuck kernel. Since each launch writes the counter, `gpu-rt` also orders launches across
//! streams.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use gpu_rt::{Device, KeptMemory, PinnedBuffer, Stream};

use crate::error::Result;
use crate::sync::lock;

pub(crate) struct Progress {
    /// Locked for the whole of a launch, which serialises launches.
    counter: Mutex<PinnedBuffer<u32>>,
    /// The counter's memory again, which `wait` can use without the lock.
    kept: KeptMemory,
    /// The counter's host address.
    host_address: usize,
    /// The counter's value once every launch so far has run.
    final_count: AtomicU32,
    /// The count up to which every launch is known to have succeeded.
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
    /// The next launch is waiting for other work of this rank.
    Queued,
    /// The device is running a launch. The counter's value identifies it.
    Running(u32),
}

impl Progress {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        let mut counter = device.zeroed_pinned::<u32>(1)?;
        let host_address = counter.write()?.as_mut_ptr() as usize;
        Ok(Self {
            kept: KeptMemory::new(&counter)?,
            counter: Mutex::new(counter),
            host_address,
            final_count: AtomicU32::new(0),
            succeeded: AtomicU32::new(0),
        })
    }

    /// Runs `launch`, which queues work on `stream`, between two increments of the counter.
    /// `launch` is given the count that marks its end.
    pub(crate) fn counted(
        &self,
        stream: &Stream,
        launch: impl FnOnce(Count) -> Result<()>,
    ) -> Result<()> {
        let counter = &mut *lock(&self.counter);
        let before = self.final_count.fetch_add(2, Ordering::SeqCst);
        let end = Count(before.wrapping_add(2));
        stream.fill(&mut *counter, before.wrapping_add(1))?;
        launch(end)?;
        Ok(stream.fill(counter, end.0)?)
    }

    pub(crate) fn count(&self) -> Count {
        // SAFETY: `self` keeps the aligned counter alive. Only the device writes it, a whole word
        // at a time.
        let counter = unsafe { AtomicU32::from_ptr(self.host_address as *mut u32) };
        Count(counter.load(Ordering::SeqCst))
    }

    pub(crate) fn note_success(&self, count: Count) {
        let later = |known| count.is_at_least(Count(known)).then_some(count.0);
        let _ = (self.succeeded).fetch_update(Ordering::SeqCst, Ordering::SeqCst, later);
    }

    pub(crate) fn has_succeeded(&self, end: Count) -> bool {
        Count(self.succeeded.load(Ordering::SeqCst)).is_at_least(end)
    }

    /// Returns what the device is doing when the counter reads `count`. It is odd during a launch.
    pub(crate) fn stage_at(&self, count: Count) -> Stage {
        match count.0 {
            count if count == self.final_count.load(Ordering::SeqCst) => Stage::Idle,
            count if count % 2 == 1 => Stage::Running(count),
            _ => Stage::Queued,
        }
    }

    /// Waits for the device to finish every launch whose call has returned.
    pub(crate) fn wait(&self) -> Result<()> {
        let stream = self.kept.device().stream()?;
        stream.declare(&[self.kept.as_read()])?;
        Ok(stream.synchronize()?)
    }
}
