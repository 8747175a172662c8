//! A `Vec` that is pinned where it lies.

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

/// A `Vec` that devices can reach as they do a [`PinnedBuffer`](crate::PinnedBuffer), with no copy.
///
/// Make one with [`Device::register`].
pub struct RegisteredBuffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<fn() -> T>,
    /// Never freed while it is registered. It is empty once it is not.
    values: Arc<Mutex<ManuallyDrop<Vec<T>>>>,
}

owned_memory!(RegisteredBuffer);
host_visible!(RegisteredBuffer);

/// # Safety
///
/// No work uses the memory, or will.
unsafe fn unregister<T>(
    driver: &dyn Backend,
    values: &Mutex<ManuallyDrop<Vec<T>>>,
) -> Result<Vec<T>> {
    let mut values = lock(values);
    if values.len() * size_of::<T>() > 0 {
        // SAFETY: it is registered for as long as it has bytes, and the caller vouches for the rest.
        unsafe { driver.unregister_memory(values.as_ptr() as usize)? };
    }
    Ok(std::mem::take(&mut **values))
}

impl Device {
    /// Pins and maps a `Vec`'s elements. It needs [`Feature::RegisteredMemory`].
    ///
    /// It takes the `Vec`, since work may outlast any borrow. A failure gives it back.
    pub fn register<T: Pod + Send>(
        &self,
        mut values: Vec<T>,
    ) -> Result<RegisteredBuffer<T>, Rejected<Vec<T>>> {
        let (context, len) = (self.context(), values.len());
        let (start, bytes) = (values.as_mut_ptr() as usize, len * size_of::<T>());
        let mapped = during("Device::register", || {
            context.require(Feature::RegisteredMemory)?;
            if bytes == 0 {
                return Ok(start);
            }
            // SAFETY: the memory is the `Vec`'s, which is kept until it is unregistered.
            self.0.call_allocating(|driver| unsafe {
                driver.register_memory(start, bytes)?;
                driver
                    .mapped_address(start)
                    .inspect_err(|_| _ = driver.unregister_memory(start))
            })
        });
        let address = match mapped {
            Ok(address) => address,
            Err(error) => {
                return Err(Rejected {
                    error,
                    value: values,
                });
            }
        };
        let values = Arc::new(Mutex::new(ManuallyDrop::new(values)));
        let kept = Arc::clone(&values);
        // SAFETY: it runs once the allocation is dropped and no work uses it.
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
    /// Waits for all queued work on it, and gives the `Vec` back. It fails while a graph, a
    /// texture or a [`KeptMemory`](crate::KeptMemory) holds the memory.
    pub fn into_vec(mut self) -> Result<Vec<T>, Rejected<Self>> {
        let values = during("RegisteredBuffer::into_vec", || {
            let context = self.allocation.context();
            if Arc::get_mut(&mut self.allocation).is_none() {
                // A holder that was dropped may be letting go in the background.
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
        values.map_err(|error| Rejected { error, value: self })
    }
}
