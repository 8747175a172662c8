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
    /// The elements that a buffer needs to hold it.
    end: usize,
}

impl Layout {
    /// Row-major with no gaps. A scalar has an empty shape.
    pub fn contiguous(shape: &[usize]) -> Result<Self> {
        during("Layout::contiguous", || {
            let strides = packed_strides(shape).ok_or_else(|| too_large(shape))?;
            Self::strided(shape, &strides, 0)
        })
    }

    /// With strides that may be zero or negative. No element may lie before the buffer's start.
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

    /// With its lowest element at the buffer's start.
    pub(super) fn from_lowest(shape: &[usize], strides: &[isize]) -> Result<Self> {
        Self::strided(shape, strides, reach(shape, strides)?.0)
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The step along each dimension.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// Where the element with all indices zero is.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Whether the elements follow each other from the offset, row-major with no gaps.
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

/// None if the product of the sizes that are not zero overflows.
fn packed_strides(shape: &[usize]) -> Option<Vec<isize>> {
    let (mut strides, mut step) = (vec![0; shape.len()], 1_isize);
    for (stride, &size) in strides.iter_mut().zip(shape).rev() {
        *stride = step;
        step = step.checked_mul(size.max(1).try_into().ok()?)?;
    }
    Some(strides)
}

/// The elements of the buffer that it spans before its first one, and from that one on.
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
