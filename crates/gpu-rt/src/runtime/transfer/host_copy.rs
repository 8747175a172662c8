//! Copying on the host, to or from pinned memory that a device is about to use or has just used.

use std::ops::Range;

use gpu_rt_hal::backend::{Cuboid, Home};

/// The size of a core's private cache, on the servers that have `cldemote`.
#[cfg(target_arch = "x86_64")]
const PRIVATE_CACHE_BYTES: usize = 2 << 20;

/// How a copy's stores use the processor's caches. The choices differ only on x86-64.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stores {
    Cached,
    /// Bypasses the caches, which saves reading the target's old contents.
    Streaming,
    /// Stores through the caches, then pushes each line out to the last-level cache.
    Demoted,
}

impl Stores {
    /// Returns the fastest kind of store for a transfer.
    ///
    /// Streaming is faster for a few threads, and the last-level cache is faster for many. An
    /// upload must not stay in a core's private cache, which a device reads at half the rate. A
    /// very long upload overflows that cache anyway.
    pub(super) fn best_for(bytes: usize, threads: usize, is_upload: bool) -> Self {
        match is_upload {
            true if threads >= 12 && can_demote() => Self::Demoted,
            true if threads >= 8 && bytes >= 128 << 20 => Self::Cached,
            false if threads >= 12 || bytes < 4 << 20 => Self::Cached,
            _ => Self::Streaming,
        }
    }
}

/// Copies a range of `host`'s bytes, counted row by row, to contiguous memory at `address`.
///
/// # Safety
///
/// `host` must be readable host memory, and nothing may write it during the call. `address` must
/// have room for the range, and nothing else may use that room.
pub(super) unsafe fn pack(host: Cuboid, range: Range<usize>, address: usize, stores: Stores) {
    for (part, packed) in host.parts_beside(range, Home::Host, address) {
        // SAFETY: `part` lies in `host`, which nothing writes. `packed` lies in the room at
        // `address`, which nothing else uses, so the two do not overlap.
        unsafe { copy(part, packed, stores) };
    }
}

/// Copies contiguous bytes at `address` to a range of `host`. This is the reverse of [`pack`].
///
/// # Safety
///
/// The bytes at `address` must be readable, and nothing may write them during the call. That range
/// of `host` must be writable, and nothing else may use it.
pub(super) unsafe fn unpack(address: usize, host: Cuboid, range: Range<usize>, stores: Stores) {
    for (part, packed) in host.parts_beside(range, Home::Host, address) {
        // SAFETY: `packed` lies in the bytes at `address`, which nothing writes. `part` lies in the
        // range of `host`, which nothing else uses, so the two do not overlap.
        unsafe { copy(packed, part, stores) };
    }
}

/// Copies between cuboids in host memory, with the given stores if both are contiguous.
///
/// # Safety
///
/// The caller must meet the conditions of [`Cuboid::copy_on_host`], and `from` and `to` must not
/// overlap.
unsafe fn copy(from: Cuboid, to: Cuboid, stores: Stores) {
    // SAFETY: the caller makes `from` readable and `to` writable, with one size and no overlap. The
    // x86 routines are used only if both are contiguous, so `from.bytes()` covers each.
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

/// Prepares bytes that the system has just read from a file for their upload. `left` is the size of
/// the rest of the transfer, from those bytes on.
///
/// The system stores through the caches. Later reads push the lines out of this core's private
/// cache, but the last reads would stay there, where the device is slower to get them.
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(super) fn finish_reading(address: usize, bytes: usize, left: usize, threads: usize) {
    #[cfg(target_arch = "x86_64")]
    if left <= threads * PRIVATE_CACHE_BYTES && can_demote() {
        super::x86::demote(address, bytes);
    }
}

fn can_demote() -> bool {
    #[cfg(target_arch = "x86_64")]
    return *super::x86::CAN_DEMOTE;
    #[cfg(not(target_arch = "x86_64"))]
    false
}
