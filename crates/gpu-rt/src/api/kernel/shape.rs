//! The shape of a launch: its grid, blocks and dynamic shared memory.

use gpu_rt_hal::backend::{Geometry, LaunchMode};
use gpu_rt_hal::{Error, Result};

use super::loaded::LoadedKernel;
use crate::api::device::DeviceProperties;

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
/// A launch fails if its shape exceeds the device's or the kernel's limits.
///
/// ```
/// # use gpu_rt::Launch;
/// let (width, height) = (1920_u32, 1080_u32);
/// let each_element = Launch::over(1_000_000);
/// let each_pixel = Launch::new((width.div_ceil(16), height.div_ceil(16)), (16, 16)).shared_bytes(1024);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Launch {
    extent: Extent,
    block: Option<Dim>,
    shared_bytes: usize,
    mode: LaunchMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Extent {
    Threads(usize),
    Blocks(Dim),
}

impl Launch {
    /// Creates a launch of at least `threads` threads along x. Blocks have 256 threads, or the
    /// kernel's limit if that is less.
    ///
    /// The count is rounded up to whole blocks, so the kernel must check its index.
    pub fn over(threads: usize) -> Self {
        Self {
            extent: Extent::Threads(threads),
            block: None,
            shared_bytes: 0,
            mode: LaunchMode::default(),
        }
    }

    /// Creates a launch of a grid of `blocks`, each of `threads`.
    pub fn new(blocks: impl Into<Dim>, threads: impl Into<Dim>) -> Self {
        Self {
            extent: Extent::Blocks(blocks.into()),
            block: Some(threads.into()),
            shared_bytes: 0,
            mode: LaunchMode::default(),
        }
    }

    /// Sets the block size to `threads` along x, replacing any earlier choice.
    pub fn block_size(self, threads: u32) -> Self {
        Self {
            block: Some(threads.into()),
            ..self
        }
    }

    /// Gives each block this much `extern __shared__` memory, up to the kernel's
    /// [`max_dynamic_shared_bytes`](crate::KernelAttributes::max_dynamic_shared_bytes).
    pub fn shared_bytes(self, bytes: usize) -> Self {
        Self {
            shared_bytes: bytes,
            ..self
        }
    }

    /// Makes all blocks resident at once, so that they may wait for each other. It needs
    /// [`Feature::CooperativeLaunch`](crate::Feature::CooperativeLaunch), and a grid
    /// [that fits](crate::UntypedKernel::blocks_per_multiprocessor).
    pub fn cooperative(mut self) -> Self {
        self.mode.is_cooperative = true;
        self
    }

    /// Groups the blocks into clusters of this size, which must divide the grid. It needs
    /// [`Feature::ClusterLaunch`](crate::Feature::ClusterLaunch).
    pub fn cluster(mut self, blocks: impl Into<Dim>) -> Self {
        self.mode.cluster = Some(blocks.into().0);
        self
    }

    /// Checks the shape against the limits, and computes the grid. The grid may have no blocks.
    #[inline(always)]
    pub(super) fn resolve(
        &self,
        device: &DeviceProperties,
        kernel: &LoadedKernel,
    ) -> Result<Geometry> {
        let limit = kernel.function.max_threads_per_block;
        let [x, y, z] = self
            .block
            .map_or([DEFAULT_BLOCK.min(limit), 1, 1], |block| block.0);
        let is_within = |size: [usize; 3], [x, y, z]: [u32; 3]| {
            size[0] <= x as usize && size[1] <= y as usize && size[2] <= z as usize
        };
        let threads = [x as usize, y as usize, z as usize];
        if x == 0 || y == 0 || z == 0 || !is_within(threads, device.max_block) {
            return Err(bad_block(x, y, z, device));
        }
        if threads[0] * threads[1] * threads[2] > limit as usize {
            return Err(too_many_threads(x, y, z, limit));
        }
        kernel.check_shared_bytes(self.shared_bytes)?;
        let grid = match self.extent {
            Extent::Threads(count) => [count.div_ceil(threads[0]), 1, 1],
            Extent::Blocks(Dim([x, y, z])) => [x as usize, y as usize, z as usize],
        };
        if !is_within(grid, device.max_grid) {
            return Err(bad_grid(grid[0], grid[1], grid[2], device));
        }
        Ok(Geometry {
            grid: [grid[0] as u32, grid[1] as u32, grid[2] as u32],
            block: [x, y, z],
            shared_bytes: self.shared_bytes as u32,
            mode: self.mode,
        })
    }
}

// These functions take numbers and not arrays, so that a launch can keep its shape in registers.

#[cold]
fn bad_block(x: u32, y: u32, z: u32, device: &DeviceProperties) -> Error {
    let limit = device.max_block;
    Error::invalid(format!(
        "a block of [{x}, {y}, {z}] threads is not between [1, 1, 1] and the device's {limit:?}"
    ))
}

#[cold]
fn too_many_threads(x: u32, y: u32, z: u32, limit: u32) -> Error {
    Error::invalid(format!(
        "a block of [{x}, {y}, {z}] threads is past this kernel's limit of {limit} in all"
    ))
}

#[cold]
fn bad_grid(x: usize, y: usize, z: usize, device: &DeviceProperties) -> Error {
    let limit = device.max_grid;
    Error::invalid(format!(
        "a grid of [{x}, {y}, {z}] blocks is past the device's {limit:?}"
    ))
}
