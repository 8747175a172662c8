//! Checking a task once, and submitting it any number of times.

use std::ptr::null_mut;

use gpu_rt::{CaptureStatus, Stream};

use super::verdict::Verdict;
use super::{Module, Tensor};
use crate::descriptor::TensorDescriptor;
use crate::error::{Error, ErrorKind, Result, during, invalid};

/// One run of a module on given tensors, to be [submitted](Self::submit) any number of times.
///
/// It keeps its module and its memory, also if it is dropped while submissions are queued.
#[derive(Clone, Debug)]
pub struct Task {
    module: Module,
    /// The inputs, then all that is written.
    tensors: Vec<Tensor>,
    /// Their addresses, as cuDLA knows them.
    mappings: Vec<usize>,
}

impl Module {
    /// A task with one tensor for each of the module's [inputs](Self::inputs) and
    /// [outputs](Self::outputs), in order and of exactly their sizes.
    ///
    /// The memory of an output can be neither an input nor another output.
    pub fn task(&self, inputs: &[&Tensor], outputs: &[&Tensor]) -> Result<Task> {
        during("Module::task", || self.task_of(inputs, outputs, &[]))
    }

    /// Like [`task`](Self::task), for one that also writes the module's
    /// [`statistics`](Self::statistics), to [tensors for that](Self::register_statistics).
    pub fn profiled_task(
        &self,
        inputs: &[&Tensor],
        outputs: &[&Tensor],
        statistics: &[&Tensor],
    ) -> Result<Task> {
        during("Module::profiled_task", || {
            self.check_tensors("statistics", &self.statistics()?, statistics)?;
            self.task_of(inputs, outputs, statistics)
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

    fn task_of(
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
                // Tensors of one module are the same memory or apart.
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
    /// The module that it runs.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Queues it on a stream of the module's GPU, and does not wait.
    ///
    /// It is ordered as a kernel would be: in its stream, and with work on its buffers on any other.
    /// It cannot be captured. If it fails, its outputs, and all that is computed from them, are an
    /// error to read on the host.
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
            let accesses: Vec<_> = (inputs.iter().map(|input| input.0.memory.as_read()))
                .chain(
                    outputs
                        .iter()
                        .map(|output| output.0.memory.as_overwritten()),
                )
                .collect();
            let (loaded, mappings) = (&self.module.network.loaded, &self.mappings);
            let verdict = Verdict::new(&self.module.network);
            let outcome = verdict.outcome();
            // SAFETY: the task goes on the given stream, and touches only its checked tensors, as they
            // are declared. They and the module are released only after the GPU's queued work.
            unsafe {
                stream.foreign_fallible(&accesses, &outcome, |raw, _| {
                    (loaded.submit(mappings.split_at(input_count), raw.as_raw(), null_mut()))
                        .inspect_err(|error| verdict.set(Err(error.clone())))
                })??;
            }
            verdict.ask_in_turn(stream)
        })
    }
}
