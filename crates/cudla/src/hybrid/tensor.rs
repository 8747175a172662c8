//! Registering `gpu-rt` buffers with cuDLA as tensors.

use std::collections::BTreeMap;
use std::fmt;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use cudla_sys::v1::cudlaAccessPermissionFlags as Flags;
use gpu_rt::{DropLater, KeptMemory, MemoryMut};

use super::Module;
use crate::error::{Result, check, during, invalid};
use crate::loaded::{LoadedModule, check_memory};
use crate::sync::lock;

/// The memory that one device has registered, by address.
///
/// Tensors of the same memory share an entry. cuDLA refuses to register memory twice, and a dropped
/// tensor stays registered until its background release.
pub(super) type Registry = Mutex<BTreeMap<usize, Entry>>;

/// One registered range, and the number of `Registration`s that refer to it.
pub(super) struct Entry {
    bytes: usize,
    flags: Flags,
    mapping: usize,
    holders: usize,
}

/// A counted reference to an `Entry`. Dropping the last one unregisters the memory.
pub(super) struct Registration {
    pub(super) memory: KeptMemory,
    /// cuDLA's address for the memory.
    pub(super) mapping: usize,
    pub(super) is_for_statistics: bool,
    pub(super) loaded: Arc<LoadedModule>,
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
        // SAFETY: no task uses the mapping. This is its last holder, and `DropLater` drops each
        // holder after its tasks, with the GPU current.
        if !unsafe { self.loaded.unregister(self.mapping) } {
            std::mem::forget(self.memory.clone());
        }
    }
}

/// A buffer or a view that is registered with a [`Module`]. Clones refer to the same tensor.
///
/// A tensor keeps the memory alive without borrowing it, so kernels and copies can still use the
/// buffer.
#[derive(Clone)]
pub struct Tensor(pub(super) Arc<DropLater<Registration>>);

impl Tensor {
    /// Returns the tensor's size in bytes.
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
    /// Registers a buffer or a view with the accelerator, as an input or an output of any number of
    /// tasks.
    ///
    /// The memory must belong to this module's GPU, and be [aligned](crate::ALIGNMENT). It may be
    /// registered again, with this module or others. It must not partly overlap another tensor of
    /// this module. On such an overlap, this call waits for dropped tensors to be released, and
    /// fails if the overlap remains.
    pub fn register(&self, memory: impl MemoryMut) -> Result<Tensor> {
        during("Module::register", || {
            self.register_as(KeptMemory::new(memory)?, Flags::CUDLA_READ_WRITE_PERM)
        })
    }

    /// Registers memory for the statistics of a [profiled task](Self::profiled_task), by the rules
    /// of [`register`](Self::register).
    pub fn register_statistics(&self, memory: impl MemoryMut) -> Result<Tensor> {
        during("Module::register_statistics", || {
            self.register_as(KeptMemory::new(memory)?, Flags::CUDLA_TASK_STATISTICS)
        })
    }

    /// Checks and registers memory. `flags` says whether it is for statistics.
    fn register_as(&self, memory: KeptMemory, flags: Flags) -> Result<Tensor> {
        let (gpu, address, bytes) = (self.gpu(), memory.address() as usize, memory.bytes());
        self.check_gpu("buffer", memory.device())?;
        check_memory(address, bytes)?;
        let hold = || gpu.while_current(|| self.acquire_mapping(&memory, flags));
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

    /// Registers the memory, or adds a holder to an identical registration, and returns its
    /// mapping. Returns `None` if a different registration overlaps it. The GPU must be current.
    fn acquire_mapping(&self, memory: &KeptMemory, flags: Flags) -> Result<Option<usize>> {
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
        // SAFETY: `register_as` checked that the range is aligned memory of this GPU. The
        // `Registration` keeps it alive until it is unregistered.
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
            // SAFETY: the error and the mapping come from the call above, and the GPU is current.
            if !unsafe { self.network.loaded.undo_mapping(&error, mapping as usize) } {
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
