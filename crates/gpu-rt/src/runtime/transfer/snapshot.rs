//! Pinned copies of uploaded slices, so that an upload need not wait for its stream.

use std::sync::Arc;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Cuboid, Home};
use gpu_rt_hal::sync::is_sole;

use super::backlog::Backlog;
use super::enqueue::enqueue_copy;
use super::host_copy::{self, Stores};
use crate::runtime::access::{self, Access, Region};
use crate::runtime::alloc::{Allocation, Arena, Want};
use crate::runtime::hot_lock::HotLock;
use crate::runtime::order::Timeline;

/// Tiny snapshots share a page, so that one event serves to reclaim many of them.
const PAGE_BYTES: usize = 128 << 10;
const SHARING_LIMIT: usize = PAGE_BYTES / 4;
/// A piece costs a call, which is worth it for this many bytes.
pub(crate) const MIN_PIECE: usize = 128 << 10;
const MAX_PIECES: usize = 4;
const CACHE_LINE: usize = 64;

/// Bytes in pinned memory that nothing will change while this, or work that reads it, lives.
pub(crate) struct Snapshot {
    allocation: Arc<Allocation>,
    pub(crate) cuboid: Cuboid,
}

impl Snapshot {
    /// Covers the whole page, so that its history stays one entry long.
    pub(crate) fn access(&self) -> Access<'_> {
        Region::first(&self.allocation, self.allocation.capacity()).read()
    }
}

pub(crate) struct Snapshots {
    pinned: &'static Arena,
    overflow: &'static Arena,
    timeline: Arc<Timeline>,
    /// With the number of its bytes that have been handed out.
    page: HotLock<Option<(Arc<Allocation>, usize)>>,
    backlog: Arc<Backlog>,
}

impl Snapshots {
    pub(crate) fn new([pinned, overflow]: [&'static Arena; 2], timeline: &Arc<Timeline>) -> Self {
        Self {
            pinned,
            overflow,
            timeline: Arc::clone(timeline),
            page: HotLock::default(),
            backlog: Arc::default(),
        }
    }

    /// One that `is_queued`, and not kept by a graph, counts towards the stream's backlog.
    ///
    /// # Safety
    ///
    /// `from` is host memory, which nothing is writing.
    pub(crate) unsafe fn take(&self, from: Cuboid, is_queued: bool) -> Result<Snapshot> {
        let snapshot = self.reserve(from, is_queued)?;
        // SAFETY: the room is idle host memory, and the caller vouches for `from`.
        unsafe { from.copy_on_host(snapshot.cuboid) };
        Ok(snapshot)
    }

    /// Takes a snapshot and queues its copy to `to`, in pieces, so that the device has the first while
    /// the host is copying the next. It does not record in a capture.
    ///
    /// # Safety
    ///
    /// As for [`take`](Self::take). `to` is of the same size, and lies within `target`.
    pub(crate) unsafe fn upload_in_pieces(
        &self,
        from: Cuboid,
        to: Cuboid,
        target: Access<'_>,
    ) -> Result<()> {
        let (snapshot, bytes) = (self.reserve(from, true)?, from.bytes());
        let address = snapshot.cuboid.contiguous().unwrap_or_default();
        let piece = bytes
            .div_ceil((bytes / MIN_PIECE).clamp(1, MAX_PIECES))
            .next_multiple_of(4096);
        // SAFETY: the room is idle, each piece is whole texels, and being declared, both outlive the work.
        access::submit(
            &self.timeline,
            &[snapshot.access(), target],
            |driver, stream| unsafe {
                for range in (0..bytes)
                    .step_by(piece)
                    .map(|start| start..bytes.min(start + piece))
                {
                    let address = address + range.start;
                    host_copy::pack(from, range.clone(), address, Stores::Cached);
                    for (part, packed) in to.parts_beside(range, Home::Host, address) {
                        enqueue_copy(driver, stream, &packed, &part)?;
                    }
                }
                Ok(())
            },
        )
    }

    /// It is idle, and is still to be filled.
    fn reserve(&self, from: Cuboid, is_queued: bool) -> Result<Snapshot> {
        self.timeline.context.check()?;
        let bytes = from.bytes();
        let (allocation, offset) = if bytes <= SHARING_LIMIT {
            self.reserve_on_page(bytes.next_multiple_of(CACHE_LINE), is_queued)?
        } else {
            let allocation = self.allocate(bytes, is_queued)?;
            // Its block is reclaimed when an event shows that the copy is done.
            allocation.usage().is_shared = true;
            (allocation, 0)
        };
        let cuboid = Cuboid::packed(Home::Host, allocation.address() + offset, from.size);
        Ok(Snapshot { allocation, cuboid })
    }

    fn allocate(&self, bytes: usize, is_queued: bool) -> Result<Arc<Allocation>> {
        let overflow = match is_queued {
            true => self.backlog.admit(&self.timeline, self.overflow, bytes)?,
            false => None,
        };
        overflow.unwrap_or(self.pinned).allocate(bytes, Want::Idle)
    }

    fn reserve_on_page(&self, bytes: usize, is_queued: bool) -> Result<(Arc<Allocation>, usize)> {
        if let Some((page, used)) = &mut *self.page.lock() {
            // Starting over keeps a program that waits after each upload on the same cache lines.
            if is_sole(page)
                && page
                    .try_usage()
                    .is_some_and(|usage| usage.history.is_complete())
            {
                *used = 0;
            }
            if *used + bytes <= PAGE_BYTES {
                *used += bytes;
                return Ok((Arc::clone(page), *used - bytes));
            }
        }
        self.timeline.record_fence();
        let page = self.allocate(PAGE_BYTES, is_queued)?;
        let _full = self.page.lock().replace((Arc::clone(&page), bytes));
        Ok((page, 0))
    }

    pub(crate) fn release(&self) {
        let _page = self.page.lock().take();
    }
}
