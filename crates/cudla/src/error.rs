//! This crate's error kinds, and how cuDLA's statuses map to them.

use cudla_sys::CallError;
use cudla_sys::v1::cudlaStatus;

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// cuDLA or its driver is missing, broken or of the wrong version.
    Unavailable,
    /// There is no accelerator of that number.
    NoDevice,
    /// The board, or the installed cuDLA, does not support the request.
    Unsupported,
    /// A count, size, address or setting is wrong.
    InvalidArgument,
    /// A GPU, stream, buffer or tensor is not one that this device can use.
    WrongDevice,
    /// The loadable is empty or has no outputs, or cuDLA refused it.
    InvalidLoadable,
    /// Memory or handles have run out. An accelerator has 16 handles.
    OutOfResources,
    /// The stream is being captured, and a task cannot be part of a graph.
    Capture,
    /// A task failed on the accelerator. Any later call on its device may report this.
    TaskFailed,
    /// How a task ended is unknown. In standalone mode the task may still be running, so its
    /// tensors can never be used again.
    CompletionUnknown,
    /// A call to `gpu-rt` failed; see [`gpu_error`](gpu_rt::Error::gpu_error).
    Gpu,
    /// Any other failure of cuDLA; see [`vendor_code`](gpu_rt::Error::vendor_code).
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

/// Converts the result of a cuDLA call to this crate's error type.
pub(crate) fn check(outcome: Result<(), CallError<cudlaStatus>>) -> Result<()> {
    outcome.map_err(|failure| {
        let CallError::Failed { status, .. } = failure else {
            return Error::from_source(ErrorKind::Unsupported, failure);
        };
        let error = Error::from_source(kind_of(status), failure).with_vendor_code(status.0.into());
        match status {
            cudlaStatus::cudlaErrorDriverNotFound => error.prefixed(
                "cuDLA is installed but finds no DLA driver, which comes with a Jetson or DRIVE board's system",
            ),
            _ if error.kind() == ErrorKind::TaskFailed => {
                error.prefixed("an earlier task failed on the accelerator")
            }
            _ => error,
        }
    })
}

fn kind_of(status: cudlaStatus) -> ErrorKind {
    use cudlaStatus as C;
    match status {
        C::cudlaErrorDriverNotFound | C::cudlaErrorIncompatibleDlaSWVersion => {
            ErrorKind::Unavailable
        }
        C::cudlaErrorUnsupportedOperation => ErrorKind::Unsupported,
        C::cudlaErrorInvalidParam | C::cudlaErrorInvalidAddress | C::cudlaErrorMemoryRegistered => {
            ErrorKind::InvalidArgument
        }
        C::cudlaErrorOutOfResources => ErrorKind::OutOfResources,
        C::cudlaErrorDlaErrInvalidInput
        | C::cudlaErrorDlaErrInvalidPreAction
        | C::cudlaErrorDlaErrNoMem
        | C::cudlaErrorDlaErrProcessorBusy
        | C::cudlaErrorDlaErrTaskStatusMismatch
        | C::cudlaErrorDlaErrEngineTimeout
        | C::cudlaErrorDlaErrDataMismatch => ErrorKind::TaskFailed,
        _ => ErrorKind::Vendor,
    }
}
