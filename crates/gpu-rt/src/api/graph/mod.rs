//! Recording work once, and replaying it with one call.

mod capture;
mod dot;
mod replay;
mod update;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

pub use capture::CaptureStatus;
pub use update::GraphUpdate;

use gpu_rt_hal::backend::{Backend, GraphHandle, RunnableHandle};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result};

use crate::api::device::Device;
use crate::api::stream::{KeptCallback, Stream};
use crate::runtime::graph::{Contents, KeptValue, Plan};
use crate::runtime::order::ReleaseAfterUses;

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
    release: ReleaseAfterUses,
    plan: Plan,
    summary: OnceLock<Summary>,
    /// None after an update that could not be made in place. Its lock keeps two threads from giving the vendor either
    /// handle at once.
    runnable: Mutex<Option<Runnable>>,
}

struct Runnable {
    handle: RunnableHandle,
    release: ReleaseAfterUses,
    /// Whether it was instantiated from the template, and not updated to it.
    knows_nodes: bool,
}

struct Summary {
    contents: Contents,
    callbacks: Vec<Arc<KeptCallback>>,
    values: Vec<Arc<KeptValue>>,
}

impl Graph {
    /// It takes over the template, and is not instantiated yet.
    fn new(device: &Device, template: GraphHandle, plan: Plan) -> Self {
        Self {
            device: device.clone(),
            template,
            is_damaged: false,
            // SAFETY: the graph owns the template.
            release: ReleaseAfterUses::new(device.context(), move |driver| unsafe {
                driver.destroy_graph(template)
            }),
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
            Summary {
                callbacks: contents.owners_of_type(),
                values: contents.owners_of_type(),
                contents,
            }
        })
    }

    /// Instantiates it first, if that is still to be done.
    fn with_runnable(
        &self,
        driver: &dyn Backend,
        call: impl FnOnce(&Runnable) -> Result<()>,
    ) -> Result<()> {
        let mut runnable = lock(&self.runnable);
        if let Some(runnable) = &*runnable {
            return call(runnable);
        }
        // SAFETY: the template is live, and locked.
        let handle = unsafe { driver.instantiate(self.template)? };
        // SAFETY: the release is told of every replay and upload.
        let release = ReleaseAfterUses::new(self.device.context(), move |driver| unsafe {
            driver.destroy_runnable(handle)
        });
        call(runnable.insert(Runnable {
            handle,
            release,
            knows_nodes: true,
        }))
    }

    fn instantiate(&self) -> Result<()> {
        (self.device.0).call_allocating(|driver| self.with_runnable(driver, |_| Ok(())))
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} steps on {})", self.step_count(), self.device)
    }
}
