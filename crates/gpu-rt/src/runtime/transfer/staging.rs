//! Large transfers of pageable memory: choosing a route and a number of threads, and keeping the
//! rings of pinned memory. `staging_ring` runs each transfer.
//!
//! For ordering, the whole transfer is one operation by the host on the buffer. It is complete when
//! the call returns.

use std::sync::{Arc, Mutex, MutexGuard};

use gpu_rt_hal::backend::{Cuboid, Home, StreamFlags};
use gpu_rt_hal::sync::{lock, try_lock};
use gpu_rt_hal::thread_pool::{self, ThreadPool, Waking};
use gpu_rt_hal::{Result, exit};

use super::enqueue::enqueue_copy;
use super::file::FileRange;
use super::staging_ring::{HostSide, Progress, RingTransfer};
use crate::runtime::access::Access;
use crate::runtime::alloc::{Allocation, Arena, Want};
use crate::runtime::context::Context;
use crate::runtime::order::{Timeline, Use};

const MAX_THREADS: usize = 16;
/// A transfer of `n * n` times this many bytes gets `n` threads.
const BYTES_FOR_ONE_THREAD: usize = 64 << 10;
/// The vendor's own staging is faster for an upload whose size, times the threads that we would
/// use, is at most this.
const MAX_VENDOR_STAGED: usize = 24 << 20;
/// The size of a large ring for each thread. All of the rings together hold at most 112 MiB.
const RING_PER_THREAD: usize = 3 << 20;
const LARGE_RINGS: usize = 2;
const SMALL_RING: usize = 4 << 20;
const SMALL_RINGS: usize = 4;

pub(super) static THREAD_POOL: ThreadPool = ThreadPool::new("gpu-rt-staging", Waking::AtOnce);

/// The rings and private streams for one device's staged transfers.
pub(crate) struct Staging {
    context: &'static Context,
    pinned: &'static Arena,
    /// The large rings, then the small ones. Each is made when a transfer first needs it.
    rings: [Mutex<Option<Ring>>; LARGE_RINGS + SMALL_RINGS],
    /// Idle streams, for uploads that need no ring.
    spare_timelines: Mutex<Vec<Arc<Timeline>>>,
}

/// Pinned memory, and the private stream that copies it. Both are idle unless a transfer holds the
/// lock on their slot.
struct Ring {
    timeline: Arc<Timeline>,
    memory: Arc<Allocation>,
}

/// Returns how many threads should copy `bytes`. Each costs a wake-up, so the number grows only as
/// the square root of the size.
pub(super) fn threads_for(bytes: usize) -> usize {
    let threads = (bytes / BYTES_FOR_ONE_THREAD).isqrt();
    let limit = if exit::is_on_this_thread() {
        1
    } else {
        MAX_THREADS
    };
    threads.clamp(1, thread_pool::cores().min(limit))
}

/// Makes later work on the memory wait for `copies`, which may still be running after a failure.
fn record_pending(access: Access<'_>, copies: Use) {
    let allocation = access.region.allocation;
    (allocation.usage().history).inherit(copies, allocation.capacity());
}

impl Staging {
    pub(crate) fn new(context: &'static Context, pinned: &'static Arena) -> Self {
        Self {
            context,
            pinned,
            rings: Default::default(),
            spare_timelines: Mutex::default(),
        }
    }

    /// Returns whether to leave an upload to the vendor's own staging, which has only one thread
    /// but wakes no others.
    pub(crate) fn is_vendor_quicker(&self, host: &Cuboid, device: &Cuboid) -> bool {
        let (bytes, threads) = (host.bytes(), threads_for(host.bytes()));
        self.context.driver.stages_uploads()
            && host.contiguous().and(device.contiguous()).is_some()
            && (threads == 1 || bytes.saturating_mul(threads) <= MAX_VENDOR_STAGED)
    }

    /// Frees the rings and streams that are not in use.
    pub(crate) fn release(&self) {
        self.rings
            .iter()
            .filter_map(try_lock)
            .for_each(|mut ring| *ring = None);
        let _timelines = std::mem::take(&mut *lock(&self.spare_timelines));
    }

    /// Uploads `host` to `device` if the access is a write, and otherwise downloads. On success,
    /// every byte of the target has been written.
    ///
    /// This waits for work that conflicts with the access, and uses none of the program's streams.
    /// If `device` is pinned memory, the host copies it directly.
    ///
    /// # Safety
    ///
    /// - The cuboids must have the same size.
    /// - `device` must lie within the access.
    /// - `host` must be ordinary host memory. During the call it must stay readable for an upload,
    ///   or writable and otherwise unused for a download.
    pub(crate) unsafe fn run(
        &self,
        host: Cuboid,
        device: Cuboid,
        access: Access<'_>,
    ) -> Result<()> {
        if host.bytes() == 0 {
            return Ok(());
        }
        access.perform_on_host(|| {
            if device.home == Home::Host {
                let (from, to) = if access.write {
                    (host, device)
                } else {
                    (device, host)
                };
                // SAFETY: both sides are host memory of one size. The caller keeps `host` valid,
                // and `perform_on_host` keeps conflicting work off `device`.
                unsafe { from.copy_on_host(to) };
                return Ok(());
            }
            if access.write
                && self.is_vendor_quicker(&host, &device)
                // SAFETY: the caller keeps `host` readable, and `perform_on_host` keeps other work
                // off `device`.
                && unsafe { self.upload_by_vendor(host, device, access)? }
            {
                return Ok(());
            }
            let host = match access.write {
                true => HostSide::Source(host),
                false => HostSide::Target(host),
            };
            // SAFETY: the caller keeps `host` valid, and `perform_on_host` keeps conflicting work
            // off `device`.
            unsafe { self.run_ring(host, device, access, &mut |_| Ok(())) }
        })
    }

