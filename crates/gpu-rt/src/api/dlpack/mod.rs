//! Exchanging tensors with PyTorch, CuPy, JAX, NumPy and others through DLPack 1, with no copy.
//!
//! [`Stream::import_dlpack`](crate::Stream::import_dlpack) takes ownership of another library's
//! tensor, and [`Stream::export_dlpack`](crate::Stream::export_dlpack) lends a buffer to another
//! library. The functions here translate the device and stream numbers of Python's `__dlpack__` and
//! `__dlpack_device__`. The `dlpack` example shows them working together.
//!
//! As in DLPack, the *producer* is the library that owns the memory, and the *consumer* is the one
//! that borrows it. The consumer calls the tensor's *deleter* when it has finished.
//!
//! ```
//! use gpu_rt::Device;
//! use gpu_rt::dlpack::Layout;
//!
//! let stream = Device::any()?.stream()?;
//! let mut matrix = stream.upload(&[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let raw = stream.export_dlpack(&mut matrix, &Layout::contiguous(&[2, 3])?)?;
//! drop(matrix);
//!
//! // SAFETY: it was exported for this stream, and nothing else uses its memory.
//! let tensor = unsafe { stream.import_dlpack::<f32>(raw)? };
//! assert_eq!(tensor.layout().strides(), [3, 1]);
//! assert_eq!(stream.download(tensor.view())?[5], 6.0);
//! # Ok::<(), gpu_rt::Error>(())
//! ```

mod abi;
mod data_type;
mod export;
mod import;
mod layout;
mod numbers;
mod raw;

pub use data_type::{DataType, Element};
pub use import::Tensor;
pub use layout::Layout;
pub use numbers::{device_from_numbers, device_numbers, export_for, stream_number};
pub use raw::RawTensor;
