//! One staged transfer, in chunks that go round a ring of pinned memory in order.
//!
//! One thread copies memory far more slowly than the link carries it, so several copy chunks on the
//! host. Between chunks, whichever finds the link unattended queues the device's copies, each over as
//! many chunks as are ready. So the copies are few and large, and no two threads meet in the vendor's locks.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gpu_rt_hal::backend::{Cuboid, Home};
use gpu_rt_hal::sync::atomic::{AtomicUsize, Ordering};
use gpu_rt_hal::sync::{Mutex, poll_until, try_lock};
use gpu_rt_hal::thread_pool::ThreadPool;
use gpu_rt_hal::{Error, Result};
use smallvec::SmallVec;

use super::enqueue::enqueue_copy;
use super::host_copy::{self, Stores};
use crate::runtime::order::Timeline;

const PAGE: usize = 4096;
/// With many chunks for each thread, the first copy in and the last copy out cost little.
const CHUNKS_PER_THREAD: usize = 16;
/// The least and the most bytes.
const UPLOADED_CHUNK: (usize, usize) = (64 << 10, 512 << 10);
/// The most is a huge page, so that no two threads fault in the same one.
const DOWNLOADED_CHUNK: (usize, usize) = (128 << 10, 2 << 20);
const MAX_SLOTS: usize = 512;
const MAX_IN_FLIGHT: usize = 4;

pub(super) struct RingTransfer<'a> {
    host: Cuboid,
    device: Cuboid,
    is_upload: bool,
    timeline: &'a Arc<Timeline>,
    ring: usize,
    threads: usize,
    stores: Stores,
    /// Whole pages, and so whole texels.
    chunk_bytes: usize,
    /// The first chunk is this much shorter, which aligns the rest in the host's memory.
    skew: usize,
    chunks: usize,
    /// How many chunks the ring holds.
    slots: usize,

    claimed: AtomicUsize,
    /// For each slot, one more than the last chunk that the host has copied there.
    copied: [AtomicUsize; MAX_SLOTS],
    /// How many chunks the device has finished with.
    moved: AtomicUsize,
    device_copies: Mutex<DeviceCopies>,
    failure: OnceLock<Error>,
}

#[derive(Default)]
struct DeviceCopies {
    /// How many chunks the host has copied, with no gap.
    copied: usize,
    queued: usize,
    /// Each copy's tick, and the chunk after its last.
    in_flight: SmallVec<[(u64, usize); MAX_IN_FLIGHT]>,
}

impl<'a> RingTransfer<'a> {
    /// # Safety
    ///
    /// The two sides are of one size, and not empty. The ring, by address and bytes, is at least 128 KiB
    /// of pinned memory. Nothing else uses the three until the timeline's work is complete, but to read the source.
    pub(super) unsafe fn new(
        host: Cuboid,
        device: Cuboid,
        is_upload: bool,
        timeline: &'a Arc<Timeline>,
        (ring, ring_bytes): (usize, usize),
        threads: usize,
    ) -> Self {
        let bytes = host.bytes();
        let (least, most) = if is_upload {
            UPLOADED_CHUNK
        } else {
            DOWNLOADED_CHUNK
        };
        let chunk_bytes =
            ((bytes / CHUNKS_PER_THREAD).min(ring_bytes) / threads).clamp(least, most);
        let chunk_bytes = 1 << chunk_bytes.ilog2();
        let skew = host.contiguous().unwrap_or(0) % chunk_bytes / PAGE * PAGE;
        Self {
            host,
            device,
            is_upload,
            timeline,
            ring,
            threads,
            stores: Stores::best_for(bytes, threads, is_upload),
            chunk_bytes,
            skew,
            chunks: (skew + bytes).div_ceil(chunk_bytes),
            slots: (ring_bytes / chunk_bytes).min(MAX_SLOTS),
            claimed: AtomicUsize::new(0),
            copied: [const { AtomicUsize::new(0) }; MAX_SLOTS],
            moved: AtomicUsize::new(0),
            device_copies: Mutex::default(),
            failure: OnceLock::new(),
        }
    }

    /// On success the timeline is idle again.
    pub(super) fn run(self, thread_pool: &'static ThreadPool) -> Result<()> {
        self.timeline.context.call(|_| {
            // A download starts while the helpers wake.
            self.drive_device()?;
            thread_pool.run(self.threads - 1, &|| {
                if self.claimed.load(Ordering::Relaxed) < self.chunks
                    && let Err(error) = self.timeline.context.call(|_| self.copy_chunks())
                {
                    self.failure.get_or_init(|| error);
                }
            });
            self.check()?;
            self.wait_until_moved(self.chunks)
        })
    }

