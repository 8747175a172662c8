//! The shape of a launch.

use crate::backend::driver::{Function, Geometry};
use crate::device::DeviceProperties;
use crate::error::{Error, Result};

const DEFAULT_BLOCK: u32 = 256;

/// A size in up to three dimensions, made from a `u32` or a tuple of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim([u32; 3]);

impl From<u32> for Dim {
    fn from(x: u32) -> Self {
        Self([x, 1, 1])
    }
}

impl From<(u32,)> for Dim {
    fn from((x,): (u32,)) -> Self {
        x.into()
    }
}

impl From<(u32, u32)> for Dim {
    fn from((x, y): (u32, u32)) -> Self {
        Self([x, y, 1])
    }
}

impl From<(u32, u32, u32)> for Dim {
    fn from((x, y, z): (u32, u32, u32)) -> Self {
        Self([x, y, z])
    }
}

/// How many threads a kernel runs, and how they are grouped.
///
/// A shape that is past the device's or the kernel's limits makes the launch an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Launch {
    extent: Extent,
    block: Option<Dim>,
    shared_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Extent {
    Threads(usize),
    Blocks(Dim),
}

impl Launch {
    /// At least `threads` threads along x, in blocks of 256, or of the kernel's limit if that is less.
    ///
    /// The last block is whole, so the kernel must check its index.
    pub fn over(threads: usize) -> Self {
        Self {
            extent: Extent::Threads(threads),
            block: None,
            shared_bytes: 0,
        }
    }

    /// A grid of `blocks`, each of `threads`.
    pub fn new(blocks: impl Into<Dim>, threads: impl Into<Dim>) -> Self {
        Self {
            extent: Extent::Blocks(blocks.into()),
            block: Some(threads.into()),
            shared_bytes: 0,
        }
    }

    /// Makes each block one-dimensional, of `threads`, in place of any earlier choice.
    pub fn block_size(self, threads: u32) -> Self {
        Self {
            block: Some(threads.into()),
            ..self
        }
    }

    /// Gives each block this much `extern __shared__` memory.
    pub fn shared_bytes(self, bytes: usize) -> Self {
        Self {
            shared_bytes: bytes,
            ..self
        }
    }

    /// None if there are no blocks.
    #[inline]
    pub(crate) fn resolve(
        self,
        device: &DeviceProperties,
        kernel: &Function,
    ) -> Result<Option<Geometry>> {
        let limit = kernel.max_threads_per_block;
        let block = self
            .block
            .map_or([DEFAULT_BLOCK.min(limit), 1, 1], |block| block.0);
        let is_within =
            |size: [usize; 3], most: [u32; 3]| (0..3).all(|axis| size[axis] <= most[axis] as usize);
        let wide_block = block.map(|threads| threads as usize);
        if block.contains(&0) || !is_within(wide_block, device.max_block) {
            let most = device.max_block;
            return Err(Error::invalid(format!(
                "a block of {block:?} threads is not between [1, 1, 1] and the device's {most:?}"
            )));
        }
        if wide_block.iter().product::<usize>() > limit as usize {
            return Err(Error::invalid(format!(
                "a block of {block:?} threads is past this kernel's limit of {limit} in all"
            )));
        }
        let room = device
            .shared_memory_per_block
            .saturating_sub(kernel.static_shared_bytes as usize);
        if self.shared_bytes > room {
            let bytes = self.shared_bytes;
            return Err(Error::invalid(format!(
                "{bytes} bytes of shared memory is past the {room} that this kernel can have"
            )));
        }
        let grid = match self.extent {
            Extent::Threads(threads) => [threads.div_ceil(wide_block[0]), 1, 1],
            Extent::Blocks(blocks) => blocks.0.map(|blocks| blocks as usize),
        };
        if !is_within(grid, device.max_grid) {
            let most = device.max_grid;
            return Err(Error::invalid(format!(
                "a grid of {grid:?} blocks is past the device's {most:?}"
            )));
        }
        let geometry = Geometry {
            grid: grid.map(|blocks| blocks as u32),
            block,
            shared_bytes: self.shared_bytes as u32,
        };
        Ok((!grid.contains(&0)).then_some(geometry))
    }
}
