//! A buffer that grows in place.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use gpu_rt_hal::backend::{Backend, PhysicalHandle};
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, Feature, MemoryKind, Result, during};

use super::{View, ViewMut, owned_memory};
use crate::api::device::Device;
use crate::runtime::alloc::Allocation;

/// A buffer that grows without moving, so graphs and pointer tables that use it stay valid.
///
/// If a launch in a graph is given a range that reaches the buffer's end, the launch also counts as
/// using the elements that are added later.
///
/// Create one with [`Device::growable`], and change its length with
/// [`Stream::resize`](crate::Stream::resize).
pub struct GrowableBuffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<fn() -> T>,
    device: Device,
    max_len: usize,
    granularity: usize,
    mapped_bytes: usize,
    /// The physical memory behind the buffer: each part's handle, address and size.
    mappings: Arc<Mutex<Vec<(PhysicalHandle, usize, usize)>>>,
}

owned_memory!(GrowableBuffer);

impl Device {
    /// Creates an empty buffer that can grow to `max_len` elements. Needs
    /// [`Feature::GrowableBuffers`].
    ///
    /// Only addresses are reserved, so `max_len` may be far more than the device can hold.
    pub fn growable<T: Pod>(&self, max_len: usize) -> Result<GrowableBuffer<T>> {
        during("Device::growable", || {
            let context = self.context();
            context.require(Feature::GrowableBuffers)?;
            let granularity = context
                .call(|driver| driver.mapping_granularity(self.ordinal()))?
                .max(1);
            let bytes = Allocation::bytes_for::<T>(max_len)?
                .max(1)
                .next_multiple_of(granularity);
            let address = context.call(|driver| driver.reserve_addresses(bytes));
            let address = address.map_err(|error| {
                error.prefixed(format_args!("cannot reserve {bytes} bytes of addresses"))
            })?;
            let mappings = Arc::<Mutex<Vec<_>>>::default();
            let kept = Arc::clone(&mappings);
            // SAFETY: the closure runs once, after the allocation is dropped and its work is
            // complete. It unmaps exactly what `map_for` mapped, before freeing the addresses.
            let free = move |driver: &dyn Backend| unsafe {
                let unmap =
                    |&(memory, address, bytes): &_| driver.unmap_memory(memory, address, bytes);
                // Unmap every part, even if one fails.
                lock(&kept).iter().map(unmap).fold(Ok(()), Result::and)?;
                driver.free_addresses(address, bytes)
            };
            let allocation =
                Allocation::new(context, MemoryKind::Device, (address, bytes)).freed_by(free);
            allocation.set_growing_len(0);
            Ok(GrowableBuffer {
                allocation,
                len: 0,
                element: PhantomData,
                device: self.clone(),
                max_len,
                granularity,
                mapped_bytes: 0,
                mappings,
            })
        })
    }
}

impl<T: Pod> GrowableBuffer<T> {
    /// Returns the most elements that the buffer can grow to.
    pub fn max_len(&self) -> usize {
        self.max_len
    }

    /// Returns how many elements the buffer can hold without allocating more memory.
    pub fn capacity(&self) -> usize {
        (self
            .mapped_bytes
            .checked_div(size_of::<T>())
            .unwrap_or(usize::MAX))
        .min(self.max_len)
    }

    /// Changes the length, and calls `initialise` to fill any added elements.
    pub(crate) fn set_len(
        &mut self,
        len: usize,
        initialise: impl FnOnce(ViewMut<'_, T>) -> Result<()>,
    ) -> Result<()> {
        if len > self.max_len {
            let max_len = self.max_len;
            return Err(Error::invalid(format!(
                "{len} elements are more than the {max_len} that were reserved"
            )));
        }
        self.map_for(len)?;
        let added = View::of(&self.allocation, len).slice(self.len.min(len)..)?;
        self.allocation.set_growing_len(len * size_of::<T>());
        initialise(ViewMut::of(added))
            .inspect_err(|_| self.allocation.set_growing_len(self.len * size_of::<T>()))?;
        self.len = len;
        Ok(())
    }

    /// Maps enough memory for `len` elements, which must be at most `max_len`.
    fn map_for(&mut self, len: usize) -> Result<()> {
        let bytes = (len * size_of::<T>())
            .next_multiple_of(self.granularity)
            .saturating_sub(self.mapped_bytes);
        if bytes > 0 {
            let (ordinal, address) = (
                self.device.ordinal(),
                self.allocation.address() + self.mapped_bytes,
            );
            // SAFETY: the range is within the reservation, since `len` is at most `max_len`. It
            // starts at `mapped_bytes`, so nothing is mapped there yet.
            let memory = self.device.0.call_allocating(|driver| unsafe {
                driver.map_new_memory(ordinal, address, bytes)
            });
            let memory = memory
                .map_err(|error| error.prefixed(format_args!("cannot grow by {bytes} bytes")))?;
            let mappings = &mut *lock(&self.mappings);
            match mappings.last_mut() {
                // Each unmapping may wait for the whole device, so merge parts where possible.
                Some((last, _, last_bytes)) if *last == memory => *last_bytes += bytes,
                _ => mappings.push((memory, address, bytes)),
            }
            self.mapped_bytes += bytes;
        }
        Ok(())
    }
}
