//! Registering buffers.

use std::collections::BTreeMap;
use std::fmt;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use cudla_sys::v1::cudlaAccessPermissionFlags as Flags;
use gpu_rt::{DropLater, KeptMemory, MemoryMut};

use super::Module;
use crate::error::{Result, check, during, invalid};
use crate::loaded::{Loaded, check_memory};
use crate::sync::lock;

/// What one device has registered, by address. cuDLA refuses a second registration, and a dropped
/// tensor's lasts for a while, so tensors of the same memory share one.
pub(super) type Registry = Mutex<BTreeMap<usize, Entry>>;

pub(super) struct Entry {
    bytes: usize,
    flags: Flags,
    mapping: usize,
    holders: usize,
}

/// One holder of an entry.
pub(super) struct Registration {
    pub(super) memory: KeptMemory,
    /// The address by which cuDLA knows the memory.
    pub(super) mapping: usize,
    pub(super) is_for_statistics: bool,
    pub(super) loaded: Arc<Loaded>,
    registry: Arc<Registry>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let (address, mut registry) = (self.memory.address() as usize, lock(&self.registry));
        if let Some(entry) = registry.get_mut(&address).filter(|entry| entry.holders > 1) {
            entry.holders -= 1;
            return;
        }
        registry.remove(&address);
        // SAFETY: this is the last holder, and each was dropped in the background, after its tasks.
        if !unsafe { self.loaded.unregister(self.mapping) } {
            std::mem::forget(self.memory.clone());
        }
    }
}

/// A buffer, or a part of one, that is registered with a [`Module`]. Clones are the same tensor.
///
/// It keeps the memory alive and does not borrow it: go on using the buffer for kernels and copies.
#[derive(Clone)]
pub struct Tensor(pub(super) Arc<DropLater<Registration>>);

impl Tensor {
    /// Its size in bytes.
    pub fn bytes(&self) -> usize {
        self.0.memory.bytes()
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.0.memory.address();
        write!(f, "Tensor({} bytes at {address:#x})", self.bytes())
    }
}

impl Module {
    /// Lets the accelerator reach a buffer or a view, as an input or an output of any number of tasks.
    ///
    /// The memory is of this module's GPU, and [aligned](crate::ALIGNMENT). It may be registered
    /// again, and with other modules, but may not partly overlap another tensor of this one. If it
    /// does, this waits for dropped tensors to be released before it gives up.
    pub fn register(&self, memory: impl MemoryMut) -> Result<Tensor> {
        during("Module::register", || {
            self.register_as(KeptMemory::new(memory)?, Flags::CUDLA_READ_WRITE_PERM)
        })
    }

    /// Like [`register`](Self::register), for the statistics of a [profiled task](Self::profiled_task).
    pub fn register_statistics(&self, memory: impl MemoryMut) -> Result<Tensor> {
        during("Module::register_statistics", || {
            self.register_as(KeptMemory::new(memory)?, Flags::CUDLA_TASK_STATISTICS)
        })
    }

    fn register_as(&self, memory: KeptMemory, flags: Flags) -> Result<Tensor> {
        let (gpu, address, bytes) = (self.gpu(), memory.address() as usize, memory.bytes());
        self.check_gpu("buffer", memory.device())?;
        check_memory(address, bytes)?;
        let hold = || gpu.while_current(|| self.hold_mapping(&memory, flags));
        let mut mapping = hold()??;
        if mapping.is_none() {
            gpu.wait_for_releases()?;
            mapping = hold()??;
        }
        let mapping = mapping.ok_or_else(|| {
            invalid(format!(
                "the {bytes} bytes at {address:#x} overlap a tensor of this module that has another \
                 range or purpose; drop that and its tasks first"
            ))
        })?;
        let registration = Registration {
            memory,
            mapping,
            is_for_statistics: flags == Flags::CUDLA_TASK_STATISTICS,
            loaded: Arc::clone(&self.network.loaded),
            registry: Arc::clone(&self.registry),
        };
        Ok(Tensor(Arc::new(DropLater::new(Some(gpu), registration))))
    }

    /// `None` if a different registration is in the way.
    fn hold_mapping(&self, memory: &KeptMemory, flags: Flags) -> Result<Option<usize>> {
        let (address, bytes) = (memory.address() as usize, memory.bytes());
        let mut registry = lock(&self.registry);
        if let Some((&start, entry)) = registry.range_mut(..address + bytes).next_back()
            && start + entry.bytes > address
        {
            let is_same = (start, entry.bytes, entry.flags) == (address, bytes, flags);
            entry.holders += usize::from(is_same);
            return Ok(is_same.then_some(entry.mapping));
        }
        let (handle, mut mapping) = (&self.network.loaded.handle, null_mut());
        // SAFETY: the range is aligned CUDA memory, which is kept until it is unregistered.
        check(unsafe {
            (handle.library).cudlaMemRegister(
                handle.raw,
                address as _,
                bytes,
                &mut mapping,
                flags.0,
            )
        })
        .map_err(|error| {
            // SAFETY: they are the outcome of one call, and the GPU is current.
            if !unsafe { self.network.loaded.undo(&error, mapping as usize) } {
                std::mem::forget(memory.clone());
            }
            error.prefixed(format_args!("{bytes} bytes at {address:#x}"))
        })?;
        let entry = Entry {
            bytes,
            flags,
            mapping: mapping as usize,
            holders: 1,
        };
        registry.insert(address, entry);
        Ok(Some(mapping as usize))
    }
}
