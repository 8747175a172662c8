//! Recording what divides a graph into [sections](super::sections): timed events, and the bodies of
//! loops and branches.
//!
//! Each division is a *barrier*: a step that follows every earlier step, and that every later step
//! follows. The steps of a body are ordinary steps between two barriers.

use std::sync::Arc;

use gpu_rt_hal::backend::{Backend, Condition, Frontier, StreamHandle};
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::contents::Contents;
use super::pause::Hold;
use super::recorder::{Recording, invalidated};
use super::reuse::MadeBuffers;
use super::sections::Section;
use crate::runtime::access::Region;
use crate::runtime::alloc::Allocation;
use crate::runtime::device::VendorEvent;
use crate::runtime::order::Timeline;

/// A body that is being recorded.
pub(super) struct Body {
    /// Each live buffer that was created in the body has a reference to this.
    pub(super) buffers: Arc<()>,
    /// The buffers that were created outside the body, whose memory it must not reuse. A loop's
    /// next round would still need one that is dropped in it, and its taints are read at the end.
    outside: MadeBuffers<Arc<Allocation>>,
}

/// Ends one section of a graph and starts the next, while a barrier is being recorded.
pub(super) struct Cutter<'a> {
    pub(super) recording: &'a Recording,
    pub(super) driver: &'a dyn Backend,
    pub(super) hold: &'a Hold,
}

impl Cutter<'_> {
    pub(super) fn stream(&self) -> StreamHandle {
        self.recording.private.stream
    }

    pub(super) fn frontier(&self) -> Result<Frontier> {
        // SAFETY: a barrier is recorded only in an open capture, and stops at the first failed cut.
        unsafe { self.hold.frontier(self.driver)? }.ok_or_else(invalidated)
    }

    /// Ends the vendor's capture, adds its graph and then `section`, and begins another capture.
    pub(super) fn cut(&self, section: Section) -> Result<()> {
        let is_empty = self.frontier()?.nodes.is_empty();
        let state = &mut *self.recording.state.borrow_mut();
        state.is_capturing = false;
        // SAFETY: the capture is open, and the hold keeps other threads from using its stream. The
        // graph is destroyed only if it is not kept.
        unsafe {
            match self.hold.end(self.driver)? {
                graph if is_empty => self.driver.destroy_graph(graph)?,
                graph => state.sections.push(Section::Graph(graph)),
            }
            state.sections.push(section);
            self.hold.begin(self.driver)?;
        }
        state.is_capturing = true;
        Ok(())
    }
}

impl Recording {
    /// Makes each replay record `event` here.
    pub(crate) fn record_event(&self, on: &Arc<Timeline>, event: &Arc<VendorEvent>) -> Result<()> {
        let (contents, section) = (
            Contents::new("event", [], &[]),
            Section::Event(Arc::clone(event)),
        );
        self.record_barrier(on, contents, |cutter| cutter.cut(section))
    }

    pub(super) fn has_event(&self, event: &Arc<VendorEvent>) -> bool {
        let is_it =
            |section: &Section| matches!(section, Section::Event(own) if Arc::ptr_eq(own, event));
        self.state.borrow().sections.iter().any(is_it)
    }

    /// Begins a body that `flag`, one `u32`, controls. Call `end_body` once if this succeeds.
    pub(crate) fn begin_body(
        &self,
        timeline: &Arc<Timeline>,
        condition: Condition,
        flag: Region<'_>,
    ) -> Result<()> {
        let contents = Contents {
            nesting: 1,
            ..Contents::new(&format!("{condition:?}").to_lowercase(), [flag.read()], &[])
        };
        let flag = (flag.cuboid(), flag.address());
        self.record_barrier(timeline, contents, |cutter| {
            cutter.cut(Section::Begin { condition, flag })
        })?;
        let state = &mut *self.state.borrow_mut();
        state.scratch.iter_mut().for_each(|own| own.enter_body());
        let outside = std::mem::take(&mut state.made);
        let buffers = Arc::default();
        state.bodies.push(Body { buffers, outside });
        Ok(())
    }

    /// Ends the innermost body, whose recording had this result. Half a body has no meaning, so any
    /// failure invalidates the capture.
    pub(crate) fn end_body(&self, timeline: &Arc<Timeline>, recorded: Result<()>) -> Result<()> {
        let ended = recorded.and_then(|()| self.leave_body()).and_then(|()| {
            let contents = Contents {
                nesting: -1,
                ..Contents::new("end", [], &[])
            };
            self.record_barrier(timeline, contents, |cutter| cutter.cut(Section::End))
        });
        ended.inspect_err(|error| _ = self.state.borrow_mut().failure.get_or_insert(error.clone()))
    }

    fn leave_body(&self) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        let body = state.bodies.pop().ok_or_else(invalidated)?;
        state.scratch.iter_mut().for_each(|own| own.leave_body());
        state.made = body.outside;
        if Arc::strong_count(&body.buffers) > 1 {
            let message = "a buffer that is created in the body of a loop or a branch must be \
                           dropped there, since the body may not run; create it earlier";
            return Err(Error::new(ErrorKind::Capture, message));
        }
        Ok(())
    }
}
