//! A buffer's hold on its allocation.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use super::allocation::{Allocation, UniqueRef};

/// An `Arc` that, if it is the last, goes back to the arena with its block. The next block takes
/// it over, and so costs no heap allocation and no atomic count.
pub(crate) struct AllocationRef(ManuallyDrop<Arc<Allocation>>);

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
