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
    /// The vendor's graph. It matches the plan unless `is_damaged` is set.
    pub(super) template: GraphHandle,
    /// Set if a failed update may have left the template half changed.
    pub(super) is_damaged: bool,
    /// Destroys the template once this is dropped and its replays are complete.
    pub(super) release: ReleaseAfterUses,
    pub(crate) plan: Plan,
    /// Computed on first use, and cleared when a step changes.
    pub(super) summary: OnceLock<Summary>,
    /// `None` until the graph is instantiated, and after an update that could not be made in place.
    /// The lock also keeps two threads from passing either handle to the vendor at once.
    pub(super) runnable: Mutex<Option<Runnable>>,
}

pub(super) struct Runnable {
    pub(super) handle: RunnableHandle,
    pub(super) release: ReleaseAfterUses,
    /// Whether it was instantiated from the current template, so that the template's node handles
    /// apply to it. This is false if it was taken from an older graph and updated.
    pub(super) knows_nodes: bool,
}

/// Everything that a replay uses, merged over all steps.
pub(super) struct Summary {
    pub(super) contents: Contents,
    pub(super) callbacks: Vec<Arc<KeptCallback>>,
    pub(super) values: Vec<Arc<KeptValue>>,
}

impl RecordedGraph {
    /// Creates a graph that owns `template`. It is not instantiated yet.
    pub(crate) fn new(device: &'static DeviceState, template: GraphHandle, plan: Plan) -> Self {
        Self {
            device,
            template,
            is_damaged: false,
            // SAFETY: this graph owns the template. The release runs once, after the graph is
            // dropped and its replays are complete.
            release: ReleaseAfterUses::new(device.context, move |driver| unsafe {
                driver.destroy_graph(template)
            }),
            plan,
            summary: OnceLock::new(),
            runnable: Mutex::default(),
        }
    }

    /// Fails if a failed update has left the graph half changed.
    pub(crate) fn check_undamaged(&self) -> Result<()> {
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

    /// Calls `call` with the runnable locked, instantiating the graph first if needed.
    pub(super) fn with_runnable(
        &self,
        driver: &dyn Backend,
        call: impl FnOnce(&Runnable) -> Result<()>,
    ) -> Result<()> {
        let mut runnable = lock(&self.runnable);
        if let Some(runnable) = &*runnable {
            return call(runnable);
        }
        // SAFETY: `self` keeps the template live, and the lock keeps other threads from using it.
        let handle = unsafe { driver.instantiate(self.template)? };
        // SAFETY: `queue_on` notes every replay and upload in this release, so none is pending when
        // it runs.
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