    /// Like an upload by [`run`](Self::run), from a file. If that fails part-way, the target is
    /// marked as the result of failed work.
    ///
    /// # Safety
    ///
    /// `to` must not be empty, and must lie within `target`, which must be an overwrite.
    pub(crate) unsafe fn read_file(
        &self,
        file: FileRange<'_>,
        to: Cuboid,
        target: Access<'_>,
        progress: Progress<'_>,
    ) -> Result<()> {
        // SAFETY: `perform_on_host` keeps all other work off `to`.
        target.perform_on_host(|| unsafe {
            match to.home {
                Home::Host => file.read_to_host(to, progress),
                Home::Device(_) => self.run_ring(HostSide::File(file), to, target, progress),
            }
            .inspect_err(|error| target.mark_failed(error))
        })
    }

    /// Passes a transfer through a ring.
    ///
    /// # Safety
    ///
    /// The sides must have the same size, which is not zero. `host` must stay valid, and nothing
    /// that conflicts with `access` may be using `device`, which must lie within it.
    unsafe fn run_ring(
        &self,
        host: HostSide<'_>,
        device: Cuboid,
        access: Access<'_>,
        progress: Progress<'_>,
    ) -> Result<()> {
        let (mut slot, ring) = self.take_ring(device.bytes())?;
        let room = (ring.memory.address(), ring.memory.capacity());
        let threads = threads_for(device.bytes());
        // SAFETY: the caller keeps both sides valid and free of conflicting use. The slot's lock
        // reserves the ring, which is at least 4 MiB. Copies that outlast a failure are recorded
        // below, in the histories of the ring and the buffer.
        let transfer = unsafe { RingTransfer::new(host, device, &ring.timeline, room, threads) };
        if let Err(error) = transfer.run(&THREAD_POOL, progress) {
            let running = ring.timeline.at(ring.timeline.advance());
            ring.memory.usage().history.inherit(running.clone(), room.1);
            record_pending(access, running);
            return Err(error);
        }
        *slot = Some(ring);
        Ok(())
    }

    /// Uploads through the vendor's own staging, and waits. Returns false if the vendor refuses, as
    /// it may for a slice that is partly registered.
    ///
    /// # Safety
    ///
    /// The caller must meet the conditions of [`run`](Self::run), and nothing else may be using
    /// `device`.
    unsafe fn upload_by_vendor(
        &self,
        host: Cuboid,
        device: Cuboid,
        access: Access<'_>,
    ) -> Result<bool> {
        let spare = lock(&self.spare_timelines).pop();
        let timeline =
            spare.map_or_else(|| Timeline::new(self.context, StreamFlags::default()), Ok)?;
        // SAFETY: `is_vendor_quicker` found that the backend accepts pageable memory, which it has
        // read by the time it returns. If the slice happens to be pinned, the device reads it
        // later, so this waits for the stream. If that wait fails, the device has stopped.
        let is_copied = self.context.call(|driver| unsafe {
            let is_queued = enqueue_copy(driver, timeline.stream, &host, &device).is_ok();
            driver.wait_for_stream(timeline.stream).map(|()| is_queued)
        });
        match is_copied {
            Ok(_) => lock(&self.spare_timelines).push(timeline),
            Err(_) => record_pending(access, timeline.at(timeline.advance())),
        }
        is_copied
    }

    /// Takes a ring, and returns it with the locked slot to put it back in. A large transfer gets a
    /// small ring if no large one is available.
    fn take_ring(&self, bytes: usize) -> Result<(MutexGuard<'_, Option<Ring>>, Ring)> {
        let (large, small) = self.rings.split_at(LARGE_RINGS);
        if bytes > SMALL_RING
            && let Some(mut slot) = large.iter().find_map(try_lock)
            && let Ok(ring) = self.take_or_make(
                &mut slot,
                RING_PER_THREAD * thread_pool::cores().clamp(2, MAX_THREADS),
            )
        {
            return Ok((slot, ring));
        }
        let mut slot = small
            .iter()
            .find_map(try_lock)
            .unwrap_or_else(|| lock(&small[0]));
        self.take_or_make(&mut slot, SMALL_RING)
            .map(|ring| (slot, ring))
    }

    fn take_or_make(&self, slot: &mut Option<Ring>, bytes: usize) -> Result<Ring> {
        let new = || {
            Ok(Ring {
                timeline: Timeline::new(self.context, StreamFlags::default())?,
                memory: self.pin(bytes)?,
            })
        };
        slot.take().map_or_else(new, Ok)
    }

    fn pin(&self, bytes: usize) -> Result<Arc<Allocation>> {
        #[cfg(target_os = "linux")]
        if bytes > SMALL_RING
            && let Some(memory) = super::huge_pages::pin(self.pinned.pool, bytes)
        {
            return Ok(memory);
        }
        self.pinned.allocate(bytes, Want::Idle)
    }
}
