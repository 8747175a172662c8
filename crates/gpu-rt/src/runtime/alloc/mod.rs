//! The caching allocator.
//!
//! A [`Pool`] holds one kind of memory of one device. It gets segments from the vendor and deals
//! them out to [`Arena`]s, one for each stream, so that streams share no lock. An arena cuts its
//! segments into blocks, and an [`Allocation`] is a block in use, with its history.
//! Memory that is not cached is an [`Allocation`] too.

mod allocation;
mod allocation_ref;
mod arena;
mod growth;
mod heap;
mod pool;
mod usage;

pub(crate) use allocation::Allocation;
pub(crate) use allocation_ref::AllocationRef;
pub(crate) use arena::Arena;
pub use pool::MemoryStats;
pub(crate) use pool::Pool;
pub(crate) use usage::Usage;

/// Blocks are multiples of this, so that each is aligned for a texture, as its segment is.
pub(crate) const ALIGNMENT: usize = 512;
/// The most that an element may need: what every vendor promises of its allocations.
pub(crate) const ELEMENT_ALIGNMENT: usize = 256;

/// Which free memory will do. Some is still in use by earlier work on its stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Want {
    /// It will be used on the stream, behind that work.
    Any,
    /// It will be used from elsewhere, which would have to wait. Pinned memory is always idle.
    Idle,
    /// A loop keeps needing it, so a span will do unless it is vastly too large.
    Loose,
    /// The vendor has no more, so any span will do, however much too large.
    LastResort,
}
