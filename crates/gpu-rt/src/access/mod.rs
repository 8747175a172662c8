//! Putting work in its place among all other work on the same memory.
//!
//! An operation locks all of its allocations, in address order if it has to wait, from before it reads their
//! histories until it has written itself into them. That makes it atomic with respect to every
//! other operation that shares memory with it, and to no other.

mod repeat;

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

pub(crate) use repeat::{Accesses, submit_anew, submit_often};

use crate::alloc::{Allocation, Usage};
use crate::backend::driver::{Cuboid, Driver, StreamHandle};
use crate::context::Context;
use crate::error::Result;
use crate::hot_lock::HotGuard;
use crate::order::{Timeline, Uses};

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
    pub(crate) fn read(self) -> Access<'a> {
        Access {
            region: self,
            write: false,
            owner: None,
        }
    }

    #[inline]
    pub(crate) fn written(self) -> Access<'a> {
        Access {
            region: self,
            write: true,
            owner: None,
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

/// The accesses that touch anything. It fails if the device cannot reach one.
pub(crate) fn declare<'a>(
    device: &Context,
    accesses: &[Access<'a>],
) -> Result<SmallVec<[Access<'a>; INLINE_ACCESSES]>> {
    accesses
        .iter()
        .try_for_each(|access| access.check_reachable(device))?;
    Ok(accesses
        .iter()
        .copied()
        .filter(|access| access.region.bytes > 0)
        .collect())
}

/// One access of an operation. Of those to one allocation, the first holds its lock.
struct Claim<'a> {
    allocation: &'a Allocation,
    usage: Option<HotGuard<'a, Usage>>,
    range: Range<usize>,
    write: bool,
}

/// One operation on its way to a stream. Dropping it writes it into the histories, since work may
/// have been queued even by a call that failed or panicked.
struct Placement<'a> {
    timeline: &'a Arc<Timeline>,
    claims: SmallVec<[Claim<'a>; INLINE_ACCESSES]>,
    is_ordered: bool,
}

impl<'a> Placement<'a> {
    #[inline]
    fn on(timeline: &'a Arc<Timeline>) -> Self {
        Self {
            timeline,
            claims: SmallVec::new(),
            is_ordered: false,
        }
    }

    /// The access is not empty.
    #[inline]
    fn add(&mut self, access: &Access<'a>) {
        self.claims.push(Claim {
            allocation: access.region.allocation,
            usage: None,
            range: access.region.range(),
            write: access.write,
        });
    }

    /// Queues `work` behind all work that conflicts with the accesses. The locks are held until the drop.
    #[inline]
    fn submit<R>(
        &mut self,
        work: impl FnOnce(&dyn Driver, StreamHandle) -> Result<R>,
    ) -> Result<R> {
        self.order()?;
        let Timeline {
            context, stream, ..
        } = **self.timeline;
        context.call(|driver| work(driver, stream))
    }

    fn order(&mut self) -> Result<()> {
        let (timeline, claims) = (self.timeline, &mut self.claims[..]);
        timeline.context.check()?;
        // Locks that are taken without waiting may be taken in any order.
        let is_uncontended = claims.iter_mut().all(|claim| {
            claim.usage = claim.allocation.try_usage();
            claim.usage.is_some()
        });
        if !is_uncontended {
            lock_in_order(claims);
        }
        for_each_claim(claims, |allocation, usage, range, write| {
            allocation.check_unguarded(write)?;
            for (other, tick) in usage.history.conflicts(range, write) {
                if !Arc::ptr_eq(other, timeline) {
                    usage.is_shared = true;
                    timeline.follow(other, tick)?;
                }
            }
            Ok(())
        })?;
        self.is_ordered = true;
        Ok(())
    }
}

/// For when another thread holds a lock, or an allocation is named twice.
#[cold]
fn lock_in_order(claims: &mut [Claim<'_>]) {
    claims.iter_mut().for_each(|claim| claim.usage = None);
    claims.sort_unstable_by_key(|claim| std::ptr::from_ref(claim.allocation));
    for group in claims.chunk_by_mut(|a, b| std::ptr::eq(a.allocation, b.allocation)) {
        group[0].usage = Some(group[0].allocation.usage());
    }
}

/// Visits claims that are locked.
#[inline]
fn for_each_claim(
    claims: &mut [Claim<'_>],
    mut visit: impl FnMut(&Allocation, &mut Usage, &Range<usize>, bool) -> Result<()>,
) -> Result<()> {
    let mut held = None;
    for claim in claims {
        held = claim.usage.as_deref_mut().or(held);
        if let Some(usage) = &mut held {
            visit(claim.allocation, usage, &claim.range, claim.write)?;
        }
    }
    Ok(())
}

impl Drop for Placement<'_> {
    fn drop(&mut self) {
        if !self.is_ordered {
            return;
        }
        let (timeline, tick) = (self.timeline, self.timeline.advance());
        let mut is_shared = timeline.is_borrowed;
        let _ = for_each_claim(&mut self.claims, |_, usage, range, write| {
            is_shared |= usage.is_shared;
            usage.history.record(range, write, timeline, tick);
            Ok(())
        });
        if is_shared {
            timeline.mark();
        }
    }
}

/// Queues `work` on the timeline, behind all work that conflicts with `accesses`, none of them empty.
#[inline]
pub(crate) fn submit<R>(
    timeline: &Arc<Timeline>,
    accesses: &[Access<'_>],
    work: impl FnOnce(&dyn Driver, StreamHandle) -> Result<R>,
) -> Result<R> {
    let mut placement = Placement::on(timeline);
    accesses.iter().for_each(|access| placement.add(access));
    placement.submit(work)
}

impl Access<'_> {
    #[inline]
    pub(crate) fn check_reachable(&self, device: &Context) -> Result<()> {
        let allocation = self.region.allocation;
        match self.owner {
            None => allocation.check_reachable(device),
            Some(_) => device.check_owns("the texture or surface", allocation.context()),
        }
    }

    /// The conflicting work that may still be running, which the host is about to wait for.
    pub(crate) fn pending_conflicts(&self, usage: &mut Usage) -> Uses {
        let range = self.region.range();
        let conflicts = usage.history.conflicts(&range, self.write);
        let pending = conflicts.filter(|(timeline, tick)| timeline.completed() < *tick);
        let pending: Uses = pending.map(|(timeline, tick)| timeline.at(tick)).collect();
        usage.is_shared |= !pending.is_empty();
        pending
    }

    /// Runs `work`, which has finished with the memory when it returns, as one operation.
    pub(crate) fn perform_on_host<R>(
        &self,
        work: impl FnOnce(&mut Usage) -> Result<R>,
    ) -> Result<R> {
        let allocation = self.region.allocation;
        allocation.context().check()?;
        let mut usage = allocation.usage_unguarded(self.write)?;
        // The long wait is made without the lock, so that other threads can go on queueing work.
        let earlier = self.pending_conflicts(&mut usage);
        if !earlier.is_empty() {
            drop(usage);
            earlier.iter().try_for_each(|work| work.wait())?;
            usage = allocation.usage_unguarded(self.write)?;
            self.pending_conflicts(&mut usage)
                .iter()
                .try_for_each(|work| work.wait())?;
        }
        work(&mut usage)
    }
}
