//! Raw bindings to CUDA, loaded at run time. Building needs no SDK.
//!
//! CUDA 12 and 13 export the same names with different signatures and layouts, so each has its
//! own module, [`v12`] and [`v13`], whose table refuses a library of the other major. The
//! features `driver` and `nvrtc` add modules of those names. All share the types in [`handles`].
//!
//! ```no_run
//! use cuda_runtime_sys::v13::Runtime;
//!
//! let cuda = Runtime::load()?;
//! let mut count = 0;
//! // SAFETY: the pointer is to a live `int`.
//! unsafe { cuda.cudaGetDeviceCount(&mut count)? };
//! println!("CUDA {} sees {count} devices", cuda.version());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "driver")]
pub mod driver;
#[cfg(feature = "nvrtc")]
pub mod nvrtc;
mod runtime;
pub mod v12;
pub mod v13;

gpu_rt_loader::generated! {
    /// The opaque structs behind handles, so that a stream from one module suits every other.
    pub mod handles = "handles.rs";
}

use gpu_rt_loader::VersionQuery;
pub use gpu_rt_loader::{CallError, LoadError, MissingSymbol, Version};
pub use runtime::find_runtime;

/// The majors that have bindings, best first.
const MAJORS: &[u32] = &[13, 12];

/// The runtime and the driver both report 12.9 as 12090.
const PACKED_VERSION: VersionQuery = VersionQuery::Packed {
    per_major: 1000,
    per_minor: 10,
};
