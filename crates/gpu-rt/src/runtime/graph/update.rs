//! Changing a recorded graph, and the vendor's instantiated form of it where the vendor can.

use std::sync::PoisonError;

use gpu_rt_hal::backend::{Backend, RawLaunch};
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::contents::Contents;
use super::plan::GraphNode;
use super::recorded::{RecordedGraph, Runnable};

impl RecordedGraph {
    /// Takes over `old`'s runnable and updates it to this graph, or else instantiates a new one.
    /// Returns whether the update worked.
    pub(crate) fn instantiate_from(&mut self, old: &mut Self) -> Result<bool> {
        *self.runnable() = old.runnable().take();
        let template = self.template;
        let is_in_place = self.update(|driver, runnable| {
            runnable.knows_nodes = false;
            // SAFETY: both handles are live, and borrowed exclusively.
            unsafe { driver.update_runnable(runnable.handle, template) }
        });
        self.instantiate()?;
        Ok(is_in_place)
    }

    /// Replaces the launch in which `node` ends. `launch` is `None` for a grid of no blocks.
    ///
    /// # Safety
    ///
    /// The launch may run at each replay, and keeps to the contents.
    pub(crate) unsafe fn replace_launch(
        &mut self,
        node: GraphNode,
        launch: Option<&RawLaunch<'_>>,
        mut contents: Contents,
    ) -> Result<()> {
        self.check_whole()?;
        let refused = |message: &str| Error::new(ErrorKind::Capture, message);
        let launch = launch.ok_or_else(|| {
            Error::invalid("a recorded launch cannot be changed to one of no blocks")
        })?;
        let index = self
            .plan
            .place(node)?
            .last
            .filter(|&step| self.plan.steps[step].launch.is_some());
        let index = index.ok_or_else(|| refused("the node does not end in a launch"))?;
        let step = &self.plan.steps[index];
        contents.keep_fresh_of(&step.contents);
        let (&[handle], true) = (&step.nodes[..], step.launch == Some(launch.geometry.mode)) else {
            return Err(refused(
                "a recorded launch cannot change its cluster, or whether it is cooperative",
            ));
        };
        if let Some(racing_step) = self.plan.racing_step(index, &contents) {
            let label = &racing_step.contents.label;
            return Err(refused(&format!(
                "the new arguments share memory with `{label}`, which runs in parallel; use Stream::recapture"
            )));
        }
        let template = self.template;
        self.device
            .context
            // SAFETY: the node is the template's launch, and the caller vouches for the new one.
            .call(|driver| unsafe { driver.set_launch(template, handle, launch) })
            .inspect_err(|error| self.is_damaged |= error.kind() == ErrorKind::Capture)?;
        // The runnable graph names the old kernel until it is updated.
        let _old = self.plan.replace(index, contents);
        self.summary.take();
        // SAFETY: as above, and the handles are borrowed exclusively.
        let update = |driver: &dyn Backend, runnable: &mut Runnable| unsafe {
            match runnable.knows_nodes {
                true => driver.update_launch(runnable.handle, handle, launch),
                false => driver.update_runnable(runnable.handle, template),
            }
        };
        // Otherwise the next replay instantiates it, once for any number of changes.
        self.update(update);
        Ok(())
    }

    fn runnable(&mut self) -> &mut Option<Runnable> {
        self.runnable
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Brings the runnable graph into line with the template. If `change` fails, there is none left.
    fn update(&mut self, change: impl FnOnce(&dyn Backend, &mut Runnable) -> Result<()>) -> bool {
        let (context, runnable) = (self.device.context, self.runnable());
        runnable.take_if(|runnable| context.call(|driver| change(driver, runnable)).is_err());
        runnable.is_some()
    }
}
