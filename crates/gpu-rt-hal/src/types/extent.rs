//! Sizes and positions in up to three dimensions, in elements.

use std::fmt;

use crate::error::{Error, Result};

/// A width, height and depth in elements. Convert a `usize` or a tuple; a side that is left out is
/// 1.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Extent(#[doc(hidden)] pub [usize; 3]);

/// A position in elements. Convert a `usize` or a tuple; a coordinate that is left out is 0.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Origin(#[doc(hidden)] pub [usize; 3]);

macro_rules! from_numbers {
    ($name:ident, $rest:literal) => {
        impl From<usize> for $name {
            fn from(x: usize) -> Self {
                Self([x, $rest, $rest])
            }
        }

        impl From<(usize, usize)> for $name {
            fn from((x, y): (usize, usize)) -> Self {
                Self([x, y, $rest])
            }
        }

        impl From<(usize, usize, usize)> for $name {
            fn from((x, y, z): (usize, usize, usize)) -> Self {
                Self([x, y, z])
            }
        }
    };
}
from_numbers!(Extent, 1);
from_numbers!(Origin, 0);

impl Extent {
    /// Returns the number of elements in a row.
    pub fn width(self) -> usize {
        self.0[0]
    }

    /// Returns the number of rows in a slice.
    pub fn height(self) -> usize {
        self.0[1]
    }

    /// Returns the number of slices, or of an array's layers.
    pub fn depth(self) -> usize {
        self.0[2]
    }

    /// Returns whether any side is 0.
    pub fn is_empty(self) -> bool {
        self.0.contains(&0)
    }

    /// Returns the number of elements. Fails if the size in bytes of that many `T` overflows. A
    /// side of 0 counts as 1 for that check, so that no pitch can overflow either.
    #[doc(hidden)]
    pub fn count<T>(self) -> Result<usize> {
        let mut sides = self.0.iter().map(|&side| side.max(1));
        let bytes = sides.try_fold(size_of::<T>().max(1), usize::checked_mul);
        if bytes.is_none_or(|bytes| isize::try_from(bytes).is_err()) {
            let name = std::any::type_name::<T>();
            return Err(Error::invalid(format!(
                "the size in bytes of {self} elements of {name} overflows"
            )));
        }
        Ok(self.0.iter().product())
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [width, height, depth] = self.0;
        write!(f, "{width} x {height} x {depth}")
    }
}

impl fmt::Debug for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Extent({self})")
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(f, "({x}, {y}, {z})")
    }
}
