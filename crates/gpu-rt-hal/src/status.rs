//! Turning a vendor's failure into ours.

use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;

use gpu_rt_loader::CallError;

use crate::error::{Error, ErrorKind, Result};

/// A vendor's status type. Implementations match constants by name, since the numbers differ.
pub trait Status: Copy + Display {
    fn code(self) -> i64;
    fn kind(self) -> ErrorKind;
}

pub type Outcome<S> = std::result::Result<(), CallError<S>>;

#[inline]
pub fn check<S: Status>(outcome: Outcome<S>) -> Result<()> {
    outcome.map_err(error_of)
}

// Inlined into each of hundreds of calls, it would slow both them and the build.
#[cold]
#[inline(never)]
fn error_of<S: Status>(failure: CallError<S>) -> Error {
    call_error(failure, |status| (status.kind(), status.code()))
}

/// Converts a failed C call to an [`Error`]. `describe` gives the kind and the number of a status.
pub fn call_error<S: Copy + Display>(
    failure: CallError<S>,
    describe: impl FnOnce(S) -> (ErrorKind, i64),
) -> Error {
    let CallError::Failed { status, .. } = failure else {
        return Error::new(ErrorKind::Unsupported, failure.to_string());
    };
    let (kind, code) = describe(status);
    Error::new(kind, failure.to_string()).with_vendor_code(code)
}

/// Takes this status, and no other, to mean that the request was past the device's limits.
pub fn blaming_input<T>(result: Result<T>, refusal: impl Status) -> Result<T> {
    result.map_err(|error| match error.vendor_code() == Some(refusal.code()) {
        true => error.with_kind(ErrorKind::InvalidArgument),
        false => error,
    })
}

/// Makes a call that gives its result through a pointer.
#[inline]
pub fn output<T: Default>(call: impl FnOnce(&mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value)?;
    Ok(value)
}

pub fn c_string(text: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(text).map_err(|error| {
        let text = String::from_utf8_lossy(&error.into_vec()).into_owned();
        Error::invalid(format!("{text:.80?} holds a NUL byte"))
    })
}

/// The text in a C array, up to its first NUL.
pub fn text_in(array: &[c_char]) -> String {
    let bytes: &[u8] = bytemuck::cast_slice(array);
    let text = CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes);
    String::from_utf8_lossy(text).into_owned()
}

/// A vendor's library could not be used. That matters only if the machine has one of its GPUs.
pub fn unusable(vendor: &str, has_gpu: bool, cause: Error) -> Error {
    if has_gpu {
        let context = format!("this machine has an {vendor} GPU, but it cannot be used");
        cause.with_kind(ErrorKind::Unavailable).prefixed(context)
    } else {
        cause
            .with_kind(ErrorKind::NoDevice)
            .prefixed(format!("no {vendor} GPU was found"))
    }
}

pub fn unavailable(cause: impl Display) -> Error {
    Error::new(ErrorKind::Unavailable, cause.to_string())
}

/// Returns the error for a backend whose cargo feature is off.
pub fn left_out(backend: crate::BackendKind, kind: ErrorKind) -> Error {
    let message = format!("this program was built without gpu-rt's feature `{backend}`");
    Error::new(kind, message)
}
