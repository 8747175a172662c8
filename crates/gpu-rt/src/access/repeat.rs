//! The short way for work that uses memory just as its stream has before, and conflicts with no other's.
//!
//! Such work has nothing to wait for, no event to record and no doubt to pass on, and its histories
//! keep their shape.

use std::sync::Arc;

use super::{Access, Accesses, submit_anew};
use crate::backend::driver::{Driver, StreamHandle};
use crate::error::Result;
use crate::order::Timeline;

/// How far the accesses suit the short way.
struct Suited {
    count: usize,
    /// By index, those that are a standing reader's. The others' allocations are locked.
    standing: u64,
}

impl Suited {
    #[inline(always)]
    fn is_standing(&self, index: usize) -> bool {
        self.standing != 0 && index < 64 && self.standing >> index & 1 == 1
    }
}

/// It never waits, so the order of the locks does not matter. It keeps no guards, since listing them
/// would cost as much as the rest.
#[inline(always)]
fn lock_repeated<'a>(timeline: &Arc<Timeline>, accesses: impl Accesses<'a>) -> Suited {
    let mut standing = 0;
    for index in 0..accesses.count() {
        let Some(region) = accesses.region(index) else {
            continue;
        };
        let allocation = region.allocation;
        if !allocation.standing.is_empty() {
            if index < 64 && (accesses.get(index)).is_some_and(|own| own.is_standing(timeline)) {
                standing |= 1 << index;
                continue;
            }
        } else if let Some(mut usage) = allocation.try_usage()
            && !usage.is_shared
            && !allocation.is_doubted()
            && usage.on_host.is_empty()
            && usage.history.prepare_repeat(&region.range(), timeline)
        {
            std::mem::forget(usage);
            continue;
        }
        return Suited {
            count: index,
            standing,
        };
    }
    let count = accesses.count();
    Suited { count, standing }
}

/// Like [`submit`](super::submit), for the work that a program queues over and over.
///
/// `try_as_is` may be called first, with any device current. It tells whether it queued the work.
#[inline(always)]
pub(crate) fn submit_often<'a>(
    timeline: &Arc<Timeline>,
    accesses: impl Accesses<'a>,
    try_as_is: impl FnOnce(&dyn Driver, StreamHandle) -> bool,
    work: impl Fn(&dyn Driver, StreamHandle) -> Result<()>,
) -> Result<()> {
    let work: &dyn Fn(&dyn Driver, StreamHandle) -> Result<()> = &work;
    if timeline.is_borrowed || accesses.is_fallible() {
        return submit_anew(timeline, accesses, work);
    }
    timeline.context.check()?;
    let mut turn = timeline.turn();
    let suited = lock_repeated(timeline, accesses);
    let mut tick = (suited.count == accesses.count()).then(|| turn.reserve());
    if suited.standing != 0 {
        let standing = (0..suited.count).filter(|&index| suited.is_standing(index));
        let mut regions = standing.filter_map(|index| accesses.region(index));
        tick = tick
            .filter(|&tick| regions.all(|own| own.allocation.standing.announce(timeline, tick)));
    }
    for index in 0..suited.count {
        if let Some(Access { region, write, .. }) = accesses.get(index)
            && !suited.is_standing(index)
        {
            // SAFETY: `lock_repeated` forgot this allocation's guard, and got it for no other index.
            let mut usage = unsafe { region.allocation.resume_usage() };
            if let Some(tick) = tick {
                usage.history.record_repeat(write, tick);
            }
        }
    }
    if tick.is_none() {
        drop(turn);
        return submit_anew(timeline, accesses, work);
    }
    match (timeline.context).call_as_is(|driver| try_as_is(driver, timeline.stream)) {
        Ok(false) => call(timeline, work),
        result => result.map(drop),
    }
}

#[inline(never)]
fn call(timeline: &Timeline, work: &dyn Fn(&dyn Driver, StreamHandle) -> Result<()>) -> Result<()> {
    timeline
        .context
        .call(|driver| work(driver, timeline.stream))
}
