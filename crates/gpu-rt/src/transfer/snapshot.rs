//! Pinned copies of uploaded slices, so that an upload need not wait for its stream.

use std::sync::{Arc, Mutex};

use crate::access::{Access, Region};
use crate::alloc::{Allocation, Arena, Want};
use crate::backend::driver::{Cuboid, Home};
use crate::error::Result;
use crate::order::Timeline;
use crate::sync::lock;

/// Tiny snapshots share a page, so that one event serves to reclaim many of them.
const PAGE_BYTES: usize = 64 << 10;
const SHARING_LIMIT: usize = PAGE_BYTES / 8;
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
    timeline: Arc<Timeline>,
    /// With the number of its bytes that have been handed out.
    page: Mutex<Option<(Arc<Allocation>, usize)>>,
}

impl Snapshots {
    pub(crate) fn new(pinned: &'static Arena, timeline: &Arc<Timeline>) -> Self {
        Self {
            pinned,
            timeline: Arc::clone(timeline),
            page: Mutex::default(),
        }
    }

    /// # Safety
    ///
    /// `from` is host memory, which nothing is writing.
    pub(crate) unsafe fn take(&self, from: Cuboid) -> Result<Snapshot> {
        self.timeline.context.check()?;
        let bytes = from.bytes();
        let (allocation, offset) = if bytes <= SHARING_LIMIT {
            self.room_on_page(bytes.next_multiple_of(CACHE_LINE))?
        } else {
            let allocation = self.pinned.allocate(bytes, Want::Idle)?;
            // Its block is reclaimed when an event shows that the copy is done.
            allocation.usage().is_shared = true;
            (allocation, 0)
        };
        let cuboid = Cuboid::packed(Home::Host, allocation.address() + offset, from.size);
        // SAFETY: the room is host memory that was idle when allocated, and has not been handed out.
        unsafe { from.copy_on_host(cuboid) };
        Ok(Snapshot { allocation, cuboid })
    }

    fn room_on_page(&self, bytes: usize) -> Result<(Arc<Allocation>, usize)> {
        if let Some((page, used)) = &mut *lock(&self.page)
            && *used + bytes <= PAGE_BYTES
        {
            *used += bytes;
            return Ok((Arc::clone(page), *used - bytes));
        }
        self.timeline.mark();
        let page = self.pinned.allocate(PAGE_BYTES, Want::Idle)?;
        let _full = lock(&self.page).replace((Arc::clone(&page), bytes));
        Ok((page, 0))
    }

    pub(crate) fn release(&self) {
        let _page = lock(&self.page).take();
    }
}
