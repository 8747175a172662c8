//! A buffer's reference to its allocation.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use super::allocation::{Allocation, UniqueRef};

/// An `Arc<Allocation>` that is recycled: dropping the last one returns it to the arena along with
/// its block. A later block reuses it, which saves a heap allocation and an atomic update of the
/// reference count.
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
        // SAFETY: this is the drop, so the field is taken once and never used again.
        let allocation = unsafe { ManuallyDrop::take(&mut self.0) };
        if let Some(unique) = UniqueRef::of(allocation) {
            unique.recycle();
        }
    }
}
