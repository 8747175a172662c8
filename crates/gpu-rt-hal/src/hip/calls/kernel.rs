//! Launches.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::sys::hipFunction_attribute;
use super::{Hip, module};
use crate::backend::{
    DeviceCalls, FunctionHandle, Geometry, KernelCalls, LoadedModule, RawLaunch, StreamHandle,
};
use crate::error::{Error, Result};
use crate::status::output;
use crate::types::Attribute;

/// AMD's hardware counts a grid in threads, in 32 bits, and older runtimes let that wrap.
pub(super) fn check_grid(&Geometry { grid, block, .. }: &Geometry) -> Result<()> {
    if (0..3).all(|axis| grid[axis].checked_mul(block[axis]).is_some()) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "a grid of {grid:?} blocks of {block:?} threads has 2^32 or more threads along one axis, which HIP cannot launch"
    )))
}

impl KernelCalls for Hip {
    unsafe fn load_module(&self, image: &[u8]) -> Result<Box<dyn LoadedModule>> {
        module::load(*self, image)
    }

    unsafe fn enqueue_kernel(&self, stream: StreamHandle, launch: &RawLaunch<'_>) -> Result<()> {
        check_grid(&launch.geometry)?;
        let Geometry {
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            shared_bytes,
            mode,
        } = launch.geometry;
        let (runtime, function, stream, table) = (
            self.runtime,
            launch.function.as_ptr(),
            stream.as_ptr(),
            launch.arguments.table(),
        );
        self.check(if mode.is_cooperative {
            runtime.hipModuleLaunchCooperativeKernel(
                function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared_bytes,
                stream,
                table,
            )
        } else {
            runtime.hipModuleLaunchKernel(
                function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared_bytes,
                stream,
                table,
                null_mut(),
            )
        })
    }

    // A block may always have all of a compute unit's shared memory.
    unsafe fn allow_shared_bytes(&self, _function: FunctionHandle, _bytes: usize) -> Result<()> {
        Ok(())
    }

    // Shared memory and the cache are separate on AMD's GPUs.
    unsafe fn prefer_shared_memory(&self, _function: FunctionHandle, _percent: u32) -> Result<()> {
        Ok(())
    }

    unsafe fn blocks_per_multiprocessor(
        &self,
        function: FunctionHandle,
        threads: u32,
        shared_bytes: usize,
    ) -> Result<u32> {
        let mut blocks = 0;
        self.check(
            self.runtime
                .hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                    &mut blocks,
                    function.as_ptr(),
                    threads as c_int,
                    shared_bytes,
                ),
        )?;
        // A Radeon's multiprocessor is usually two compute units, and earlier releases count the blocks
        // of one. Before 6.2 they also hold a cooperative launch to that count, so it is kept.
        let ordinal = self.selected_device()?;
        if !((6, 2)..(6, 4)).contains(&self.release())
            || !self.identify(ordinal)?.architecture.starts_with("gfx1")
        {
            return Ok(blocks as u32);
        }
        let units = self.query(ordinal, Attribute::MaxThreadsPerMultiprocessor)? as usize / 1024;
        let attribute = hipFunction_attribute::HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES;
        let static_bytes = output(|bytes| {
            self.check((self.runtime).hipFuncGetAttribute(bytes, attribute, function.as_ptr()))
        })?;
        let room = self.query(ordinal, Attribute::SharedMemoryPerMultiprocessor)? as usize;
        let fitting = room.checked_div(static_bytes as usize + shared_bytes);
        Ok((units * blocks as usize).min(fitting.unwrap_or(usize::MAX)) as u32)
    }

    // AMD's own call does not search, and can round past the limit.
    unsafe fn best_block_size(
        &self,
        function: FunctionHandle,
        shared_bytes: usize,
        most: u32,
    ) -> Result<u32> {
        let warp = self.query(self.selected_device()?, Attribute::HardwareWarpSize)?;
        let mut best = (0, most);
        for threads in (1..=most).filter(|&size| size == most || size.is_multiple_of(warp)) {
            let blocks = self.blocks_per_multiprocessor(function, threads, shared_bytes)?;
            best = best.max((blocks * threads, threads));
        }
        Ok(best.1)
    }
}
