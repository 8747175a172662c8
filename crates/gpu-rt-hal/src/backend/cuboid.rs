//! Rows and slices of bytes, in any kind of memory. Flat memory is a cuboid of one row.

use std::ops::Range;

use super::ArrayHandle;
use crate::backend::CopyDirection;

/// Whose memory it is. Managed memory counts as its device's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Host,
    Device(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Start {
    Linear {
        address: usize,
        /// The bytes from one row to the next.
        pitch: usize,
        /// The rows from one slice to the next.
        rows: usize,
    },
    Array {
        array: ArrayHandle,
        texel_bytes: usize,
        /// That of the array's first level, as a vendor is given it.
        extent: [u32; 3],
        /// In texels.
        origin: [usize; 3],
        /// Whether the cuboid is all of the level.
        is_whole: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Cuboid {
    pub home: Home,
    pub start: Start,
    /// The bytes in a row, the rows in a slice, and the slices.
    pub size: [usize; 3],
}

impl Cuboid {
    /// With no gaps.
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

    #[inline]
    pub fn bytes(&self) -> usize {
        self.size.iter().product()
    }

    /// Its first byte and the bytes from there to its last, unless it is in an array.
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

    /// Its address, if it has no gaps.
    #[inline]
    pub fn contiguous(&self) -> Option<usize> {
        let (address, bytes) = self.span()?;
        (bytes == self.bytes()).then_some(address)
    }

    pub fn texel_bytes(&self) -> Option<usize> {
        match self.start {
            Start::Linear { .. } => None,
            Start::Array { texel_bytes, .. } => Some(texel_bytes),
        }
    }

    pub fn array_extent(&self) -> Option<[u32; 3]> {
        match self.start {
            Start::Linear { .. } => None,
            Start::Array { extent, .. } => Some(extent),
        }
    }

    #[inline]
    pub fn direction_to(&self, to: &Self) -> CopyDirection {
        match (self.home, to.home) {
            (Home::Host, Home::Host) => CopyDirection::HostToHost,
            (Home::Host, _) => CopyDirection::HostToDevice,
            (_, Home::Host) => CopyDirection::DeviceToHost,
            _ => CopyDirection::DeviceToDevice,
        }
    }

    /// The part lies within it, on whole texels.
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

    pub fn rows(self) -> impl Iterator<Item = Self> {
        let [width, height, depth] = self.size;
        (0..height * depth)
            .map(move |row| self.part([0, row % height, row / height], [width, 1, 1]))
    }

    /// Cuts a range of its bytes, counted row by row, into at most five parts. Each comes with its
    /// place in a packed copy of the range at `address`.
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

    /// # Safety
    ///
    /// Both are memory of the host, of one size, and not arrays. Nothing else writes `self` or uses `to`.
    #[inline]
    pub unsafe fn copy_on_host(self, to: Self) {
        let copy = |from: Self, to: Self| {
            let (source, target) = from.contiguous().zip(to.contiguous())?;
            // SAFETY: the caller vouches for both.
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
