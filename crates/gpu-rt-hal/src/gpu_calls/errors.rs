//! Checks the outcome of a runtime call.
//!
//! The runtime also stores each failure as the thread's last error. Another library on the thread
//! would take that for a failure of its own, so these functions clear it.

use gpu_rt_loader::CallError;

use super::GpuBackend;
use super::names::RuntimeStatus;
use crate::error::{Error, ErrorKind, Result};
use crate::status::{self, Outcome, has_status};

impl GpuBackend {
    /// Converts a failure to an [`Error`], and clears it from the thread's last error.
    #[inline]
    pub(crate) fn check(&self, outcome: Outcome<RuntimeStatus>) -> Result<()> {
        outcome.map_err(|failure| self.error_of(failure))
    }

    /// Like `check`, but returns `false` for `expected`, a status such as "not ready" that is not a
    /// real failure. Success returns `true`.
    pub(crate) fn succeeded(
        &self,
        outcome: Outcome<RuntimeStatus>,
        expected: RuntimeStatus,
    ) -> Result<bool> {
        if has_status(outcome, expected) {
            self.clear_last_error(outcome);
            return Ok(false);
        }
        self.check(outcome).map(|()| true)
    }

    /// Clears the thread's last error if it is this call's failure, and leaves any other.
    #[inline]
    pub(crate) fn clear_last_error(&self, outcome: Outcome<RuntimeStatus>) {
        let Err(CallError::Failed { status, .. }) = outcome else {
            return;
        };
        // SAFETY: neither call has parameters or preconditions.
        unsafe {
            let last = raw_call!(self.(cudaPeekAtLastError | hipPeekAtLastError)());
            if has_status(last, status) {
                let _ = raw_call!(self.(cudaGetLastError | hipGetLastError)());
            }
        }
    }

    /// Clears the thread's last error and converts the failure. A kernel's fault becomes
    /// `DeviceLost`, even where the vendor reports it with a general status.
    #[cold]
    #[inline(never)]
    fn error_of(&self, failure: CallError<RuntimeStatus>) -> Error {
        self.clear_last_error(Err(failure));
        let error = status::error_of(failure);
        match self.hides_kernel_fault(Err(failure)) {
            true => error.with_kind(ErrorKind::DeviceLost),
            false => error,
        }
    }
}
