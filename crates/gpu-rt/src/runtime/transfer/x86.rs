//! Copies that choose which of an x86-64 processor's caches they leave their bytes in.

use std::arch::asm;
use std::arch::x86_64::{__cpuid_count, _mm_sfence};
use std::sync::LazyLock;

const LINE: usize = 64;
const PAGE: usize = 4096;
/// The processor prefetches within each page, so reading several at once keeps more lines coming.
const BLOCK: usize = 4 * PAGE;

/// Whether the processor implements `cldemote`. On others, the instruction is a no-op.
pub(super) static CAN_DEMOTE: LazyLock<bool> = LazyLock::new(|| {
    // SAFETY: every x86-64 processor has `cpuid`. Later releases of Rust make the call safe.
    #[allow(unused_unsafe)]
    let features = |leaf| unsafe { __cpuid_count(leaf, 0) };
    features(0).eax >= 7 && features(7).ecx & (1 << 25) != 0
});

/// Copies with non-temporal stores, which bypass the caches.
///
/// # Safety
///
/// The caller must meet the conditions of [`std::ptr::copy_nonoverlapping`].
pub(super) unsafe fn stream(from: *const u8, to: *mut u8, bytes: usize) {
    let head = to.align_offset(LINE).min(bytes);
    let end = head + (bytes - head) / BLOCK * BLOCK;
    // SAFETY: every access lies within the `bytes` that the caller provides on each side. `head`
    // aligns each line of `to`, as `movntps` needs. The `sfence` orders those stores before any
    // later use.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        for start in (head..end).step_by(BLOCK) {
            for line in (start..start + PAGE).step_by(LINE) {
                for offset in (0..BLOCK / PAGE).map(|page| line + page * PAGE) {
                    asm!(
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
        _mm_sfence();
        to.add(end)
            .copy_from_nonoverlapping(from.add(end), bytes - end);
    }
}

/// Copies, then moves the written lines to the last-level cache.
///
/// # Safety
///
/// The caller must meet the conditions of [`std::ptr::copy_nonoverlapping`].
pub(super) unsafe fn copy_and_demote(from: *const u8, to: *mut u8, bytes: usize) {
    for start in (0..bytes).step_by(BLOCK) {
        let end = bytes.min(start + BLOCK);
        // SAFETY: every access lies within the `bytes` that the caller provides on each side.
        unsafe {
            to.add(start)
                .copy_from_nonoverlapping(from.add(start), end - start);
        }
        demote(to as usize + start, end - start);
    }
}

/// Moves the lines of a range of addresses from this core's caches to the last-level cache.
pub(super) fn demote(address: usize, bytes: usize) {
    for line in (address..address + bytes).step_by(LINE) {
        // SAFETY: `cldemote` is only a hint, and never faults.
        unsafe { asm!("cldemote [{}]", in(reg) line, options(nostack, preserves_flags)) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_writes_exactly_the_bytes_at_any_alignment() {
        let mut from = vec![0; 70_000];
        fastrand::Rng::with_seed(1).fill(&mut from);
        for copy in [stream, copy_and_demote] {
            for bytes in [0, 1, 63, BLOCK - 1, BLOCK, BLOCK + 63, 4 * BLOCK + 64] {
                for start in 0..=LINE {
                    let (mut to, from) = (vec![7; bytes + 200], &from[start % 5..][..bytes]);
                    // SAFETY: the two are separate vectors, with at least `bytes` at each pointer.
                    unsafe { copy(from.as_ptr(), to[start..].as_mut_ptr(), bytes) };
                    assert!(to == [&vec![7; start], from, &vec![7; 200 - start]].concat());
                }
            }
        }
    }
}
