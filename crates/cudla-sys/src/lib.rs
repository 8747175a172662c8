#![doc = include_str!("../README.md")]

pub mod v1;

gpu_rt_loader::generated! {
    /// The types that handles point to. All modules share them, so a handle can pass between
    /// modules.
    pub mod handles = "handles.rs";
}
gpu_rt_loader::require_sdk!();

pub use gpu_rt_loader::{CallError, LoadError, MissingSymbol, Version};

/// The bindings of the major version that the build linked. Only this module has `extern "C"`
/// functions.
#[cfg(linked_major = "1")]
#[doc(no_inline)]
pub use v1 as linked;
