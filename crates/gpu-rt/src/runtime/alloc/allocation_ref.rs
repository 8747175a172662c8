//! A buffer's hold on its allocation.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use gpu_rt_hal::sync::is_sole;

use super::Allocation;

/// An `Arc` that, if it is the last, goes back to the arena with its block. The next block takes
/// it over, and so costs no heap allocation and no atomic count.
pub(crate) struct AllocationRef(ManuallyDrop<Arc<Allocation>>);

/// The only reference to an allocation.
pub(super) struct UniqueRef(Arc<Allocation>);

impl UniqueRef {
    #[inline]
    pub(super) fn of(allocation: Arc<Allocation>) -> Option<Self> {
        debug_assert_eq!(Arc::weak_count(&allocation), 0);
        is_sole(&allocation).then_some(Self(allocation))
    }

    pub(super) fn new(allocation: Allocation) -> Self {
        Self(Arc::new(allocation))
    }

    #[inline]
    pub(super) fn get(&mut self) -> &mut Allocation {
        // SAFETY: no other `Arc` exists, and no `Weak` of an allocation is ever made.
        unsafe { &mut *Arc::as_ptr(&self.0).cast_mut() }
    }

    #[inline]
    pub(super) fn share(self) -> Arc<Allocation> {
        self.0
    }
}

impl From<Arc<Allocation>> for AllocationRef {
    #[inline]
    fn from(allocation: Arc<Allocation>) -> Self {
        Self(ManuallyDrop::new(allocation))
    }
}

impl Deref for AllocationRef {
    type Target = Arc<Allocation>;

    #[inline]
    fn deref(&self) -> &Arc<Allocation> {
        &self.0
    }
}

impl Drop for AllocationRef {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let allocation = unsafe { ManuallyDrop::take(&mut self.0) };
        if let Some(unique) = UniqueRef::of(allocation) {
            unique.recycle();
        }
    }
}
