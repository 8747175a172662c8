//! A finished capture: its plan, and the vendor's two handles for it.
//!
//! The *template* is the vendor's editable graph, such as a `cudaGraph_t`. The *runnable* is the
//! instantiated form that a replay launches, such as a `cudaGraphExec_t`.

use std::sync::{Arc, Mutex, OnceLock};

use gpu_rt_hal::backend::{Backend, GraphHandle, RunnableHandle};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::contents::Contents;
use super::kept::{KeptCallback, KeptValue};
use super::plan::Plan;
use crate::runtime::device::DeviceState;
use crate::runtime::order::ReleaseAfterUses;

pub(crate) struct RecordedGraph {
    pub(super) device: &'static DeviceState,
    /// The vendor's nodes, which say what the plan does unless they are damaged.
    pub(super) template: GraphHandle,
    pub(super) is_damaged: bool,
    pub(super) release: ReleaseAfterUses,
    pub(crate) plan: Plan,
    pub(super) summary: OnceLock<Summary>,
    /// None after an update that could not be made in place. Its lock keeps two threads from giving the vendor either
    /// handle at once.
    pub(super) runnable: Mutex<Option<Runnable>>,
}

pub(super) struct Runnable {
    pub(super) handle: RunnableHandle,
    pub(super) release: ReleaseAfterUses,
    /// Whether it was instantiated from the template, and not updated to it.
    pub(super) knows_nodes: bool,
}

pub(super) struct Summary {
    pub(super) contents: Contents,
    pub(super) callbacks: Vec<Arc<KeptCallback>>,
    pub(super) values: Vec<Arc<KeptValue>>,
}

impl RecordedGraph {
    /// It takes over the template, and is not instantiated yet.
    pub(crate) fn new(device: &'static DeviceState, template: GraphHandle, plan: Plan) -> Self {
        Self {
            device,
            template,
            is_damaged: false,
            // SAFETY: the graph owns the template.
            release: ReleaseAfterUses::new(device.context, move |driver| unsafe {
                driver.destroy_graph(template)
            }),
            plan,
            summary: OnceLock::new(),
            runnable: Mutex::default(),
        }
    }

    pub(crate) fn check_whole(&self) -> Result<()> {
        if self.is_damaged {
            let message = "a failed update left the graph half changed; use Stream::recapture";
            return Err(Error::new(ErrorKind::Capture, message));
        }
        Ok(())
    }

    pub(super) fn summary(&self) -> &Summary {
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
    pub(super) fn with_runnable(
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
        let release = ReleaseAfterUses::new(self.device.context, move |driver| unsafe {
            driver.destroy_runnable(handle)
        });
        call(runnable.insert(Runnable {
            handle,
            release,
            knows_nodes: true,
        }))
    }

    pub(crate) fn instantiate(&self) -> Result<()> {
        (self.device).call_allocating(|driver| self.with_runnable(driver, |_| Ok(())))
    }
}
