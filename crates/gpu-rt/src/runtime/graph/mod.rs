//! Recording work as a graph, and replaying and updating it. This file tracks the captures that the
//! current thread has open.
//!
//! - A [`Recording`] is one open capture. Each stream in the capture is a *lane*. The vendor
//!   records all lanes on one private stream, so other threads can go on using the real streams.
//! - A *step* is one recorded operation, which may be any number of the vendor's nodes. Its
//!   [`Contents`] are the memory and other values that it uses.
//! - The *plan* is this crate's own copy of the steps and the edges between them.
//! - A *section* is a piece of a graph that the vendor captured on its own, a timed event, or
//!   either end of a loop's or a branch's body. Most graphs have one section.
//! - A [`RecordedGraph`] is a finished capture: the plan, and the vendor's handles.

mod bodies;
mod child;
mod contents;
mod instance;
mod kept;
mod pause;
mod plan;
mod races;
mod range_tree;
mod recorded;
mod recorder;
mod replay;
mod reuse;
mod scratch;
mod sections;
mod state;
mod step_sets;
mod taints;
mod update;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

pub(crate) use contents::Contents;
pub(crate) use kept::KeptCallback;
pub(crate) use pause::Pause;
pub use plan::GraphNode;
pub(crate) use recorded::RecordedGraph;
pub(crate) use recorder::Recording;
pub(crate) use reuse::DropNotice;
pub(crate) use scratch::ScratchMemory;

use gpu_rt_hal::backend::StreamFlags;
use gpu_rt_hal::{Error, ErrorKind, Result};

use crate::runtime::access::Access;
use crate::runtime::context::Context;
use crate::runtime::device::VendorEvent;
use crate::runtime::order::Timeline;

thread_local! {
    /// The length of `OPEN`, or zero in [`unrecorded`]. Unlike `OPEN`, this is cheap to read, and
    /// can be read while the thread is ending.
    static OPEN_COUNT: Cell<usize> = const { Cell::new(0) };
    static OPEN: RefCell<Vec<Rc<Recording>>> = const { RefCell::new(Vec::new()) };
}

/// Registers a recording as open on this thread. Until this is dropped, the thread's work on the
/// recording's lanes is recorded.
pub(crate) struct Open(pub(crate) Rc<Recording>);

impl Open {
    pub(crate) fn new(context: &'static Context) -> Result<Self> {
        let recording = Rc::new(Recording::new(Timeline::new(
            context,
            StreamFlags::default(),
        )?));
        let opened = OPEN.try_with(|open| open.borrow_mut().push(Rc::clone(&recording)));
        opened.map_err(|_| {
            Error::new(
                ErrorKind::NotAllowed,
                "a thread that is ending cannot capture",
            )
        })?;
        OPEN_COUNT.set(OPEN_COUNT.get() + 1);
        Ok(Self(recording))
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        OPEN_COUNT.set(OPEN_COUNT.get() - 1);
        OPEN.with_borrow_mut(|open| open.retain(|recording| !Rc::ptr_eq(recording, &self.0)));
    }
}

/// Returns the first recording that is open on this thread and `matches`.
#[inline(always)]
fn find(matches: impl Fn(&Recording) -> bool) -> Option<Rc<Recording>> {
    #[cold]
    fn search(matches: &dyn Fn(&Recording) -> bool) -> Option<Rc<Recording>> {
        // If the process exits inside a capture, `OPEN` is destroyed while the count is not zero.
        let found = OPEN.try_with(|open| open.borrow().iter().find(|r| matches(r)).cloned());
        found.ok().flatten()
    }
    match OPEN_COUNT.get() {
        0 => None,
        _ => search(&matches),
    }
}

/// Returns the recording that this thread's work on `timeline` goes to, if there is one.
#[inline(always)]
pub(crate) fn of(timeline: &Arc<Timeline>) -> Option<Rc<Recording>> {
    find(|recording| recording.has_lane(timeline))
}

/// Calls `work` as if this thread had no capture open, so that what it queues runs at once.
pub(crate) fn unrecorded<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(usize);
    impl Drop for Restore {
        fn drop(&mut self) {
            OPEN_COUNT.set(self.0);
        }
    }
    let _restore = Restore(OPEN_COUNT.replace(0));
    work()
}

/// Returns the recording that `node` came from, if it is open on this thread.
pub(crate) fn with_node(node: GraphNode) -> Option<Rc<Recording>> {
    find(|recording| recording.has_node(node))
}

/// Returns a recording that is open on this thread and has recorded `event`, if there is one.
pub(crate) fn with_event(event: &Arc<VendorEvent>) -> Option<Rc<Recording>> {
    find(|recording| recording.has_event(event))
}

fn refuse(recording: Option<Rc<Recording>>, what: &str) -> Result<()> {
    let message =
        || format!("{what} cannot be captured in a graph; do it before or after the capture");
    recording.map_or(Ok(()), |_| Err(Error::new(ErrorKind::Capture, message())))
}

/// Fails if this thread is capturing `timeline`. `what` names the operation in the message.
pub(crate) fn refuse_in_capture(timeline: &Arc<Timeline>, what: &str) -> Result<()> {
    refuse(of(timeline), what)
}

/// Fails if this thread is capturing any stream of `device`.
pub(crate) fn refuse_in_any_capture(device: &Context, what: &str) -> Result<()> {
    refuse(
        find(|recording| std::ptr::eq(recording.private.context, device)),
        what,
    )
}

/// Fails if an access by the host conflicts with work that this thread is recording.
///
/// Program order says that the host should wait for that work, but it does not run until a replay.
pub(crate) fn check_host_access(access: &Access<'_>) -> Result<()> {
    refuse(
        find(|recording| recording.conflicts_with(access)),
        "waiting for pinned or managed memory that recorded work uses",
    )
}
