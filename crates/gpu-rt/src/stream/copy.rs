//! Copies, and the choice of route for each.

use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::{Purpose, Stream};
use crate::access::Region;
use crate::alloc::Want;
use crate::backend::CopyDirection;
use crate::error::{Error, Result, during};
use crate::memory::{Buffer, Memory, MemoryMut};
use crate::recording;
use crate::transfer::{self, SMALL_BYTES};
use sealed::Side;

mod sealed {
    use super::Region;

    pub enum Side<'a, Slice> {
        /// With its number of elements.
        Memory(Region<'a>, usize),
        Slice(Slice),
    }

    pub trait Source<T> {
        fn side(&self) -> Side<'_, &[T]>;
    }

    pub trait Target<T> {
        fn side(&mut self) -> Side<'_, &mut [T]>;
    }
}

/// What [`Stream::copy`] reads: any [`Memory`], or a reference to a slice, an array or a `Vec`.
///
/// This trait is sealed.
pub trait CopySource<T>: sealed::Source<T> {}

/// What [`Stream::copy`] writes: any [`MemoryMut`], or `&mut` of a slice, an array or a `Vec`.
///
/// This trait is sealed.
pub trait CopyTarget<T>: sealed::Target<T> {}

impl<T, S: sealed::Source<T>> CopySource<T> for S {}
impl<T, S: sealed::Target<T>> CopyTarget<T> for S {}

impl<M: Memory> sealed::Source<M::Element> for M {
    fn side(&self) -> Side<'_, &[M::Element]> {
        let (region, len) = self.extent();
        Side::Memory(region, len)
    }
}

impl<M: MemoryMut> sealed::Target<M::Element> for M {
    fn side(&mut self) -> Side<'_, &mut [M::Element]> {
        let (region, len) = self.extent();
        Side::Memory(region, len)
    }
}

macro_rules! slices {
    ($([$($generics:tt)*] $slice:ty),*) => {$(
        impl<$($generics)*> sealed::Source<T> for &$slice {
            fn side(&self) -> Side<'_, &[T]> {
                Side::Slice(&self[..])
            }
        }

        impl<$($generics)*> sealed::Target<T> for &mut $slice {
            fn side(&mut self) -> Side<'_, &mut [T]> {
                Side::Slice(&mut self[..])
            }
        }
    )*};
}
slices!([T] [T], [T] Vec<T>, [T, const N: usize] [T; N]);

impl<T, Slice: std::ops::Deref<Target = [T]>> Side<'_, Slice> {
    fn len(&self) -> usize {
        match self {
            Side::Memory(_, len) => *len,
            Side::Slice(slice) => slice.len(),
        }
    }
}

/// Unlike `bytemuck::cast_slice`, this takes elements of no size too.
pub(super) fn bytes_of<T: Pod>(values: &[T]) -> &[u8] {
    bytemuck::try_cast_slice(values).unwrap_or_default()
}

pub(super) fn direction(is_from_host: bool, is_to_host: bool) -> CopyDirection {
    match (is_from_host, is_to_host) {
        (true, true) => CopyDirection::HostToHost,
        (true, false) => CopyDirection::HostToDevice,
        (false, true) => CopyDirection::DeviceToHost,
        (false, false) => CopyDirection::DeviceToDevice,
    }
}

