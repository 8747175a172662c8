//! The public types. They check their input, and hand the work to [`runtime`](crate::runtime).

pub mod backend;
pub(crate) mod device;
pub mod dlpack;
pub(crate) mod graph;
pub mod host;
pub(crate) mod kernel;
pub(crate) mod library;
pub(crate) mod memory;
pub(crate) mod profile;
pub(crate) mod release;
pub(crate) mod sharing;
pub(crate) mod stream;
pub(crate) mod texture;
