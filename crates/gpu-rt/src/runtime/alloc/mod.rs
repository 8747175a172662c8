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
mod growth_stats;
mod heap;
mod pool;
mod usage;

pub(crate) use allocation::{Allocation, ELEMENT_ALIGNMENT};
pub(crate) use allocation_ref::AllocationRef;
pub(crate) use arena::Want;
pub(crate) use heap::ALIGNMENT;
pub use pool::MemoryStats;
pub(crate) use usage::Usage;

pub(crate) type Arena = arena::Arena<allocation::UniqueRef>;
pub(crate) type Pool = pool::Pool<allocation::UniqueRef>;
