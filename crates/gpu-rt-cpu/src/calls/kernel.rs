//! Modules and launches.

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{FunctionHandle, KernelCalls, LoadedModule, RawLaunch, StreamHandle};

use super::{Cpu, borrow};
use crate::grid::Grid;
use crate::queue::Queue;
use crate::work::Work;
use crate::{module, multiprocessor};

/// The work, and the bytes of each argument.
///
/// # Safety
///
/// The function is loaded and may run, and each argument has its size.
pub(super) unsafe fn work_of<'a>(
    launch: &RawLaunch<'a>,
) -> Result<(Work, impl Iterator<Item = &'a [u8]> + Clone + use<'a>)> {
    let kernel = (*launch.function.as_ptr::<module::Kernel>()).start()?;
    let arguments = launch.arguments.pointers.iter().zip(launch.arguments.sizes);
    Ok((
        Work::Kernel(Grid {
            kernel,
            geometry: launch.geometry,
            reach: launch.reach.into(),
        }),
        arguments.map(|(&pointer, &size)| std::slice::from_raw_parts(pointer.cast(), size)),
    ))
}

impl KernelCalls for Cpu {
    unsafe fn load_module(&self, image: &[u8]) -> Result<Box<dyn LoadedModule>> {
        Ok(Box::new(module::Module::new(
            image,
            self.current().settings.is_checked,
        )))
    }

    unsafe fn enqueue_kernel(&self, stream: StreamHandle, launch: &RawLaunch<'_>) -> Result<()> {
        let (work, arguments) = work_of(launch)?;
        borrow::<Queue>(stream.as_ptr()).push_work(work, arguments)
    }

    // A module always has room for the most, and it is ordinary memory.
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
        Ok(match (*function.as_ptr::<module::Kernel>()).takes_turns() {
            true => multiprocessor::blocks_held(threads, shared_bytes),
            false => 1,
        })
    }

    unsafe fn best_block_size(&self, _: FunctionHandle, _: usize, most: u32) -> Result<u32> {
        Ok(most)
    }
}
