//! This crate's error kinds.

use std::{fmt, io};

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// NCCL or RCCL is missing, broken or too old.
    Unavailable,
    /// The device has no collectives: it is the CPU, or a HIP device in a build without the `hip`
    /// feature.
    Unsupported,
    /// A length, rank, id, setting or environment variable of the launcher is wrong.
    InvalidArgument,
    /// A stream or a buffer does not belong to the communicator's device.
    WrongDevice,
    /// The stream is being captured, and an operation cannot be part of a graph.
    Capture,
    /// Another rank did not take part in time. It may be dead, absent or only slow.
    Timeout,
    /// The connection to another rank broke.
    PeerLost,
    /// [`Communicator::abort`](crate::Communicator::abort) was called, or the process is exiting.
    Aborted,
    /// A socket could not be opened, or a thread could not be started.
    Io,
    /// A call to `gpu-rt` failed; see [`gpu_error`](gpu_rt::Error::gpu_error).
    Gpu,
    /// Any other failure of NCCL or RCCL; see [`vendor_code`](gpu_rt::Error::vendor_code).
    Vendor,
}

impl gpu_rt::LibraryErrorKind for ErrorKind {
    const GPU: Self = Self::Gpu;
}

/// A failure: its [`ErrorKind`], the operation, the values at fault and the vendor's own code.
///
/// `?` converts a [`gpu_rt::Error`] to this type, so a function can use both crates.
pub type Error = gpu_rt::Error<ErrorKind>;

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

/// Runs the body of a public call, and names that call in its error.
pub(crate) fn during<T>(operation: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|error| error.with_operation(operation))
}

pub(crate) fn io_error(what: impl fmt::Display, cause: io::Error) -> Error {
    Error::from_source(ErrorKind::Io, cause).prefixed(format_args!("cannot {what}"))
}
