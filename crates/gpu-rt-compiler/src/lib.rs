//! The compiler driver of `gpu-rt`: it turns CUDA C++ into code for a target such as `sm_90`,
//! `gfx942` or `cpu`. It knows targets and no devices, so it works on a machine with no GPU.
//!
//! **This crate is not yet stable.** Any release may change it. Programs should depend on `gpu-rt`,
//! which re-exports the parts that are stable.
//!
//! A compile has three steps:
//!
//! 1. [`open()`] finds the [`Compiler`] for a target.
//! 2. [`Job::new`] combines a [`Source`] with [`CompileOptions`].
//! 3. [`cache::compile`] extracts the device code as a [`Unit`], and returns it [`Compiled`], with the
//!    [`signature`] of each kernel.
//!
//! [`precompiled`] compiles for several targets ahead of time.
//!
//! | Feature | Compiler |
//! |---|---|
//! | `cuda` | NVRTC |
//! | `hip` | hipRTC |
//! | `cpu` | The system's g++ or clang |

#![warn(unreachable_pub)]
#![cfg_attr(
    not(all(feature = "cuda", feature = "hip", feature = "cpu")),
    allow(
        dead_code,
        reason = "each compiler uses only a part of the shared code"
    )
)]

pub mod cache;
mod compiled;
mod compiler;
#[cfg(feature = "cpu")]
pub mod cpu;
mod dialect;
mod files;
mod front_end;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod inline_ptx;
mod job;
mod number;
mod open;
mod options;
mod platform;
pub mod precompiled;
pub mod probe;
mod record;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod rtc;
pub mod signature;
mod symbol;
mod target;
mod text;
mod unit;

pub use compiled::{Compiled, KernelInfo, VariableTypes};
pub use compiler::{Compiler, CompilerInfo};
pub use dialect::headers::Target;
pub use dialect::system_macros::SystemMacros;
pub use front_end::VARIABLE_TABLE;
pub use job::{GENERATED, Job};
pub use open::{open, open_any};
pub use options::{CompileOptions, Source};
pub use unit::Unit;
