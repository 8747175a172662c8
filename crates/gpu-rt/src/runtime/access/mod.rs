//! Putting work in its place among all other work on the same memory.
//!
//! An operation takes its stream's turn, and then locks all of its allocations at once, for just long
//! enough to read their histories and write itself into them. That makes it atomic with respect to
//! every other operation that shares memory with it. It calls the vendor with only the turn held.

mod flow;
mod host;
mod placement;
mod repeat;

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

pub(crate) use flow::{Fallible, TaintFlow};
pub(crate) use placement::{submit, submit_general};
pub(crate) use repeat::submit_repeated;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Cuboid, Start};

use crate::runtime::alloc::Allocation;
use crate::runtime::context::Context;
use crate::runtime::order::Timeline;

/// As many as fit on the stack: a kernel's parameters, and some declared besides.
pub(crate) const INLINE_ACCESSES: usize = 32;

/// Something besides memory that work uses, and so a graph must keep.
pub(crate) type Owner = Arc<dyn Any + Send + Sync>;

/// Some bytes of an allocation.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(crate) allocation: &'a Arc<Allocation>,
    pub(crate) offset: usize,
    pub(crate) bytes: usize,
}

impl<'a> Region<'a> {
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

    #[inline]
    pub(crate) fn written(self) -> Access<'a> {
        self.access(true)
    }

    #[inline]
    pub(crate) fn overwritten(self) -> Access<'a> {
        Access {
            overwrites: true,
            ..self.written()
        }
    }

    /// Its bytes, as one row.
    #[inline]
    pub(crate) fn cuboid(&self) -> Cuboid {
        let (home, address) = self.allocation.place();
        Cuboid::packed(home, address + self.offset, [self.bytes, 1, 1])
    }
}

/// A declaration that some work reads or writes a buffer or view.
///
/// It is for memory that the work reaches by address, out of the library's sight: see
/// [`Stream::launch_declaring`](crate::Stream::launch_declaring) and
/// [`Stream::foreign`](crate::Stream::foreign).
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub(crate) region: Region<'a>,
    pub(crate) write: bool,
    /// It writes all that it covers, and reads none of it.
    pub(crate) overwrites: bool,
    /// What it covers, if that is a window with gaps. It is ordered by the whole region all the same.
    pub(crate) rows: Option<&'a Cuboid>,
    /// The texture or surface through which it is made.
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

/// Fails if the device cannot reach one of them.
pub(crate) fn check_reachable(device: &Context, accesses: &[Access<'_>]) -> Result<()> {
    (accesses.iter()).try_for_each(|access| access.check_reachable(device))
}

/// The accesses of one operation, by index. Each index gives the same every time.
pub(crate) trait Accesses<'a>: Copy {
    fn count(self) -> usize;
    fn get(self, index: usize) -> Option<Access<'a>>;

    /// That of `get`, where this is quicker.
    #[inline(always)]
    fn region(self, index: usize) -> Option<Region<'a>> {
        self.get(index).map(|access| access.region)
    }

    /// Those that touch anything.
    fn touching(self) -> impl Iterator<Item = Access<'a>> + Clone {
        let all = (0..self.count()).filter_map(move |index| self.get(index));
        all.filter(|access| access.region.bytes > 0)
    }

    /// Whether it has an outcome, so that doubts flow even if its memory has none yet.
    #[inline(always)]
    fn is_fallible(self) -> bool {
        false
    }

    /// Passes doubts on from what it reads to what it writes.
    fn propagate_taints(self, flow: &mut TaintFlow) {
        flow.step(self.touching(), None);
    }
}

impl<'a> Accesses<'a> for &[Access<'a>] {
    #[inline]
    fn count(self) -> usize {
        self.len()
    }

    #[inline]
    fn get(self, index: usize) -> Option<Access<'a>> {
        Some(self[index])
    }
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

    /// Whether it is a standing reader's. The caller has the timeline's turn.
    #[inline]
    fn is_lock_free(&self, timeline: &Timeline) -> bool {
        let allocation = self.region.allocation;
        !self.write
            && allocation.lock_free.include(timeline)
            && std::ptr::eq(allocation.context(), timeline.context)
    }

    /// Narrows it to the side of a copy or a fill, which lies in its region.
    #[inline]
    pub(crate) fn within(mut self, side: &'a Cuboid) -> Self {
        match side.start {
            // All of a level is one unit, so a part of it leaves the rest as it was.
            Start::Array { is_whole, .. } => self.overwrites &= is_whole,
            // The region of a whole pitched buffer is longer. Its padding goes with its elements.
            Start::Linear { .. } => {
                let span = side.span().map_or(0, |(_, bytes)| bytes);
                self.rows = (span == self.region.bytes && side.bytes() < span).then_some(side);
            }
        }
        self
    }

    fn can_grow(&self) -> bool {
        self.owner.is_none()
            && self.region.allocation.growing_len() == Some(self.region.range().end)
    }

    /// In a graph, one that reaches the end of a growable buffer also covers what that grows by.
    pub(crate) fn with_growth(mut self) -> Self {
        if self.can_grow() {
            self.region.bytes = self.region.allocation.capacity() - self.region.offset;
            // What it writes of the rest is not known.
            self.overwrites = false;
        }
        self
    }

    /// For a checked launch: the furthest address that it has come to cover in that way.
    pub(crate) fn grown_end(&self) -> Option<Arc<AtomicUsize>> {
        self.can_grow()
            .then(|| self.region.allocation.grown_end())?
    }
}
