#![doc = include_str!("../README.md")]

#[cfg(feature = "driver")]
pub mod driver;
#[cfg(feature = "nvrtc")]
pub mod nvrtc;
mod runtime;
pub mod v12;
pub mod v13;

gpu_rt_loader::generated! {
    /// The types behind handles, so that a handle from one module suits every other.
    pub mod handles = "handles.rs";
}
gpu_rt_loader::require_sdk!();

use gpu_rt_loader::VersionQuery;
pub use gpu_rt_loader::{CallError, LoadError, MissingSymbol, Version};
pub use runtime::AnyRuntime;
/// The module of the major that the build linked, which alone has `extern "C"` functions.
#[cfg(linked_major = "12")]
#[doc(no_inline)]
pub use v12 as linked;
/// The module of the major that the build linked, which alone has `extern "C"` functions.
#[cfg(linked_major = "13")]
#[doc(no_inline)]
pub use v13 as linked;

/// The majors that have bindings, best first.
const MAJORS: &[u32] = &[13, 12];

/// The runtime and the driver both report 12.9 as 12090.
const PACKED_VERSION: VersionQuery = VersionQuery::Packed {
    per_major: 1000,
    per_minor: 10,
};
