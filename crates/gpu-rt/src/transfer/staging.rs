//! Large transfers of ordinary memory, in chunks, through several threads.
//!
//! One thread copies memory far more slowly than the link carries it. So each of a few threads
//! takes a lane, which is a stream and two pinned chunks, and fills one chunk while the other is on
//! its way. The whole transfer is one operation on the buffer, and is over when the call returns.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::enqueue_copy;
use crate::access::Access;
use crate::alloc::{Allocation, Arena, Want};
use crate::backend::driver::{Cuboid, Home, StreamFlags};
use crate::context::Context;
use crate::crew::{self, Crew};
use crate::error::{Error, Result};
use crate::order::{Timeline, Use};
use crate::sync::{lock, try_lock};

const MAX_LANES: usize = 16;
const MAX_CHUNK: usize = 2 << 20;
const MIN_CHUNK: usize = 256 << 10;
const PAGE: usize = 4096;
/// With several chunks for each lane, the first copy in and the last copy out cost little.
const CHUNKS_PER_LANE: usize = 4;

static CREW: Crew = Crew::new("gpu-rt-staging");

pub(crate) struct Staging {
    context: &'static Context,
    pinned: &'static Arena,
    /// Each is made when a transfer first needs it.
    lanes: [Mutex<Option<Lane>>; MAX_LANES],
}

struct Lane {
    timeline: Arc<Timeline>,
    chunks: Arc<Allocation>,
}

/// One transfer, from which the lanes claim chunks. Each is whole pages, and so whole texels.
struct Transfer {
    host: Cuboid,
    device: Cuboid,
    bytes: usize,
    chunk_bytes: usize,
    /// The first chunk is this much shorter, so that no two threads fault in the same huge page.
    skew: usize,
    is_upload: bool,
    claimed: AtomicUsize,
}

#[derive(Default)]
struct Failures {
    /// Matters only if no other lane did the work.
    to_start: Option<Error>,
    /// With the copies that may still be running.
    midway: Vec<(Error, Use)>,
}

impl Staging {
    pub(crate) fn new(context: &'static Context, pinned: &'static Arena) -> Self {
        Self {
            context,
            pinned,
            lanes: Default::default(),
        }
    }

    /// Frees the lanes that are not in use.
    pub(crate) fn release(&self) {
        self.lanes
            .iter()
            .filter_map(try_lock)
            .for_each(|mut lane| *lane = None);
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
        let bytes = host.bytes();
        // Each lane costs a wake-up and competes for the vendor's locks, so their number grows slowly.
        let lanes = (bytes / MIN_CHUNK)
            .isqrt()
            .clamp(1, crew::cores().min(MAX_LANES));
        let chunk_bytes = (bytes / (lanes * CHUNKS_PER_LANE))
            .next_power_of_two()
            .clamp(MIN_CHUNK, MAX_CHUNK);
        let transfer = Transfer {
            host,
            device,
            bytes,
            chunk_bytes,
            skew: host.contiguous().unwrap_or(0) % chunk_bytes / PAGE * PAGE,
            is_upload: access.write,
            claimed: AtomicUsize::new(0),
        };
        access.perform_on_host(|usage| {
            let failures = Mutex::<Failures>::default();
            // SAFETY: the caller vouches for the host's side, and the access for the device's.
            CREW.run(lanes - 1, &|| unsafe {
                self.take_part(&transfer, &failures)
            });
            let Failures { to_start, midway } = std::mem::take(&mut *lock(&failures));
            let mut failure = to_start.filter(|_| transfer.has_unclaimed());
            for (error, running) in midway {
                usage
                    .history
                    .inherit(running, access.region.allocation.capacity());
                failure = Some(error);
            }
            failure.map_or(Ok(()), Err)
        })
    }

    /// # Safety
    ///
    /// Both sides of the transfer are allocated, and nothing else is using them.
    unsafe fn take_part(&self, transfer: &Transfer, failures: &Mutex<Failures>) {
        if !transfer.has_unclaimed() {
            return;
        }
        let mut slot = self
            .lanes
            .iter()
            .find_map(try_lock)
            .unwrap_or_else(|| lock(&self.lanes[0]));
        let lane = match slot.take().map_or_else(|| self.new_lane(), Ok) {
            Ok(lane) => lane,
            Err(error) => return lock(failures).to_start = Some(error),
        };
        // SAFETY: the caller vouches for the transfer, and this thread has the lane to itself.
        match self.context.call(|_| unsafe { lane.carry(transfer) }) {
            Ok(()) => *slot = Some(lane),
            Err(error) => {
                let running = lane.timeline.at(lane.timeline.advance());
                lane.chunks
                    .usage()
                    .history
                    .inherit(running.clone(), lane.chunks.capacity());
                lock(failures).midway.push((error, running));
            }
        }
    }

    fn new_lane(&self) -> Result<Lane> {
        Ok(Lane {
            timeline: Timeline::new(self.context, StreamFlags::default())?,
            chunks: self.pinned.allocate(2 * MAX_CHUNK, Want::Idle)?,
        })
    }
}

impl Transfer {
    fn has_unclaimed(&self) -> bool {
        self.claimed.load(Ordering::Relaxed) < self.skew + self.bytes
    }

    fn claims(&self) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(|| {
            let skewed = self.claimed.fetch_add(self.chunk_bytes, Ordering::Relaxed);
            let start = skewed.saturating_sub(self.skew);
            (start < self.bytes)
                .then(|| start..self.bytes.min(skewed + self.chunk_bytes - self.skew))
        })
    }
}

impl Lane {
    /// Moves chunks until none is left. On success the lane is idle again.
    ///
    /// # Safety
    ///
    /// The lane is idle, both sides of the transfer are allocated, and nothing else is using them.
    unsafe fn carry(&self, transfer: &Transfer) -> Result<()> {
        let Transfer { host, device, .. } = *transfer;
        let chunks = [0, MAX_CHUNK].map(|offset| self.chunks.address() + offset);
        // The copy that each chunk is part of: its tick, and its place in the transfer.
        let mut in_flight: [Option<(u64, Range<usize>)>; 2] = [None, None];
        let mut claims = transfer.claims().fuse();
        for turn in [0, 1].into_iter().cycle() {
            let chunk = chunks[turn];
            if let Some((tick, range)) = in_flight[turn].take() {
                self.timeline.wait_for(tick)?;
                if !transfer.is_upload {
                    for (part, packed) in host.parts_beside(range, Home::Host, chunk) {
                        // SAFETY: the chunk has arrived, and only this lane claimed the range.
                        unsafe { packed.copy_on_host(part) };
                    }
                }
            }
            let Some(range) = claims.next() else {
                if in_flight[1 - turn].is_none() {
                    break;
                }
                continue;
            };
            if transfer.is_upload {
                for (part, packed) in host.parts_beside(range.clone(), Home::Host, chunk) {
                    // SAFETY: the chunk is idle, and has room for any claim.
                    unsafe { part.copy_on_host(packed) };
                }
            }
            for (part, packed) in device.parts_beside(range.clone(), Home::Host, chunk) {
                let (from, to) = if transfer.is_upload {
                    (packed, part)
                } else {
                    (part, packed)
                };
                // SAFETY: the copy is waited for here, or else noted in both histories by the caller.
                self.timeline.context.call(|driver| unsafe {
                    enqueue_copy(driver, self.timeline.stream, &from, &to)
                })?;
            }
            in_flight[turn] = Some((self.timeline.advance(), range));
            self.timeline.mark();
        }
        Ok(())
    }
}
