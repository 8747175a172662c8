//! What work declares about one range of memory that it uses.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Cuboid, Start};

use crate::runtime::alloc::Allocation;
use crate::runtime::context::Context;
use crate::runtime::order::Timeline;

/// A resource other than memory that work uses, and that a graph must therefore keep alive.
pub(crate) type Owner = Arc<dyn Any + Send + Sync>;

/// A range of bytes in an allocation.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(crate) allocation: &'a Arc<Allocation>,
    pub(crate) offset: usize,
    pub(crate) bytes: usize,
}

impl<'a> Region<'a> {
    /// Returns the first `bytes` of an allocation.
    #[inline]
    pub(crate) fn first(allocation: &'a Arc<Allocation>, bytes: usize) -> Self {
        Self {
            allocation,
            offset: 0,
            bytes,
        }
    }

    #[inline]
    pub(crate) fn address(&self) -> usize {
        self.allocation.address() + self.offset
    }

    #[inline]
    pub(crate) fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.bytes
    }

    #[inline]
    pub(crate) fn access(self, write: bool) -> Access<'a> {
        Access {
            region: self,
            write,
            overwrites: false,
            rows: None,
            owner: None,
        }
    }

    #[inline]
    pub(crate) fn read(self) -> Access<'a> {
        self.access(false)
    }

    /// Declares a write that may also read the region, or leave parts of it unchanged.
    #[inline]
    pub(crate) fn written(self) -> Access<'a> {
        self.access(true)
    }

    /// Declares a write of the whole region that reads none of it.
    #[inline]
    pub(crate) fn overwritten(self) -> Access<'a> {
        Access {
            overwrites: true,
            ..self.written()
        }
    }

    /// Returns the region as a cuboid of one row.
    #[inline]
    pub(crate) fn cuboid(&self) -> Cuboid {
        let (home, address) = self.allocation.place();
        Cuboid::packed(home, address + self.offset, [self.bytes, 1, 1])
    }
}

/// A declaration that some work reads or writes a buffer or view.
///
/// Use it for memory that the work reaches by address, which this crate cannot otherwise see: see
/// [`Stream::launch_declaring`](crate::Stream::launch_declaring) and
/// [`Stream::foreign`](crate::Stream::foreign).
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub(crate) region: Region<'a>,
    pub(crate) write: bool,
    /// Whether the work writes all that the access covers, and reads none of it.
    pub(crate) overwrites: bool,
    /// The rows that the access covers, if there are gaps between them. Only
    /// [taints](crate::runtime::outcome) use this: the work is ordered by the whole region.
    pub(crate) rows: Option<&'a Cuboid>,
    /// The texture or surface through which the work reaches the memory.
    pub(crate) owner: Option<&'a Owner>,
}

impl fmt::Debug for Access<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.write { "write" } else { "read" };
        write!(
            f,
            "Access({verb} {} bytes at {:#x})",
            self.region.bytes,
            self.region.address()
        )
    }
}

/// Fails if `device` cannot reach the memory of one of the accesses.
pub(crate) fn check_reachable(device: &Context, accesses: &[Access<'_>]) -> Result<()> {
    (accesses.iter()).try_for_each(|access| access.check_reachable(device))
}

impl<'a> Access<'a> {
    #[inline]
    pub(crate) fn check_reachable(&self, device: &Context) -> Result<()> {
        let allocation = self.region.allocation;
        match self.owner {
            None => allocation.check_reachable(device),
            Some(_) => device.check_owns("the texture or surface", allocation.context()),
        }
    }

    /// Returns whether this is a read by a lock-free reader. The caller holds the submit lock.
    #[inline]
    pub(super) fn is_lock_free(&self, timeline: &Timeline) -> bool {
        let allocation = self.region.allocation;
        !self.write
            && allocation.lock_free.contains(timeline)
            && std::ptr::eq(allocation.context(), timeline.context)
    }

    /// Narrows the access to `side`, the source or target of a copy or a fill, which lies in its
    /// region.
    #[inline]
    pub(crate) fn within(mut self, side: &'a Cuboid) -> Self {
        match side.start {
            // A mipmap level is tracked as one unit, so writing a part does not overwrite it.
            Start::Array { is_whole, .. } => self.overwrites &= is_whole,
            // A whole pitched buffer's region is longer than the side's span. It gets no `rows`, so
            // its padding is treated like its elements.
            Start::Linear { .. } => {
                let span = side.span().map_or(0, |(_, bytes)| bytes);
                self.rows = (span == self.region.bytes && side.bytes() < span).then_some(side);
            }
        }
        self
    }

    /// Returns whether this is a direct access that ends at a growable buffer's current end.
    fn can_grow(&self) -> bool {
        self.owner.is_none()
            && self.region.allocation.growing_len() == Some(self.region.range().end)
    }

    /// Extends an access that reaches the end of a growable buffer to the buffer's full capacity. A
    /// graph needs this, since the buffer may grow between replays.
    pub(crate) fn with_growth(mut self) -> Self {
        if self.can_grow() {
            self.region.bytes = self.region.allocation.capacity() - self.region.offset;
            // The work may not write all of the added range.
            self.overwrites = false;
        }
        self
    }

    /// Returns the furthest address to which the buffer has grown, if the access reaches the end of
    /// a growable buffer. A device that checks kernels' memory accesses uses it as the access's
    /// bound.
    pub(crate) fn grown_end(&self) -> Option<Arc<AtomicUsize>> {
        self.can_grow()
            .then(|| self.region.allocation.grown_end())?
    }
}
