//! Changing a recorded graph, and updating its runnable (the instantiated graph) in place where the
//! vendor can.

use std::sync::PoisonError;

use gpu_rt_hal::backend::{Backend, GraphHandle, RawLaunch, RunnableHandle};
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::contents::Contents;
use super::instance::Instance;
use super::plan::GraphNode;
use super::recorded::{RecordedGraph, Runnable};
use super::sections::Section;

impl RecordedGraph {
    /// Takes over `old`'s runnable and updates it to this graph, or else instantiates a new one.
    /// Returns whether the update worked.
    pub(crate) fn instantiate_from(&mut self, old: &mut Self) -> Result<bool> {
        *self.runnable() = old.runnable().take();
        let is_in_place = self.update(|driver, runnable, template, knows_nodes| {
            *knows_nodes = false;
            // SAFETY: `self` owns both handles, so they are live. It is borrowed exclusively, so no
            // other thread is using them.
            unsafe { driver.update_runnable(runnable, template) }
        });
        self.instantiate()?;
        Ok(is_in_place)
    }

    /// Replaces the launch that was recorded last before `node`. `launch` is `None` for a grid of
    /// no blocks.
    ///
    /// # Safety
    ///
    /// The launch must be sound to run at each replay, and must use only the memory in `contents`.
    pub(crate) unsafe fn replace_launch(
        &mut self,
        node: GraphNode,
        launch: Option<&RawLaunch<'_>>,
        mut contents: Contents,
    ) -> Result<()> {
        self.check_undamaged()?;
        contents.check_no_scratch_buffer()?;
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
        let is_same_mode = step.launch == Some(launch.geometry.mode);
        let (&[handle], Section::Graph(template), true) = (
            &step.nodes[..],
            self.sections[step.section].clone(),
            is_same_mode,
        ) else {
            return Err(refused(
                "a recorded launch cannot change its cluster, or whether it is cooperative or programmatic",
            ));
        };
        if let Some(racing_step) = self.plan.racing_step(index, &contents) {
            let label = &racing_step.contents.label;
            return Err(refused(&format!(
                "the new arguments share memory with `{label}`, which runs in parallel; use Stream::recapture"
            )));
        }
        self.device
            .context
            // SAFETY: `self` keeps the template live, and `handle` is the node of one of its
            // launches. The caller guarantees that the new launch is sound.
            .call(|driver| unsafe { driver.set_launch(template, handle, launch) })
            .inspect_err(|error| self.is_damaged |= error.kind() == ErrorKind::Capture)?;
        // The runnable refers to the old kernel until it is updated, so keep the old contents until
        // then.
        let _old = self.plan.replace(index, contents);
        self.summary.take();
        // SAFETY: `self` owns the template and the runnable, and is borrowed exclusively. `handle`
        // is used only if the runnable was instantiated from this template. The caller guarantees
        // that the new launch is sound.
        let update = |driver: &dyn Backend, runnable, template, knows_nodes: &mut bool| unsafe {
            match knows_nodes {
                true => driver.update_launch(runnable, handle, launch),
                false => driver.update_runnable(runnable, template),
            }
        };
        // If this fails, the next replay instantiates the graph again, once for any number of
        // changes.
        self.update(update);
        Ok(())
    }

    fn runnable(&mut self) -> &mut Option<Runnable> {
        self.runnable
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls `change` with the runnable, the template and `knows_nodes`. Drops the runnable if that
    /// fails, or if either has several sections. Returns whether there is an up-to-date runnable.
    fn update(
        &mut self,
        change: impl FnOnce(&dyn Backend, RunnableHandle, GraphHandle, &mut bool) -> Result<()>,
    ) -> bool {
        let (context, mut runnable) = (self.device.context, self.runnable().take());
        runnable.take_if(|own| match (&own.instance, &self.sections[..]) {
            (&Instance::Single(handle), &[Section::Graph(template)]) => context
                .call(|driver| change(driver, handle, template, &mut own.knows_nodes))
                .is_err(),
            _ => true,
        });
        *self.runnable() = runnable;
        self.runnable().is_some()
    }
}
