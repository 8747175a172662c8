//! A module's own memory.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use gpu_rt_hal::Result;

use super::{View, ViewMut, owned_memory};
use crate::runtime::alloc::Allocation;

/// A `__device__` or `__constant__` variable, from [`Module::variable`](crate::Module::variable).
///
/// It is copied, filled and sliced as a buffer is, and keeps its module loaded. Kernels reach it by
/// name, so a launch that uses it [declares](crate::Stream::launch_declaring) that.
pub struct Variable<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<fn() -> T>,
}

owned_memory!(Variable);

impl<T: Pod> Variable<T> {
    /// Fails unless the allocation is a whole number of aligned `T`.
    pub(crate) fn new(allocation: Arc<Allocation>) -> Result<Self> {
        let len = View::<u8>::of(&allocation, allocation.capacity())
            .cast::<T>()?
            .len();
        Ok(Self {
            allocation,
            len,
            element: PhantomData,
        })
    }
}
