//! One staged transfer, in chunks that pass in order through the *slots* of a ring of pinned
//! memory.
//!
//! One thread copies memory far more slowly than the bus carries it, so several threads copy chunks
//! between the user's memory and the ring. After each chunk, a thread tries to take the lock on
//! `DeviceCopies`. If it succeeds, it queues the device's copies, each over a *run* of the chunks
//! that are ready. So the device's copies are few and large, and no two threads contend for the
//! vendor's locks.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gpu_rt_hal::backend::{Cuboid, Home};
use gpu_rt_hal::sync::atomic::{AtomicUsize, Ordering};
use gpu_rt_hal::sync::{Mutex, poll_until, try_lock};
use gpu_rt_hal::thread_pool::ThreadPool;
use gpu_rt_hal::{Error, Result};
use smallvec::SmallVec;

use super::enqueue::enqueue_copy;
use super::file::FileRange;
use super::host_copy::{self, Stores};
use crate::runtime::order::Timeline;

const PAGE: usize = 4096;
/// Nothing overlaps the first chunk's copy into the ring or the last one's copy out. With many
/// chunks for each thread, those two copies cost little.
const CHUNKS_PER_THREAD: usize = 16;
/// The smallest and largest size of a chunk, in bytes.
const UPLOADED_CHUNK: (usize, usize) = (64 << 10, 512 << 10);
/// The largest is one huge page, so that no two threads fault in the same page.
const DOWNLOADED_CHUNK: (usize, usize) = (128 << 10, 2 << 20);
const MAX_SLOTS: usize = 512;
const MAX_IN_FLIGHT: usize = 4;

/// Is told how many of a transfer's bytes have arrived. An error ends the transfer.
pub(crate) type Progress<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

/// The side of a transfer that the host's threads read or write.
#[derive(Clone, Copy)]
pub(super) enum HostSide<'a> {
    Source(Cuboid),
    Target(Cuboid),
    File(FileRange<'a>),
}

pub(super) struct RingTransfer<'a> {
    host: HostSide<'a>,
    device: Cuboid,
    is_upload: bool,
    timeline: &'a Arc<Timeline>,
    /// The address of the ring.
    ring: usize,
    threads: usize,
    /// How the threads copy memory. The system does the copying for a file.
    stores: Stores,
    /// A multiple of the page size, so that no chunk splits a texel.
    chunk_bytes: usize,
    /// The first chunk is this much shorter, which aligns the others in the host's memory or file.
    skew: usize,
    chunks: usize,
    /// How many chunks the ring holds.
    slots: usize,

    /// How many chunks the threads have taken to copy.
    claimed: AtomicUsize,
    /// For each slot, one more than the number of the last chunk that the host has copied there,
    /// into the ring or out of it.
    copied: [AtomicUsize; MAX_SLOTS],
    /// How many chunks the device has finished with.
    moved: AtomicUsize,
    device_copies: Mutex<DeviceCopies>,
    failure: OnceLock<Error>,
}

/// The progress of the device's side. Only the thread that holds the lock on it queues copies.
#[derive(Default)]
struct DeviceCopies {
    /// How many chunks from the start the host has copied, with no gap.
    copied: usize,
    /// How many chunks have been queued for the device.
    queued: usize,
    /// For each queued copy, its sequence number and the chunk after its last.
    in_flight: SmallVec<[(u64, usize); MAX_IN_FLIGHT]>,
}

impl<'a> RingTransfer<'a> {
    /// Plans a transfer through the ring that has this address and size.
    ///
    /// # Safety
    ///
    /// - `host` and `device` must have the same size, and must not be empty.
    /// - The ring must be at least 128 KiB of pinned memory.
    /// - `host`, `device` and the ring must stay valid until the timeline's work is complete. Until
    ///   then nothing else may use them, except to read the source.
    pub(super) unsafe fn new(
        host: HostSide<'a>,
        device: Cuboid,
        timeline: &'a Arc<Timeline>,
        (ring, ring_bytes): (usize, usize),
        threads: usize,
    ) -> Self {
        let (bytes, is_upload) = (device.bytes(), !matches!(host, HostSide::Target(_)));
        let (least, most) = if is_upload {
            UPLOADED_CHUNK
        } else {
            DOWNLOADED_CHUNK
        };
        let chunk_bytes =
            ((bytes / CHUNKS_PER_THREAD).min(ring_bytes) / threads).clamp(least, most);
        let chunk_bytes = 1 << chunk_bytes.ilog2();
        let start = match host {
            HostSide::Source(side) | HostSide::Target(side) => side.contiguous().unwrap_or(0),
            // Only the offset's low bits matter.
            HostSide::File(file) => file.offset() as usize,
        };
        let skew = start % chunk_bytes / PAGE * PAGE;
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

    /// Runs the transfer. On success, the timeline is idle again. `progress` is called on this
    /// thread, after each chunk that it copies.
    pub(super) fn run(
        self,
        thread_pool: &'static ThreadPool,
        progress: Progress<'_>,
    ) -> Result<()> {
        let take_part = |progress: Progress<'_>| {
            if self.claimed.load(Ordering::Relaxed) < self.chunks
                && let Err(error) = self.timeline.context.call(|_| self.copy_chunks(progress))
            {
                self.failure.get_or_init(|| error);
            }
        };
        self.timeline.context.call(|_| {
            // Queue a download's first copies now, to run while the other threads wake.
            self.drive_device()?;
            let help = || {
                // A helper's queries must not invalidate a capture that another library has open.
                let _ = (self.timeline.context).call(|driver| driver.ignore_other_captures());
                take_part(&mut |_| Ok(()));
            };
            thread_pool.run_beside(self.threads - 1, &help, || take_part(progress));
            self.check()?;
            self.wait_until_moved(self.chunks)
        })
    }

