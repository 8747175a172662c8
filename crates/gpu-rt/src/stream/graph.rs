//! Recording work once, and replaying it with one call.

use std::fmt;
use std::sync::Mutex;

use super::Stream;
use crate::access::Access;
use crate::backend::driver::GraphHandle;
use crate::device::Device;
use crate::error::{Error, Result, during};
use crate::process;
use crate::recording::{self, Contents, Open};
use crate::sync::lock;

/// Recorded work, from [`Stream::capture`].
///
/// It keeps alive every buffer and module that it uses, so those may be dropped first. It may
/// itself be dropped while a replay is running.
pub struct Graph {
    device: Device,
    handle: GraphHandle,
    contents: Contents,
    /// A vendor's graph may not be launched from two threads at once.
    launching: Mutex<()>,
}

/// Ends the vendor's capture, however the closure ends.
struct Capture<'a> {
    device: &'a Device,
    open: Open,
    has_ended: bool,
}

impl Capture<'_> {
    fn end(&mut self) -> Result<Graph> {
        self.has_ended = true;
        process::check()?;
        let (context, stream) = (self.device.context(), self.open.0.private.stream);
        // SAFETY: the stream is live and capturing, and only this thread knows it.
        let handle = context.call_even_if_lost(|driver| unsafe { driver.end_capture(stream) })?;
        Ok(Graph {
            device: self.device.clone(),
            handle,
            contents: self.open.take_contents(),
            launching: Mutex::default(),
        })
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            drop(self.end());
        }
    }
}

impl Stream {
    /// Records the work that `record` puts on this stream, without running it.
    ///
    /// Only this thread's work is recorded, through any clone of the stream. Uploaded slices are
    /// copied into the graph. Downloads, waits, events and replays are refused.
    ///
    /// A buffer that is made in the capture has its contents at once, and each replay makes it
    /// afresh. One that is also dropped there lends its memory to those that follow.
    pub fn capture(&self, record: impl FnOnce(&Self) -> Result<()>) -> Result<Graph> {
        self.capture_returning(record).map(|(graph, ())| graph)
    }

    /// Like [`capture`](Self::capture), for a closure with a value and an error of its own.
    pub fn capture_returning<T, E: From<Error>>(
        &self,
        record: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<(Graph, T), E> {
        let mut capture = during("Stream::capture", || {
            let open = Open::new(self.timeline())?;
            let stream = open.0.private.stream;
            self.context()
                // SAFETY: the stream is new, and lives as long as the recording.
                .call(|driver| unsafe { driver.begin_capture(stream) })?;
            Ok(Capture {
                device: &self.device,
                open,
                has_ended: false,
            })
        })?;
        let value = record(self)?;
        let graph = during("Stream::capture", || capture.end())?;
        Ok((graph, value))
    }

    /// Queues a graph's work, on any stream of the device that recorded it.
    ///
    /// It is ordered like any other work, by all the memory that it reads and writes.
    pub fn replay(&self, graph: &Graph) -> Result<()> {
        during("Stream::replay", || {
            recording::refuse_in_capture(self.timeline(), "a replay")?;
            self.context()
                .check_owns("the graph", graph.device.context())?;
            let mut accesses: Vec<Access<'_>> = graph.contents.accesses().collect();
            // SAFETY: the graph is released after all pending work, and its memory is declared.
            self.submit(&mut accesses, |driver, stream| unsafe {
                let _alone = lock(&graph.launching);
                driver.enqueue_graph(stream, graph.handle)
            })
        })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let handle = self.handle;
        // SAFETY: this owned the graph, and every replay is among the pending work.
        self.device
            .0
            .release_after_pending_work(move |driver| unsafe { driver.destroy_graph(handle) });
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({:#x} on {})", self.handle.0, self.device)
    }
}
