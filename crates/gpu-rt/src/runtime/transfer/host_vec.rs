//! Allocating the `Vec` that a download fills.

use std::mem::MaybeUninit;

use gpu_rt_hal::{Error, ErrorKind, Result};

#[cfg(target_os = "linux")]
pub(super) const HUGE_PAGE: usize = 2 << 20;

/// Returns an empty `Vec` with room for `len` elements, on huge pages if the system offers them.
/// Faulting in small pages would take longer than the transfer itself.
pub(crate) fn vec_with_room<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|cause| {
        Error::new(
            ErrorKind::OutOfMemory,
            format!("cannot make a Vec of {len} elements: {cause}"),
        )
    })?;
    advise_huge_pages(values.spare_capacity_mut());
    Ok(values)
}

#[cfg(target_os = "linux")]
fn advise_huge_pages<T>(memory: &mut [MaybeUninit<T>]) {
    let Some(start) = (memory.as_ptr() as usize).checked_next_multiple_of(HUGE_PAGE) else {
        return;
    };
    let end = (memory.as_ptr() as usize + size_of_val(memory)) / HUGE_PAGE * HUGE_PAGE;
    if start < end {
        // SAFETY: the pages lie within `memory`, and the advice does not change their contents.
        unsafe { libc::madvise(start as _, end - start, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages<T>(_memory: &mut [MaybeUninit<T>]) {}
