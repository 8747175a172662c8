//! Lets the crate build for other processors. No module loads there, so nothing here is reached.
#![allow(clippy::missing_safety_doc)]

use std::ffi::c_void;

use super::context::{Header, Scheduler};
use crate::abi::Request;

pub(super) unsafe fn enter<S: Scheduler>(_: *mut Header) {}
pub(super) fn starting<S: Scheduler>(registers: [usize; 4]) -> [usize; 4] {
    registers
}
pub(crate) unsafe extern "C" fn suspend<S>(_: *const c_void, _: *const Request) {}
pub(crate) unsafe extern "C" fn tls_get_addr() {}
pub(crate) unsafe extern "C" fn resolve_tls_descriptor() {}
