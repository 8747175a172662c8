//! Pinning a `Vec` in place.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, Feature, MemoryKind, Rejected, Result, during};

use super::guard::host_visible;
use super::{View, ViewMut, owned_memory};
use crate::api::device::Device;
use crate::runtime::alloc::Allocation;
use crate::runtime::reaper::Kind;

/// A `Vec` that is pinned in place, as by `cudaHostRegister`. Devices can use it like a
/// [`PinnedBuffer`](crate::PinnedBuffer), with no copy.
///
/// Create one with [`Device::register`].
pub struct RegisteredBuffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<fn() -> T>,
    /// The `Vec`, which is leaked rather than freed while it is registered. Unregistering leaves an
    /// empty one here.
    values: Arc<Mutex<ManuallyDrop<Vec<T>>>>,
}

owned_memory!(RegisteredBuffer);
host_visible!(RegisteredBuffer);

/// Unregisters the `Vec` and takes it out. A second call finds an empty `Vec`, and does nothing.
///
/// # Safety
///
/// All work on the memory must be complete, and no more may be queued.
unsafe fn unregister<T>(
    driver: &dyn Backend,
    values: &Mutex<ManuallyDrop<Vec<T>>>,
) -> Result<Vec<T>> {
    let mut values = lock(values);
    if values.len() * size_of::<T>() > 0 {
        // SAFETY: a `Vec` here that has any bytes is registered, and the caller ensures that no
        // work uses it.
        unsafe { driver.unregister_memory(values.as_ptr() as usize)? };
    }
    Ok(std::mem::take(&mut **values))
}

impl Device {
    /// Registers host memory unless it is empty, and returns the address that kernels see.
    ///
    /// # Safety
    ///
    /// On success, the memory must stay allocated until it is unregistered. If `is_read_only`, no
    /// work may write it.
    pub(super) unsafe fn pin(
        &self,
        start: usize,
        bytes: usize,
        is_read_only: bool,
    ) -> Result<usize> {
        self.context().require(match is_read_only {
            true => Feature::ReadOnlyRegistration,
            false => Feature::RegisteredMemory,
        })?;
        if bytes == 0 {
            return Ok(start);
        }
        // SAFETY: the caller keeps the memory allocated, and unwritten if it is read-only. If
        // mapping fails, no work can have used the range.
        self.0.call_allocating(|driver| unsafe {
            driver.register_memory(start, bytes, is_read_only)?;
            driver
                .mapped_address(start)
                .inspect_err(|_| _ = driver.unregister_memory(start))
        })
    }

    /// Pins a `Vec`'s elements and maps them for devices. Needs [`Feature::RegisteredMemory`].
    ///
    /// This takes ownership of the `Vec`, since queued work may outlast any borrow. On failure, the
    /// error holds the `Vec`.
    pub fn register<T: Pod + Send>(
        &self,
        mut values: Vec<T>,
    ) -> Result<RegisteredBuffer<T>, Rejected<Vec<T>>> {
        let (context, len) = (self.context(), values.len());
        let (start, bytes) = (values.as_mut_ptr() as usize, len * size_of::<T>());
        // SAFETY: the range is the `Vec`'s elements, and the `Vec` is not freed until it is
        // unregistered.
        let mapped = during("Device::register", || unsafe {
            self.pin(start, bytes, false)
        });
        let address = match mapped {
            Ok(address) => address,
            Err(error) => {
                return Err(Rejected::new(error, values));
            }
        };
        let values = Arc::new(Mutex::new(ManuallyDrop::new(values)));
        let kept = Arc::clone(&values);
        // SAFETY: the closure runs after the allocation is dropped and its work is complete.
        let free = move |driver: &dyn Backend| unsafe { unregister(driver, &kept).map(drop) };
        let allocation = Allocation::new(context, MemoryKind::Pinned, (address, bytes))
            .with_host_address(start)
            .freed_by(free);
        Ok(RegisteredBuffer {
            allocation,
            len,
            element: PhantomData,
            values,
        })
    }
}

impl<T: Pod> RegisteredBuffer<T> {
    /// Waits for all queued work on the buffer, unregisters it, and returns the `Vec`.
    ///
    /// Fails while a graph, a texture or a [`KeptMemory`](crate::KeptMemory) holds the memory. The
    /// error then holds the buffer.
    pub fn into_vec(mut self) -> Result<Vec<T>, Rejected<Self>> {
        let values = during("RegisteredBuffer::into_vec", || {
            let context = self.allocation.context();
            if Arc::get_mut(&mut self.allocation).is_none() {
                // A graph or texture that was dropped may still be being released in the
                // background.
                context.check()?;
                let is_alone = || (Arc::strong_count(&self.allocation) == 1).then_some(());
                context.reaper.retry(Kind::Handle, is_alone);
            }
            if Arc::get_mut(&mut self.allocation).is_none() {
                return Err(Error::invalid(
                    "a graph, a texture or another library holds the memory; drop that first",
                ));
            }
            drop(self.write()?);
            // SAFETY: all work is complete, and nothing else holds the memory to queue more.
            context.call(|driver| unsafe { unregister(driver, &self.values) })
        });
        values.map_err(|error| Rejected::new(error, self))
    }
}
