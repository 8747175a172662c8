//! Changing a graph without paying to instantiate it again.

use gpu_rt_hal::{Error, Result, during};

use super::Graph;
use crate::api::kernel::{
    Arguments, Call, Kernel, Launch, Parameters, Passed, UntypedArgument, UntypedKernel,
};
use crate::api::stream::Stream;
use crate::runtime::access::Access;
use crate::runtime::graph::GraphNode;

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
            let is_in_place = new.recorded.instantiate_from(&mut graph.recorded)?;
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
            self.recorded.replace_launch(node, launch, call.contents())
        })
    }
}
