//! Copies to and from `ndarray`'s arrays and views, whatever their strides.

use bytemuck::Pod;
use gpu_rt_hal::backend::{Cuboid, Home, Start};
use gpu_rt_hal::{Error, Extent, Result, during};
use ndarray::{Array, ArrayRef, Dimension, IntoDimension};

use super::{CopySource, CopyTarget, Stream};
use crate::api::memory::{Buffer, Window, WindowMut};
use crate::runtime::transfer;

/// Returns a window over the array's own memory, or `None` if its strides do not fit a 1D, 2D or 3D
/// copy.
///
/// `first` points to the array's first element. It must come from a mutable borrow if the window
/// will be written.
fn window_of<'a, T: Pod, D: Dimension>(
    array: &'a ArrayRef<T, D>,
    first: *const T,
) -> Option<Window<'a, T>> {
    if array.is_standard_layout() {
        return Some(Window::over_host(std::ptr::slice_from_raw_parts(
            first,
            array.len(),
        )));
    }
    let dimensions = array.shape().iter().zip(array.strides()).rev();
    let dimensions = dimensions.map(|(&size, &stride)| Some((size, usize::try_from(stride).ok()?)));
    let (extent, pitch, rows) = match dimensions.collect::<Option<Vec<_>>>()?[..] {
        [(width, 1), (height, pitch)] => ([width, height, 1], pitch, height),
        [(width, 1), (height, pitch), (depth, step)] if pitch > 0 && step % pitch == 0 => {
            ([width, height, depth], pitch, step / pitch)
        }
        _ => return None,
    };
    let [width, height, depth] = extent;
    let cuboid = Cuboid {
        home: Home::Host,
        start: Start::Linear {
            address: first as usize,
            pitch: pitch.checked_mul(size_of::<T>())?,
            rows,
        },
        size: [width * size_of::<T>(), height, depth],
    };
    (pitch >= width && rows >= height).then(|| Window::new(cuboid, None, Extent(extent)))
}

/// Returns whether one copy can join the two windows: one is flat, or their extents are equal.
fn suits<T: Pod>(window: &Window<'_, T>, other: &Window<'_, T>) -> bool {
    window.is_flat || other.is_flat || window.extent() == other.extent()
}

fn check_lengths(from: usize, to: usize) -> Result<()> {
    match from == to {
        true => Ok(()),
        false => Err(Error::invalid(format!(
            "the source has {from} elements, and the destination {to}"
        ))),
    }
}

/// Copies to and from `ndarray` arrays and views. These need the feature `ndarray`.
///
/// On the device, an array's elements are in row-major order with no gaps, whatever its strides are
/// on the host. No method uses the array after it returns.
///
/// ```
/// use gpu_rt::ndarray::{array, s};
///
/// # let stream = gpu_rt::Device::any()?.stream()?;
/// let mut matrix = array![[1, 2, 3], [4, 5, 6]];
/// let transposed = stream.upload_ndarray(&matrix.t())?;
/// assert_eq!(stream.download_ndarray(&transposed, (3, 2))?, array![[1, 4], [2, 5], [3, 6]]);
/// stream.copy_to_ndarray(transposed.slice(..2)?, &mut matrix.slice_mut(s![.., 2]))?;
/// assert_eq!(matrix, array![[1, 2, 1], [4, 5, 4]]);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
impl Stream {
    /// Like [`upload`](Self::upload), but copies an `ndarray` array or view into the new buffer.
    pub fn upload_ndarray<T: Pod, D: Dimension>(
        &self,
        array: &ArrayRef<T, D>,
    ) -> Result<Buffer<T>> {
        during("Stream::upload_ndarray", || {
            match window_of(array, array.as_ptr()) {
                Some(window) => self.upload_window(window),
                None => self.upload(&packed(array)?),
            }
        })
    }

    /// Like [`download`](Self::download), but returns a new `ndarray` array. `shape` must have as
    /// many elements as the source.
    pub fn download_ndarray<T: Pod, S: IntoDimension>(
        &self,
        from: impl CopySource<T>,
        shape: S,
    ) -> Result<Array<T, S::Dim>> {
        during("Stream::download_ndarray", || {
            let (shape, len) = (shape.into_dimension(), from.source().len());
            let refusal =
                || Error::invalid(format!("{len} elements do not have the shape {shape:?}"));
            (shape.size_checked() == Some(len))
                .then_some(())
                .ok_or_else(refusal)?;
            Array::from_shape_vec(shape.clone(), self.download(from)?).map_err(|_| refusal())
        })
    }

    /// Like [`copy`](Self::copy), but from an `ndarray` array or view, which must have as many
    /// elements as the destination.
    pub fn copy_from_ndarray<T: Pod, D: Dimension>(
        &self,
        from: &ArrayRef<T, D>,
        mut to: impl CopyTarget<T>,
    ) -> Result<()> {
        during("Stream::copy_from_ndarray", || {
            let to = to.target();
            check_lengths(from.len(), to.0.len())?;
            match window_of(from, from.as_ptr()).filter(|window| suits(window, &to.0)) {
                Some(window) => self.copy(window, to),
                None => self.copy(&packed(from)?, to),
            }
        })
    }

    /// Like [`copy`](Self::copy), but into an `ndarray` array or view, which must have as many
    /// elements as the source.
    pub fn copy_to_ndarray<T: Pod, D: Dimension>(
        &self,
        from: impl CopySource<T>,
        to: &mut ArrayRef<T, D>,
    ) -> Result<()> {
        during("Stream::copy_to_ndarray", || {
            let (from, first) = (from.source(), to.as_mut_ptr());
            check_lengths(from.len(), to.len())?;
            if let Some(window) = window_of(to, first).filter(|window| suits(window, &from)) {
                return self.copy(from, WindowMut::of(window));
            }
            let values = self.download(from)?;
            to.iter_mut()
                .zip(values)
                .for_each(|(element, value)| *element = value);
            Ok(())
        })
    }
}

/// Collects an array's elements in row-major order.
fn packed<T: Pod, D: Dimension>(array: &ArrayRef<T, D>) -> Result<Vec<T>> {
    let mut values = transfer::vec_with_room(array.len())?;
    array.iter().for_each(|&value| values.push(value));
    Ok(values)
}
