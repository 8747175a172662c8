//! The two sides of a copy, described as rows and slices of bytes.

use std::ops::Range;

use super::ArrayHandle;
use crate::backend::CopyDirection;

/// The owner of some memory. Managed memory belongs to the device that it was allocated on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// The host, for pageable and pinned memory.
    Host,
    /// The device of this ordinal.
    Device(usize),
}

/// Where a [`Cuboid`] starts, and how the memory around it is laid out.
#[derive(Clone, Copy, Debug)]
pub enum Start {
    /// In memory that has addresses.
    Linear {
        /// The address of the first byte.
        address: usize,
        /// The bytes from one row to the next.
        pitch: usize,
        /// The rows from one slice to the next.
        rows: usize,
    },
    /// In an array, whose layout only the vendor knows.
    Array {
        /// The level of the array.
        array: ArrayHandle,
        /// The size of one element.
        texel_bytes: usize,
        /// The size of the array's first level, with 0 for a dimension that it lacks.
        extent: [u32; 3],
        /// The position of the first element, in elements.
        origin: [usize; 3],
        /// Whether the cuboid is all of the level.
        is_whole: bool,
    },
}

/// A 3D box of bytes in any kind of memory. Contiguous memory is a cuboid with one row.
#[derive(Clone, Copy, Debug)]
pub struct Cuboid {
    /// The owner of the memory.
    pub home: Home,
    /// The position of the first byte.
    pub start: Start,
    /// The bytes in a row, the rows in a slice, and the slices.
    pub size: [usize; 3],
}

impl Cuboid {
    /// Creates a cuboid with no gaps between its rows or slices.
    #[inline]
    pub fn packed(home: Home, address: usize, size: [usize; 3]) -> Self {
        let [pitch, rows, _] = size;
        Self {
            home,
            start: Start::Linear {
                address,
                pitch,
                rows,
            },
            size,
        }
    }

