//! Pauses captures while another library makes calls that would invalidate them.
//!
//! A *paused* capture is one that the vendor has ended. Its own thread resumes it, into the same
//! graph, when it next needs it. That thread takes a [`Hold`] for each use of the private stream.
//! Holds and [`Pause`]s exclude each other, so a pause waits for a step, not for a whole capture.
//!
//! Without the quirk `blocking_calls_invalidate_captures`, nothing here takes a lock.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use gpu_rt_hal::backend::{Backend, Frontier, GraphHandle};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result, process};

use crate::runtime::context::Context;
use crate::runtime::order::Timeline;

/// The captures that one blocking call would invalidate.
struct Group {
    captures: Mutex<Captures>,
    count_fell: Condvar,
}

/// How long a step gives way to a pause that waits for another step, which may be waiting for this
/// one.
const GIVE_WAY_FOR: Duration = Duration::from_millis(50);

struct Captures {
    /// Each capture's private stream and state.
    all: Vec<(Arc<Timeline>, State)>,
    /// Counts the holds that are waiting too, so that a run of pauses cannot starve a capture.
    holds: usize,
    pauses: usize,
    /// New holds give way to these, so that short steps cannot starve a pause by overlapping.
    waiting_pauses: usize,
    /// The threads that wait for a count to fall. Waking none would cost each step a system call.
    waiting: usize,
}

enum State {
    Open,
    /// The vendor has ended the capture at this frontier, and we own the graph.
    Paused(Frontier),
    /// The vendor has ended the capture with this error, and there is no graph.
    Failed(Error),
}

impl Captures {
    fn index_of(&self, private: &Arc<Timeline>) -> Option<usize> {
        (self.all.iter()).position(|(stream, _)| Arc::ptr_eq(stream, private))
    }
}

impl Group {
    /// Returns the group of a device's captures. From the 64th device on, groups are shared.
    fn of(context: &Context) -> &'static Self {
        static GROUPS: [Group; 64] = [const { Group::new() }; 64];
        match context.quirks.invalidates_other_devices_captures {
            true => &GROUPS[0],
            false => &GROUPS[(1 + context.ordinal) % GROUPS.len()],
        }
    }

    const fn new() -> Self {
        Self {
            captures: Mutex::new(Captures {
                all: Vec::new(),
                holds: 0,
                pauses: 0,
                waiting_pauses: 0,
                waiting: 0,
            }),
            count_fell: Condvar::new(),
        }
    }

    fn wait_while<'a>(
        &self,
        mut captures: MutexGuard<'a, Captures>,
        at_most: Duration,
        keep_waiting: fn(&mut Captures) -> bool,
    ) -> MutexGuard<'a, Captures> {
        if !keep_waiting(&mut captures) {
            return captures;
        }
        captures.waiting += 1;
        let waited = (self.count_fell).wait_timeout_while(captures, at_most, keep_waiting);
        let (mut captures, _) = waited.unwrap_or_else(PoisonError::into_inner);
        captures.waiting -= 1;
        captures
    }

    fn count_down(&self, count: fn(&mut Captures) -> &mut usize) {
        // In a forked child, the lock may be held for ever.
        if !process::is_forked() {
            let mut captures = lock(&self.captures);
            *count(&mut captures) -= 1;
            if captures.waiting > 0 {
                self.count_fell.notify_all();
            }
        }
    }
}