impl Stream {
    /// Copies `values` into a new buffer. The slice is free again when this returns.
    ///
    /// Up to 1 MiB, it is queued, and never waits for the stream's work. A larger one is staged: it
    /// waits only for work that uses the same memory, and is over when this returns.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        during("Stream::upload", || {
            let want = if size_of_val(values) > SMALL_BYTES {
                Want::Idle
            } else {
                Want::Any
            };
            let buffer = self.allocate(values.len(), want)?;
            self.copy_from_slice(
                bytes_of(values),
                buffer.view().region(),
                Purpose::Initialise,
            )?;
            Ok(buffer)
        })
    }

    /// Waits for the stream, and copies `memory` into a new `Vec`.
    pub fn download<M: Memory>(&self, memory: M) -> Result<Vec<M::Element>> {
        during("Stream::download", || {
            let (region, len) = memory.extent();
            let mut values = transfer::vec_with_room::<M::Element>(len)?;
            // SAFETY: the `Vec` has room for the region's bytes, the copy writes all of them, and
            // any bytes are a valid `Pod`.
            unsafe {
                self.copy_to_slice(
                    region,
                    std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), region.bytes),
                )?;
                values.set_len(len);
            }
            Ok(values)
        })
    }

    /// Copies between any two of buffers, views, pinned buffers and slices, of the same length.
    ///
    /// A copy that has a slice on either side is finished with that slice when this returns, so it
    /// may wait: see [`upload`](Self::upload) and [`download`](Self::download). Any other is only
    /// queued, and one of its sides may be on another device of the same backend. The exception is
    /// that CUDA waits for a copy from pinned memory to pinned memory.
    pub fn copy<T: Pod>(&self, from: impl CopySource<T>, mut to: impl CopyTarget<T>) -> Result<()> {
        during("Stream::copy", || {
            let (from, to) = (from.side(), to.side());
            if from.len() != to.len() {
                let (from, to) = (from.len(), to.len());
                return Err(Error::invalid(format!(
                    "the source has {from} elements, and the destination {to}"
                )));
            }
            match (from, to) {
                (Side::Memory(from, _), Side::Memory(to, _)) => self.copy_memory(from, to),
                (Side::Slice(from), Side::Memory(to, _)) => {
                    self.copy_from_slice(bytes_of(from), to, Purpose::Ordinary)
                }
                (Side::Memory(from, _), Side::Slice(to)) => {
                    // SAFETY: these are the slice's own bytes, and only initialised ones are written.
                    let to = unsafe {
                        std::slice::from_raw_parts_mut(to.as_mut_ptr().cast(), size_of_val(to))
                    };
                    self.copy_to_slice(from, to)
                }
                (Side::Slice(from), Side::Slice(to)) => {
                    recording::refuse_in_capture(self.timeline(), "a copy into a slice")?;
                    to.copy_from_slice(from);
                    Ok(())
                }
            }
        })
    }

    fn copy_memory(&self, from: Region<'_>, to: Region<'_>) -> Result<()> {
        let device = self.context();
        device.check()?;
        // In a peer copy, one side is enough.
        let is_one_backend = from.allocation.context().kind == to.allocation.context().kind;
        match (from.check_reachable(device), to.check_reachable(device)) {
            (Ok(()), _) | (_, Ok(())) if is_one_backend => {}
            (from, to) => from.and(to)?,
        }
        if from.bytes == 0 {
            return Ok(());
        }
        let direction = direction(from.allocation.is_pinned(), to.allocation.is_pinned());
        // SAFETY: the regions are of one length, the borrows keep them apart, and being declared, they
        // outlive the work.
        self.submit(&mut [from.read(), to.written()], |driver, stream| unsafe {
            driver.enqueue_copy(stream, from.address(), to.address(), from.bytes, direction)
        })
    }

    fn copy_from_slice(&self, from: &[u8], to: Region<'_>, purpose: Purpose) -> Result<()> {
        self.context().check()?;
        to.check_reachable(self.context())?;
        if from.is_empty() {
            return Ok(());
        }
        if recording::of(self.timeline()).is_none() {
            if to.allocation.is_pinned() {
                return to.written().perform_on_host(|_| {
                    // SAFETY: it is host memory of the slice's length, and the access is ours alone.
                    unsafe {
                        (to.address() as *mut u8)
                            .copy_from_nonoverlapping(from.as_ptr(), from.len())
                    };
                    Ok(())
                });
            }
            if from.len() > SMALL_BYTES {
                return self.device.0.staging.upload(from, to);
            }
        }
        let snapshot = self.state.snapshots.take(from)?;
        let direction = direction(true, to.allocation.is_pinned());
        // SAFETY: the snapshot is as long as the region, and being declared, both outlive the work.
        self.submit_for(
            purpose,
            &mut [snapshot.access(), to.written()],
            |driver, stream| unsafe {
                driver.enqueue_copy(stream, snapshot.address, to.address(), to.bytes, direction)
            },
        )
    }

    /// The two are of one length. On success, all of `to` is written.
    fn copy_to_slice(&self, from: Region<'_>, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.context().check()?;
        recording::refuse_in_capture(self.timeline(), "a download into a slice or a Vec")?;
        from.check_reachable(self.context())?;
        if to.is_empty() {
            return Ok(());
        }
        if from.allocation.is_pinned() {
            return from.read().perform_on_host(|_| {
                // SAFETY: it is host memory of the slice's length, and nothing is writing it.
                unsafe {
                    to.as_mut_ptr()
                        .copy_from_nonoverlapping(from.address() as _, to.len())
                };
                Ok(())
            });
        }
        if to.len() > SMALL_BYTES {
            self.timeline().synchronize()?;
            return self.device.0.staging.download(from, to);
        }
        let landing = self.device.0.pinned.allocate(to.len(), Want::Idle)?;
        self.copy_memory(from, Region::first(&landing, to.len()))?;
        self.timeline().synchronize()?;
        // SAFETY: the landing is host memory of the slice's length, and the copy into it is done.
        unsafe {
            to.as_mut_ptr()
                .copy_from_nonoverlapping(landing.address() as _, to.len())
        };
        Ok(())
    }
}
