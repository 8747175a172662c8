//! Recording work once, and replaying it with one call.

mod capture;
mod dot;
mod update;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

pub use capture::CaptureStatus;
pub use update::GraphUpdate;

use crate::access::{self, Accesses};
use crate::backend::driver::{Driver, GraphHandle, RunnableHandle};
use crate::device::Device;
use crate::device::state::ReleaseOnDrop;
use crate::error::{Error, ErrorKind, Result, during};
use crate::recording::{self, Contents, Plan};
use crate::stream::{KeptCallback, Stream};
use crate::sync::lock;
use crate::trace;

/// Recorded work, from [`Stream::capture`].
///
/// It keeps alive every buffer, module, texture and callback that it uses, so those may be dropped
/// first. It may itself be dropped or changed while a replay is running.
///
/// ```
/// # let stream = gpu_rt::Device::any()?.stream()?;
/// let (mut from, mut to) = (stream.zeroed::<u32>(2)?, stream.zeroed(2)?);
/// let graph = stream.capture(|s| s.copy(&from, &mut to))?;
/// stream.fill(&mut from, 7)?;
/// stream.replay(&graph)?;
/// assert_eq!(stream.download(&to)?, [7, 7]);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
pub struct Graph {
    device: Device,
    /// The vendor's nodes, which say what the plan does unless they are damaged.
    template: GraphHandle,
    is_damaged: bool,
    _release: ReleaseOnDrop,
    plan: Plan,
    summary: OnceLock<Summary>,
    /// None after an update that could not be made in place. Its lock keeps two threads from giving the vendor either
    /// handle at once.
    runnable: Mutex<Option<Runnable>>,
}

struct Runnable {
    handle: RunnableHandle,
    _release: ReleaseOnDrop,
    /// Whether it was instantiated from the template, and not updated to it.
    knows_nodes: bool,
}

struct Summary {
    contents: Contents,
    callbacks: Vec<Arc<KeptCallback>>,
}

impl Graph {
    /// It takes over the template, and is not instantiated yet.
    fn new(device: &Device, template: GraphHandle, plan: Plan) -> Self {
        Self {
            device: device.clone(),
            template,
            is_damaged: false,
            // SAFETY: the graph owns the template.
            _release: device
                .0
                .release_on_drop(move |driver| unsafe { driver.destroy_graph(template) }),
            plan,
            summary: OnceLock::new(),
            runnable: Mutex::default(),
        }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The number of operations that were recorded. A child graph is one.
    pub fn step_count(&self) -> usize {
        self.plan.steps.len()
    }

    fn check_usable_on(&self, stream: &Stream) -> Result<()> {
        (stream.context()).check_owns("the graph", self.device.context())?;
        self.check_whole()
    }

    fn check_whole(&self) -> Result<()> {
        if self.is_damaged {
            let message = "a failed update left the graph half changed; use Stream::recapture";
            return Err(Error::new(ErrorKind::Capture, message));
        }
        Ok(())
    }

    fn summary(&self) -> &Summary {
        self.summary.get_or_init(|| {
            let contents = self.plan.summary();
            let callbacks = contents
                .owners
                .iter()
                .filter_map(|owner| Arc::clone(owner).downcast().ok())
                .collect();
            Summary {
                contents,
                callbacks,
            }
        })
    }

    /// Instantiates it first, if that is still to be done.
    fn with_runnable(
        &self,
        driver: &dyn Driver,
        call: impl FnOnce(RunnableHandle) -> Result<()>,
    ) -> Result<()> {
        let mut runnable = lock(&self.runnable);
        if let Some(runnable) = &*runnable {
            return call(runnable.handle);
        }
        // SAFETY: the template is live, and locked.
        let handle = unsafe { driver.instantiate(self.template)? };
        // SAFETY: every replay is among the work that is pending at the drop.
        let release = self
            .device
            .0
            .release_on_drop(move |driver| unsafe { driver.destroy_runnable(handle) });
        *runnable = Some(Runnable {
            handle,
            _release: release,
            knows_nodes: true,
        });
        call(handle)
    }

    fn instantiate(&self) -> Result<()> {
        (self.device.0).obtain(|driver| self.with_runnable(driver, |_| Ok(())))
    }
}

impl Stream {
    /// Queues a graph's work, on any stream of the device that recorded it.
    ///
    /// It is ordered like any other work, by all the memory that it reads and writes. In a capture,
    /// it adds a copy of the graph as it is now: a child graph.
    pub fn replay(&self, graph: &Graph) -> Result<()> {
        during("Stream::replay", || {
            self.context().check()?;
            graph.check_usable_on(self)?;
            let _span = trace::span!(TRACE, "replay", stream = ?self, steps = graph.step_count());
            let Summary {
                contents,
                callbacks,
            } = graph.summary();
            let accesses = &contents.touches[..];
            if let Some(recording) = recording::of(self.timeline()) {
                let accesses: Vec<_> = accesses.touching().collect();
                let contents = Contents::new(&contents.label, &accesses, &contents.owners);
                // SAFETY: the stream is capturing, the template is live and locked, and the new graph
                // keeps all that this one does.
                return recording.record(
                    self.timeline(),
                    contents,
                    None,
                    |driver, stream, frontier| unsafe {
                        // ROCm 6.3 miscounts its streams for a child with no nodes, and aborts.
                        if graph.plan.steps.iter().all(|step| step.nodes.is_empty()) {
                            return Ok(());
                        }
                        let _alone = lock(&graph.runnable);
                        driver.set_frontier(stream, &[driver.add_child(&frontier, graph.template)?])
                    },
                );
            }
            let queued = access::submit_often(
                self.timeline(),
                accesses,
                |_, _| false,
                |driver, stream| {
                    callbacks
                        .iter()
                        .for_each(|callback| callback.report_to(self.timeline()));
                    // SAFETY: all that the graph owns is released after pending work, and its memory is declared.
                    graph.with_runnable(driver, |runnable| unsafe {
                        self.timeline()
                            .without_crossing(|| driver.enqueue_graph(stream, runnable))
                    })
                },
            );
            // Some of its steps may have been queued, so only the caller can try again.
            queued.or_else(|error| {
                self.device()
                    .0
                    .make_room_after(error.clone())
                    .and(Err(error))
            })
        })
    }

    /// Queues sending a graph to the device without running it, so that its first replay is as
    /// quick as the rest.
    pub fn upload_graph(&self, graph: &Graph) -> Result<()> {
        during("Stream::upload_graph", || {
            recording::refuse_in_capture(self.timeline(), "uploading a graph")?;
            graph.check_usable_on(self)?;
            self.device().0.obtain(|_| {
                access::submit(self.timeline(), &[], |driver, stream| {
                    // SAFETY: the graph is released after all pending work.
                    graph.with_runnable(driver, |runnable| unsafe {
                        self.timeline()
                            .without_crossing(|| driver.enqueue_graph_upload(stream, runnable))
                    })
                })
            })
        })
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} steps on {})", self.step_count(), self.device)
    }
}
