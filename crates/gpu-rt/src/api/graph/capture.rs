//! Building a graph by capturing a stream's work.

use std::rc::Rc;
use std::sync::Arc;

use bytemuck::Pod;
use gpu_rt_hal::{Error, ErrorKind, Result, during, process};

use super::Graph;
use crate::api::device::Device;
use crate::api::memory::Buffer;
use crate::api::stream::Stream;
use crate::runtime::graph::{self, GraphNode, Open, Recording};
use crate::runtime::trace;

/// Whether this thread is capturing a stream. [`Stream::capture_status`] returns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CaptureStatus {
    /// This thread is not capturing the stream, so its work runs as usual.
    None,
    /// This thread's work on the stream is being recorded.
    Active,
    /// The capture is still open, but will fail. A call to the vendor failed, or foreign work made
    /// a call that cannot be captured.
    Invalidated,
}

/// An open capture. Dropping it ends the vendor's capture, even if the user's closure has failed or
/// panicked.
struct Capture<'a> {
    device: &'a Device,
    open: Open,
    has_ended: bool,
}

impl Capture<'_> {
    fn end(&mut self) -> Result<Graph> {
        process::check()?;
        let recorded = self.device.context().call_even_if_lost(|driver| {
            self.has_ended = true;
            self.open.0.finish(driver, self.device.0)
        })?;
        Ok(Graph {
            device: self.device.clone(),
            recorded,
        })
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        // Try twice, since `end` can fail before it calls the vendor.
        for _ in 0..2 {
            if !self.has_ended {
                drop(self.end());
            }
        }
    }
}

impl Stream {
    /// Calls `record`, and returns a graph of the work that it queues on this stream. The work does
    /// not run until the graph is [replayed](Self::replay).
    ///
    /// Only this thread's work is recorded, through any clone of the stream. Uploaded slices are
    /// copied into the graph. Downloads and waits fail with [`ErrorKind::Capture`].
    ///
    /// A buffer that is created in the capture gets its initial contents at once, and again at each
    /// replay. If it is also dropped in the capture, later buffers there may reuse its memory.
    ///
    /// The recorded work runs in order. For work that may overlap, use [`node`](Self::node), or
    /// [include](Self::include_in_capture) more streams.
    pub fn capture(&self, record: impl FnOnce(&Self) -> Result<()>) -> Result<Graph> {
        self.capture_returning(record).map(|(graph, ())| graph)
    }

