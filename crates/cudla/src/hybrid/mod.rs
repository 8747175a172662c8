//! Hybrid mode: tasks are work on a CUDA stream, and tensors are `gpu-rt` buffers.

mod task;
mod task_result;
mod tensor;

use std::fmt;
use std::sync::Arc;

use cudla_sys::v1::cudlaMode;
use gpu_rt::BackendKind;

pub use task::Task;
pub use tensor::Tensor;

use crate::descriptor::TensorDescriptor;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result, during};
use crate::loaded::Network;
use tensor::Registry;

/// An accelerator in hybrid mode, tied to a GPU, with no module yet.
///
/// A device can load only one module, so [`load`](Self::load) consumes it. For another network,
/// create another device. Each accelerator has room for 16 devices.
///
/// ```compile_fail,E0382
/// # fn twice(device: cudla::Device, loadable: &[u8]) {
/// let first = unsafe { device.load(loadable) };
/// let second = unsafe { device.load(loadable) };
/// # }
/// ```
#[derive(Debug)]
pub struct Device {
    engine: Engine,
    gpu: gpu_rt::Device,
}

impl Device {
    /// Opens accelerator `ordinal` for use with `gpu`, which is the board's integrated CUDA device.
    ///
    /// If the accelerator has no handle left, this waits for dropped ones to be released.
    pub fn new(ordinal: usize, gpu: &gpu_rt::Device) -> Result<Self> {
        during("Device::new", || {
            if gpu.backend() != BackendKind::Cuda {
                let message = format!(
                    "hybrid mode needs a CUDA device, and {gpu} is not one; standalone mode needs no GPU"
                );
                return Err(Error::new(ErrorKind::WrongDevice, message));
            }
            let engine = Engine::create(ordinal, cudlaMode::CUDLA_CUDA_DLA, Some(gpu));
            let engine = engine.map_err(|error| match error.kind() {
                ErrorKind::Unsupported => error.prefixed(format_args!(
                    "hybrid mode needs an integrated GPU, and {gpu} is {}",
                    gpu.name()
                )),
                _ => error,
            })?;
            let gpu = gpu.clone();
            Ok(Self { engine, gpu })
        })
    }

    /// Returns the device's attributes and timeout.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Loads a network from a *loadable*, the file that TensorRT builds with
    /// `--buildDLAStandalone`.
    ///
    /// # Safety
    ///
    /// The loadable must be complete, and exactly as NVIDIA's compiler made it. Its format is not
    /// public, so this crate cannot check it. cuDLA parses it inside this process, and only the
    /// sizes that the loadable declares keep a task within its tensors.
    pub unsafe fn load(self, loadable: impl Into<Vec<u8>>) -> Result<Module> {
        during("Device::load", || {
            // SAFETY: the caller guarantees that the loadable is complete and unaltered.
            let network = unsafe { Network::load(self.engine, loadable.into()) }?;
            Ok(Module {
                network: Arc::new(network),
                registry: Arc::default(),
                gpu: self.gpu,
            })
        })
    }
}

/// A network loaded on an accelerator in hybrid mode. Clones refer to the same module.
///
/// [Register](Self::register) a buffer for each tensor, then create a [task](Self::task) from the
/// tensors.
#[derive(Clone)]
pub struct Module {
    network: Arc<Network>,
    registry: Arc<Registry>,
    gpu: gpu_rt::Device,
}

impl Module {
    /// Returns the device's attributes, timeout and last error.
    pub fn engine(&self) -> &Engine {
        &self.network.engine
    }

    /// Returns the GPU whose buffers and streams the module accepts.
    pub fn gpu(&self) -> &gpu_rt::Device {
        &self.gpu
    }

    /// Returns the descriptors of the input tensors, in order.
    pub fn inputs(&self) -> &[TensorDescriptor] {
        &self.network.inputs
    }

    /// Returns the descriptors of the output tensors, in order.
    pub fn outputs(&self) -> &[TensorDescriptor] {
        &self.network.outputs
    }

    /// Returns the descriptors of the tensors to which a [profiled task](Self::profiled_task)
    /// writes per-layer statistics, in order.
    pub fn statistics(&self) -> Result<Vec<TensorDescriptor>> {
        during("Module::statistics", || self.network.loaded.statistics())
    }

    fn check_gpu(&self, what: &str, owner: &gpu_rt::Device) -> Result<()> {
        let gpu = self.gpu();
        if owner == gpu {
            return Ok(());
        }
        let message = format!("the {what} belongs to {owner}, and this module takes only {gpu}'s");
        Err(Error::new(ErrorKind::WrongDevice, message))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ordinal = self.engine().ordinal();
        write!(f, "Module(on DLA {ordinal}, with {})", self.gpu())
    }
}
