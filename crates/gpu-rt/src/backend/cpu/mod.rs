//! The host's processor as a device: asynchronous streams, memory of its own, and the same kernels.

mod block;
mod calls;
mod compiler;
mod host;
mod module;
mod queue;
mod stack;
mod work;

pub(super) use calls::Cpu;

// The limits are those of NVIDIA's GPUs, so that a shape which works here works there.
const MAX_THREADS_PER_BLOCK: u32 = 1024;
const SHARED_BYTES_PER_BLOCK: u32 = 48 << 10;
const WARP_SIZE: u32 = 32;
