//! The captures that this thread has open.

mod contents;
mod kept;
mod plan;
mod races;
mod range_tree;
mod recorded;
mod recorder;
mod replay;
mod reuse;
mod step_sets;
mod update;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

pub(crate) use contents::Contents;
pub(crate) use kept::KeptCallback;
pub use plan::GraphNode;
pub(crate) use recorded::RecordedGraph;
pub(crate) use recorder::Recording;
pub(crate) use reuse::DropNotice;

use gpu_rt_hal::backend::StreamFlags;
use gpu_rt_hal::{Error, ErrorKind, Result};

use crate::runtime::access::Access;
use crate::runtime::context::Context;
use crate::runtime::order::Timeline;

thread_local! {
    /// The length of `OPEN`, which can be read cheaply, and while the thread is ending.
    static OPEN_COUNT: Cell<usize> = const { Cell::new(0) };
    static OPEN: RefCell<Vec<Rc<Recording>>> = const { RefCell::new(Vec::new()) };
}

/// While it lives, this thread's work on the recording's lanes goes to it.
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

#[inline(always)]
fn find(matches: impl Fn(&Recording) -> bool) -> Option<Rc<Recording>> {
    #[cold]
    fn search(matches: &dyn Fn(&Recording) -> bool) -> Option<Rc<Recording>> {
        // Exiting from inside a capture destroys the list without closing it.
        let found = OPEN.try_with(|open| open.borrow().iter().find(|r| matches(r)).cloned());
        found.ok().flatten()
    }
    match OPEN_COUNT.get() {
        0 => None,
        _ => search(&matches),
    }
}

/// The recording that this thread's work on `timeline` goes to.
#[inline(always)]
pub(crate) fn of(timeline: &Arc<Timeline>) -> Option<Rc<Recording>> {
    find(|recording| recording.has_lane(timeline))
}

pub(crate) fn with_node(node: GraphNode) -> Option<Rc<Recording>> {
    find(|recording| recording.has_node(node))
}

fn refuse(recording: Option<Rc<Recording>>, what: &str) -> Result<()> {
    let message =
        || format!("{what} cannot be captured in a graph; do it before or after the capture");
    recording.map_or(Ok(()), |_| Err(Error::new(ErrorKind::Capture, message())))
}

pub(crate) fn refuse_in_capture(timeline: &Arc<Timeline>, what: &str) -> Result<()> {
    refuse(of(timeline), what)
}

pub(crate) fn refuse_in_any_capture(device: &Context, what: &str) -> Result<()> {
    refuse(
        find(|recording| std::ptr::eq(recording.private.context, device)),
        what,
    )
}

/// Recorded work has not run, so the host cannot wait for it as the program's order would need.
pub(crate) fn check_host_access(access: &Access<'_>) -> Result<()> {
    refuse(
        find(|recording| recording.conflicts_with(access)),
        "waiting for pinned or managed memory that recorded work uses",
    )
}
