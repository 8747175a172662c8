//! The long way to a stream, which any work can take.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Access, Accesses, Flow, INLINE_ACCESSES};
use crate::alloc::{Allocation, Usage};
use crate::backend::driver::{Driver, StreamHandle};
use crate::error::Result;
use crate::hot_lock::HotGuard;
use crate::order::{Timeline, Turn, Use};

/// One access of an operation. Of those to one allocation, the first holds its lock.
struct Claim<'a> {
    allocation: &'a Allocation,
    usage: Option<HotGuard<'a, Usage>>,
    range: Range<usize>,
    write: bool,
}

/// Those of one operation, and the allocations that it reads as a standing reader, which it does not lock.
#[derive(Default)]
struct Claims<'a> {
    all: SmallVec<[Claim<'a>; INLINE_ACCESSES]>,
    standing: SmallVec<[&'a Allocation; INLINE_ACCESSES]>,
}

impl<'a> Claims<'a> {
    #[inline]
    fn add(&mut self, access: Access<'a>, is_standing: bool) {
        if is_standing {
            return self.standing.push(access.region.allocation);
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

    /// For when another thread holds a lock, or an allocation is named twice.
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

    /// They are locked.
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

    fn is_doubted(&self) -> bool {
        self.all.iter().any(|claim| claim.allocation.is_doubted())
    }

    /// Locks them, and fails if a guard rules one out. They are to be given up and made again if the
    /// result is false: the host is in the middle of a copy that conflicts, or a read cannot be a standing one.
    fn lock_if_free(&mut self, timeline: &Timeline, turn: &mut Turn<'_>) -> Result<bool> {
        self.lock();
        let (mut guarded, mut is_free) = (Ok(()), true);
        self.for_each(|allocation, usage, range, write| {
            if guarded.is_ok() {
                guarded = allocation.check_unguarded(write);
            }
            is_free &= !usage.conflicts_on_host(range, write);
            if write {
                allocation.dismiss_readers(usage);
            }
        });
        if guarded.is_ok() && is_free && !self.standing.is_empty() {
            let tick = turn.reserve();
            // Doubts pass only through memory that is locked, or they could be a later writer's.
            is_free = !self.is_doubted()
                && (self.standing.iter()).all(|own| own.standing.announce(timeline, tick));
        }
        if !is_free || guarded.is_err() {
            self.unlock();
        }
        guarded.map(|()| is_free)
    }

    /// Writes the work into the histories, and puts its stream behind all that conflicts. They are locked.
    fn order(
        &mut self,
        timeline: &Arc<Timeline>,
        turn: &mut Turn<'_>,
        accesses: impl Accesses<'a>,
        flow: &mut Option<Flow>,
    ) -> Result<()> {
        let mut earlier = SmallVec::<[Use; 8]>::new();
        let (tick, mut takes_over) = (turn.reserve(), false);
        self.for_each(|allocation, usage, range, write| {
            for (other, tick) in usage.history.conflicts(range, write) {
                if !turn.is_on(other) {
                    (usage.is_shared, takes_over) = (true, takes_over || write);
                    if !turn.follows(other, tick) {
                        earlier.push(other.at(tick));
                    }
                }
            }
            if usage.is_shared || usage.history.has_other_than(timeline) {
                match usage.note_shared_use(allocation.residence(), write) {
                    true => stand_if_behind_writes(allocation, usage, timeline, turn),
                    false => turn.is_marked |= usage.is_shared,
                }
            }
            if write {
                // The same work may just have become a standing reader, by another of its accesses.
                allocation.dismiss_readers(usage);
            }
            usage.history.record(range, write, timeline, tick);
        });
        if self.is_doubted() || accesses.is_fallible() {
            accesses.pass_doubts(flow.insert(Flow::new(!earlier.is_empty())));
        }
        self.unlock();

        let followed = (earlier.iter()).try_for_each(|work| turn.follow(&work.timeline, work.tick));
        if let Some(flow) = flow {
            flow.settle_order(followed.is_ok(), &earlier);
        }
        followed?;
        if takes_over {
            // Only now, since a failure above leaves those entries to be waited for.
            for claim in self.all.iter().filter(|claim| claim.write) {
                let mut usage = claim.allocation.usage();
                usage.history.forget_followed(&claim.range, turn);
            }
        }
        Ok(())
    }
}

/// Lets the timeline's later reads of constant memory do without its lock.
fn stand_if_behind_writes(
    allocation: &Allocation,
    usage: &mut Usage,
    timeline: &Arc<Timeline>,
    turn: &Turn<'_>,
) {
    let whole = 0..allocation.capacity();
    if !timeline.is_borrowed
        && std::ptr::eq(allocation.context(), timeline.context)
        && !allocation.is_doubted()
        && usage.on_host.is_empty()
        && (usage.history.conflicts(&whole, false)).all(|(other, tick)| turn.follows(other, tick))
    {
        // That keeps its writes from the short way.
        usage.is_shared = true;
        allocation.standing.add(timeline);
    }
}

/// Queues `work` on the timeline, behind all work that conflicts with `accesses`.
#[inline]
pub(crate) fn submit<R>(
    timeline: &Arc<Timeline>,
    accesses: &[Access<'_>],
    work: impl FnOnce(&dyn Driver, StreamHandle) -> Result<R>,
) -> Result<R> {
    submit_anew(timeline, accesses, work)
}

/// Like [`submit`], for accesses in any form.
#[inline(never)]
pub(crate) fn submit_anew<'a, R>(
    timeline: &Arc<Timeline>,
    accesses: impl Accesses<'a>,
    work: impl FnOnce(&dyn Driver, StreamHandle) -> Result<R>,
) -> Result<R> {
    timeline.context.check()?;
    let (mut turn, mut claims) = (timeline.turn(), Claims::default());
    let mut may_stand = !accesses.is_fallible();
    loop {
        for access in accesses.touching() {
            claims.add(access, may_stand && access.is_standing(timeline));
        }
        if claims.lock_if_free(timeline, &mut turn)? {
            break;
        }
        drop(turn);
        (accesses.touching()).try_for_each(|access| access.wait_for_host())?;
        (turn, claims, may_stand) = (timeline.turn(), Claims::default(), false);
    }
    // It ends before the turn, after which others can ask how it did.
    let mut flow = None;
    claims.order(timeline, &mut turn, accesses, &mut flow)?;
    let result = (timeline.context).call(|driver| work(driver, timeline.stream))?;
    if let Some(flow) = &mut flow {
        flow.confirm();
    }
    Ok(result)
}
