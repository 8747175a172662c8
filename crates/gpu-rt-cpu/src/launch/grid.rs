//! Spreads a launch's blocks over the cores.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use gpu_rt_hal::backend::{Geometry, Reach};
use gpu_rt_hal::thread_pool::{self, ThreadPool, Waking};

use super::block::LaunchInfo;
use super::grid_barrier::GridBarrier;
use super::multiprocessor::{self, BlockRanges};
use crate::check::CheckedLaunch;
use crate::device::CpuDevice;
use crate::module::LoadedKernel;

/// A grid is cut into this many chunks for each core, so that cores which finish early take more.
const CHUNKS_PER_CORE: u64 = 16;

static THREAD_POOL: ThreadPool = ThreadPool::new("gpu-rt-cpu", Waking::InTurn);

/// A launch, apart from its arguments.
#[derive(Clone)]
pub(crate) struct Grid {
    pub(crate) kernel: Arc<LoadedKernel>,
    pub(crate) geometry: Geometry,
    pub(crate) reach: Box<[Reach]>,
}

impl Grid {
    /// Runs every block, and returns when all have ended. A fault loses the device.
    ///
    /// # Safety
    ///
    /// The kernel must still be loaded, belong to this device, and be sound to run with these
    /// arguments.
    pub(crate) unsafe fn run(&self, device: &CpuDevice, arguments: &[u8]) {
        let blocks: u64 = self.geometry.grid.map(u64::from).iter().product();
        let barrier = (self.geometry.mode.is_cooperative).then(|| GridBarrier::new(blocks));
        let launch = LaunchInfo {
            entry: self.kernel.entry,
            geometry: &self.geometry,
            arguments,
            wavefront_size: device.settings.wavefront_size,
            grid_barrier: barrier.as_ref(),
        };
        let checked = (self.kernel.layout.as_deref())
            .map(|layout| CheckedLaunch::new(layout, &self.reach, &self.geometry, device));
        let run = |claims: BlockRanges<'_>| {
            let library = &self.kernel.library;
            // SAFETY: the entry comes from this library, and the caller guarantees that it is sound
            // to run. `checked` is `Some` only if the kernel has a layout, which only checked
            // modules have.
            let ran =
                unsafe { multiprocessor::run(device, library, &launch, checked.as_ref(), claims) };
            if let Err(fault) = ran {
                let (name, image) = (&self.kernel.name, self.kernel.image());
                device.fail(|| fault.describe(name, image, library.base(), self.geometry.block));
            }
        };
        let cores = blocks.min(thread_pool::cores() as u64);
        if barrier.is_some() {
            // All blocks must run at once, however busy the thread pool is. So each core gets a new
            // thread and a fixed, equal part of the grid.
            return on_new_threads(device, cores, &|core| {
                run(&mut std::iter::once(
                    blocks * core / cores..blocks * (core + 1) / cores,
                ))
            });
        }
        let chunk = blocks.div_ceil(cores * CHUNKS_PER_CORE);
        let next = AtomicU64::new(0);
        THREAD_POOL.run(cores as usize - 1, &|| {
            let firsts = std::iter::repeat_with(|| next.fetch_add(chunk, Ordering::Relaxed));
            let firsts = firsts.take_while(|&first| first < blocks);
            run(&mut firsts.map(|first| first..blocks.min(first + chunk)));
        });
    }
}

/// Calls `run` with each index below `count`, each on a new system thread, and waits for all. If a
/// thread cannot start, the device is lost.
fn on_new_threads(device: &CpuDevice, count: u64, run: &(dyn Fn(u64) + Sync)) {
    std::thread::scope(|scope| {
        for index in 0..count {
            if let Err(cause) = std::thread::Builder::new().spawn_scoped(scope, move || run(index))
            {
                device.fail(|| format!("cannot start a thread for a block: {cause}"));
            }
        }
    });
}
