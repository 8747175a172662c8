//! Copying on the host, to or from pinned memory that a device is about to use or has just used.

use std::ops::Range;

use gpu_rt_hal::backend::{Cuboid, Home};

/// How a copy writes. Only x86-64 tells them apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stores {
    Cached,
    /// Past the caches, which spares reading the old contents.
    Streaming,
    /// Cached, and then pushed out to the last level.
    Demoted,
}

impl Stores {
    /// Streaming gets more from each thread, and less from many, for which the last-level cache is the
    /// quicker way. An upload must not stay in a core's own cache, which a device reads at half its rate,
    /// but a very long one pushes itself out.
    pub(super) fn best_for(bytes: usize, threads: usize, is_upload: bool) -> Self {
        match is_upload {
            true if threads >= 12 && can_demote() => Self::Demoted,
            true if threads >= 8 && bytes >= 128 << 20 => Self::Cached,
            false if threads >= 12 || bytes < 4 << 20 => Self::Cached,
            _ => Self::Streaming,
        }
    }
}

/// Copies a range of `host`'s bytes, counted row by row, to `address`.
///
/// # Safety
///
/// `host` is host memory that nothing is writing, and `address` has room that nothing is using.
pub(super) unsafe fn pack(host: Cuboid, range: Range<usize>, address: usize, stores: Stores) {
    for (part, packed) in host.parts_beside(range, Home::Host, address) {
        // SAFETY: the caller's promise is the one needed.
        unsafe { copy(part, packed, stores) };
    }
}

/// The reverse of [`pack`].
///
/// # Safety
///
/// Nothing is writing the bytes at `address`, and nothing else is using that range of `host`.
pub(super) unsafe fn unpack(address: usize, host: Cuboid, range: Range<usize>, stores: Stores) {
    for (part, packed) in host.parts_beside(range, Home::Host, address) {
        // SAFETY: the caller's promise is the one needed.
        unsafe { copy(packed, part, stores) };
    }
}

/// # Safety
///
/// As for [`Cuboid::copy_on_host`], and the two do not overlap.
unsafe fn copy(from: Cuboid, to: Cuboid, stores: Stores) {
    // SAFETY: the caller's promise is the one needed.
    unsafe {
        match (from.contiguous().zip(to.contiguous()), stores) {
            #[cfg(target_arch = "x86_64")]
            (Some((source, target)), Stores::Streaming) => {
                super::x86::stream(source as _, target as _, from.bytes())
            }
            #[cfg(target_arch = "x86_64")]
            (Some((source, target)), Stores::Demoted) => {
                super::x86::copy_and_demote(source as _, target as _, from.bytes())
            }
            _ => from.copy_on_host(to),
        }
    }
}

fn can_demote() -> bool {
    #[cfg(target_arch = "x86_64")]
    return *super::x86::CAN_DEMOTE;
    #[cfg(not(target_arch = "x86_64"))]
    false
}
