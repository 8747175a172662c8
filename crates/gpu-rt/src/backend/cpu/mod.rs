//! The host's processor as a device: asynchronous streams, memory of its own, and the same kernels.

mod abi;
mod array;
mod block;
mod calls;
mod check;
pub(super) mod compiler;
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
#[cfg_attr(not(target_os = "linux"), path = "no_pages.rs")]
mod pages;
pub(super) mod platform;
mod pool;
mod queue;
mod settings;
mod stack;
mod subprocess;
mod trace;
mod warp;
mod work;

pub(super) use calls::Cpu;
pub(crate) use device::{add_device, stand_in_for};

use crate::error::{Error, ErrorKind};
use crate::source::dialect::embed;

#[rustfmt::skip]
const HEADERS: &[(&str, &str)] = embed![
    "arithmetic.h", "arithmetic_clang.h", "arithmetic_gcc.h", "atomics.h", "block.h", "hooks.cpp", "launch.h", "library.h",
    "lockstep.h", "maths.h", "polling.h", "prelude.h", "textures.h", "threads.h", "warp.h",
];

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
