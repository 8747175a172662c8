#![doc = include_str!("../README.md")]

#[cfg(feature = "hiprtc")]
pub mod hiprtc;
mod runtime;
pub mod v6;
pub mod v7;

gpu_rt_loader::generated! {
    /// The types behind handles, so that a handle from one module suits every other.
    pub mod handles = "handles.rs";
}
gpu_rt_loader::require_sdk!();

pub use gpu_rt_loader::{CallError, LoadError, MissingSymbol, Version};
pub use runtime::AnyRuntime;
/// The module of the major that the build linked, which alone has `extern "C"` functions.
#[cfg(linked_major = "6")]
#[doc(no_inline)]
pub use v6 as linked;
/// The module of the major that the build linked, which alone has `extern "C"` functions.
#[cfg(linked_major = "7")]
#[doc(no_inline)]
pub use v7 as linked;

/// The majors that have bindings, best first.
const MAJORS: &[u32] = &[7, 6];
