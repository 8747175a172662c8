//! The short way for work that uses memory just as its stream has before, and no other stream has.
//!
//! Such work has nothing to wait for and no event to record, and its histories keep their shape.

use std::sync::Arc;

use super::{Access, Placement, Region};
use crate::backend::driver::{Driver, StreamHandle};
use crate::error::Result;
use crate::order::Timeline;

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
    fn touching(self) -> impl Iterator<Item = Access<'a>> {
        let all = (0..self.count()).filter_map(move |index| self.get(index));
        all.filter(|access| access.region.bytes > 0)
    }
}

/// It holds the locks of the first `locked` accesses, and keeps no guards, since listing them would
/// cost as much as the rest.
struct Repeat<'a, 't, A: Accesses<'a>> {
    timeline: &'t Arc<Timeline>,
    accesses: A,
    locked: usize,
    is_queued: bool,
    lifetime: std::marker::PhantomData<Access<'a>>,
}

impl<'a, A: Accesses<'a>> Repeat<'a, '_, A> {
    /// It never waits, so the order of the locks does not matter.
    #[inline(always)]
    fn lock_all(&mut self) -> bool {
        for index in 0..self.accesses.count() {
            if let Some(region) = self.accesses.region(index) {
                let Some(mut usage) = region.allocation.try_usage() else {
                    return false;
                };
                if usage.is_shared
                    || region.allocation.is_guarded()
                    || !usage.history.prepare_repeat(&region.range(), self.timeline)
                {
                    return false;
                }
                std::mem::forget(usage);
            }
            self.locked = index + 1;
        }
        true
    }

    /// Lets go of the locks, after writing any queued work into the histories.
    #[inline(always)]
    fn finish(&mut self) {
        let tick = self.is_queued.then(|| self.timeline.advance());
        for index in 0..std::mem::take(&mut self.locked) {
            if let Some(Access { region, write, .. }) = self.accesses.get(index) {
                // SAFETY: `lock_all` forgot this allocation's guard, and got it for no other index.
                let mut usage = unsafe { region.allocation.resume_usage() };
                if let Some(tick) = tick {
                    usage.history.record_repeat(write, tick);
                }
            }
        }
    }
}

impl<'a, A: Accesses<'a>> Drop for Repeat<'a, '_, A> {
    fn drop(&mut self) {
        self.finish();
    }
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
    timeline.context.check()?;
    let mut repeat = Repeat {
        timeline,
        accesses,
        locked: 0,
        is_queued: false,
        lifetime: std::marker::PhantomData,
    };
    if timeline.is_borrowed || !repeat.lock_all() {
        drop(repeat);
        return submit_anew(timeline, accesses, &work);
    }
    repeat.is_queued = true;
    let result = match (timeline.context).call_as_is(|driver| try_as_is(driver, timeline.stream)) {
        Ok(false) => call(timeline, &work),
        result => result.map(drop),
    };
    // The drop would do the same, but is not inlined.
    repeat.finish();
    std::mem::forget(repeat);
    result
}

#[inline(never)]
fn call(timeline: &Timeline, work: &dyn Fn(&dyn Driver, StreamHandle) -> Result<()>) -> Result<()> {
    timeline
        .context
        .call(|driver| work(driver, timeline.stream))
}

/// The long way.
#[inline(never)]
pub(crate) fn submit_anew<'a>(
    timeline: &Arc<Timeline>,
    accesses: impl Accesses<'a>,
    work: &dyn Fn(&dyn Driver, StreamHandle) -> Result<()>,
) -> Result<()> {
    let mut placement = Placement::on(timeline);
    accesses
        .touching()
        .for_each(|access| placement.add(&access));
    placement.submit(work)
}
