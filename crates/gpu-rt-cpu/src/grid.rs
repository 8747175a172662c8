//! Spreading a launch's blocks over the cores.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use gpu_rt_hal::backend::{Geometry, Reach};
use gpu_rt_hal::thread_pool::{self, ThreadPool, Waking};

use super::block::Task;
use super::check::CheckedLaunch;
use super::device::CpuDevice;
use super::grid_barrier::GridBarrier;
use super::module::Started;
use super::multiprocessor::{self, Claims};

const SHARES_PER_CORE: u64 = 16;

static THREAD_POOL: ThreadPool = ThreadPool::new("gpu-rt-cpu", Waking::InTurn);

/// A launch, apart from its arguments.
#[derive(Clone)]
pub(super) struct Grid {
    pub(super) kernel: Arc<Started>,
    pub(super) geometry: Geometry,
    pub(super) reach: Box<[Reach]>,
}

impl Grid {
    /// # Safety
    ///
    /// The kernel is still loaded, is this device's, and may run with these arguments.
    pub(super) unsafe fn run(&self, device: &CpuDevice, arguments: &[u8]) {
        let blocks: u64 = self.geometry.grid.map(u64::from).iter().product();
        let barrier = (self.geometry.mode.is_cooperative).then(|| GridBarrier::new(blocks));
        let task = Task {
            entry: self.kernel.entry,
            geometry: &self.geometry,
            arguments,
            wavefront_size: device.settings.wavefront_size,
            grid_barrier: barrier.as_ref(),
        };
        let checked = (self.kernel.layout.as_deref())
            .map(|layout| CheckedLaunch::new(layout, &self.reach, &self.geometry, device));
        let run = |claims: Claims<'_>| {
            let library = &self.kernel.library;
            // SAFETY: the caller vouches for the kernel, which has a layout only if it is checked.
            let ran =
                unsafe { multiprocessor::run(device, library, &task, checked.as_ref(), claims) };
            if let Err(fault) = ran {
                device.fail_with(|| fault.describe(&self.kernel, &self.geometry));
            }
        };
        let cores = blocks.min(thread_pool::cores() as u64);
        if barrier.is_some() {
            // All blocks are resident, so each core gets an equal part for good, however busy the crew is.
            return on_new_threads(device, cores, &|core| {
                run(&mut std::iter::once(
                    blocks * core / cores..blocks * (core + 1) / cores,
                ))
            });
        }
        let share = blocks.div_ceil(cores * SHARES_PER_CORE);
        let next = AtomicU64::new(0);
        THREAD_POOL.run(cores as usize - 1, &|| {
            let firsts = std::iter::repeat_with(|| next.fetch_add(share, Ordering::Relaxed));
            let firsts = firsts.take_while(|&first| first < blocks);
            run(&mut firsts.map(|first| first..blocks.min(first + share)));
        });
    }
}

fn on_new_threads(device: &CpuDevice, count: u64, run: &(dyn Fn(u64) + Sync)) {
    std::thread::scope(|scope| {
        for index in 0..count {
            if let Err(cause) = std::thread::Builder::new().spawn_scoped(scope, move || run(index))
            {
                device.fail(format!("cannot start a thread for a block: {cause}"));
            }
        }
    });
}
