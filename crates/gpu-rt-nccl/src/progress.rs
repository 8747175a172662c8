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
        })
    }

    /// Runs `launch`, which queues work on the stream, between two counts and in its turn.
    pub(crate) fn timed(&self, stream: &Stream, launch: impl FnOnce() -> Result<()>) -> Result<()> {
        let counter = &mut *lock(&self.counter);
        let before = self.goal.fetch_add(2, Ordering::SeqCst);
        stream.fill(&mut *counter, before.wrapping_add(1))?;
        launch()?;
        Ok(stream.fill(counter, before.wrapping_add(2))?)
    }

    pub(crate) fn stage(&self) -> Stage {
        // SAFETY: `self` keeps the word, which only the device writes, whole.
        let counter = unsafe { AtomicU32::from_ptr(self.on_host as *mut u32) };
        match counter.load(Ordering::SeqCst) {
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