    fn check(&self) -> Result<()> {
        self.failure
            .get()
            .map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Their place among the transfer's bytes, and in the ring. They do not go round its end.
    fn place_of(&self, chunks: Range<usize>) -> (Range<usize>, usize) {
        let start = (chunks.start * self.chunk_bytes).max(self.skew);
        let end = (chunks.end * self.chunk_bytes - self.skew).min(self.host.bytes());
        (
            start - self.skew..end,
            self.ring + start % (self.slots * self.chunk_bytes),
        )
    }

    fn copy_chunks(&self) -> Result<()> {
        loop {
            let chunk = self.claimed.fetch_add(1, Ordering::Relaxed);
            if chunk >= self.chunks {
                return Ok(());
            }
            let (range, address) = self.place_of(chunk..chunk + 1);
            if self.is_upload {
                self.wait_until_moved((chunk + 1).saturating_sub(self.slots))?;
                // SAFETY: the device has finished with the slot's last chunk, and only this thread has this one.
                unsafe { host_copy::pack(self.host, range, address, self.stores) };
            } else {
                self.wait_until_moved(chunk + 1)?;
                // SAFETY: the chunk has arrived, and only this thread has it.
                unsafe { host_copy::unpack(address, self.host, range, self.stores) };
            }
            self.copied[chunk % self.slots].store(chunk + 1, Ordering::Release);
            self.drive_device()?;
        }
    }

    fn wait_until_moved(&self, chunks: usize) -> Result<()> {
        let is_moved = || self.moved.load(Ordering::Acquire) >= chunks;
        if is_moved() {
            return Ok(());
        }
        poll_until(|| self.drive_device().map(|()| is_moved()))
    }

    /// Notes what the device has moved, and queues what it can move next, unless another thread is doing so.
    fn drive_device(&self) -> Result<()> {
        let Some(mut device_copies) = try_lock(&self.device_copies) else {
            return self.check();
        };
        self.check()?;
        // It is noted under the lock, so that nothing more is queued after it.
        self.advance(&mut device_copies).inspect_err(|error| {
            self.failure.get_or_init(|| error.clone());
        })
    }

    fn advance(&self, device_copies: &mut DeviceCopies) -> Result<()> {
        while self.copied[device_copies.copied % self.slots].load(Ordering::Acquire)
            > device_copies.copied
        {
            device_copies.copied += 1;
        }
        let ready = match self.is_upload {
            true => device_copies.copied,
            false => self.chunks.min(device_copies.copied + self.slots),
        };
        self.timeline.poll()?;
        while let Some(&(seq, end)) = device_copies.in_flight.first()
            && seq <= self.timeline.completed()
        {
            self.moved.store(end, Ordering::Release);
            device_copies.in_flight.remove(0);
        }
        // With few in flight, an upload's chunks gather into long runs while the link is busy.
        let most_in_flight = if self.is_upload { 2 } else { MAX_IN_FLIGHT };
        while device_copies.queued < ready && device_copies.in_flight.len() < most_in_flight {
            // A download's runs start short, so that the threads soon have work, and stay short enough
            // that they soon finish with the last.
            let run = match self.is_upload {
                true => self.slots / 8,
                false => (self.slots.min(self.chunks) / 8).min(device_copies.queued.max(2)),
            };
            let end_of_ring = (device_copies.queued + 1).next_multiple_of(self.slots);
            let end = ready
                .min(device_copies.queued + run.max(1))
                .min(end_of_ring);
            self.queue(device_copies.queued..end)?;
            device_copies.in_flight.push((self.timeline.advance(), end));
            self.timeline.record_fence();
            device_copies.queued = end;
        }
        Ok(())
    }

    fn queue(&self, chunks: Range<usize>) -> Result<()> {
        let (range, address) = self.place_of(chunks);
        self.timeline.context.call(|driver| {
            for (part, packed) in self.device.parts_beside(range, Home::Host, address) {
                let (from, to) = if self.is_upload {
                    (packed, part)
                } else {
                    (part, packed)
                };
                // SAFETY: no thread touches these slots until the copy is seen to be complete, and
                // the maker of this vouches for the rest.
                unsafe { enqueue_copy(driver, self.timeline.stream, &from, &to)? };
            }
            Ok(())
        })
    }
}
