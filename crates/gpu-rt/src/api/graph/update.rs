//! Changing a graph without paying to instantiate it again.

use std::sync::PoisonError;

use gpu_rt_hal::backend::{Backend, RawLaunch};
use gpu_rt_hal::{Error, ErrorKind, Result, during};

use super::{Graph, Runnable};
use crate::api::kernel::{
    Arguments, Call, Kernel, Launch, Parameters, Passed, UntypedArgument, UntypedKernel,
};
use crate::api::stream::Stream;
use crate::runtime::access::Access;
use crate::runtime::graph::{Contents, GraphNode};

/// How [`Stream::recapture`] went. Either way the graph now does the new work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GraphUpdate {
    /// The vendor changed the instantiated graph, which is cheap.
    InPlace,
    /// The new work differs too much, such as in its steps or edges, and was instantiated anew.
    /// On HIP it always is.
    Rebuilt,
}

impl Stream {
    /// Replaces a graph's work with a new [capture](Self::capture), in place if only arguments,
    /// shapes and addresses differ. Replays that are queued do the old work.
    ///
    /// If the capture fails the graph is as it was. Otherwise its earlier nodes lose their meaning.
    pub fn recapture(
        &self,
        graph: &mut Graph,
        record: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<GraphUpdate> {
        (self.recapture_returning(graph, record)).map(|(update, ())| update)
    }

    /// Like [`recapture`](Self::recapture), for a closure with a value and an error of its own.
    ///
    /// ```
    /// # let stream = gpu_rt::Device::any()?.stream()?;
    /// type Failure = Box<dyn std::error::Error>;
    /// let mut numbers = stream.zeroed::<u32>(1)?;
    /// let mut graph = stream.capture(|s| s.fill(&mut numbers, 1))?;
    /// stream.recapture_returning(&mut graph, |s| {
    ///     Ok::<_, Failure>(s.fill(&mut numbers, "2".parse()?)?)
    /// })?;
    /// stream.replay(&graph)?;
    /// assert_eq!(stream.download(&numbers)?, [2]);
    /// # Ok::<(), Failure>(())
    /// ```
    pub fn recapture_returning<T, E: From<Error>>(
        &self,
        graph: &mut Graph,
        record: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<(GraphUpdate, T), E> {
        during("Stream::recapture", || {
            self.context()
                .check_owns("the graph", graph.device.context())
        })?;
        let (mut new, value) = self.record_graph(record)?;
        let update = during("Stream::recapture", || {
            *new.runnable() = graph.runnable().take();
            let template = new.template;
            let is_in_place = new.update(|driver, runnable| {
                runnable.knows_nodes = false;
                // SAFETY: both handles are live, and borrowed exclusively.
                unsafe { driver.update_runnable(runnable.handle, template) }
            });
            new.instantiate()?;
            *graph = new;
            Ok(match is_in_place {
                true => GraphUpdate::InPlace,
                false => GraphUpdate::Rebuilt,
            })
        })?;
        Ok((update, value))
    }
}

impl Graph {
    /// Gives one recorded launch another shape, other arguments or another kernel, for later replays.
    ///
    /// The node ends in that launch; see [`Stream::last_node`]. The graph keeps the new memory and
    /// lets go of the old. Its edges stay, so memory that a parallel branch also uses is refused,
    /// as is a change of cluster or cooperation. On HIP, the next replay instantiates the graph anew.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch_declaring`], at each replay.
    pub unsafe fn set_launch<P: Parameters>(
        &mut self,
        node: GraphNode,
        kernel: &Kernel<P>,
        shape: Launch,
        arguments: impl Arguments<P>,
        indirect: &[Access<'_>],
    ) -> Result<()> {
        during("Graph::set_launch", || {
            // SAFETY: `P` was checked against the kernel, and the caller vouches for the rest.
            arguments.bind(|arguments| unsafe {
                self.set_call(
                    node,
                    Call {
                        kernel,
                        arguments,
                        indirect,
                    },
                    &shape,
                )
            })
        })
    }

    /// Like [`set_launch`](Self::set_launch), for a kernel that was chosen at run time.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch_declaring`], at each replay.
    pub unsafe fn set_launch_untyped(
        &mut self,
        node: GraphNode,
        kernel: &UntypedKernel,
        shape: Launch,
        arguments: &[UntypedArgument<'_>],
        indirect: &[Access<'_>],
    ) -> Result<()> {
        during("Graph::set_launch_untyped", || {
            kernel.check_arguments(arguments)?;
            // SAFETY: the arguments were just checked, and the caller vouches for the rest.
            unsafe {
                self.set_call(
                    node,
                    Call {
                        kernel,
                        arguments,
                        indirect,
                    },
                    &shape,
                )
            }
        })
    }

    /// # Safety
    ///
    /// As for `set_launch`, and the arguments have the number and sizes of the parameters.
    unsafe fn set_call(
        &mut self,
        node: GraphNode,
        call: Call<'_, impl Passed>,
        shape: &Launch,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the one needed.
        call.prepare(self.device.context(), shape, |launch| unsafe {
            self.replace(node, launch, call.contents())
        })
    }

    /// # Safety
    ///
    /// The launch may run at each replay, and keeps to the contents.
    unsafe fn replace(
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
            .context()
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
        let (context, runnable) = (self.device.context(), self.runnable());
        runnable.take_if(|runnable| context.call(|driver| change(driver, runnable)).is_err());
        runnable.is_some()
    }
}
