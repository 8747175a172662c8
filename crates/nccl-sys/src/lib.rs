#![doc = include_str!("../README.md")]

#[cfg(feature = "rccl")]
pub mod rccl;
pub mod v2;

gpu_rt_loader::generated! {
    /// The types that handles point to. A handle is valid only in the library that made it.
    pub mod handles = "handles.rs";
}
gpu_rt_loader::require_sdk!();

pub use gpu_rt_loader::{CallError, LoadError, MissingSymbol, Version};

/// The bindings of the major version that the build linked. Only this module has `extern "C"`
/// functions.
#[cfg(linked_major = "2")]
#[doc(no_inline)]
pub use v2 as linked;
