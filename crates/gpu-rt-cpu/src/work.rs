//! What a CPU stream can do, and doing it.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use gpu_rt_hal::backend::{Cuboid, HostFunction, HostTask, Pattern};
use gpu_rt_hal::process;

use super::check::unwritten;
use super::device::CpuDevice;
use super::graph::Program;
use super::grid::Grid;
use super::pool::Pool;

#[derive(Clone)]
pub(super) enum Work {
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
    /// Only on a checked device.
    Poison(Range<usize>),
    Kernel(Grid),
    /// Neither is in an array.
    CuboidCopy(Box<[Cuboid; 2]>),
    CuboidFill(Box<Cuboid>, u8),
    Host(HostTask),
    /// With the address that it is called with.
    Callback(HostFunction, usize),
    Graph(Arc<Program>),
    /// Gives the block at this address back, even on a lost device.
    Free(Arc<Pool>, usize),
}

impl Work {
    /// # Safety
    ///
    /// The contract of the [`Backend`](gpu_rt_hal::backend::Backend) method that made it holds.
    pub(super) unsafe fn run(&self, device: &CpuDevice, arguments: &[u8]) {
        if device.is_lost() && !matches!(self, Self::Free(..)) {
            return;
        }
        if device.settings.is_checked {
            self.note_writes(device);
        }
        // SAFETY: by that contract the memory is allocated, and nothing else is using it.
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
                        device.fail("foreign work panicked".into());
                    }
                }
                Self::CuboidCopy(ref sides) => sides[0].copy_on_host(sides[1]),
                Self::CuboidFill(ref cuboid, byte) => {
                    for (address, bytes) in cuboid.rows().filter_map(|row| row.span()) {
                        std::ptr::write_bytes(address as *mut u8, byte, bytes);
                    }
                }
                Self::Callback(function, data) => function(data as _),
                Self::Free(ref pool, address) => pool.give_back(address),
                Self::Graph(ref program) => {
                    for (work, arguments) in program.steps() {
                        work.run(device, arguments);
                    }
                }
            }
        }
    }

    /// A kernel's writes are noted one by one.
    fn note_writes(&self, device: &CpuDevice) {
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

/// # Safety
///
/// The memory is writable, and aligned for `T`.
unsafe fn fill<T: Copy>(address: usize, bytes: usize, value: T) {
    for index in 0..bytes / size_of::<T>() {
        // SAFETY: the element lies within the memory.
        unsafe { (address as *mut T).add(index).write(value) };
    }
}
