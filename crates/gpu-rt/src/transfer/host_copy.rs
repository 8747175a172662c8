//! Copying on the host, to or from pinned memory that a device is about to use or has just used.

use std::ops::Range;

use crate::backend::driver::{Cuboid, Home};

/// How a copy writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stores {
    Cached,
    /// Past the caches, which spares reading the old contents.
    Streaming,
}

impl Stores {
    /// Streaming gets more from each thread, and less from many, for which the last-level cache is
    /// the quicker way. But a device is slow to read what is still in a core's own cache, as all of
    /// a short upload would be.
    pub(super) fn best_for(bytes: usize, threads: usize, is_upload: bool) -> Self {
        let is_cached = match is_upload {
            true => threads >= 8 && bytes >= 32 << 20,
            false => threads >= 12 || bytes < 4 << 20,
        };
        if is_cached {
            Self::Cached
        } else {
            Self::Streaming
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
            (Some((source, target)), Stores::Streaming) => {
                stream(source as _, target as _, from.bytes())
            }
            _ => from.copy_on_host(to),
        }
    }
}

/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`].
#[cfg(target_arch = "x86_64")]
unsafe fn stream(from: *const u8, to: *mut u8, bytes: usize) {
    const LINE: usize = 64;
    const PAGE: usize = 4096;
    /// The processor prefetches within each page, so reading several at once keeps more lines coming.
    const PAGES: usize = 4;

    let head = to.align_offset(LINE).min(bytes);
    let end = head + (bytes - head) / (PAGES * PAGE) * (PAGES * PAGE);
    // SAFETY: every offset is below `bytes`, and each line of `to` is aligned. The fence orders the
    // stores before any later use.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        for start in (head..end).step_by(PAGES * PAGE) {
            for line in (start..start + PAGE).step_by(LINE) {
                for offset in (0..PAGES).map(|page| line + page * PAGE) {
                    std::arch::asm!(
                        "movups {a}, [{from}]",
                        "movups {b}, [{from} + 16]",
                        "movups {c}, [{from} + 32]",
                        "movups {d}, [{from} + 48]",
                        "movntps [{to}], {a}",
                        "movntps [{to} + 16], {b}",
                        "movntps [{to} + 32], {c}",
                        "movntps [{to} + 48], {d}",
                        from = in(reg) from.add(offset),
                        to = in(reg) to.add(offset),
                        a = out(xmm_reg) _,
                        b = out(xmm_reg) _,
                        c = out(xmm_reg) _,
                        d = out(xmm_reg) _,
                        options(nostack, preserves_flags),
                    );
                }
            }
        }
        std::arch::x86_64::_mm_sfence();
        to.add(end)
            .copy_from_nonoverlapping(from.add(end), bytes - end);
    }
}

/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`].
#[cfg(not(target_arch = "x86_64"))]
unsafe fn stream(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller's promise is the one needed.
    unsafe { to.copy_from_nonoverlapping(from, bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streaming_writes_exactly_the_bytes_at_any_alignment() {
        let mut from = vec![0; 70_000];
        fastrand::Rng::with_seed(1).fill(&mut from);
        for bytes in [0, 1, 63, 16_383, 16_384, 16_384 + 63, 65_536 + 64] {
            for start in 0..=64 {
                let (mut to, from) = (vec![7; bytes + 200], &from[start % 5..][..bytes]);
                // SAFETY: both have that many bytes.
                unsafe { stream(from.as_ptr(), to[start..].as_mut_ptr(), bytes) };
                assert!(to == [&vec![7; start], from, &vec![7; 200 - start]].concat());
            }
        }
    }
}
