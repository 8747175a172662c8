//! The kinds of work that a stream or a graph runs.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use gpu_rt_hal::backend::{Cuboid, HostFunction, HostTask, Pattern};
use gpu_rt_hal::process;

use super::graph::Runnable;
use crate::device::CpuDevice;
use crate::launch::grid::Grid;
use crate::memory::pool::Pool;
use crate::memory::unwritten;

#[derive(Clone)]
pub(crate) enum Work {
    Copy {
        from: usize,
        to: usize,
        bytes: usize,
    },
    Fill {
        address: usize,
        bytes: usize,
        pattern: Pattern,
    },
    /// Marks memory as uninitialised. It is queued only on a checked device.
    Poison(Range<usize>),
    Kernel(Grid),
    /// A copy from the first cuboid to the second. Both are in plain memory.
    CuboidCopy(Box<[Cuboid; 2]>),
    CuboidFill(Box<Cuboid>, u8),
    Host(HostTask),
    /// A C function, and the pointer that it is called with.
    Callback(HostFunction, usize),
    Graph(Arc<Runnable<Work>>),
    /// Returns the block at this address to its pool, even on a lost device.
    Free(Arc<Pool>, usize),
}

impl Work {
    /// Runs the work on the calling thread. `arguments` are a kernel's packed arguments.
    ///
    /// # Safety
    ///
    /// The memory that the work names must be allocated and free of conflicting use. Any kernel or
    /// callback in it must be sound to run.
    pub(crate) unsafe fn run(&self, device: &CpuDevice, arguments: &[u8]) {
        if device.is_lost() && !matches!(self, Self::Free(..)) {
            return;
        }
        if device.settings.is_checked {
            self.record_writes(device);
        }
        // SAFETY: the caller guarantees that the memory is allocated and free of conflicting use,
        // and that kernels and callbacks are sound to run. A graph's steps are part of this work.
        // `enqueue_fill` requires an aligned address.
        unsafe {
            match *self {
                Self::Copy { from, to, bytes } => {
                    std::ptr::copy(from as *const u8, to as *mut u8, bytes)
                }
                Self::Fill {
                    address,
                    bytes,
                    pattern,
                } => match pattern {
                    Pattern::Byte(value) => std::ptr::write_bytes(address as *mut u8, value, bytes),
                    Pattern::Half(value) => fill(address, bytes, value),
                    Pattern::Word(value) => fill(address, bytes, value),
                },
                Self::Poison(ref addresses) => unwritten::poison(addresses.clone(), device.ordinal),
                Self::Kernel(ref grid) => grid.run(device, arguments),
                Self::Host(ref task) => {
                    if catch_unwind(AssertUnwindSafe(|| process::run_foreign(&**task))).is_err() {
                        device.fail(|| "foreign work panicked".into());
                    }
                }
                Self::CuboidCopy(ref sides) => sides[0].copy_on_host(sides[1]),
                Self::CuboidFill(ref cuboid, byte) => {
                    for (address, bytes) in cuboid.rows().filter_map(|row| row.span()) {
                        std::ptr::write_bytes(address as *mut u8, byte, bytes);
                    }
                }
                Self::Callback(function, data) => function(data as _),
                Self::Free(ref pool, address) => pool.release(address),
                Self::Graph(ref runnable) => {
                    for (work, arguments) in runnable.steps() {
                        work.run(device, arguments);
                    }
                }
            }
        }
    }

    /// Tells the checker which memory the work initialises. A kernel reports its own writes, one by
    /// one.
    fn record_writes(&self, device: &CpuDevice) {
        let note = |(address, bytes)| unwritten::note_write(&(address..address + bytes));
        let note_rows = |to: &Cuboid| to.rows().filter_map(|row| row.span()).for_each(note);
        match *self {
            Self::Copy { to, bytes, .. } => note((to, bytes)),
            Self::Fill { address, bytes, .. } => note((address, bytes)),
            Self::CuboidCopy(ref sides) => note_rows(&sides[1]),
            Self::CuboidFill(ref cuboid, _) => note_rows(cuboid),
            Self::Host(_) => unwritten::note_foreign_work(device.ordinal),
            Self::Poison(_)
            | Self::Kernel(_)
            | Self::Callback(..)
            | Self::Graph(_)
            | Self::Free(..) => {}
        }
    }
}

/// Fills memory with copies of `value`.
///
/// # Safety
///
/// The memory must be writable, and aligned for `T`.
unsafe fn fill<T: Copy>(address: usize, bytes: usize, value: T) {
    for index in 0..bytes / size_of::<T>() {
        // SAFETY: the element lies within the memory.
        unsafe { (address as *mut T).add(index).write(value) };
    }
}
