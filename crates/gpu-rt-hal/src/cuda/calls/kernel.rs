//! Modules and launches, through the driver API.

use std::ffi::c_int;
use std::ptr::null_mut;

use cuda_runtime_sys::driver::{
    CUfunction_attribute, CUlaunchAttribute, CUlaunchAttributeID,
    CUlaunchAttributeValue_union_clusterDim, CUlaunchConfig, CUresult,
};
use smallvec::SmallVec;

use super::Cuda;
use crate::backend::{
    FunctionHandle, Geometry, KernelCalls, LaunchMode, LoadedModule, RawLaunch, StreamHandle,
};
use crate::cuda::module;
use crate::error::Result;
use crate::status::{Outcome, check, output};

/// Every GPU with clusters has room for this many blocks in one. A larger one must be asked for.
const PORTABLE_CLUSTER: u32 = 8;

impl Cuda {
    /// # Safety
    ///
    /// The function is loaded.
    unsafe fn set_attribute(
        &self,
        function: FunctionHandle,
        attribute: CUfunction_attribute,
        value: c_int,
    ) -> Result<()> {
        check(
            self.driver
                .cuFuncSetAttribute(function.as_ptr(), attribute, value),
        )
    }

    /// # Safety
    ///
    /// As for `enqueue_kernel`.
    #[inline(always)]
    unsafe fn enqueue_plain(
        &self,
        stream: StreamHandle,
        launch: &RawLaunch<'_>,
    ) -> Outcome<CUresult> {
        let Geometry {
            grid,
            block,
            shared_bytes,
            ..
        } = launch.geometry;
        self.driver.cuLaunchKernel(
            launch.function.as_ptr(),
            grid[0],
            grid[1],
            grid[2],
            block[0],
            block[1],
            block[2],
            shared_bytes,
            stream.as_ptr(),
            launch.arguments.table(),
            null_mut(),
        )
    }

    /// # Safety
    ///
    /// As for `enqueue_kernel`.
    #[cold]
    unsafe fn enqueue_in_mode(&self, stream: StreamHandle, launch: &RawLaunch<'_>) -> Result<()> {
        let Geometry {
            grid,
            block,
            shared_bytes,
            mode,
        } = launch.geometry;
        let attribute = |id| CUlaunchAttribute {
            id,
            ..Default::default()
        };
        let mut attributes = SmallVec::<[_; 2]>::new();
        if mode.is_cooperative {
            let mut cooperative = attribute(CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
            cooperative.value.cooperative = 1;
            attributes.push(cooperative);
        }
        if let Some([x, y, z]) = mode.cluster {
            if x.saturating_mul(y).saturating_mul(z) > PORTABLE_CLUSTER {
                let allowed =
                    CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
                self.set_attribute(launch.function, allowed, 1)?;
            }
            let mut cluster = attribute(CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
            cluster.value.clusterDim = CUlaunchAttributeValue_union_clusterDim { x, y, z };
            attributes.push(cluster);
        }
        let configuration = CUlaunchConfig {
            gridDimX: grid[0],
            gridDimY: grid[1],
            gridDimZ: grid[2],
            blockDimX: block[0],
            blockDimY: block[1],
            blockDimZ: block[2],
            sharedMemBytes: shared_bytes,
            hStream: stream.as_ptr(),
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as u32,
        };
        check(self.driver.cuLaunchKernelEx(
            &configuration,
            launch.function.as_ptr(),
            launch.arguments.table(),
            null_mut(),
        ))
    }
}

impl KernelCalls for Cuda {
    unsafe fn load_module(&self, image: &[u8]) -> Result<Box<dyn LoadedModule>> {
        module::load(self.driver, image)
    }

    unsafe fn enqueue_kernel(&self, stream: StreamHandle, launch: &RawLaunch<'_>) -> Result<()> {
        if launch.geometry.mode != LaunchMode::default() {
            return self.enqueue_in_mode(stream, launch);
        }
        check(self.enqueue_plain(stream, launch))
    }

    // A driver that wants the stream's context to be current refuses the launch.
    unsafe fn enqueue_kernel_by_stream(
        &self,
        stream: StreamHandle,
        launch: &RawLaunch<'_>,
    ) -> bool {
        launch.geometry.mode == LaunchMode::default() && self.enqueue_plain(stream, launch).is_ok()
    }

    unsafe fn allow_shared_bytes(&self, function: FunctionHandle, bytes: usize) -> Result<()> {
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        self.set_attribute(function, attribute, bytes as c_int)
    }

    unsafe fn prefer_shared_memory(&self, function: FunctionHandle, percent: u32) -> Result<()> {
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
        self.set_attribute(function, attribute, percent as c_int)
    }

    unsafe fn blocks_per_multiprocessor(
        &self,
        function: FunctionHandle,
        threads: u32,
        shared_bytes: usize,
    ) -> Result<u32> {
        let mut blocks = 0;
        check(self.driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &mut blocks,
            function.as_ptr(),
            threads as c_int,
            shared_bytes,
        ))?;
        Ok(blocks as u32)
    }

    unsafe fn best_block_size(
        &self,
        function: FunctionHandle,
        shared_bytes: usize,
        most: u32,
    ) -> Result<u32> {
        Ok(output(|threads| {
            check(self.driver.cuOccupancyMaxPotentialBlockSize(
                &mut 0,
                threads,
                function.as_ptr(),
                None,
                shared_bytes,
                most as c_int,
            ))
        })? as u32)
    }
}
