//! The one error type.

use std::{fmt, io};

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// NCCL or RCCL is missing, broken or too old.
    Unavailable,
    /// The device has no collectives: it is the CPU.
    Unsupported,
    /// A length, rank, id, setting or launcher's variable is wrong.
    InvalidArgument,
    /// A stream or a buffer is not of the communicator's device.
    WrongDevice,
    /// The stream is being captured, and an operation cannot be part of a graph.
    Capture,
    /// Another rank did not take its part in time. It may be dead, absent or only slow.
    Timeout,
    /// The connection to another rank broke.
    PeerLost,
    /// [`Communicator::abort`](crate::Communicator::abort) was called, or the process is exiting.
    Aborted,
    /// A socket could not be opened, or a thread could not be started.
    Io,
    /// A call to `gpu-rt` failed; see [`Error::gpu_error`].
    Gpu,
    /// Any other failure of NCCL or RCCL; see [`Error::vendor_code`].
    Vendor,
}

/// A failure: its kind, the operation, the values at fault and the vendor's own code.
///
/// `?` turns a [`gpu_rt::Error`] into one, so a function can use both crates.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    operation: &'static str,
    message: String,
    vendor_code: Option<i64>,
    gpu_error: Option<gpu_rt::Error>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            operation: "",
            message: message.into(),
            vendor_code: None,
            gpu_error: None,
        }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub(crate) fn io(what: impl fmt::Display, cause: io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("cannot {what}: {cause}"))
    }

    pub(crate) fn with_vendor_code(mut self, code: i64) -> Self {
        self.0.vendor_code = Some(code);
        self
    }

    /// Puts what the caller knows in front of the cause.
    pub(crate) fn prefixed(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The call that failed, such as `"Group::submit"`. It is empty if that was a call to `gpu-rt`.
    pub fn operation(&self) -> &str {
        self.0.operation
    }

    /// The `ncclResult_t`, if NCCL or RCCL was the one to fail. The message holds its name.
    pub fn vendor_code(&self) -> Option<i64> {
        self.0.vendor_code
    }

    /// The cause of an [`ErrorKind::Gpu`] error, such as a lost GPU or a host guard.
    pub fn gpu_error(&self) -> Option<&gpu_rt::Error> {
        self.0.gpu_error.as_ref()
    }
}

/// Runs the body of a public call, and names that call in its error.
pub(crate) fn during<T>(operation: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|mut error| {
        error.0.operation = operation;
        error
    })
}

impl From<gpu_rt::Error> for Error {
    fn from(cause: gpu_rt::Error) -> Self {
        let mut error = Self::new(ErrorKind::Gpu, cause.to_string());
        error.0.gpu_error = Some(cause);
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.operation.is_empty() {
            write!(f, "{}: ", self.0.operation)?;
        }
        f.write_str(&self.0.message)
    }
}

// `unwrap` and `main` print this form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} [{:?}]", self.0.kind)
    }
}

impl std::error::Error for Error {}
