//! Pinning a ring quickly, on Linux.
//!
//! CUDA's own pinned memory is small pages, which one thread faults in. For a large ring that takes
//! as long as uploading a gigabyte. Faulting huge pages in on several threads, and then registering
//! them, is five times as fast.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::{Feature, MemoryKind};
use memmap2::{Advice, MmapMut};

use super::host_vec::HUGE_PAGE;
use super::staging::{THREAD_POOL, threads_for};
use crate::runtime::alloc::{Allocation, Pool};

const SMALL_PAGE: usize = 4096;

/// Returns pinned memory that only copies may use, and that counts in `pool`'s statistics. The
/// result is `None` if that fails, or if the backend's own pinned memory is to be preferred.
pub(super) fn pin(pool: &'static Pool, bytes: usize) -> Option<Arc<Allocation>> {
    let context = pool.context;
    if !context.driver.prefers_registering() || !context.supports(Feature::RegisteredMemory) {
        return None;
    }
    let mut mapping = MmapMut::map_anon(bytes + HUGE_PAGE).ok()?;
    // After a fork, an old kernel would move a page at our next write, unknown to the device.
    mapping.advise(Advice::DontFork).ok()?;
    // Small pages work too.
    let _ = mapping.advise(Advice::HugePage);
    let address = (mapping.as_mut_ptr() as usize).next_multiple_of(HUGE_PAGE);

    let claimed = AtomicUsize::new(0);
    THREAD_POOL.run(threads_for(bytes) - 1, &|| {
        while let start = claimed.fetch_add(HUGE_PAGE, Ordering::Relaxed)
            && start < bytes
        {
            for offset in (start..bytes.min(start + HUGE_PAGE)).step_by(SMALL_PAGE) {
                // SAFETY: the byte is in the mapping, and only this thread claimed it.
                unsafe { ((address + offset) as *mut u8).write_volatile(0) };
            }
        }
    });

    // SAFETY: the range is in the mapping, which is not unmapped until it is unregistered.
    (context.call(|driver| unsafe { driver.register_memory(address, bytes, false) })).ok()?;
    let stop_counting = pool.count_uncached(bytes);
    let mapping = ManuallyDrop::new(mapping);
    let free = move |driver: &dyn Backend| {
        // SAFETY: the memory is registered, and this runs once its work is complete.
        let unregistered = unsafe { driver.unregister_memory(address) };
        stop_counting();
        // On failure the mapping leaks, since the device may still reach it.
        unregistered.map(|()| drop(ManuallyDrop::into_inner(mapping)))
    };
    Some(Allocation::new(context, MemoryKind::Pinned, (address, bytes)).freed_by(free))
}
