#![doc = include_str!("../README.md")]

mod descriptor;
mod engine;
mod error;
mod hybrid;
mod layout;
mod library;
mod loaded;
pub mod standalone;
mod sync;

pub use descriptor::TensorDescriptor;
pub use engine::Engine;
pub use error::{Error, ErrorKind, Result};
pub use hybrid::{Device, Module, Task, Tensor};
pub use layout::{Category, DataFormat, DataType, PixelFormat, PixelMapping};
pub use library::{device_count, version};

/// The alignment, in bytes, that a tensor's address must have. Every whole `gpu-rt` buffer in
/// device memory has it.
pub const ALIGNMENT: usize = 32;
