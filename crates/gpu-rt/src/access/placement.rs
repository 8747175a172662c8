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

#[derive(Default)]
struct Claims<'a>(SmallVec<[Claim<'a>; INLINE_ACCESSES]>);

impl<'a> Claims<'a> {
    #[inline]
    fn add(&mut self, access: Access<'a>) {
        self.0.push(Claim {
            allocation: access.region.allocation,
            usage: None,
            range: access.region.range(),
            write: access.write,
        });
    }

    fn lock(&mut self) {
        // Locks that are taken without waiting may be taken in any order.
        let is_uncontended = self.0.iter_mut().all(|claim| {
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
        let claims = &mut self.0;
        claims.sort_unstable_by_key(|claim| std::ptr::from_ref(claim.allocation));
        for group in claims.chunk_by_mut(|a, b| std::ptr::eq(a.allocation, b.allocation)) {
            group[0].usage = Some(group[0].allocation.usage());
        }
    }

    fn unlock(&mut self) {
        self.0.iter_mut().for_each(|claim| claim.usage = None);
    }

    /// They are locked.
    #[inline]
    fn for_each(&mut self, mut visit: impl FnMut(&Allocation, &mut Usage, &Range<usize>, bool)) {
        let mut held = None;
        for claim in &mut self.0 {
            held = claim.usage.as_deref_mut().or(held);
            if let Some(usage) = &mut held {
                visit(claim.allocation, usage, &claim.range, claim.write);
            }
        }
    }

    /// Locks them, unless a guard rules them out or the host is in the middle of a copy that conflicts.
    fn lock_if_free(&mut self) -> Result<bool> {
        self.lock();
        let (mut guarded, mut is_free) = (Ok(()), true);
        self.for_each(|allocation, usage, range, write| {
            if guarded.is_ok() {
                guarded = allocation.check_unguarded(write);
            }
            is_free &= !usage.conflicts_on_host(range, write);
        });
        if !is_free || guarded.is_err() {
            self.unlock();
        }
        guarded.map(|()| is_free)
    }

    /// Writes the work into the histories, and puts its stream behind all that conflicts. They are
    /// locked, and still are when it calls `pass_doubts` with whether there are any.
    fn order(
        &mut self,
        timeline: &Arc<Timeline>,
        turn: &mut Turn<'_>,
        pass_doubts: &mut dyn FnMut(bool),
    ) -> Result<()> {
        let (mut earlier, mut is_doubted) = (SmallVec::<[Use; 8]>::new(), false);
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
            if usage.is_shared {
                usage.history.forget_complete_writes();
                turn.is_marked |= usage.note_shared_use(allocation.residence(), write);
            }
            is_doubted |= allocation.is_doubted();
            usage.history.record(range, write, timeline, tick);
        });
        pass_doubts(is_doubted);
        self.unlock();

        for work in &earlier {
            turn.follow(&work.timeline, work.tick)?;
        }
        if takes_over {
            // Only now, since a failure above leaves those entries to be waited for.
            for claim in self.0.iter().filter(|claim| claim.write) {
                let mut usage = claim.allocation.usage();
                usage.history.forget_followed(&claim.range, turn);
            }
        }
        Ok(())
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
    let mut claims = Claims::default();
    accesses.touching().for_each(|access| claims.add(access));
    let mut turn = timeline.turn();
    while !claims.lock_if_free()? {
        drop(turn);
        (accesses.touching()).try_for_each(|access| access.wait_for_host())?;
        turn = timeline.turn();
    }
    // It ends before the turn, after which others can ask how it did.
    let mut flow = Flow::default();
    claims.order(timeline, &mut turn, &mut |is_doubted| {
        if is_doubted || accesses.is_fallible() {
            accesses.pass_doubts(&mut flow);
        }
    })?;
    let result = (timeline.context).call(|driver| work(driver, timeline.stream))?;
    flow.confirm();
    Ok(result)
}
