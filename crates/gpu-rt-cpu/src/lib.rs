//! The CPU backend of gpu-rt, which runs and checks CUDA kernels on the host's cores.
//!
//! Programs use it through the `gpu-rt` crate, as the device `cpu:0`. [`load`] returns it as a
//! [`Backend`](gpu_rt_hal::backend::Backend). Kernels arrive as shared libraries, called *modules*,
//! which `gpu-rt-compiler` builds with the system's C++ compiler.
//!
//! # How a launch runs
//!
//! 1. Each stream is a bounded queue with a worker thread (`stream/`).
//! 2. The worker spreads the launch's blocks over the cores, and a block stays on its core
//!    (`launch/`).
//! 3. A block's threads run one after another, in a loop inside the module, on one 1 MiB stack.
//! 4. When a thread waits at a barrier or a warp operation, its live frames are copied off the
//!    stack and the loop is entered again. They are copied back when it resumes (`stack/`).
//!
//! This crate loads modules itself (`module/`). Loading therefore runs no code and needs no
//! executable file, and `__shared__` variables can be thread-local with one copy for each block.
//!
//! A *checked* device runs modules that report each memory access before making it. The checker
//! (`check/`) finds out-of-bounds accesses, uninitialised reads, races and misused barriers.
//!
//! Devices share the cores and one table of allocations (`memory/`), but a kernel's fault loses
//! only its own device. `calls/` implements the backend trait on top of these parts, and `abi.rs`
//! holds the types that are shared with modules.
//!
//! # Terms
//!
//! | Term | Meaning |
//! |---|---|
//! | thread | A CUDA thread. Those of the operating system are *system* or *worker* threads |
//! | rank | A thread's linear index in its block, with x varying fastest |
//! | storage | One block's copy of a module's thread-local variables |
//! | pause | A yield by a thread that may be spinning. Modules count atomics, fences, clock reads and `volatile` accesses, and pause every so often |
//! | lockstep | How a kernel with `volatile` accesses runs: its lanes stop around each one and at the end of each loop iteration, and those furthest behind go first |
//! | foreign work | Rust code that a program queues on a stream, whose accesses are not observed |

mod abi;
mod calls;
mod check;
mod device;
mod fault;
mod host;
mod lanes;
mod launch;
mod limits;
mod memory;
mod module;
mod options;
mod registry;
mod settings;
mod stack;
mod stream;
mod trace;

pub use calls::load;
pub use options::CpuOptions;
pub use registry::add_device;
