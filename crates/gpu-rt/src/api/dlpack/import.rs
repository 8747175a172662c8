//! Taking another library's tensor over.

use std::fmt;
use std::sync::Arc;

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, Rejected, Result, during};

use super::abi::Description;
use super::{DataType, Element, Layout, RawTensor, data_type, numbers};
use crate::api::device::{Device, Ownership};
use crate::api::memory::{Buffer, View, ViewMut};
use crate::api::stream::{ForeignMemory, Stream};
use crate::runtime::access::Owner;

/// Another library's tensor, from [`Stream::import_dlpack`]. It may be dropped while work is queued.
///
/// Once it is dropped and its work is complete, the next import, export or [`trim`](Device::trim) on its
/// device calls its deleter. A thread of ours never does, since a deleter may need Python's lock.
pub struct Tensor<T> {
    buffer: Buffer<T>,
    layout: Layout,
    is_read_only: bool,
}

/// Its drop leaves the tensor for a thread of the user's.
struct DeferredDrop(Device, Option<Owner>);

impl Drop for DeferredDrop {
    fn drop(&mut self) {
        lock(&self.0.0.deferred_drops).extend(self.1.take());
    }
}

impl<T: Element> Tensor<T> {
    /// Returns the device that the memory belongs to. See [`View::device`].
    pub fn device(&self) -> Result<Device> {
        self.buffer.device()
    }

    /// Its shape, and where its elements lie in [`view`](Self::view).
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Whether its producer forbids writing it.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// Its memory, from its lowest element to its highest. Unless the layout is
    /// [contiguous](Layout::is_contiguous), that has gaps or another order.
    pub fn view(&self) -> View<'_, T> {
        self.buffer.view()
    }

    /// The same memory, for writing. It is an error if the tensor is read-only.
    pub fn view_mut(&mut self) -> Result<ViewMut<'_, T>> {
        during("Tensor::view_mut", || match self.is_read_only {
            true => Err(Error::invalid("the tensor is read-only")),
            false => Ok(self.buffer.view_mut()),
        })
    }
}

impl<T: Element> fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({:?} in {:?})", self.layout.shape(), self.buffer)
    }
}

/// # Safety
///
/// The description is a live tensor's.
unsafe fn layout_of(description: &Description) -> Result<Layout> {
    let rank = usize::try_from(description.rank).ok();
    let rank = rank.filter(|&rank| rank == 0 || !description.shape.is_null());
    let rank = rank.ok_or_else(|| {
        Error::invalid(format!(
            "the tensor has no shape for its {} dimensions",
            description.rank
        ))
    })?;
    // SAFETY: the caller vouches that each list that is there has one number for each dimension.
    let read = |list: *const i64| (0..rank).map(move |index| unsafe { list.add(index).read() });
    let shape: Result<Vec<usize>, _> = read(description.shape).map(usize::try_from).collect();
    let shape = shape.map_err(|_| Error::invalid("the tensor has a dimension of negative size"))?;
    if description.strides.is_null() {
        return Layout::contiguous(&shape);
    }
    let strides: Vec<isize> = read(description.strides)
        .map(|stride| stride as isize)
        .collect();
    Layout::from_lowest(&shape, &strides)
}

impl Stream {
    /// Takes a tensor over, with no copy. Work on it, on any stream, follows all that is queued on this one
    /// so far. A failure gives it back, so that another element type can be tried.
    ///
    /// The producer does not know of our work. Before it uses the memory again, [declare](Self::declare)
    /// that on its stream, or wait for ours.
    ///
    /// # Safety
    ///
    /// - The tensor is as it describes itself, and its producer has made it ready for this stream, whose
    ///   [number](super::stream_number) it was given.
    /// - Work through the result never runs at the same time as any other use of its memory, unless both
    ///   only read. That memory is all of its [`view`](Tensor::view): work that touches the gaps between
    ///   its elements counts, and reads none that is uninitialised.
    /// - A `bool` tensor that is imported as `u8` holds only 0 and 1 when its producer next uses it.
    pub unsafe fn import_dlpack<T: Element>(
        &self,
        tensor: RawTensor,
    ) -> Result<Tensor<T>, Rejected<RawTensor>> {
        let (memory, layout) = match during("Stream::import_dlpack", || {
            self.examine_tensor::<T>(&tensor)
        }) {
            Ok(checked) => checked,
            Err(error) => {
                return Err(Rejected {
                    error,
                    value: tensor,
                });
            }
        };
        let is_read_only = tensor.is_read_only();
        let manager_ctx = DeferredDrop(self.device().clone(), Some(Arc::new(tensor)));
        // SAFETY: the tensor keeps the memory, which is not written if it is read-only, and the caller
        // vouches for the rest.
        let allocation = unsafe { memory.take_over(Ownership::KeptBy(Box::new(manager_ctx))) };
        Ok(Tensor {
            buffer: Buffer::new(allocation, layout.end()),
            layout,
            is_read_only,
        })
    }

    fn examine_tensor<T: Element>(&self, tensor: &RawTensor) -> Result<(ForeignMemory, Layout)> {
        self.context().check()?;
        self.device().0.run_deferred_drops();
        let (description, wanted) = (tensor.description(), data_type::checked::<T>()?);
        let found = description.data_type;
        if found != wanted && (found, wanted) != (DataType::BOOL, u8::DATA_TYPE) {
            return Err(Error::invalid(format!(
                "the tensor holds {found}, not {wanted}"
            )));
        }
        let backend = numbers::backend_of(description.device[0])?;
        if backend != self.device().backend() {
            let message = format!(
                "the tensor is in {backend} memory, and cannot be used on {}",
                self.device()
            );
            return Err(Error::new(ErrorKind::WrongDevice, message));
        }
        // SAFETY: a raw tensor is live.
        let layout = unsafe { layout_of(&description)? };
        let start = || match layout.is_empty() {
            true => Some(0),
            false => (description.data as usize)
                .checked_add(description.byte_offset.try_into().ok()?)?
                .checked_sub(layout.offset().checked_mul(size_of::<T>())?),
        };
        let start =
            start().ok_or_else(|| Error::invalid("the tensor reaches past the ends of memory"))?;
        Ok((self.examine::<T>(start, layout.end())?, layout))
    }
}
