//! Raw bindings to AMD's HIP, loaded at run time. Building needs no SDK.
//!
//! ROCm 6 and 7 export the same names with different signatures and layouts, so each has its own
//! module, [`v6`] and [`v7`], whose table refuses a library of the other major. The feature
//! `hiprtc` adds a module of that name. All share the types in [`handles`].
//!
//! Methods have the exported symbols' names: C's `hipGetDeviceProperties` is
//! [`hipGetDevicePropertiesR0600`](v7::Runtime::hipGetDevicePropertiesR0600).
//!
//! ```no_run
//! use hip_runtime_sys::v7::Runtime;
//!
//! let hip = Runtime::load()?;
//! let mut count = 0;
//! // SAFETY: the pointer is to a live `int`.
//! unsafe { hip.hipGetDeviceCount(&mut count)? };
//! println!("HIP {} sees {count} devices", hip.version());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "hiprtc")]
pub mod hiprtc;
mod runtime;
pub mod v6;
pub mod v7;

gpu_rt_loader::generated! {
    /// The opaque structs behind handles, so that a stream from one module suits every other.
    pub mod handles = "handles.rs";
}

pub use gpu_rt_loader::{CallError, LoadError, MissingSymbol, Version};
pub use runtime::find_runtime;

/// The majors that have bindings, best first.
const MAJORS: &[u32] = &[7, 6];
