//! Pinning host memory that some other value owns, such as a memory-mapped file.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;
use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{MemoryKind, Rejected, Result, during};

use super::guard::{host_readable, host_visible};
use super::{View, ViewMut, owned_memory, readable_memory};
use crate::api::device::Device;
use crate::runtime::alloc::Allocation;
use crate::runtime::user_release;

/// Another value's host memory, such as a writable memory-mapped file, that is pinned in place.
/// Devices can use it like a [`PinnedBuffer`](crate::PinnedBuffer), with no copy.
///
/// Create one with [`Device::register_mapped`].
pub struct MappedBuffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<fn() -> T>,
}

owned_memory!(MappedBuffer);
host_visible!(MappedBuffer);

/// Like a [`MappedBuffer`], for memory that may only be read. It is not
/// [`MemoryMut`](crate::MemoryMut), so nothing can take it as a destination.
///
/// Create one with [`Device::register_read_only`].
pub struct ReadOnlyBuffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<fn() -> T>,
}

readable_memory!(ReadOnlyBuffer);
host_readable!(ReadOnlyBuffer);

impl Device {
    /// Pins the elements that `owner` dereferences to, and maps them for devices. Needs
    /// [`Feature::RegisteredMemory`](crate::Feature::RegisteredMemory).
    ///
    /// `owner` is kept until the buffer is dropped and all work on it is complete. It is then
    /// dropped in the background, as by [`Stream::keep_alive`](crate::Stream::keep_alive). On
    /// failure, the error holds `owner`.
    ///
    /// Linux may refuse to pin a shared, writable mapping of a file on a disk. Private mappings,
    /// anonymous ones and shared memory are not affected.
    ///
    /// # Safety
    ///
    /// Until `owner` is dropped:
    ///
    /// - The memory must stay mapped, so a file behind it must not be truncated.
    /// - No other code or process may write the memory while work or a guard uses it, or read it
    ///   while work or a guard writes it.
    /// - No part of the memory may be registered a second time.
    pub unsafe fn register_mapped<T: Pod, O: DerefMut<Target = [T]> + Send + 'static>(
        &self,
        owner: O,
    ) -> Result<MappedBuffer<T>, Rejected<O>> {
        let elements = |owner: &mut O| (&raw mut **owner).cast_const();
        // SAFETY: the elements are the owner's and are writable. The caller keeps them mapped.
        let (allocation, len) =
            unsafe { self.pin_owned("Device::register_mapped", owner, elements, false)? };
        Ok(MappedBuffer {
            allocation,
            len,
            element: PhantomData,
        })
    }

    /// Like [`register_mapped`](Self::register_mapped), for memory that may only be read, such as a
    /// file that was mapped without write access. Needs
    /// [`Feature::ReadOnlyRegistration`](crate::Feature::ReadOnlyRegistration).
    ///
    /// To copy a file to a device, [`Stream::upload_file`](crate::Stream::upload_file) is safe and
    /// needs no mapping.
    ///
    /// ```
    /// # let device = gpu_rt::Device::any()?;
    /// # if !device.supports(gpu_rt::Feature::ReadOnlyRegistration) { return Ok(()); }
    /// let table: std::sync::Arc<[u32]> = [1, 2, 3].into();
    /// // SAFETY: an `Arc`'s elements neither change nor move, and they are registered only here.
    /// let table = unsafe { device.register_read_only(table)? };
    /// assert_eq!(device.stream()?.download(table.slice(1..)?)?, [2, 3]);
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// Until `owner` is dropped:
    ///
    /// - The memory must stay mapped, so a file behind it must not be truncated.
    /// - Nothing may change the memory: no kernel, no other code and no other process.
    /// - No part of the memory may be registered a second time.
    pub unsafe fn register_read_only<T: Pod, O: Deref<Target = [T]> + Send + 'static>(
        &self,
        owner: O,
    ) -> Result<ReadOnlyBuffer<T>, Rejected<O>> {
        let elements = |owner: &mut O| &raw const **owner;
        // SAFETY: the elements are the owner's. The caller keeps them mapped and unchanged, and a
        // `ReadOnlyBuffer` gives safe code no way to write them.
        let (allocation, len) =
            unsafe { self.pin_owned("Device::register_read_only", owner, elements, true)? };
        Ok(ReadOnlyBuffer {
            allocation,
            len,
            element: PhantomData,
        })
    }

    /// Registers an owner's elements. Returns their record, which keeps the owner, and their count.
    ///
    /// # Safety
    ///
    /// What `elements` returns must stay valid while the owner lives and is not moved. If
    /// `is_read_only`, no work may write it.
    unsafe fn pin_owned<T, O: Send + 'static>(
        &self,
        operation: &'static str,
        owner: O,
        elements: fn(&mut O) -> *const [T],
        is_read_only: bool,
    ) -> Result<(Arc<Allocation>, usize), Rejected<O>> {
        // The elements may be inside the owner, so it goes to its last address first. Unlike a
        // `Box`, an `Arc` can move without invalidating pointers to its contents.
        let owner = Arc::new(Mutex::new(owner));
        let elements = elements(&mut lock(&owner));
        let (start, bytes) = (
            elements.cast::<T>() as usize,
            elements.len() * size_of::<T>(),
        );
        // SAFETY: the owner is dropped only after the memory is unregistered. The caller keeps work
        // from writing read-only memory.
        let address = match during(operation, || unsafe {
            self.pin(start, bytes, is_read_only)
        }) {
            Ok(address) => address,
            Err(error) => {
                let owner = Arc::into_inner(owner).expect("the `Arc` is never cloned");
                let owner = owner.into_inner().unwrap_or_else(PoisonError::into_inner);
                return Err(Rejected::new(error, owner));
            }
        };
        let drop_owner = user_release::dropping(self.context(), owner);
        let free = move |driver: &dyn Backend| {
            if bytes > 0 {
                // SAFETY: the memory is registered, and this runs after the allocation is dropped
                // and its work is complete. On failure the owner leaks.
                unsafe { driver.unregister_memory(start)? };
            }
            drop_owner(driver)
        };
        let allocation = Allocation::new(self.context(), MemoryKind::Pinned, (address, bytes));
        let allocation = allocation.with_host_address(start).freed_by(free);
        Ok((allocation, elements.len()))
    }
}
