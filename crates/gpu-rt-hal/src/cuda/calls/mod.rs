//! [`Backend`] for one major version of the CUDA runtime.

// Each unsafe method makes C calls whose requirements are those of the trait's contract.
#![expect(unsafe_op_in_unsafe_fn)]

mod array;
mod copy;
mod device;
mod graph;
mod kernel;
mod memory;
mod pool;
mod stream;

use std::path::PathBuf;

use cuda_runtime_sys::CallError;
use cuda_runtime_sys::driver::Driver as CudaDriver;

use crate::backend::Backend;
use crate::error::{ErrorKind, Result};
use crate::status::{Outcome, Status, check};
use crate::types::BackendKind;
use major::sys::{self, cudaError};

// `use super as major` would need Rust 1.95.
mod major {
    pub(super) use super::super::*;
}

struct Cuda {
    runtime: sys::Runtime,
    driver: &'static CudaDriver,
}

pub(in crate::cuda) fn over(
    driver: &'static CudaDriver,
    runtime: sys::Runtime,
) -> &'static dyn Backend {
    Box::leak(Box::new(Cuda { runtime, driver }))
}

impl Status for cudaError {
    fn code(self) -> i64 {
        self.0.into()
    }

    fn kind(self) -> ErrorKind {
        match self {
            Self::cudaErrorMemoryAllocation => ErrorKind::OutOfMemory,
            Self::cudaErrorNoDevice => ErrorKind::NoDevice,
            Self::cudaErrorInsufficientDriver | Self::cudaErrorDevicesUnavailable => {
                ErrorKind::Unavailable
            }
            Self::cudaErrorNotSupported => ErrorKind::Unsupported,
            Self::cudaErrorStreamCaptureUnsupported
            | Self::cudaErrorStreamCaptureInvalidated
            | Self::cudaErrorStreamCaptureUnjoined => ErrorKind::Capture,
            Self::cudaErrorAssert
            | Self::cudaErrorContained
            | Self::cudaErrorECCUncorrectable
            | Self::cudaErrorExternalDevice
            | Self::cudaErrorHardwareStackError
            | Self::cudaErrorIllegalAddress
            | Self::cudaErrorIllegalInstruction
            | Self::cudaErrorInvalidAddressSpace
            | Self::cudaErrorInvalidPc
            | Self::cudaErrorLaunchFailure
            | Self::cudaErrorLaunchTimeout
            | Self::cudaErrorMisalignedAddress
            | Self::cudaErrorTensorMemoryLeak => ErrorKind::DeviceLost,
            _ => ErrorKind::Vendor,
        }
    }
}

impl Cuda {
    /// Also takes our failure, and nobody else's, out of the thread's last-error slot.
    #[inline]
    fn check(&self, outcome: Outcome<cudaError>) -> Result<()> {
        self.forget(outcome);
        check(outcome)
    }

    #[inline]
    fn forget(&self, outcome: Outcome<cudaError>) {
        let Err(CallError::Failed { status, .. }) = outcome else {
            return;
        };
        // SAFETY: neither call has preconditions.
        unsafe {
            if matches!(self.runtime.cudaPeekAtLastError(), Err(CallError::Failed { status: last, .. }) if last == status)
            {
                let _ = self.runtime.cudaGetLastError();
            }
        }
    }

    /// False for the one status that is an answer, and not a failure.
    fn succeeded(&self, outcome: Outcome<cudaError>, answer: cudaError) -> Result<bool> {
        self.forget(outcome);
        match outcome {
            Err(CallError::Failed { status, .. }) if status == answer => Ok(false),
            _ => check(outcome).map(|()| true),
        }
    }
}

impl Backend for Cuda {
    fn kind(&self) -> BackendKind {
        BackendKind::Cuda
    }

    fn library(&self) -> Option<(PathBuf, (u32, u32))> {
        let version = self.runtime.version();
        Some((self.runtime.path().into(), (version.major, version.minor)))
    }
}
