//! Imported host memory, and the tasks that may be using it.

use std::fmt;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use cudla_sys::v1::{cudlaAccessPermissionFlags, cudlaExternalMemoryHandleDesc};
use gpu_rt::DropLater;

use super::run::{Run, Semaphore};
use super::{Module, SciBuffer};
use crate::error::{Error, ErrorKind, Result, during, invalid};
use crate::loaded::check_memory;
use crate::sync::lock;

/// The tasks that use some memory, each with whether it writes that memory.
type Runs = Vec<(Arc<Run>, bool)>;

/// An NvSciBuf object that is imported into cuDLA.
pub(super) struct Import {
    owner: ManuallyDrop<Box<dyn SciBuffer>>,
    address: usize,
    bytes: usize,
    /// cuDLA's address for the memory.
    pub(super) mapping: usize,
    runs: ManuallyDrop<Mutex<Runs>>,
    /// Also keeps the module and the device alive.
    pub(super) semaphore: ManuallyDrop<Arc<Semaphore>>,
}

impl Import {
    /// Waits for the tasks that write the memory and, if `will_write`, for those that read it.
    ///
    /// Returns the result of the last task to write the memory, or `None` if no task has written it
    /// since the last [`Tensor::write`].
    pub(super) fn wait_for_conflicts(&self, will_write: bool) -> Result<Option<Result<()>>> {
        let handle = &self.semaphore.loaded.handle;
        // Fail in a forked child or a callback, where the wait could last for ever.
        gpu_rt::host::call(|| ())?;
        let (runs, mut written) = (lock(&self.runs).clone(), None);
        for (run, writes) in runs.iter().filter(|(_, writes)| *writes || will_write) {
            run.wait()?;
            let result = run.result.get_or_init(|| handle.last_error());
            if *writes {
                written = Some(result.clone());
            }
        }
        // Keep the last writer for its result, since the submission that would overwrite the memory
        // may still fail.
        let last_writer = runs.iter().rfind(|(_, writes)| *writes);
        lock(&self.runs).retain(|(run, _)| {
            !run.is_known_to_have_ended()
                || last_writer.is_some_and(|(writer, _)| Arc::ptr_eq(writer, run))
        });
        Ok(written)
    }

    /// Records a task that uses the memory. The task is already running, so this must not unwind.
    /// It therefore drops no old runs, whose fences are user code.
    pub(super) fn add_run(&self, run: &Arc<Run>, writes: bool) {
        lock(&self.runs).push((Arc::clone(run), writes));
    }

    pub(super) fn flush(&self) -> Result<()> {
        self.owner.flush().map_err(|cause| {
            let error = Error::from_source(ErrorKind::Vendor, cause);
            error.prefixed("cannot flush the host's cache of the tensor")
        })
    }
}

// If any task may still be running, every field leaks.
impl Drop for Import {
    fn drop(&mut self) {
        if lock(&self.runs).iter().any(|(run, _)| run.wait().is_err()) {
            return;
        }
        // SAFETY: every task has ended, so none uses the mapping. Standalone mode has no GPU to
        // make current. Each field is dropped once, and is not used again.
        unsafe {
            ManuallyDrop::drop(&mut self.runs);
            if self.semaphore.loaded.unregister(self.mapping) {
                ManuallyDrop::drop(&mut self.owner);
            }
            ManuallyDrop::drop(&mut self.semaphore);
        }
    }
}

/// Host memory that is imported into a [`Module`]. The host's reads wait for tasks that write it,
/// and the host's writes wait for all tasks that use it.
pub struct Tensor(pub(super) DropLater<Import>);

impl Module {
    /// Imports host memory, as an input or an output of any number of tasks. The memory must be
    /// [aligned](crate::ALIGNMENT).
    ///
    /// # Safety
    ///
    /// - The NvSciBuf object must be a raw buffer or a tensor that allows reading and writing.
    ///   `host_memory` must return the object's bytes, all initialised. The object and its bytes
    ///   must stay valid until `buffer` is dropped.
    /// - Until then nothing else may touch the memory, not even another import of it, because the
    ///   [`Tensor`] lends it out as a slice.
    /// - After `flush`, the host and the accelerator must see the same bytes.
    pub unsafe fn import(&self, buffer: impl SciBuffer) -> Result<Tensor> {
        during("standalone::Module::import", || {
            // Box the owner first, since the pointers that it returns may point into it.
            let owner: Box<dyn SciBuffer> = Box::new(buffer);
            let (object, memory) = (owner.object(), owner.host_memory());
            let (address, bytes) = (memory.cast::<u8>().as_ptr() as usize, memory.len());
            if object.is_null() {
                return Err(invalid("the NvSciBuf object is null"));
            }
            check_memory(address, bytes)?;
            let description = cudlaExternalMemoryHandleDesc {
                extBufObject: object,
                size: bytes as u64,
            };
            let (handle, mut mapping) = (&self.network.loaded.handle, null_mut());
            let flags = cudlaAccessPermissionFlags::CUDLA_READ_WRITE_PERM.0;
            // SAFETY: the caller guarantees that the object is valid until its owner is dropped,
            // and `Import` keeps the owner until the object is unregistered.
            let imported = handle.call(|library| unsafe {
                library.cudlaImportExternalMemory(handle.raw, &description, &mut mapping, flags)
            });
            if let Err(error) = imported {
                // SAFETY: the error and the mapping come from the call above. Standalone mode has
                // no GPU to make current.
                if !unsafe { self.network.loaded.undo_mapping(&error, mapping as usize) } {
                    std::mem::forget(owner);
                }
                return Err(error);
            }
            let import = Import {
                owner: ManuallyDrop::new(owner),
                address,
                bytes,
                mapping: mapping as usize,
                runs: ManuallyDrop::default(),
                semaphore: ManuallyDrop::new(Arc::clone(&**self.semaphore)),
            };
            Ok(Tensor(DropLater::new(None, import)))
        })
    }
}

impl Tensor {
    /// Returns the tensor's size in bytes.
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    /// Waits for any task that writes the tensor, and returns its bytes.
    ///
    /// This fails if the device had a [last error](crate::Engine::last_error) when that task was
    /// first waited for. To be sure which task caused an error, wait for each task before
    /// submitting the next.
    pub fn read(&self) -> Result<&[u8]> {
        during("standalone::Tensor::read", || {
            if let Some(result) = self.0.wait_for_conflicts(false)? {
                result?;
                self.0.flush()?;
            }
            // SAFETY: `import`'s caller guarantees that the bytes are initialised, and that only
            // this tensor accesses them. No task is writing them, and submitting one that does
            // needs `&mut self`.
            Ok(unsafe { std::slice::from_raw_parts(self.0.address as _, self.0.bytes) })
        })
    }

    /// Waits for all tasks that use the tensor, and returns its bytes for writing.
    pub fn write(&mut self) -> Result<&mut [u8]> {
        during("standalone::Tensor::write", || {
            if self.0.wait_for_conflicts(true)?.is_some() {
                self.0.flush()?;
            }
            lock(&self.0.runs).clear();
            // SAFETY: `import`'s caller guarantees that the bytes are initialised, and that only
            // this tensor accesses them. No task is using them, and submitting one needs to borrow
            // `self`.
            Ok(unsafe { std::slice::from_raw_parts_mut(self.0.address as _, self.0.bytes) })
        })
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({} bytes at {:#x})", self.0.bytes, self.0.address)
    }
}