/// While this lives, the vendor has none of a group's captures open.
pub(crate) struct Pause(&'static Group);

impl Pause {
    /// Waits for the steps that are being recorded, and pauses every capture of the device's group.
    /// Returns `None` if its backend has no need of that.
    pub(crate) fn new(context: &Context) -> Result<Option<Self>> {
        // The pause would wait for this thread's own hold.
        super::find(|recording| recording.is_lent()).map_or(Ok(()), |own| own.check_not_lent())?;
        if !context.quirks.blocking_calls_invalidate_captures {
            return Ok(None);
        }
        let group = Group::of(context);
        let mut captures = lock(&group.captures);
        captures.waiting_pauses += 1;
        captures = group.wait_while(captures, Duration::MAX, |captures| captures.holds > 0);
        captures.waiting_pauses -= 1;
        for (private, state) in &mut captures.all {
            if matches!(state, State::Open) {
                // SAFETY: the capture is open, and there is no hold, so no other thread is using
                // its stream.
                *state = (private.context)
                    .call_even_if_lost(|driver| unsafe { pause(driver, private) })?;
            }
        }
        captures.pauses += 1;
        Ok(Some(Self(group)))
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.count_down(|captures| &mut captures.pauses);
    }
}

/// Ends the vendor's capture, and returns its new state. After an error it is still open.
///
/// Branches need no joining. The vendor accepts a leaf that `set_frontier` has moved away from.
///
/// # Safety
///
/// The stream must be capturing, and no other thread may be using it.
unsafe fn pause(driver: &dyn Backend, private: &Timeline) -> Result<State> {
    if !driver.can_resume_captures() {
        let message = "a capture is open, and this runtime cannot pause it; \
                       make this call before or after the capture";
        return Err(Error::new(ErrorKind::Capture, message));
    }
    // SAFETY: the caller passes a capturing stream that only this thread is using.
    let (frontier, ended) = unsafe {
        (
            driver.frontier(private.stream)?,
            driver.end_capture(private.stream),
        )
    };
    // Only an invalidated capture has no frontier, and ending that one fails.
    let nodes = frontier.map(|frontier| frontier.nodes).unwrap_or_default();
    Ok(ended.map_or_else(State::Failed, |graph| {
        State::Paused(Frontier { graph, nodes })
    }))
}

/// The right to use a capture's private stream. No capture of its group is paused while this lives.
pub(super) struct Hold {
    private: Arc<Timeline>,
    /// `None` if the backend never needs a pause.
    group: Option<&'static Group>,
}

impl Hold {
    /// Waits until there is no pause.
    pub(super) fn new(private: &Arc<Timeline>) -> Self {
        let is_pausable = private.context.quirks.blocking_calls_invalidate_captures;
        let group = is_pausable.then(|| Group::of(private.context));
        if let Some(group) = group {
            let mut captures = lock(&group.captures);
            captures = group.wait_while(captures, GIVE_WAY_FOR, |all| all.waiting_pauses > 0);
            captures.holds += 1;
            drop(group.wait_while(captures, Duration::MAX, |all| all.pauses > 0));
        }
        let private = Arc::clone(private);
        Self { private, group }
    }

    fn captures(&self) -> Option<MutexGuard<'static, Captures>> {
        self.group.map(|group| lock(&group.captures))
    }

    /// Begins the capture.
    ///
    /// # Safety
    ///
    /// No other thread may use the stream, except to pause it.
    pub(super) unsafe fn begin(&self, driver: &dyn Backend) -> Result<()> {
        // SAFETY: the timeline keeps the stream live, and this hold keeps out the only other user.
        unsafe { driver.begin_capture(self.private.stream)? };
        if let Some(mut captures) = self.captures() {
            captures.all.push((Arc::clone(&self.private), State::Open));
        }
        Ok(())
    }

    /// Resumes the capture if it is paused, and returns its frontier, or `None` if it has failed.
    /// Once this returns a frontier, the stream captures for as long as the hold lives.
    ///
    /// # Safety
    ///
    /// The capture must have begun, and `end` must not have been called.
    pub(super) unsafe fn frontier(&self, driver: &dyn Backend) -> Result<Option<Frontier>> {
        let stream = self.private.stream;
        if let Some(mut captures) = self.captures()
            && let Some(index) = captures.index_of(&self.private)
        {
            let state = &mut captures.all[index].1;
            match state {
                State::Open => {}
                // SAFETY: `pause` ended this stream's capture at this frontier, and nothing has
                // used the stream or the graph since.
                State::Paused(frontier) => unsafe { driver.resume_capture(stream, frontier)? },
                State::Failed(_) => return Ok(None),
            }
            *state = State::Open;
        }
        // SAFETY: the caller has begun the capture and not ended it, and it is not paused.
        unsafe { driver.frontier(stream) }
    }

    /// Ends the capture, even on failure. Returns its graph, which the caller must destroy.
    ///
    /// # Safety
    ///
    /// The capture must have begun, and `end` must not have been called.
    pub(super) unsafe fn end(&self, driver: &dyn Backend) -> Result<GraphHandle> {
        let state = self.captures().and_then(|mut captures| {
            let index = captures.index_of(&self.private)?;
            Some(captures.all.swap_remove(index).1)
        });
        match state.unwrap_or(State::Open) {
            // SAFETY: the caller has begun the capture and not ended it, and it is not paused.
            State::Open => unsafe { driver.end_capture(self.private.stream) },
            State::Paused(frontier) => Ok(frontier.graph),
            State::Failed(error) => Err(error),
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            group.count_down(|captures| &mut captures.holds);
        }
    }
}
