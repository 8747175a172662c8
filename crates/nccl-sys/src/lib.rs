#![doc = include_str!("../README.md")]

#[cfg(feature = "rccl")]
pub mod rccl;
pub mod v2;

gpu_rt_loader::generated! {
    /// The types behind handles. A handle suits only the library that made it.
    pub mod handles = "handles.rs";
}
gpu_rt_loader::require_sdk!();

pub use gpu_rt_loader::{CallError, LoadError, MissingSymbol, Version};

/// The module of the major that the build linked, which alone has `extern "C"` functions.
#[cfg(linked_major = "2")]
#[doc(no_inline)]
pub use v2 as linked;
