//! A module's global variables.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use gpu_rt_hal::Result;

use super::{View, ViewMut, owned_memory};
use crate::runtime::alloc::Allocation;

/// A `__device__` or `__constant__` variable, from [`Module::variable`](crate::Module::variable).
///
/// It can be copied, filled and sliced like a buffer, and keeps its module loaded. Kernels reach it
/// by name and not through an argument, so a launch must [declare](crate::Stream::launch_declaring)
/// that it uses the variable.
pub struct Variable<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<fn() -> T>,
}

owned_memory!(Variable);

impl<T: Pod> Variable<T> {
    /// Wraps a variable's memory. Fails unless it is a whole number of aligned `T`.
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
