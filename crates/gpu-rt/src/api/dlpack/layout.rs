//! Where a tensor's elements lie in flat memory.

use gpu_rt_hal::{Error, Result, during};

/// A tensor's shape, and where its elements lie in a buffer. All numbers count elements.
///
/// The element at `index` is at `offset + index[0] * strides[0] + index[1] * strides[1] + ...`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    shape: Vec<usize>,
    strides: Vec<isize>,
    offset: usize,
    /// The length that a buffer needs to hold the tensor.
    end: usize,
}

impl Layout {
    /// Creates a row-major layout with no gaps. A scalar has an empty shape.
    pub fn contiguous(shape: &[usize]) -> Result<Self> {
        during("Layout::contiguous", || {
            let strides = packed_strides(shape).ok_or_else(|| too_large(shape))?;
            Self::strided(shape, &strides, 0)
        })
    }

    /// Creates a layout with the given strides, which may be zero or negative. Fails if any element
    /// would lie before the start of the buffer.
    pub fn strided(shape: &[usize], strides: &[isize], offset: usize) -> Result<Self> {
        during("Layout::strided", || {
            let (before, after) = reach(shape, strides)?;
            if before > offset {
                return Err(Error::invalid(format!(
                    "strides of {strides:?} go back {before} elements from an offset of {offset}"
                )));
            }
            let end = offset
                .checked_add(after)
                .filter(|&end| isize::try_from(end).is_ok());
            Ok(Self {
                shape: shape.to_vec(),
                strides: strides.to_vec(),
                offset,
                end: end.ok_or_else(|| too_large(shape))?,
            })
        })
    }

    /// Creates a layout whose lowest element is at the start of the buffer.
    pub(super) fn from_lowest(shape: &[usize], strides: &[isize]) -> Result<Self> {
        Self::strided(shape, strides, reach(shape, strides)?.0)
    }

    /// Returns the size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Returns the distance between neighbouring elements along each dimension.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// Returns the position of the element whose indices are all zero.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Returns the number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Returns whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Returns whether the elements are in row-major order with no gaps, starting at the offset.
    pub fn is_contiguous(&self) -> bool {
        let packed = packed_strides(&self.shape).unwrap_or_default();
        let mut dimensions = self.shape.iter().zip(&self.strides).zip(packed);
        self.is_empty()
            || dimensions.all(|((&size, &stride), packed)| size == 1 || stride == packed)
    }

    pub(super) fn end(&self) -> usize {
        self.end
    }
}

fn too_large(shape: &[usize]) -> Error {
    Error::invalid(format!("the size of a tensor of shape {shape:?} overflows"))
}

/// Returns the row-major strides, or `None` if the product of the nonzero sizes overflows.
fn packed_strides(shape: &[usize]) -> Option<Vec<isize>> {
    let (mut strides, mut step) = (vec![0; shape.len()], 1_isize);
    for (stride, &size) in strides.iter_mut().zip(shape).rev() {
        *stride = step;
        step = step.checked_mul(size.max(1).try_into().ok()?)?;
    }
    Some(strides)
}

/// Returns how many buffer elements the tensor spans before the element whose indices are all zero,
/// and how many from that element on.
fn reach(shape: &[usize], strides: &[isize]) -> Result<(usize, usize)> {
    if shape.len() != strides.len() {
        return Err(Error::invalid(format!(
            "the shape {shape:?} and the strides {strides:?} differ in length"
        )));
    }
    let measure = || {
        packed_strides(shape)?;
        if shape.contains(&0) {
            return Some((0, 0));
        }
        let (mut before, mut after) = (0_usize, 1_usize);
        for (&size, &stride) in shape.iter().zip(strides) {
            let side = if stride < 0 { &mut before } else { &mut after };
            *side = side.checked_add((size - 1).checked_mul(stride.unsigned_abs())?)?;
        }
        Some((before, after))
    };
    measure().ok_or_else(|| too_large(shape))
}
