//! Copies, above all those between ordinary (pageable) host memory and a device.
//!
//! A call that borrows a slice must be finished with it on return, so a queued copy cannot be left
//! to use the slice. The bytes pass through pinned memory instead, by one of two routes:
//!
//! - A small upload takes a *snapshot*: the slice is copied to pinned memory, and the copy to the
//!   device is queued from there. The call need not wait for the stream. A stream's *backlog* is
//!   the pinned memory that its queued snapshots hold, and is bounded.
//! - A large upload or download is *staged*: several threads pass it in chunks through a *ring* of
//!   pinned memory, while the device copies other chunks. It is complete when the call returns.
//!
//! A file takes the same routes. When it is staged, the threads read its chunks into the ring.
//!
//! Each side of a copy is a `Cuboid`: rows and slices of bytes, of which flat memory is the case
//! with one row. The route is chosen in `api/stream`, which also handles small downloads.

mod backlog;
mod enqueue;
mod file;
mod host_copy;
mod host_vec;
#[cfg(target_os = "linux")]
mod huge_pages;
#[cfg(all(test, gpu_rt_shuttle))]
mod interleavings;
mod snapshot;
mod staging;
mod staging_ring;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use enqueue::{enqueue_copy, suits_vendor};
pub(crate) use file::FileRange;
pub(crate) use host_vec::vec_with_room;
pub(crate) use snapshot::{MIN_PIECE, Snapshot, Snapshots};
pub(crate) use staging::Staging;
pub(crate) use staging_ring::Progress;

/// Transfers up to this size go through a single pinned block. Larger ones are staged.
pub(crate) const SMALL_BYTES: usize = 1 << 20;
