#![doc = include_str!("../README.md")]

#[cfg(feature = "driver")]
pub mod driver;
#[cfg(feature = "nvrtc")]
pub mod nvrtc;
mod runtime;
pub mod v12;
pub mod v13;

gpu_rt_loader::generated! {
    /// The types that handles point to. All modules share them, so a handle can pass between
    /// modules.
    pub mod handles = "handles.rs";
}
gpu_rt_loader::require_sdk!();

use gpu_rt_loader::VersionQuery;
pub use gpu_rt_loader::{CallError, LoadError, MissingSymbol, Version};
pub use runtime::AnyRuntime;
/// The bindings of the major version that the build linked. Only this module has `extern "C"`
/// functions.
#[cfg(linked_major = "12")]
#[doc(no_inline)]
pub use v12 as linked;
/// The bindings of the major version that the build linked. Only this module has `extern "C"`
/// functions.
#[cfg(linked_major = "13")]
#[doc(no_inline)]
pub use v13 as linked;

/// The major versions that have bindings, in order of preference.
const MAJORS: &[u32] = &[13, 12];

/// The runtime and the driver both report 12.9 as 12090.
const PACKED_VERSION: VersionQuery = VersionQuery::Packed {
    per_major: 1000,
    per_minor: 10,
};
