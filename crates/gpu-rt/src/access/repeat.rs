//! The short way for work that uses memory just as its stream has before, and conflicts with no other's.
//!
//! Such work has nothing to wait for, no event to record and no doubt to pass on, and its histories
//! keep their shape.

use std::sync::Arc;

use super::{Access, Accesses, submit_anew};
use crate::backend::driver::{Driver, StreamHandle};
use crate::error::Result;
use crate::order::Timeline;

/// Locks the allocations for as long as each suits the short way, and returns how many accesses did.
///
/// It never waits, so the order of the locks does not matter. It keeps no guards, since listing them
/// would cost as much as the rest.
#[inline(always)]
fn lock_repeated<'a>(timeline: &Arc<Timeline>, accesses: impl Accesses<'a>) -> usize {
    for index in 0..accesses.count() {
        if let Some(region) = accesses.region(index) {
            let allocation = region.allocation;
            let is_write = || accesses.get(index).is_some_and(|access| access.write);
            let Some(mut usage) = allocation.try_usage() else {
                return index;
            };
            if usage.is_shared && usage.needs_marker(is_write())
                || allocation.is_guarded()
                || allocation.is_doubted()
                || !usage.on_host.is_empty()
                || !(usage.history).prepare_repeat(&region.range(), is_write, timeline)
            {
                return index;
            }
            std::mem::forget(usage);
        }
    }
    accesses.count()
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
    let locked = lock_repeated(timeline, accesses);
    let tick = (locked == accesses.count()).then(|| turn.reserve());
    for index in 0..locked {
        if let Some(Access { region, write, .. }) = accesses.get(index) {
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
