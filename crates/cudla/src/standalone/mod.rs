//! Standalone mode: tensors are host memory, and there is no GPU and no stream.
//!
//! cuDLA accepts host memory only as NvSciBuf objects, and signals a task's end only through an
//! NvSciSync object. Your program creates these objects, and hands them over through [`SciBuffer`]
//! and [`SciSync`]. Everything after that is safe code.
//!
//! ```no_run
//! use cudla::standalone::{Device, SciBuffer, SciSync};
//!
//! # fn infer<B: SciBuffer>(loadable: &[u8], sync: impl SciSync, buffers: [B; 2]) -> cudla::Result<()> {
//! # let [first, second] = buffers;
//! // SAFETY: the loadable is TensorRT's, and nothing else uses the NvSci objects.
//! let (module, mut input, mut output) = unsafe {
//!     let module = Device::new(0)?.load(loadable, sync)?;
//!     let (input, output) = (module.import(first)?, module.import(second)?);
//!     (module, input, output)
//! };
//! input.write()?.fill(1);
//! module.submit(&[&input], &mut [&mut output])?;
//! println!("{:?}", output.read()?); // waits for the task
//! # Ok(())
//! # }
//! ```

mod run;
mod sci;
mod tensor;

use std::fmt;
use std::sync::Arc;

use cudla_sys::v1::cudlaMode;
use gpu_rt::DropLater;

pub use sci::{SciBuffer, SciFence, SciSync, fill_signal_attributes};
pub use tensor::Tensor;

use crate::descriptor::TensorDescriptor;
use crate::engine::Engine;
use crate::error::{Result, during};
use crate::loaded::Network;
use run::{Run, Semaphore};

/// An accelerator in standalone mode, with no module yet.
///
/// A device can load only one module, so [`load`](Self::load) consumes it.
#[derive(Debug)]
pub struct Device(Engine);

impl Device {
    /// Opens accelerator `ordinal`. If it has no handle left, this waits for dropped standalone
    /// devices to be released.
    pub fn new(ordinal: usize) -> Result<Self> {
        during("standalone::Device::new", || {
            Engine::create(ordinal, cudlaMode::CUDLA_STANDALONE, None).map(Self)
        })
    }

    /// Returns the device's attributes and timeout.
    pub fn engine(&self) -> &Engine {
        &self.0
    }

    /// Loads a network, and imports the NvSciSync object that each task signals when it ends.
    ///
    /// # Safety
    ///
    /// - The loadable must be complete and unaltered, as [hybrid mode's
    ///   `load`](crate::Device::load) requires.
    /// - The NvSciSync object must have been made with [`fill_signal_attributes`], and must live
    ///   until `sync` is dropped. Nothing else may signal it.
    /// - Each fence from `sync` must point to an empty `NvSciSyncFence` of its own, and its `wait`
    ///   must not succeed before that fence is reached. Otherwise the host could access or free a
    ///   tensor that a task is still using.
    pub unsafe fn load(self, loadable: impl Into<Vec<u8>>, sync: impl SciSync) -> Result<Module> {
        during("standalone::Device::load", || {
            // SAFETY: the caller guarantees that the loadable is complete and unaltered.
            let network = unsafe { Network::load(self.0, loadable.into()) }?;
            // SAFETY: the caller guarantees that the object lives as long as `sync`, and that only
            // this device signals it.
            let semaphore = unsafe { Semaphore::import(&network.loaded, Arc::new(sync)) }?;
            Ok(Module {
                semaphore: Arc::new(DropLater::new(None, Arc::new(semaphore))),
                network: Arc::new(network),
            })
        })
    }
}

/// A network loaded on an accelerator in standalone mode. Clones refer to the same module.
#[derive(Clone)]
pub struct Module {
    network: Arc<Network>,
    semaphore: Arc<DropLater<Arc<Semaphore>>>,
}

impl Module {
    /// Returns the device's attributes, timeout and last error.
    pub fn engine(&self) -> &Engine {
        &self.network.engine
    }

    /// Returns the descriptors of the input tensors, in order.
    pub fn inputs(&self) -> &[TensorDescriptor] {
        &self.network.inputs
    }

    /// Returns the descriptors of the output tensors, in order.
    pub fn outputs(&self) -> &[TensorDescriptor] {
        &self.network.outputs
    }

    /// Starts a task, with one tensor for each of the module's [inputs](Self::inputs) and
    /// [outputs](Self::outputs), in order and of exactly their sizes.
    ///
    /// This first waits for earlier tasks that write the inputs or use the outputs. It does not
    /// wait for the new task, which keeps its module and its memory alive until it ends. It fails
    /// if [`Tensor::read`] would fail for an input.
    ///
    /// A task cannot write a tensor whose bytes the host has borrowed:
    ///
    /// ```compile_fail,E0502
    /// # use cudla::standalone::{Module, Tensor};
    /// # fn peek(module: Module, input: Tensor, mut output: Tensor) -> cudla::Result<u8> {
    /// let bytes = output.read()?;
    /// module.submit(&[&input], &mut [&mut output])?;
    /// Ok(bytes[0])
    /// # }
    /// ```
    pub fn submit(&self, inputs: &[&Tensor], outputs: &mut [&mut Tensor]) -> Result<()> {
        during("standalone::Module::submit", || {
            let outputs: Vec<&Tensor> = outputs.iter().map(|output| &**output).collect();
            let groups = [
                ("input", self.inputs(), inputs, false),
                ("output", self.outputs(), &outputs[..], true),
            ];
            for (role, wanted, given, _) in groups {
                let given = given
                    .iter()
                    .map(|given| (&given.0.semaphore.loaded, given.bytes()));
                self.network.check_tensors(role, wanted, given)?;
            }
            for (_, _, given, is_written) in groups {
                for tensor in given {
                    // A failed earlier task matters only for an input, since an output is
                    // overwritten.
                    let result = tensor.0.wait_for_conflicts(is_written)?;
                    result.filter(|_| !is_written).transpose()?;
                    tensor.0.flush()?;
                }
            }
            let [read, written] = [inputs, &outputs].map(|group| {
                let mappings = group.iter().map(|tensor| tensor.0.mapping);
                mappings.collect::<Vec<_>>()
            });
            // SAFETY: the tensors passed `check_tensors`, and every conflicting task has ended. The
            // borrows keep the host away until the loop below records the run in each tensor. From
            // then on, a tensor waits for the run before a conflicting use or its release.
            let (run, outcome) = unsafe { Run::start(&self.semaphore, (&read, &written)) }?;
            for (_, _, given, is_written) in groups {
                for tensor in given {
                    tensor.0.add_run(&run, is_written);
                }
            }
            outcome
        })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module(on DLA {}, standalone)", self.engine().ordinal())
    }
}
