//! Building a graph.

use std::rc::Rc;
use std::sync::Arc;

use gpu_rt_hal::{Error, ErrorKind, Result, during, process};

use super::Graph;
use crate::api::device::Device;
use crate::api::stream::Stream;
use crate::runtime::graph::{self, GraphNode, Open, RecordedGraph, Recording};
use crate::runtime::trace;

/// Whether this thread's work on a stream is being recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CaptureStatus {
    /// It runs.
    None,
    /// It is recorded.
    Active,
    /// A vendor's call failed, or foreign work made one that cannot be captured, so the capture will fail.
    Invalidated,
}

/// Ends the vendor's capture, however the closure ends.
struct Capture<'a> {
    device: &'a Device,
    open: Open,
    has_ended: bool,
}

impl Capture<'_> {
    fn end(&mut self) -> Result<Graph> {
        process::check()?;
        let (template, plan) = self.device.context().call_even_if_lost(|driver| {
            self.has_ended = true;
            self.open.0.finish(driver)
        })?;
        Ok(Graph {
            device: self.device.clone(),
            recorded: RecordedGraph::new(self.device.0, template, plan),
        })
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        // The first try may fail before it reaches the capture.
        for _ in 0..2 {
            if !self.has_ended {
                drop(self.end());
            }
        }
    }
}

impl Stream {
    /// Records the work that `record` puts on this stream, without running it.
    ///
    /// Only this thread's work is recorded, through any clone of the stream. Uploaded slices are
    /// copied into the graph. Downloads and waits are refused.
    ///
    /// A buffer that is made in the capture has its contents at once, and each replay makes it
    /// afresh. One that is also dropped there lends its memory to those that follow.
    ///
    /// For work that may overlap, use [`node`](Self::node), or [include](Self::include_in_capture)
    /// more streams.
    pub fn capture(&self, record: impl FnOnce(&Self) -> Result<()>) -> Result<Graph> {
        self.capture_returning(record).map(|(graph, ())| graph)
    }

    /// Like [`capture`](Self::capture), for a closure with a value and an error of its own.
    pub fn capture_returning<T, E: From<Error>>(
        &self,
        record: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<(Graph, T), E> {
        let (graph, value) = self.record_graph(record)?;
        during("Stream::capture", || graph.recorded.instantiate())?;
        Ok((graph, value))
    }

    pub(super) fn record_graph<T, E: From<Error>>(
        &self,
        record: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<(Graph, T), E> {
        let _span = trace::span!(DEBUG, "capture", stream = ?self);
        let mut capture = during("Stream::capture", || {
            graph::refuse_in_capture(self.timeline(), "another capture of the same stream")?;
            let open = Open::new(self.context())?;
            open.0.join(self.timeline(), &[])?;
            let stream = open.0.private.stream;
            self.context()
                // SAFETY: the stream is new, and lives as long as the recording.
                .call(|driver| unsafe { driver.begin_capture(stream) })?;
            Ok(Capture {
                device: self.device(),
                open,
                has_ended: false,
            })
        })?;
        let value = record(self)?;
        Ok((during("Stream::capture", || capture.end())?, value))
    }

    /// Whether this thread is capturing it.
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

    /// In a capture, records this thread's work on another stream of the device too, until the
    /// capture ends. So does making that stream wait for an event that was recorded in the capture.
    ///
    /// The streams become branches, which meet where they use the same memory or wait for each
    /// other's events. They need not be joined at the end.
    pub fn include_in_capture(&self, other: &Self) -> Result<()> {
        during("Stream::include_in_capture", || {
            other.join(&self.recording()?, &[])
        })
    }

    /// In a capture, records work that follows only the nodes in `after`, and whatever earlier work
    /// it shares memory with. Work outside any node still follows all before it on the stream.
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

    /// Like [`node`](Self::node), for a closure with a value and an error of its own.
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

    /// In a capture, the place behind this stream's work so far: for a later [`node`](Self::node) to
    /// follow or, right after a launch, for [`Graph::set_launch`].
    pub fn last_node(&self) -> Result<GraphNode> {
        during("Stream::last_node", || {
            Ok(self.recording()?.node(self.timeline()))
        })
    }

    fn recording(&self) -> Result<Rc<Recording>> {
        self.context().check()?;
        graph::of(self.timeline()).ok_or_else(|| {
            Error::new(
                ErrorKind::Capture,
                "this thread is not capturing the stream",
            )
        })
    }

    /// Makes this stream a part of a capture, with its later work behind these nodes.
    pub(crate) fn join(&self, recording: &Rc<Recording>, nodes: &[GraphNode]) -> Result<()> {
        self.context().check()?;
        self.context()
            .check_owns("the capture", recording.private.context)?;
        match graph::of(self.timeline()) {
            None => recording.keep(Arc::new(self.clone())),
            Some(own) if Rc::ptr_eq(&own, recording) => {}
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
