//! Replaces `pages.rs` on systems other than Linux, where devices lack the features that need it.

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::Ticket;

use crate::limits::lacks;

fn unsupported<T>() -> Result<T> {
    Err(lacks(
        "kernels, growable memory and shared memory on this system",
    ))
}

pub(crate) fn reserve(_bytes: usize) -> Result<usize> {
    unsupported()
}

/// # Safety
///
/// There is no requirement, since this only returns an error.
pub(crate) unsafe fn commit(_address: usize, _bytes: usize) -> Result<()> {
    unsupported()
}

/// # Safety
///
/// There is no requirement, since this does nothing.
pub(crate) unsafe fn unmap(_address: usize, _bytes: usize) {}

/// # Safety
///
/// There is no requirement, since this does nothing.
pub(crate) unsafe fn decommit(_address: usize, _bytes: usize) {}

pub(crate) enum Mapping {}

#[derive(Clone, Copy)]
pub(crate) enum Protection {
    Data,
    Code,
}

impl Mapping {
    pub(crate) fn reserve(_bytes: usize) -> Result<Self> {
        unsupported()
    }

    pub(crate) fn address(&self) -> usize {
        match *self {}
    }

    pub(crate) fn protect(&mut self, _: std::ops::Range<usize>, _: Protection) -> Result<()> {
        match *self {}
    }
}

pub(crate) fn page_bytes() -> usize {
    4096
}

pub(crate) enum SharedPages {}

impl SharedPages {
    pub(crate) fn create(_bytes: usize) -> Result<Self> {
        unsupported()
    }

    pub(crate) fn open(_ticket: &Ticket) -> Result<Self> {
        unsupported()
    }

    pub(crate) fn address(&self) -> usize {
        match *self {}
    }

    pub(crate) fn bytes(&self) -> usize {
        match *self {}
    }

    pub(crate) fn ticket(&self) -> Ticket {
        match *self {}
    }
}
