#![doc = include_str!("../README.md")]

pub mod v1;

gpu_rt_loader::generated! {
    /// The types behind handles, so that a handle from one module suits every other.
    pub mod handles = "handles.rs";
}
gpu_rt_loader::require_sdk!();

pub use gpu_rt_loader::{CallError, LoadError, MissingSymbol, Version};

/// The module of the major that the build linked, which alone has `extern "C"` functions.
#[cfg(linked_major = "1")]
#[doc(no_inline)]
pub use v1 as linked;
