//! The short way for work that uses memory just as its stream has before, and conflicts with no other's.
//!
//! Such work has nothing to wait for, no event to record and no doubt to pass on, and its histories
//! keep their shape.

use std::sync::Arc;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Backend, StreamHandle};

use super::{Access, Accesses, submit_general};
use crate::runtime::order::Timeline;

/// How far the accesses suit the short way.
struct FastPathCheck {
    count: usize,
    /// By index, those that are a standing reader's. The others' allocations are locked.
    lock_free: u64,
}

impl FastPathCheck {
    #[inline(always)]
    fn is_lock_free(&self, index: usize) -> bool {
        self.lock_free != 0 && index < 64 && self.lock_free >> index & 1 == 1
    }
}

/// It never waits, so the order of the locks does not matter. It keeps no guards, since listing them
/// would cost as much as the rest.
#[inline(always)]
fn lock_repeated<'a>(timeline: &Arc<Timeline>, accesses: impl Accesses<'a>) -> FastPathCheck {
    let mut lock_free = 0;
    for index in 0..accesses.count() {
        let Some(region) = accesses.region(index) else {
            continue;
        };
        let allocation = region.allocation;
        if !allocation.lock_free.is_empty() {
            if index < 64 && (accesses.get(index)).is_some_and(|own| own.is_lock_free(timeline)) {
                lock_free |= 1 << index;
                continue;
            }
        } else if let Some(mut usage) = allocation.try_usage()
            && !usage.is_shared
            && !allocation.is_tainted()
            && usage.on_host.is_empty()
            && usage.history.prepare_repeat(&region.range(), timeline)
        {
            std::mem::forget(usage);
            continue;
        }
        return FastPathCheck {
            count: index,
            lock_free,
        };
    }
    let count = accesses.count();
    FastPathCheck { count, lock_free }
}

/// Like [`submit`](super::submit), for the work that a program queues over and over.
///
/// `try_as_is` may be called first, with any device current. It tells whether it queued the work.
#[inline(always)]
pub(crate) fn submit_repeated<'a>(
    timeline: &Arc<Timeline>,
    accesses: impl Accesses<'a>,
    try_as_is: impl FnOnce(&dyn Backend, StreamHandle) -> bool,
    work: impl Fn(&dyn Backend, StreamHandle) -> Result<()>,
) -> Result<()> {
    let work: &dyn Fn(&dyn Backend, StreamHandle) -> Result<()> = &work;
    if timeline.is_borrowed || accesses.is_fallible() {
        return submit_general(timeline, accesses, work);
    }
    timeline.context.check()?;
    let mut submit_lock = timeline.submit_lock();
    let suited = lock_repeated(timeline, accesses);
    let mut seq = (suited.count == accesses.count()).then(|| submit_lock.reserve());
    if suited.lock_free != 0 {
        let lock_free = (0..suited.count).filter(|&index| suited.is_lock_free(index));
        let mut regions = lock_free.filter_map(|index| accesses.region(index));
        seq =
            seq.filter(|&seq| regions.all(|own| own.allocation.lock_free.announce(timeline, seq)));
    }
    for index in 0..suited.count {
        if let Some(Access { region, write, .. }) = accesses.get(index)
            && !suited.is_lock_free(index)
        {
            // SAFETY: `lock_repeated` forgot this allocation's guard, and got it for no other index.
            let mut usage = unsafe { region.allocation.resume_usage() };
            if let Some(seq) = seq {
                usage.history.record_repeat(write, seq);
            }
        }
    }
    if seq.is_none() {
        drop(submit_lock);
        return submit_general(timeline, accesses, work);
    }
    match (timeline.context).call_as_is(|driver| try_as_is(driver, timeline.stream)) {
        Ok(false) => call(timeline, work),
        result => result.map(drop),
    }
}

#[inline(never)]
fn call(
    timeline: &Timeline,
    work: &dyn Fn(&dyn Backend, StreamHandle) -> Result<()>,
) -> Result<()> {
    timeline
        .context
        .call(|driver| work(driver, timeline.stream))
}
