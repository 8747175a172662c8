//! Checking a task once, and submitting it any number of times.

use std::ptr::null_mut;

use gpu_rt::{CaptureStatus, Stream};

use super::task_result::TaskResult;
use super::{Module, Tensor};
use crate::descriptor::TensorDescriptor;
use crate::error::{Error, ErrorKind, Result, during, invalid};

/// One run of a module on given tensors, to be [submitted](Self::submit) any number of times.
///
/// A task keeps its module and its memory alive. It may be dropped while submissions are queued.
#[derive(Clone, Debug)]
pub struct Task {
    module: Module,
    /// The inputs, then the outputs, then any statistics.
    tensors: Vec<Tensor>,
    /// cuDLA's address for each of `tensors`.
    mappings: Vec<usize>,
}

impl Module {
    /// Creates a task. It takes one tensor for each of the module's [inputs](Self::inputs) and
    /// [outputs](Self::outputs), in order and of exactly their sizes.
    ///
    /// An output must not share memory with an input or with another output.
    pub fn task(&self, inputs: &[&Tensor], outputs: &[&Tensor]) -> Result<Task> {
        during("Module::task", || self.build_task(inputs, outputs, &[]))
    }

    /// Creates a [`task`](Self::task) that also writes the module's
    /// [`statistics`](Self::statistics), to tensors from
    /// [`register_statistics`](Self::register_statistics).
    pub fn profiled_task(
        &self,
        inputs: &[&Tensor],
        outputs: &[&Tensor],
        statistics: &[&Tensor],
    ) -> Result<Task> {
        during("Module::profiled_task", || {
            self.check_tensors("statistics", &self.statistics()?, statistics)?;
            self.build_task(inputs, outputs, statistics)
        })
    }

    fn check_tensors(
        &self,
        role: &str,
        wanted: &[TensorDescriptor],
        given: &[&Tensor],
    ) -> Result<()> {
        let given = given.iter().map(|given| (&given.0.loaded, given.bytes()));
        self.network.check_tensors(role, wanted, given)
    }

    /// Checks the tensors' sizes and kinds, and that no written tensor shares memory with another.
    fn build_task(
        &self,
        inputs: &[&Tensor],
        outputs: &[&Tensor],
        statistics: &[&Tensor],
    ) -> Result<Task> {
        self.check_tensors("input", self.inputs(), inputs)?;
        self.check_tensors("output", self.outputs(), outputs)?;
        let (mut tensors, mut mappings) = (Vec::new(), Vec::new());
        for (role, group, is_written, is_for_statistics) in [
            ("input", inputs, false, false),
            ("output", outputs, true, false),
            ("statistics", statistics, true, true),
        ] {
            for (index, &tensor) in group.iter().enumerate() {
                if tensor.0.is_for_statistics != is_for_statistics {
                    return Err(invalid(format!(
                        "{role} {index} is of the wrong kind: statistics, and only they, come from \
                         register_statistics"
                    )));
                }
                // A module's tensors never overlap partly, so comparing addresses is enough.
                if is_written && mappings.contains(&tensor.0.mapping) {
                    return Err(invalid(format!(
                        "{role} {index} is written, and shares its memory with another tensor of the task"
                    )));
                }
                mappings.push(tensor.0.mapping);
                tensors.push(tensor.clone());
            }
        }
        Ok(Task {
            module: self.clone(),
            tensors,
            mappings,
        })
    }
}

impl Task {
    /// Returns the module that the task runs.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Queues the task on a stream of the module's GPU, without waiting for it.
    ///
    /// The task is ordered as a kernel is: within its stream, and with other streams' work on its
    /// buffers. It cannot be captured in a graph. If it fails, the host gets an error when it reads
    /// the outputs, or anything computed from them.
    pub fn submit(&self, stream: &Stream) -> Result<()> {
        during("Task::submit", || {
            self.module.check_gpu("stream", stream.device())?;
            if stream.capture_status()? != CaptureStatus::None {
                return Err(Error::new(
                    ErrorKind::Capture,
                    "a DLA task cannot be captured in a graph; submit it between two replays",
                ));
            }
            let input_count = self.module.inputs().len();
            let (inputs, outputs) = self.tensors.split_at(input_count);
            let reads = inputs.iter().map(|input| input.0.memory.as_read());
            let writes = outputs.iter().map(|out| out.0.memory.as_overwritten());
            let accesses: Vec<_> = reads.chain(writes).collect();
            let (loaded, mappings) = (&self.module.network.loaded, &self.mappings);
            let result = TaskResult::new(&self.module.network);
            let outcome = result.outcome();
            // SAFETY: the task is queued on the given stream. It touches only its tensors, whose
            // sizes were checked and which `accesses` declares. `DropLater` releases the tensors
            // and the module only after the GPU's queued work.
            unsafe {
                stream.foreign_fallible(&accesses, &outcome, |raw, _| {
                    (loaded.submit(mappings.split_at(input_count), raw.as_raw(), null_mut()))
                        .inspect_err(|error| result.set(Err(error.clone())))
                })??;
            }
            result.query_before_next_task(stream)
        })
    }
}
