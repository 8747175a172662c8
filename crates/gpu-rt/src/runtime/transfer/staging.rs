//! Large transfers of ordinary memory, through a ring of pinned memory and several threads.
//!
//! The whole transfer is one operation on the buffer, and is over when the call returns.

use std::sync::{Arc, Mutex, MutexGuard};

use gpu_rt_hal::backend::{Cuboid, StreamFlags};
use gpu_rt_hal::sync::{lock, try_lock};
use gpu_rt_hal::thread_pool::{self, ThreadPool, Waking};
use gpu_rt_hal::{Result, exit};

use super::enqueue::enqueue_copy;
use super::staging_ring::RingTransfer;
use crate::runtime::access::Access;
use crate::runtime::alloc::{Allocation, Arena, Want};
use crate::runtime::context::Context;
use crate::runtime::order::{Timeline, Use};

const MAX_THREADS: usize = 16;
const BYTES_FOR_ONE_THREAD: usize = 64 << 10;
/// The vendor's own route is the quicker for an upload whose bytes, times our threads, are no more than this.
const MAX_VENDOR_STAGED: usize = 24 << 20;
/// A large ring has this much for each thread. All of the rings together hold at most 112 MiB.
const RING_PER_THREAD: usize = 3 << 20;
const LARGE_RINGS: usize = 2;
const SMALL_RING: usize = 4 << 20;
const SMALL_RINGS: usize = 4;

static THREAD_POOL: ThreadPool = ThreadPool::new("gpu-rt-staging", Waking::AtOnce);

pub(crate) struct Staging {
    context: &'static Context,
    pinned: &'static Arena,
    /// The large ones come first. Each is made when a transfer first needs it.
    rings: [Mutex<Option<Ring>>; LARGE_RINGS + SMALL_RINGS],
    /// Idle streams, for uploads that need no ring.
    spare_timelines: Mutex<Vec<Arc<Timeline>>>,
}

/// Idle, unless a transfer holds its lock.
struct Ring {
    timeline: Arc<Timeline>,
    memory: Arc<Allocation>,
}

/// Each costs a wake-up, so their number grows slowly.
fn threads_for(bytes: usize) -> usize {
    let threads = (bytes / BYTES_FOR_ONE_THREAD).isqrt();
    let most = if exit::is_on_this_thread() {
        1
    } else {
        MAX_THREADS
    };
    threads.clamp(1, thread_pool::cores().min(most))
}

/// Makes later work on the memory wait for copies that may have outlasted a failure.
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

    /// Whether an upload is best left to the vendor's own staging, which has one thread but no wake-ups.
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

    /// # Safety
    ///
    /// The two are of one size, and `device` lies within the access. `host` is ordinary memory: to
    /// be read if the access is a write, and else to be written, which on success all of it is.
    pub(crate) unsafe fn run(
        &self,
        host: Cuboid,
        device: Cuboid,
        access: Access<'_>,
    ) -> Result<()> {
        access.perform_on_host(|| {
            if access.write
                && self.is_vendor_quicker(&host, &device)
                // SAFETY: the caller vouches for the host's side, and the access for the device's.
                && unsafe { self.upload_by_vendor(host, device, access)? }
            {
                return Ok(());
            }
            let (mut slot, ring) = self.take_ring(host.bytes())?;
            let room = (ring.memory.address(), ring.memory.capacity());
            // SAFETY: the caller vouches for the host's side, the access for the device's, and the lock
            // for the ring. Copies that outlast a failure are noted in both histories below.
            let transfer = unsafe {
                RingTransfer::new(
                    host,
                    device,
                    access.write,
                    &ring.timeline,
                    room,
                    threads_for(host.bytes()),
                )
            };
            match transfer.run(&THREAD_POOL) {
                Ok(()) => *slot = Some(ring),
                Err(error) => {
                    let running = ring.timeline.at(ring.timeline.advance());
                    ring.memory.usage().history.inherit(running.clone(), room.1);
                    record_pending(access, running);
                    return Err(error);
                }
            }
            Ok(())
        })
    }

    /// False if the vendor refuses, as it may a slice that is partly registered.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run), and nothing else is using the device's side.
    unsafe fn upload_by_vendor(
        &self,
        host: Cuboid,
        device: Cuboid,
        access: Access<'_>,
    ) -> Result<bool> {
        let spare = lock(&self.spare_timelines).pop();
        let timeline =
            spare.map_or_else(|| Timeline::new(self.context, StreamFlags::default()), Ok)?;
        // SAFETY: the driver stages uploads. A slice that happens to be pinned is left to the device,
        // which is waited for, and which has stopped if that fails.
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

    /// A ring, and the place to put it back. A small one will do if no large one can be had.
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
                memory: self.pinned.allocate(bytes, Want::Idle)?,
            })
        };
        slot.take().map_or_else(new, Ok)
    }
}
