//! A finished capture: its plan, and the vendor's handles for it.
//!
//! A *template* is a vendor's editable graph, such as a `cudaGraph_t`. The *runnable* is the
//! instantiated form that a replay launches, such as a `cudaGraphExec_t`.

use std::sync::{Arc, Mutex, OnceLock};

use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::contents::Contents;
use super::instance::Instance;
use super::kept::{KeptCallback, KeptValue};
use super::plan::Plan;
use super::sections::{self, Section};
use crate::runtime::alloc::{Allocation, Want};
use crate::runtime::device::DeviceState;
use crate::runtime::order::ReleaseAfterUses;

pub(crate) struct RecordedGraph {
    pub(super) device: &'static DeviceState,
    /// The templates, and what comes between them. They match the plan unless `is_damaged` is set.
    pub(super) sections: Vec<Section>,
    /// Where the host reads flags, if there is a loop or a branch. The runnable's lock guards it.
    pub(super) bounce: Option<Arc<Allocation>>,
    /// Set if a failed update may have left a template half changed.
    pub(super) is_damaged: bool,
    /// Releases the sections once this is dropped and its replays are complete.
    pub(super) release: ReleaseAfterUses,
    pub(crate) plan: Plan,
    /// Computed on first use, and cleared when a step changes.
    pub(super) summary: OnceLock<Summary>,
    /// `None` until the graph is instantiated, and after an update that could not be made in place.
    /// The lock also keeps two threads from passing any handle to the vendor at once.
    pub(super) runnable: Mutex<Option<Runnable>>,
}

pub(super) struct Runnable {
    pub(super) instance: Instance,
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
    /// Creates a graph that owns the sections' templates. It is not instantiated yet.
    pub(super) fn new(
        device: &'static DeviceState,
        sections: Vec<Section>,
        plan: Plan,
    ) -> Result<Self> {
        let has_body = sections
            .iter()
            .any(|section| matches!(section, Section::End));
        let bounce = has_body.then(|| device.pinned.allocate(size_of::<u32>(), Want::Idle));
        let bounce = bounce.transpose();
        let kept = (sections.clone(), bounce.clone().ok());
        // SAFETY: this graph owns the templates. The release runs once, after the graph is dropped
        // and its replays are complete.
        let release = ReleaseAfterUses::new(device.context, move |driver| unsafe {
            let (sections, _bounce) = &kept;
            sections::destroy(driver, sections)
        });
        Ok(Self {
            device,
            sections,
            bounce: bounce?,
            is_damaged: false,
            release,
            plan,
            summary: OnceLock::new(),
            runnable: Mutex::default(),
        })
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
    pub(super) fn with_runnable<R>(
        &self,
        driver: &dyn Backend,
        call: impl FnOnce(&Runnable) -> Result<R>,
    ) -> Result<R> {
        let mut runnable = lock(&self.runnable);
        if let Some(runnable) = &*runnable {
            return call(runnable);
        }
        // SAFETY: `self` keeps the sections live, and the lock keeps other threads from using them.
        let instance = unsafe { Instance::of(driver, &self.sections)? };
        let owned = instance.clone();
        // SAFETY: `queue_on` notes every replay and upload in this release, so none is pending when
        // it runs.
        let release = ReleaseAfterUses::new(self.device.context, move |driver| unsafe {
            owned.destroy(driver)
        });
        call(runnable.insert(Runnable {
            instance,
            release,
            knows_nodes: true,
        }))
    }

    /// Returns whether the host tests the flags of a replay's loops and branches.
    pub(crate) fn needs_host(&self) -> Result<bool> {
        let is_separate = |own: &Runnable| Ok(matches!(own.instance, Instance::Separate(_)));
        let is_separate =
            (self.device).call_allocating(|driver| self.with_runnable(driver, is_separate))?;
        Ok(is_separate && self.bounce.is_some())
    }

    pub(crate) fn instantiate(&self) -> Result<()> {
        (self.device).call_allocating(|driver| self.with_runnable(driver, |_| Ok(())))
    }
}
