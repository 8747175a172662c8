#![doc = include_str!("../README.md")]

#[cfg(feature = "hiprtc")]
pub mod hiprtc;
mod runtime;
pub mod v6;
pub mod v7;

gpu_rt_loader::generated! {
    /// The types that handles point to. All modules share them, so a handle can pass between
    /// modules.
    pub mod handles = "handles.rs";
}
gpu_rt_loader::require_sdk!();

pub use gpu_rt_loader::{CallError, LoadError, MissingSymbol, Version};
pub use runtime::AnyRuntime;
/// The bindings of the major version that the build linked. Only this module has `extern "C"`
/// functions.
#[cfg(linked_major = "6")]
#[doc(no_inline)]
pub use v6 as linked;
/// The bindings of the major version that the build linked. Only this module has `extern "C"`
/// functions.
#[cfg(linked_major = "7")]
#[doc(no_inline)]
pub use v7 as linked;

/// The major versions that have bindings, in order of preference.
const MAJORS: &[u32] = &[7, 6];
