//! Runs the sum with barriers on PoCL, an OpenCL implementation for CPUs, as a baseline for the CPU
//! backend.

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_CPU, Device};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::Result;
use crate::cpu_sums::{BLOCK, SUMMED};

const PLATFORM: &str = "Portable Computing Language";

pub struct PoclSums {
    queue: CommandQueue,
    kernel: Kernel,
    input: Buffer<u32>,
    sums: Buffer<u32>,
}

/// Returns PoCL's CPU device, or `None` if OpenCL or PoCL is not installed.
fn find_device() -> Option<Device> {
    let mut platforms = get_platforms().ok()?.into_iter();
    let pocl = platforms.find(|platform| platform.name().is_ok_and(|name| name == PLATFORM))?;
    let devices = pocl.get_devices(CL_DEVICE_TYPE_CPU).ok()?;
    devices.first().copied().map(Device::new)
}

impl PoclSums {
    /// Builds the kernel and uploads `values`. Returns `None` if PoCL is not installed.
    pub fn of(values: &[u32]) -> Result<Option<Self>> {
        let Some(device) = find_device() else {
            return Ok(None);
        };
        let context = Context::from_device(&device)?;
        let queue = CommandQueue::create_default(&context, 0)?;
        let program = Program::create_and_build_from_source(&context, include_str!("pocl.cl"), "")?;
        // SAFETY: the host pointer is null, and the flags ask for none.
        let buffer =
            |len| unsafe { Buffer::create(&context, CL_MEM_READ_WRITE, len, std::ptr::null_mut()) };
        let (mut input, sums) = (buffer(SUMMED)?, buffer(SUMMED / BLOCK)?);
        // SAFETY: the write is blocking, so it does not use `values` after it returns.
        unsafe { queue.enqueue_write_buffer(&mut input, CL_BLOCKING, 0, values, &[])? };
        Ok(Some(Self {
            kernel: Kernel::create(&program, "sum_with_barriers")?,
            queue,
            input,
            sums,
        }))
    }

    /// Launches the kernel, and waits for it.
    pub fn run(&self) -> Result<()> {
        // SAFETY: there is an input for each thread, and a sum for each block.
        unsafe {
            ExecuteKernel::new(&self.kernel)
                .set_arg(&self.input)
                .set_arg(&self.sums)
                .set_global_work_size(SUMMED)
                .set_local_work_size(BLOCK)
                .enqueue_nd_range(&self.queue)?
        };
        Ok(self.queue.finish()?)
    }

    pub fn download(&self) -> Result<Vec<u32>> {
        let mut sums = vec![0; SUMMED / BLOCK];
        // SAFETY: the read is blocking, so it does not use `sums` after it returns.
        unsafe { (self.queue).enqueue_read_buffer(&self.sums, CL_BLOCKING, 0, &mut sums, &[])? };
        Ok(sums)
    }
}
