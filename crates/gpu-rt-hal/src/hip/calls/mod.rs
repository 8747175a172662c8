//! [`Backend`] for one major version of the HIP runtime.

// Each unsafe method makes C calls whose requirements are those of the trait's contract.
#![expect(unsafe_op_in_unsafe_fn)]

mod array;
mod copy;
mod device;
mod features;
mod graph;
mod kernel;
mod mapping;
mod memory;
mod module;
mod pool;
mod stream;

use std::path::PathBuf;

use hip_runtime_sys::CallError;

use super::sys::{self, hipError_t};
use crate::backend::{Backend, Quirks};
use crate::error::{Error, ErrorKind, Result};
use crate::status::{Outcome, Status, check};
use crate::types::BackendKind;

#[derive(Clone, Copy)]
struct Hip {
    runtime: &'static sys::Runtime,
}

pub(in crate::hip) fn over(runtime: Box<sys::Runtime>) -> &'static dyn Backend {
    let runtime = Box::leak(runtime);
    Box::leak(Box::new(Hip { runtime }))
}

impl Status for hipError_t {
    fn code(self) -> i64 {
        self.0.into()
    }

    fn kind(self) -> ErrorKind {
        match self {
            Self::hipErrorOutOfMemory => ErrorKind::OutOfMemory,
            Self::hipErrorNoDevice => ErrorKind::NoDevice,
            Self::hipErrorInsufficientDriver => ErrorKind::Unavailable,
            Self::hipErrorNotSupported => ErrorKind::Unsupported,
            Self::hipErrorNotFound => ErrorKind::KernelNotFound,
            Self::hipErrorInvalidImage
            | Self::hipErrorInvalidKernelFile
            | Self::hipErrorNoBinaryForGpu => ErrorKind::InvalidImage,
            Self::hipErrorStreamCaptureUnsupported
            | Self::hipErrorStreamCaptureInvalidated
            | Self::hipErrorStreamCaptureImplicit
            | Self::hipErrorStreamCaptureIsolation
            | Self::hipErrorCapturedEvent
            | Self::hipErrorStreamCaptureUnjoined => ErrorKind::Capture,
            Self::hipErrorAssert
            | Self::hipErrorECCNotCorrectable
            | Self::hipErrorIllegalAddress
            | Self::hipErrorLaunchTimeOut => ErrorKind::DeviceLost,
            _ => ErrorKind::Vendor,
        }
    }
}

/// Each may report a kernel's fault, or only refuse one call.
const AMBIGUOUS: [hipError_t; 6] = [
    hipError_t::hipErrorLaunchFailure,
    hipError_t::hipErrorLaunchOutOfResources,
    hipError_t::hipErrorUnknown,
    hipError_t::hipErrorInvalidValue,
    hipError_t::hipErrorInvalidSource,
    hipError_t::hipErrorInvalidKernelFile,
];

fn has_status(outcome: Outcome<hipError_t>, wanted: hipError_t) -> bool {
    matches!(outcome, Err(CallError::Failed { status, .. }) if status == wanted)
}

/// For what the layers above can do without.
fn distrusted<T>(what: &str) -> Result<T> {
    let message = format!("hip cannot be trusted with {what}");
    Err(Error::new(ErrorKind::Unsupported, message))
}

impl Hip {
    /// Also takes our failure out of the thread's last-error slot.
    #[inline]
    fn check(&self, outcome: Outcome<hipError_t>) -> Result<()> {
        self.forget(outcome);
        check(outcome).map_err(|error| match self.is_fault(outcome) {
            true => error.with_kind(ErrorKind::DeviceLost),
            false => error,
        })
    }

    /// After a fault, ROCm 7 gives its status for every call. ROCm 6 ends the process.
    #[cold]
    fn is_fault(&self, outcome: Outcome<hipError_t>) -> bool {
        // SAFETY: the pointer is to a live `int`.
        let harmless_call = || unsafe { self.runtime.hipGetDevice(&mut 0) };
        (AMBIGUOUS.iter())
            .any(|&status| has_status(outcome, status) && has_status(harmless_call(), status))
    }

    #[inline]
    fn forget(&self, outcome: Outcome<hipError_t>) {
        let Err(CallError::Failed { status, .. }) = outcome else {
            return;
        };
        // SAFETY: neither call has preconditions.
        unsafe {
            if has_status(self.runtime.hipPeekAtLastError(), status) {
                let _ = self.runtime.hipGetLastError();
            }
        }
    }

    /// False for the one status that is an answer, and not a failure.
    fn succeeded(&self, outcome: Outcome<hipError_t>, answer: hipError_t) -> Result<bool> {
        if has_status(outcome, answer) {
            self.forget(outcome);
            return Ok(false);
        }
        self.check(outcome).map(|()| true)
    }
}

impl Backend for Hip {
    fn kind(&self) -> BackendKind {
        BackendKind::Hip
    }

    fn library(&self) -> Option<(PathBuf, (u32, u32))> {
        Some((self.runtime.path().into(), self.release()))
    }

    fn roctx_libraries(&self) -> &'static [&'static str] {
        // The library of `rocprofv3`, then that of older profilers.
        &["librocprofiler-sdk-roctx.so.1", "libroctx64.so.4"]
    }

    fn quirks(&self) -> Quirks {
        self.known_quirks()
    }
}
