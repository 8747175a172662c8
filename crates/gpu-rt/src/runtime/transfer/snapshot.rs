//! Snapshots: pinned copies of uploaded slices, which let an upload return without waiting for its
//! stream.

use std::sync::Arc;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Cuboid, Home};
use gpu_rt_hal::sync::is_sole;

use super::backlog::Backlog;
use super::enqueue::enqueue_copy;
use super::file::FileRange;
use super::host_copy::{self, Stores};
use crate::runtime::access::{self, Access, Region};
use crate::runtime::alloc::{Allocation, Arena, Want};
use crate::runtime::hot_lock::HotLock;
use crate::runtime::order::Timeline;

/// The size of a *page*: a pinned block that small snapshots share, so that one event is enough to
/// reclaim many of them.
const PAGE_BYTES: usize = 128 << 10;
/// The largest snapshot that goes on a shared page.
const SHARING_LIMIT: usize = PAGE_BYTES / 4;
/// The smallest piece into which an upload is split. Each piece costs a call to the vendor.
pub(crate) const MIN_PIECE: usize = 128 << 10;
const MAX_PIECES: usize = 4;
const CACHE_LINE: usize = 64;

/// A copy of a slice in pinned memory. Nothing changes it while this value, or work that reads it,
/// lives.
pub(crate) struct Snapshot {
    allocation: Arc<Allocation>,
    pub(crate) cuboid: Cuboid,
}

impl Snapshot {
    /// Returns the access that work must declare to read the snapshot. It covers the whole page, so
    /// that the page's history stays one entry long.
    pub(crate) fn access(&self) -> Access<'_> {
        Region::first(&self.allocation, self.allocation.capacity()).read()
    }
}

/// Makes the snapshots for one stream.
pub(crate) struct Snapshots {
    pinned: &'static Arena,
    /// The arena to use while the backlog is large.
    overflow: &'static Arena,
    timeline: Arc<Timeline>,
    /// The current page, and how many of its bytes have been handed out.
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

    /// Copies `from` into a new snapshot. `is_queued` is false if a graph will keep the snapshot,
    /// which then does not count towards the stream's backlog.
    ///
    /// # Safety
    ///
    /// `from` must be readable host memory, and nothing may write it during the call.
    pub(crate) unsafe fn take(&self, from: Cuboid, is_queued: bool) -> Result<Snapshot> {
        let snapshot = self.reserve(from, is_queued)?;
        // SAFETY: the reserved room is pinned memory of `from`'s size that nothing else uses. The
        // caller keeps `from` readable and unwritten.
        unsafe { from.copy_on_host(snapshot.cuboid) };
        Ok(snapshot)
    }

    /// Reads a file into a new snapshot, and queues its copy to `to`. If the read fails, `to`
    /// is unchanged. A graph capture does not record this.
    ///
    /// # Safety
    ///
    /// `to` must not be empty, and must lie within `target`.
    pub(crate) unsafe fn upload_file(
        &self,
        file: FileRange<'_>,
        to: Cuboid,
        target: Access<'_>,
    ) -> Result<()> {
        let snapshot = self.reserve(to, true)?;
        let address = snapshot.cuboid.contiguous().unwrap_or_default();
        // SAFETY: the reserved room has the size of `to`, and nothing else uses it. Both sides of
        // the queued copy are declared as accesses, so they outlive the work.
        unsafe {
            file.read_to_address(0..to.bytes(), address)?;
            access::submit(
                &self.timeline,
                &[snapshot.access(), target],
                |driver, stream| enqueue_copy(driver, stream, &snapshot.cuboid, &to),
            )
        }
    }

    /// Takes a snapshot and queues its copy to `to`. The upload goes in pieces, so that the device
    /// copies one piece while the host copies the next. A graph capture does not record this.
    ///
    /// # Safety
    ///
    /// `from` must be readable host memory, and nothing may write it during the call. `to` must
    /// have the same size, and lie within `target`.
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
        // SAFETY: nothing else uses the reserved room, and the caller keeps `from` unwritten. Each
        // piece is a multiple of 4 KiB, so it splits no texel. Both sides of the queued copies are
        // declared as accesses, so they outlive the work.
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

    /// Reserves pinned memory for a snapshot of the size of `from`. No work is using it, and the
    /// caller fills it.
    fn reserve(&self, from: Cuboid, is_queued: bool) -> Result<Snapshot> {
        self.timeline.context.check()?;
        let bytes = from.bytes();
        let (allocation, offset) = if bytes <= SHARING_LIMIT {
            self.reserve_on_page(bytes.next_multiple_of(CACHE_LINE), is_queued)?
        } else {
            let allocation = self.allocate(bytes, is_queued)?;
            // Memory that is marked as shared gets an event at each use, which shows when the block
            // is free.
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

    /// Returns a page and the offset of `bytes` unused bytes in it.
    fn reserve_on_page(&self, bytes: usize, is_queued: bool) -> Result<(Arc<Allocation>, usize)> {
        if let Some((page, used)) = &mut *self.page.lock() {
            // Restart an idle page, so that a program that waits after each upload keeps using the
            // same cache lines.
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
        // The page is full or missing. An event now shows when a full page can be reused.
        self.timeline.record_fence();
        let page = self.allocate(PAGE_BYTES, is_queued)?;
        let _full = self.page.lock().replace((Arc::clone(&page), bytes));
        Ok((page, 0))
    }

    /// Lets go of the current page.
    pub(crate) fn release(&self) {
        let _page = self.page.lock().take();
    }
}
