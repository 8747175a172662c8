//! The general path for queueing work on a stream, which handles conflicts, guards and taints.
//!
//! [`access`](super) describes the path, and [`order`](crate::runtime::order) defines timelines,
//! histories and lock-free readers.

use std::ops::Range;
use std::sync::Arc;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Backend, StreamHandle};
use smallvec::SmallVec;

use super::declaration::Access;
use super::flow::TaintFlow;
use super::list::{Accesses, INLINE_ACCESSES};
use crate::runtime::alloc::{Allocation, Usage};
use crate::runtime::hot_lock::HotGuard;
use crate::runtime::order::{SubmitLock, Timeline, Use};

/// One access of an operation. If several name the same allocation, the first holds its lock.
struct Claim<'a> {
    allocation: &'a Allocation,
    usage: Option<HotGuard<'a, Usage>>,
    range: Range<usize>,
    write: bool,
}

/// The claims of one operation, and the allocations that it reads lock-free.
#[derive(Default)]
struct Claims<'a> {
    all: SmallVec<[Claim<'a>; INLINE_ACCESSES]>,
    lock_free: SmallVec<[&'a Allocation; INLINE_ACCESSES]>,
}

impl<'a> Claims<'a> {
    #[inline]
    fn add(&mut self, access: Access<'a>, is_lock_free: bool) {
        if is_lock_free {
            return self.lock_free.push(access.region.allocation);
        }
        self.all.push(Claim {
            allocation: access.region.allocation,
            usage: None,
            range: access.region.range(),
            write: access.write,
        });
    }

    fn lock(&mut self) {
        // Locks that are taken without waiting may be taken in any order.
        let is_uncontended = self.all.iter_mut().all(|claim| {
            claim.usage = claim.allocation.try_usage();
            claim.usage.is_some()
        });
        if !is_uncontended {
            self.lock_in_order();
        }
    }

    /// Locks the allocations in order of address, which cannot deadlock. This is needed when
    /// another thread holds one of the locks, or an allocation is named twice.
    #[cold]
    fn lock_in_order(&mut self) {
        self.unlock();
        let claims = &mut self.all;
        claims.sort_unstable_by_key(|claim| std::ptr::from_ref(claim.allocation));
        for group in claims.chunk_by_mut(|a, b| std::ptr::eq(a.allocation, b.allocation)) {
            group[0].usage = Some(group[0].allocation.usage());
        }
    }

    fn unlock(&mut self) {
        self.all.iter_mut().for_each(|claim| claim.usage = None);
    }

    /// Visits each claim with its allocation's `Usage`. The claims must be locked.
    #[inline]
    fn for_each(&mut self, mut visit: impl FnMut(&Allocation, &mut Usage, &Range<usize>, bool)) {
        let mut held = None;
        for claim in &mut self.all {
            held = claim.usage.as_deref_mut().or(held);
            if let Some(usage) = &mut held {
                visit(claim.allocation, usage, &claim.range, claim.write);
            }
        }
    }

    fn is_tainted(&self) -> bool {
        self.all.iter().any(|claim| claim.allocation.is_tainted())
    }

    /// Locks the claims, and fails if a guard forbids one of them.
    ///
    /// Returns false, with nothing locked, if the caller must start again: the host is in the
    /// middle of a conflicting copy, or a read can no longer be lock-free.
    fn lock_if_free(
        &mut self,
        timeline: &Timeline,
        submit_lock: &mut SubmitLock<'_>,
    ) -> Result<bool> {
        self.lock();
        let (mut guarded, mut is_free) = (Ok(()), true);
        self.for_each(|allocation, usage, range, write| {
            if guarded.is_ok() {
                guarded = allocation.check_unguarded(write);
            }
            is_free &= !usage.conflicts_on_host(range, write);
            if write {
                allocation.revoke_readers(usage);
            }
        });
        if guarded.is_ok() && is_free && !self.lock_free.is_empty() {
            let seq = submit_lock.reserve();
            // Taints may be propagated only with all memory locked. Otherwise the work could pick
            // up a later writer's.
            is_free = !self.is_tainted()
                && (self.lock_free.iter()).all(|memory| memory.lock_free.announce(timeline, seq));
        }
        if !is_free || guarded.is_err() {
            self.unlock();
        }
        guarded.map(|()| is_free)
    }

    /// Records the work in the histories, unlocks the claims, and makes the stream wait for all
    /// conflicting work. The claims must be locked on entry.
    fn order(
        &mut self,
        timeline: &Arc<Timeline>,
        submit_lock: &mut SubmitLock<'_>,
        accesses: impl Accesses<'a>,
        flow: &mut Option<TaintFlow>,
    ) -> Result<()> {
        // `earlier` collects the other streams' work to wait for. `supersedes` is set if a write
        // conflicts with any, whose history entries may then be removed below.
        let mut earlier = SmallVec::<[Use; 8]>::new();
        let (seq, mut supersedes) = (submit_lock.reserve(), false);
        self.for_each(|allocation, usage, range, write| {
            for (other, seq) in usage.history.conflicts(range, write) {
                if !submit_lock.is_on(other) {
                    (usage.is_shared, supersedes) = (true, supersedes || write);
                    if !submit_lock.follows(other, seq) {
                        earlier.push(other.at(seq));
                    }
                }
            }
            // Memory that has had many reads and no write may be read lock-free from here on. Other
            // shared memory gets a fence after this work, so that a later wait does not cover
            // unrelated work.
            if usage.is_shared || usage.history.has_other_than(timeline) {
                match usage.note_shared_use(allocation.is_host_visible(), write) {
                    true => try_add_lock_free_reader(allocation, usage, timeline, submit_lock),
                    false => submit_lock.is_fenced |= usage.is_shared,
                }
            }
            if write {
                // Another access of this work may just have made the timeline a lock-free reader.
                allocation.revoke_readers(usage);
            }
            usage.history.record(range, write, timeline, seq);
        });
        if self.is_tainted() || accesses.is_fallible() {
            accesses.propagate_taints(flow.insert(TaintFlow::new(!earlier.is_empty())));
        }
        self.unlock();

        let followed =
            (earlier.iter()).try_for_each(|work| submit_lock.follow(&work.timeline, work.seq));
        if let Some(flow) = flow {
            flow.settle_order(followed.is_ok(), &earlier);
        }
        followed?;
        if supersedes {
            // This comes after the waits, because later work still needs these entries if a wait
            // fails.
            for claim in self.all.iter().filter(|claim| claim.write) {
                let mut usage = claim.allocation.usage();
                usage.history.forget_followed(&claim.range, submit_lock);
            }
        }
        Ok(())
    }
}

/// Makes the timeline a lock-free reader of the allocation, if that is safe.
fn try_add_lock_free_reader(
    allocation: &Allocation,
    usage: &mut Usage,
    timeline: &Arc<Timeline>,
    submit_lock: &SubmitLock<'_>,
) {
    let whole = 0..allocation.capacity();
    if !timeline.is_borrowed
        && std::ptr::eq(allocation.context(), timeline.context)
        && !allocation.is_tainted()
        && usage.on_host.is_empty()
        && (usage.history.conflicts(&whole, false))
            .all(|(other, seq)| submit_lock.follows(other, seq))
    {
        // This keeps writes off the fast path, which does not revoke readers.
        usage.is_shared = true;
        allocation.lock_free.add(timeline);
    }
}

/// Queues `work` on the timeline, after all work that conflicts with `accesses`.
#[inline]
pub(crate) fn submit<R>(
    timeline: &Arc<Timeline>,
    accesses: &[Access<'_>],
    work: impl FnOnce(&dyn Backend, StreamHandle) -> Result<R>,
) -> Result<R> {
    submit_general(timeline, accesses, work)
}

/// Like [`submit`], for accesses in any form.
#[inline(never)]
pub(crate) fn submit_general<'a, R>(
    timeline: &Arc<Timeline>,
    accesses: impl Accesses<'a>,
    work: impl FnOnce(&dyn Backend, StreamHandle) -> Result<R>,
) -> Result<R> {
    let mut placement = place(timeline, accesses)?;
    let result = (timeline.context).call(|driver| work(driver, timeline.stream))?;
    if let Some(flow) = &mut placement.flow {
        flow.confirm();
    }
    Ok(result)
}

/// A reserved place on a timeline, behind all conflicting work.
struct Placement<'t> {
    /// Declared before the lock, so that it is dropped first. Once the lock is released, other
    /// threads can evaluate the work's taints.
    flow: Option<TaintFlow>,
    submit_lock: SubmitLock<'t>,
}

/// Takes the submit lock, and orders the timeline after all work that conflicts with `accesses`. If
/// the allocations cannot be claimed, it unlocks, waits for any copy by the host, and tries again
/// without lock-free reads.
fn place<'t, 'a>(
    timeline: &'t Arc<Timeline>,
    accesses: impl Accesses<'a>,
) -> Result<Placement<'t>> {
    timeline.context.check()?;
    let (mut submit_lock, mut claims) = (timeline.submit_lock(), Claims::default());
    let mut may_skip_locks = !accesses.is_fallible();
    loop {
        for access in accesses.touching() {
            claims.add(access, may_skip_locks && access.is_lock_free(timeline));
        }
        if claims.lock_if_free(timeline, &mut submit_lock)? {
            break;
        }
        drop(submit_lock);
        (accesses.touching()).try_for_each(|access| access.wait_for_host())?;
        (submit_lock, claims, may_skip_locks) = (timeline.submit_lock(), Claims::default(), false);
    }
    let mut placed = Placement {
        flow: None,
        submit_lock,
    };
    claims.order(
        timeline,
        &mut placed.submit_lock,
        accesses,
        &mut placed.flow,
    )?;
    Ok(placed)
}
