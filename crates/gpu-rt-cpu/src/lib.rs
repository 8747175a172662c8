//! The host's processor as a device: asynchronous streams, memory of its own, and the same kernels.

mod abi;
mod array;
mod block;
mod calls;
mod check;
mod delays;
mod device;
mod event;
mod fault;
mod graph;
mod grid;
mod grid_barrier;
mod host;
mod lanes;
mod ledger;
mod library;
mod module;
mod multiprocessor;
mod options;
#[cfg_attr(not(target_os = "linux"), path = "no_pages.rs")]
mod pages;
mod pool;
mod queue;
mod settings;
mod stack;
mod trace;
mod warp;
mod work;

pub use calls::load;
pub use device::add_device;
pub use options::CpuOptions;

use gpu_rt_hal::{Error, ErrorKind};

// The limits are those of NVIDIA's recent GPUs, so that a shape which works here works there.
const MAX_THREADS_PER_BLOCK: u32 = 1024;
const MAX_TEXTURE_WIDTH: u32 = 1 << 17;
const MAX_LAYERS: usize = 2048;

fn lacks(what: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("the cpu backend lacks {what}"),
    )
}
