//! Modules and launches.

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{FunctionHandle, KernelCalls, LoadedModule, RawLaunch, StreamHandle};

use super::{Cpu, current, queue_of};
use crate::launch::grid::Grid;
use crate::launch::multiprocessor;
use crate::module::{Kernel, Module};
use crate::stream::work::Work;

/// Returns a launch as work, with the bytes of each argument. The module is loaded at its first
/// launch.
///
/// # Safety
///
/// The function must be a live one of this backend, and its module sound to run. Each argument
/// pointer must be valid for its size during `'a`.
pub(super) unsafe fn work_of<'a>(
    launch: &RawLaunch<'a>,
) -> Result<(Work, impl Iterator<Item = &'a [u8]> + Clone + use<'a>)> {
    // SAFETY: a live function's handle points to a `Kernel`, and the caller guarantees that its
    // module is sound to run.
    let kernel = unsafe { (*launch.function.as_ptr::<Kernel>()).load() }?;
    let arguments = launch.arguments.pointers.iter().zip(launch.arguments.sizes);
    // SAFETY: the caller guarantees that each pointer is valid for its size during `'a`.
    let bytes =
        arguments.map(|(&at, &size)| unsafe { std::slice::from_raw_parts(at.cast(), size) });
    let grid = Grid {
        kernel,
        geometry: launch.geometry,
        reach: launch.reach.into(),
    };
    Ok((Work::Kernel(grid), bytes))
}

impl KernelCalls for Cpu {
    unsafe fn load_module(&self, image: &[u8]) -> Result<Box<dyn LoadedModule>> {
        Ok(Box::new(Module::new(image, current().settings.is_checked)))
    }

    unsafe fn enqueue_kernel(&self, stream: StreamHandle, launch: &RawLaunch<'_>) -> Result<()> {
        // SAFETY: the trait requires a launch that may run, so its function is live and its
        // arguments are valid during this call.
        let (work, arguments) = unsafe { work_of(launch) }?;
        // SAFETY: the trait requires that the stream is live, and that the kernel's memory and
        // module outlive the launch.
        unsafe { queue_of(stream).push_work(work, arguments) }
    }

    // Every block has room for the largest amount of shared memory, so there is nothing to allow or
    // prefer.
    unsafe fn allow_shared_bytes(&self, _function: FunctionHandle, _bytes: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn prefer_shared_memory(&self, _function: FunctionHandle, _percent: u32) -> Result<()> {
        Ok(())
    }

    unsafe fn blocks_per_multiprocessor(
        &self,
        function: FunctionHandle,
        threads: u32,
        shared_bytes: usize,
    ) -> Result<u32> {
        // SAFETY: the trait requires a loaded function, whose handle points to a `Kernel`.
        let kernel = unsafe { &*function.as_ptr::<Kernel>() };
        Ok(match kernel.can_yield() {
            true => multiprocessor::max_resident_blocks(threads, shared_bytes),
            false => 1,
        })
    }

    unsafe fn best_block_size(&self, _: FunctionHandle, _: usize, most: u32) -> Result<u32> {
        Ok(most)
    }
}