    fn check(&self) -> Result<()> {
        self.failure
            .get()
            .map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Returns the range of the transfer's bytes that `chunks` cover, and their address in the
    /// ring. The chunks must not wrap around the ring's end.
    fn place_of(&self, chunks: Range<usize>) -> (Range<usize>, usize) {
        let start = (chunks.start * self.chunk_bytes).max(self.skew);
        let end = (chunks.end * self.chunk_bytes - self.skew).min(self.device.bytes());
        (
            start - self.skew..end,
            self.ring + start % (self.slots * self.chunk_bytes),
        )
    }

    /// One thread's loop: claims the next chunk, waits until its slot is ready, and copies it into
    /// or out of the ring.
    fn copy_chunks(&self, progress: Progress<'_>) -> Result<()> {
        loop {
            let chunk = self.claimed.fetch_add(1, Ordering::Relaxed);
            if chunk >= self.chunks {
                return Ok(());
            }
            let (range, address) = self.place_of(chunk..chunk + 1);
            self.wait_until_moved(match self.is_upload {
                true => (chunk + 1).saturating_sub(self.slots),
                false => chunk + 1,
            })?;
            // SAFETY: the device has finished with the slot, and does not use it again until
            // `copied` is stored below. Only this thread claimed the chunk. `new` requires that
            // nothing else writes a source, or uses a target.
            unsafe {
                match self.host {
                    HostSide::Source(from) => host_copy::pack(from, range, address, self.stores),
                    HostSide::Target(to) => host_copy::unpack(address, to, range, self.stores),
                    HostSide::File(file) => {
                        file.read_to_address(range.clone(), address)?;
                        let left = self.device.bytes() - range.start;
                        host_copy::finish_reading(address, range.len(), left, self.threads);
                    }
                }
            }
            self.copied[chunk % self.slots].store(chunk + 1, Ordering::Release);
            self.drive_device()?;
            let moved = self.moved.load(Ordering::Relaxed) * self.chunk_bytes;
            progress(moved.saturating_sub(self.skew).min(self.device.bytes()))?;
        }
    }

    /// Waits until the device has finished with the first `chunks` chunks, and queues more copies
    /// meanwhile.
    fn wait_until_moved(&self, chunks: usize) -> Result<()> {
        let is_moved = || self.moved.load(Ordering::Acquire) >= chunks;
        if is_moved() {
            return Ok(());
        }
        poll_until(|| self.drive_device().map(|()| is_moved()))
    }

    /// Notes which copies the device has finished and queues the next ones, unless another thread
    /// is doing so.
    fn drive_device(&self) -> Result<()> {
        let Some(mut device_copies) = try_lock(&self.device_copies) else {
            return self.check();
        };
        self.check()?;
        // A failure is stored under the lock, so that nothing more is queued after it.
        self.advance(&mut device_copies).inspect_err(|error| {
            self.failure.get_or_init(|| error.clone());
        })
    }

    /// Does the work of `drive_device`, with the lock held.
    fn advance(&self, device_copies: &mut DeviceCopies) -> Result<()> {
        while self.copied[device_copies.copied % self.slots].load(Ordering::Acquire)
            > device_copies.copied
        {
            device_copies.copied += 1;
        }
        // The device can upload the chunks that the host has filled, or download into the slots
        // that the host has emptied.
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
        // With few copies in flight, an upload's chunks gather into long runs while the bus is
        // busy.
        let most_in_flight = if self.is_upload { 2 } else { MAX_IN_FLIGHT };
        while device_copies.queued < ready && device_copies.in_flight.len() < most_in_flight {
            // A download's runs start short, so that the threads soon have work. They stay fairly
            // short, so that the threads finish soon after the last one arrives.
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

    /// Queues the device's copy of a run of chunks, which must not wrap around the ring's end.
    fn queue(&self, chunks: Range<usize>) -> Result<()> {
        let (range, address) = self.place_of(chunks);
        self.timeline.context.call(|driver| {
            for (part, packed) in self.device.parts_beside(range, Home::Host, address) {
                let (from, to) = if self.is_upload {
                    (packed, part)
                } else {
                    (part, packed)
                };
                // SAFETY: no thread touches these slots until the copy is seen to be complete.
                // `new` requires that the ring and `device` stay valid and reserved until then.
                unsafe { enqueue_copy(driver, self.timeline.stream, &from, &to)? };
            }
            Ok(())
        })
    }
}