    /// Like [`capture`](Self::capture), but the closure can return a value, and use its own error
    /// type. Returns the graph and that value.
    pub fn capture_returning<T, E: From<Error>>(
        &self,
        record: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<(Graph, T), E> {
        let (graph, value) = self.record_graph(record)?;
        during("Stream::capture", || graph.recorded.instantiate())?;
        Ok((graph, value))
    }

    /// Captures `record`'s work into a graph that is not instantiated yet.
    pub(super) fn record_graph<T, E: From<Error>>(
        &self,
        record: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<(Graph, T), E> {
        let _span = trace::span!(DEBUG, "capture", stream = ?self);
        let mut capture = during("Stream::capture", || {
            graph::refuse_in_capture(self.timeline(), "another capture of the same stream")?;
            let open = Open::new(self.context())?;
            open.0.join(self.timeline(), &[])?;
            open.0.begin()?;
            Ok(Capture {
                device: self.device(),
                open,
                has_ended: false,
            })
        })?;
        let value = record(self)?;
        Ok((during("Stream::capture", || capture.end())?, value))
    }

    /// Like [`upload`](Self::upload), but a capture does not record it. Use this for constant data,
    /// such as a tensor's shape, which a graph then does not copy again at each replay.
    ///
    /// The buffer is like one that was created before the capture. It keeps its contents between
    /// replays, including whatever is written to it.
    pub fn upload_once<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        during("Stream::upload_once", || {
            graph::unrecorded(|| self.upload(values))
        })
    }

    /// Returns whether this thread is capturing the stream, and whether that capture is still
    /// valid.
    pub fn capture_status(&self) -> Result<CaptureStatus> {
        during("Stream::capture_status", || {
            let is_valid = graph::of(self.timeline()).map(|recording| recording.is_valid());
            Ok(match is_valid.transpose()? {
                None => CaptureStatus::None,
                Some(true) => CaptureStatus::Active,
                Some(false) => CaptureStatus::Invalidated,
            })
        })
    }

    /// Adds `other`, another stream of the same device, to this stream's capture. This thread's
    /// work on `other` is then recorded too, until the capture ends.
    ///
    /// Making a stream wait for an event that was recorded in the capture also adds it.
    ///
    /// The streams become parallel branches of the graph. Branches are ordered only where they use
    /// the same memory or wait for each other's events. They need not be joined before the capture
    /// ends.
    ///
    /// This fails if this thread is not capturing this stream, or has `other` in another capture.
    pub fn include_in_capture(&self, other: &Self) -> Result<()> {
        during("Stream::include_in_capture", || {
            other.join(&self.recording()?, &[])
        })
    }

    /// Records `record`'s work as a branch of the open capture, and returns a node that stands for
    /// that work.
    ///
    /// The branch depends only on the nodes in `after`, and on earlier work that conflicts with it
    /// in memory. Work outside any node still depends on everything recorded before it on the
    /// stream. This fails if this thread is not capturing the stream.
    ///
    /// ```
    /// # let stream = gpu_rt::Device::any()?.stream()?;
    /// let mut both = stream.zeroed::<u32>(2)?;
    /// let graph = stream.capture(|s| {
    ///     let left = s.node(&[], |s| s.fill(both.slice_mut(..1)?, 1))?;
    ///     let right = s.node(&[], |s| s.fill(both.slice_mut(1..)?, 2))?;
    ///     s.node(&[left, right], |s| s.callback(|| println!("filled"))).map(drop)
    /// })?;
    /// stream.replay(&graph)?;
    /// assert_eq!(stream.download(&both)?, [1, 2]);
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    pub fn node(
        &self,
        after: &[GraphNode],
        record: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<GraphNode> {
        self.node_returning(after, record).map(|(node, ())| node)
    }

    /// Like [`node`](Self::node), but the closure can return a value, and use its own error type.
    /// Returns the node and that value.
    ///
    /// ```
    /// # let stream = gpu_rt::Device::any()?.stream()?;
    /// type Failure = Box<dyn std::error::Error>;
    /// let (graph, (_node, numbers)) = stream.capture_returning(|s| {
    ///     s.node_returning(&[], |s| Ok::<_, Failure>(s.upload(&["7".parse::<u32>()?])?))
    /// })?;
    /// stream.replay(&graph)?;
    /// assert_eq!(stream.download(&numbers)?, [7]);
    /// # Ok::<(), Failure>(())
    /// ```
    pub fn node_returning<T, E: From<Error>>(
        &self,
        after: &[GraphNode],
        record: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<(GraphNode, T), E> {
        let recording = during("Stream::node", || {
            let recording = self.recording()?;
            recording.check_has(after).map(|()| recording)
        })?;
        recording.branch(self.timeline(), after, || record(self))
    }

    /// Returns a node that stands for the work recorded on this stream so far.
    ///
    /// A later [`node`](Self::node) can depend on it. If it is taken right after a launch, it also
    /// identifies that launch for [`Graph::set_launch`]. This fails if this thread is not capturing
    /// the stream.
    pub fn last_node(&self) -> Result<GraphNode> {
        during("Stream::last_node", || {
            Ok(self.recording()?.node(self.timeline()))
        })
    }

    /// Returns the recording that this thread's work on the stream goes to. Fails if there is none.
    pub(super) fn recording(&self) -> Result<Rc<Recording>> {
        self.context().check()?;
        graph::of(self.timeline()).ok_or_else(|| {
            Error::new(
                ErrorKind::Capture,
                "this thread is not capturing the stream",
            )
        })
    }

    /// Adds this stream to a capture if it is not in it yet, and makes its later work depend on
    /// `nodes`.
    pub(crate) fn join(&self, recording: &Rc<Recording>, nodes: &[GraphNode]) -> Result<()> {
        self.context().check()?;
        self.context()
            .check_owns("the capture", recording.private.context)?;
        match graph::of(self.timeline()) {
            None => recording.keep(Arc::new(self.clone())),
            Some(current) if Rc::ptr_eq(&current, recording) => {}
            Some(_) => {
                return Err(Error::new(
                    ErrorKind::Capture,
                    "the stream is already in another capture",
                ));
            }
        }
        recording.join(self.timeline(), nodes)
    }
}