    /// Returns the number of bytes in the cuboid, not counting gaps.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.size.iter().product()
    }

    /// Returns the address of the first byte, and the length up to the end of the last, gaps
    /// included. Returns `None` for an array.
    #[inline]
    pub fn span(&self) -> Option<(usize, usize)> {
        let Start::Linear {
            address,
            pitch,
            rows,
        } = self.start
        else {
            return None;
        };
        let [width, height, depth] = self.size;
        let bytes = match self.bytes() {
            0 => 0,
            _ => ((depth - 1) * rows + height - 1) * pitch + width,
        };
        Some((address, bytes))
    }

    /// Returns the address of the first byte, if the cuboid has no gaps and is not in an array.
    #[inline]
    pub fn contiguous(&self) -> Option<usize> {
        let (address, bytes) = self.span()?;
        (bytes == self.bytes()).then_some(address)
    }

    /// Returns the size of one element, if the cuboid is in an array.
    pub fn texel_bytes(&self) -> Option<usize> {
        match self.start {
            Start::Linear { .. } => None,
            Start::Array { texel_bytes, .. } => Some(texel_bytes),
        }
    }

    /// Returns the size of the array's first level, if the cuboid is in an array.
    pub fn array_extent(&self) -> Option<[u32; 3]> {
        match self.start {
            Start::Linear { .. } => None,
            Start::Array { extent, .. } => Some(extent),
        }
    }

    /// Returns the direction of a copy from this cuboid to another.
    #[inline]
    pub fn direction_to(&self, to: &Self) -> CopyDirection {
        match (self.home, to.home) {
            (Home::Host, Home::Host) => CopyDirection::HostToHost,
            (Home::Host, _) => CopyDirection::HostToDevice,
            (_, Home::Host) => CopyDirection::DeviceToHost,
            _ => CopyDirection::DeviceToDevice,
        }
    }

    /// Returns the part of the cuboid that starts at an offset. The part must lie inside it, and in
    /// an array must cover whole elements.
    pub fn part(mut self, [x, y, z]: [usize; 3], size: [usize; 3]) -> Self {
        match &mut self.start {
            // An empty part's origin may lie beyond every address.
            _ if size.contains(&0) => {}
            Start::Linear {
                address,
                pitch,
                rows,
            } => *address += (z * *rows + y) * *pitch + x,
            Start::Array {
                texel_bytes,
                origin,
                is_whole,
                ..
            } => {
                *is_whole &= size == self.size;
                *origin = [origin[0] + x / *texel_bytes, origin[1] + y, origin[2] + z];
            }
        }
        Self { size, ..self }
    }

    /// Returns each row as a cuboid of its own.
    pub fn rows(self) -> impl Iterator<Item = Self> {
        let [width, height, depth] = self.size;
        (0..height * depth)
            .map(move |row| self.part([0, row % height, row / height], [width, 1, 1]))
    }

    /// Splits a range of the cuboid's bytes, counted row by row, into at most five cuboids. Each
    /// part is paired with its place in a staging buffer that holds the range with no gaps. That
    /// buffer starts at `address`, in the memory of `home`.
    pub fn parts_beside(
        self,
        mut range: Range<usize>,
        home: Home,
        mut address: usize,
    ) -> impl Iterator<Item = (Self, Self)> {
        let [width, height, _] = self.size;
        std::iter::from_fn(move || {
            let left = Some(range.len()).filter(|&left| left > 0)?;
            let part = if let Some(start) = self.contiguous() {
                Self::packed(self.home, start + range.start, [left, 1, 1])
            } else {
                let (x, row) = (range.start % width, range.start / width);
                let (y, z) = (row % height, row / height);
                let size = if x > 0 || left < width {
                    [left.min(width - x), 1, 1]
                } else if y > 0 || left < width * height {
                    [width, (left / width).min(height - y), 1]
                } else {
                    [width, height, left / (width * height)]
                };
                self.part([x, y, z], size)
            };
            let packed = Self::packed(home, address, part.size);
            range.start += part.bytes();
            address += part.bytes();
            Some((part, packed))
        })
    }

    /// Copies this cuboid to another of the same size, using the host's processor.
    ///
    /// # Safety
    ///
    /// The host must be able to read `self` and write `to`, and neither may be in an array. During
    /// the call nothing else may write `self` or use `to`.
    #[inline]
    pub unsafe fn copy_on_host(self, to: Self) {
        let copy = |from: Self, to: Self| {
            let (source, target) = from.contiguous().zip(to.contiguous())?;
            // SAFETY: each side is a contiguous part, of the same size, of a cuboid that the host
            // can access, and the caller rules out other threads' conflicting accesses.
            unsafe { std::ptr::copy(source as *const u8, target as *mut u8, from.bytes()) };
            Some(())
        };
        if copy(self, to).is_none() {
            for (from, to) in self.rows().zip(to.rows()) {
                copy(from, to);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(cuboid: Cuboid) -> impl Iterator<Item = usize> {
        let spans = cuboid.rows().map(|row| row.span().unwrap());
        spans.flat_map(|(address, bytes)| address..address + bytes)
    }

    #[test]
    fn the_parts_of_every_range_are_its_bytes_in_order() {
        let whole = Cuboid::packed(Home::Host, 1000, [7, 5, 4]);
        for cuboid in [
            whole.part([1, 2, 1], [4, 3, 3]),
            whole.part([0, 0, 1], [7, 5, 1]),
        ] {
            let expected: Vec<usize> = addresses(cuboid).collect();
            for end in 0..=cuboid.bytes() {
                for start in 0..=end {
                    let (parts, packed): (Vec<_>, Vec<_>) =
                        cuboid.parts_beside(start..end, Home::Host, 50).unzip();
                    assert!(parts.len() <= 5);
                    assert!(
                        parts
                            .into_iter()
                            .flat_map(addresses)
                            .eq(expected[start..end].iter().copied())
                    );
                    assert!(
                        packed
                            .into_iter()
                            .flat_map(addresses)
                            .eq(50..50 + end - start)
                    );
                }
            }
        }
    }
}
