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

/// Each with whether it writes the memory.
type Runs = Vec<(Arc<Run>, bool)>;

pub(super) struct Import {
    owner: ManuallyDrop<Box<dyn SciBuffer>>,
    address: usize,
    bytes: usize,
    /// The address by which cuDLA knows the memory.
    pub(super) mapping: usize,
    runs: ManuallyDrop<Mutex<Runs>>,
    /// It holds the module, and so the device.
    pub(super) semaphore: ManuallyDrop<Arc<Semaphore>>,
}

impl Import {
    /// Gives how the task ended that wrote the memory, if one has since it was handed out for writing.
    pub(super) fn wait_for_conflicts(&self, will_write: bool) -> Result<Option<Result<()>>> {
        let handle = &self.semaphore.loaded.handle;
        // This refuses a forked child or a callback, where a wait could last for ever.
        gpu_rt::host::call(|| ())?;
        let (runs, mut written) = (lock(&self.runs).clone(), None);
        for (run, writes) in runs.iter().filter(|(_, writes)| *writes || will_write) {
            run.wait()?;
            let verdict = run.verdict.get_or_init(|| handle.last_error());
            if *writes {
                written = Some(verdict.clone());
            }
        }
        // The last writer stays for its verdict, since the task to replace it may yet be refused.
        let last_writer = runs.iter().rfind(|(_, writes)| *writes);
        lock(&self.runs).retain(|(run, _)| {
            !run.is_known_to_have_ended()
                || last_writer.is_some_and(|(writer, _)| Arc::ptr_eq(writer, run))
        });
        Ok(written)
    }

    /// The task is running, so this must not unwind, as dropping a user's fence could.
    pub(super) fn note(&self, run: &Arc<Run>, writes: bool) {
        lock(&self.runs).push((Arc::clone(run), writes));
    }

    pub(super) fn flush(&self) -> Result<()> {
        self.owner.flush().map_err(|cause| {
            let error = Error::from_source(ErrorKind::Vendor, cause);
            error.prefixed("cannot flush the host's cache of the tensor")
        })
    }
}

// Unless every task is known to have ended, all of it leaks.
impl Drop for Import {
    fn drop(&mut self) {
        if lock(&self.runs).iter().any(|(run, _)| run.wait().is_err()) {
            return;
        }
        // SAFETY: its tasks have ended, this is the background thread, and no field is used again.
        unsafe {
            ManuallyDrop::drop(&mut self.runs);
            if self.semaphore.loaded.unregister(self.mapping) {
                ManuallyDrop::drop(&mut self.owner);
            }
            ManuallyDrop::drop(&mut self.semaphore);
        }
    }
}

/// Host memory that is imported into a [`Module`]. The host sees it only when no task conflicts.
pub struct Tensor(pub(super) DropLater<Import>);

impl Module {
    /// Takes over host memory, as an input or an output of any number of tasks. It must be
    /// [aligned](crate::ALIGNMENT).
    ///
    /// # Safety
    ///
    /// - The object is a raw buffer or a tensor that allows reading and writing, and the host memory
    ///   is its bytes, all initialised. Both stay valid until `buffer` is dropped.
    /// - Until then nothing else touches the memory, not even another import of it.
    /// - `flush` makes the host and the accelerator agree on the bytes.
    pub unsafe fn import(&self, buffer: impl SciBuffer) -> Result<Tensor> {
        during("standalone::Module::import", || {
            // It is asked only once it has stopped moving.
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
            // SAFETY: the caller vouches for the object, which is kept until it is unregistered.
            let imported = handle.call(|library| unsafe {
                library.cudlaImportExternalMemory(handle.raw, &description, &mut mapping, flags)
            });
            if let Err(error) = imported {
                // SAFETY: they are the outcome of one call, and the host needs no making current.
                if !unsafe { self.network.loaded.undo(&error, mapping as usize) } {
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
    /// Its size in bytes.
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    /// Waits for the task that writes it, if any, and gives its bytes.
    ///
    /// It fails if the device had a [last error](crate::Engine::last_error) when that task was first
    /// waited for. To be sure whose error that is, wait for each task before submitting the next.
    pub fn read(&self) -> Result<&[u8]> {
        during("standalone::Tensor::read", || {
            if let Some(verdict) = self.0.wait_for_conflicts(false)? {
                verdict?;
                self.0.flush()?;
            }
            // SAFETY: the bytes are ours and initialised. No task writes them now, and starting one
            // that does takes an exclusive borrow.
            Ok(unsafe { std::slice::from_raw_parts(self.0.address as _, self.0.bytes) })
        })
    }

    /// Waits for all tasks that use it, and gives its bytes for writing.
    pub fn write(&mut self) -> Result<&mut [u8]> {
        during("standalone::Tensor::write", || {
            if self.0.wait_for_conflicts(true)?.is_some() {
                self.0.flush()?;
            }
            lock(&self.0.runs).clear();
            // SAFETY: the bytes are ours and initialised. No task uses them now, and starting one
            // takes a borrow.
            Ok(unsafe { std::slice::from_raw_parts_mut(self.0.address as _, self.0.bytes) })
        })
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({} bytes at {:#x})", self.0.bytes, self.0.address)
    }
}
