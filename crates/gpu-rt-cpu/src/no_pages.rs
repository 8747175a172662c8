//! What stands for `pages.rs` on other systems than Linux, where devices lack the features that need it.

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::Ticket;

use super::lacks;

fn unsupported<T>() -> Result<T> {
    Err(lacks(
        "kernels, growable memory and shared memory on this system",
    ))
}

pub(super) fn reserve(_bytes: usize) -> Result<usize> {
    unsupported()
}

pub(super) unsafe fn open(_address: usize, _bytes: usize) -> Result<()> {
    unsupported()
}

pub(super) unsafe fn unmap(_address: usize, _bytes: usize) {}

pub(super) enum Mapping {}

#[derive(Clone, Copy)]
pub(super) enum Protection {
    Data,
    Code,
}

impl Mapping {
    pub(super) fn reserve(_bytes: usize) -> Result<Self> {
        unsupported()
    }

    pub(super) fn address(&self) -> usize {
        match *self {}
    }

    pub(super) fn protect(&mut self, _: std::ops::Range<usize>, _: Protection) -> Result<()> {
        match *self {}
    }
}

pub(super) fn page_bytes() -> usize {
    4096
}

pub(super) enum SharedPages {}

impl SharedPages {
    pub(super) fn create(_bytes: usize) -> Result<Self> {
        unsupported()
    }

    pub(super) fn open(_ticket: &Ticket) -> Result<Self> {
        unsupported()
    }

    pub(super) fn address(&self) -> usize {
        match *self {}
    }

    pub(super) fn bytes(&self) -> usize {
        match *self {}
    }

    pub(super) fn ticket(&self) -> Ticket {
        match *self {}
    }
}
