//! Recording work into a capture that another library began.

use std::ffi::c_void;

use gpu_rt_hal::backend::{Backend, StreamHandle};
use gpu_rt_hal::{Error, ErrorKind, Result, during};

use super::Graph;
use crate::api::device::Device;
use crate::api::stream::Stream;
use crate::runtime::access::Access;

impl Device {
    /// Adds the work that `record` queues to a capture that another library, such as PyTorch or
    /// cudarc, has open on the stream `raw`. The work takes its place in that stream's order.
    ///
    /// `record` gets a stream of this crate, and records on it as in [`Stream::capture`]. The work
    /// cannot have callbacks, loops, branches or timed events. The other library may capture in any
    /// mode. This fails if `raw` is not being captured.
    ///
    /// Returns a graph that keeps alive all that the work uses. Changing that graph does not change
    /// the other library's.
    ///
    /// # Safety
    ///
    /// - `raw` must be a live stream of this device, which no other thread uses during the call.
    /// - The result must be neither dropped nor changed until the other library has launched its
    ///   graph for the last time, and that work is complete.
    /// - This crate cannot see those launches. The caller must order each with all other work on
    ///   the same memory. One way is to [`declare`](Stream::declare) the result's
    ///   [`accesses`](Graph::accesses) on the launching stream, before and after the launch.
    pub unsafe fn capture_into(
        &self,
        raw: *mut c_void,
        record: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<Graph> {
        during("Device::capture_into", || {
            let (mut record, mut graph) = (Some(record), None);
            let mut capture = || {
                // SAFETY: the caller meets the same conditions.
                graph = (record.take()).map(|record| unsafe { self.add_to_capture(raw, record) });
            };
            // In the vendors' default mode, an allocation would invalidate the other capture.
            (self.context()).call(|driver| driver.while_ignoring_other_captures(&mut capture))?;
            graph.expect("the backend makes the calls unless it fails")
        })
    }

    /// # Safety
    ///
    /// The caller must meet the conditions of `capture_into`.
    unsafe fn add_to_capture(
        &self,
        raw: *mut c_void,
        record: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<Graph> {
        let raw = StreamHandle::from_ptr(raw);
        let frontier = |driver: &dyn Backend| {
            // SAFETY: the caller passes a live stream that only this thread is using. The null
            // stream is never captured, and some backends have none.
            let frontier = (raw.0 != 0).then(|| unsafe { driver.frontier(raw) });
            let message = "the stream is not being captured, or its capture has failed";
            (frontier.transpose()?.flatten()).ok_or_else(|| Error::new(ErrorKind::Capture, message))
        };
        self.context().call(frontier)?;
        let stream = self.stream()?;
        let (graph, ()) = stream.record_graph(record)?;
        // New buffers get their first contents on this stream, which the other graph does not
        // follow.
        stream.synchronize()?;
        // SAFETY: the frontier is the stream's own, so it is capturing. The caller keeps the graph.
        self.context().call(|driver| unsafe {
            (graph.recorded).add_to_foreign_capture(driver, raw, &frontier(driver)?)
        })?;
        Ok(graph)
    }
}

impl Graph {
    /// Returns the memory that a replay reads and writes.
    pub fn accesses(&self) -> Vec<Access<'_>> {
        self.recorded.accesses().collect()
    }
}
