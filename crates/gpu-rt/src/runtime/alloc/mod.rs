//! The caching allocator. A vendor's allocations are slow and its frees can wait for the device, so
//! dropped memory is kept and handed out again.
//!
//! - A *segment* is a range of memory from the vendor, normally a multiple of a 2 MiB *page*. The
//!   free pages of a *paged* segment can go back to the vendor. Any other goes back only whole.
//! - A *span* is a range of a segment, and a *block* is a span that has been handed out.
//! - A [`Pool`] owns the segments of one kind of memory (device or pinned) on one device. It is
//!   unrelated to the public `MemoryPool`, which wraps the vendor's own allocator.
//! - An [`Arena`] holds the segments that one stream allocates from, so that streams share no lock.
//!   The pinned arenas belong to no stream.
//! - An [`Allocation`] is the record of memory in use: a block, or memory that bypasses the cache,
//!   such as an array or an import. Its *history* lists the queued work that uses the memory.
//!
//! Dropping a buffer never waits. Its block returns to its arena together with the work that is
//! still pending on it. If all of that work is on the arena's own stream, the block can be reused
//! at once: the next owner *inherits* the work into its history, and so is ordered after it. Any
//! other block waits until its work is complete. Segments go back to the vendor on the reaper, the
//! device's thread for deferred releases.
//!
//! | File | Job |
//! |---|---|
//! | `heap` | Cuts segments into spans and joins them again |
//! | `arena` | Decides when a dropped block may be reused |
//! | `pool` | Counts bytes, and returns segments to the vendor |
//! | `source` | Makes the vendor's calls for a segment |
//! | `growth`, `growth_stats` | Decide what to do when an arena has no room |
//! | `allocation`, `usage` | Record who is using memory |
//! | `allocation_ref` | Recycles that record along with its block |

mod allocation;
mod allocation_ref;
mod arena;
mod growth;
mod growth_stats;
mod heap;
mod pool;
mod source;
mod usage;

pub(crate) use allocation::{Allocation, CHECKED_GAP, ELEMENT_ALIGNMENT};
pub(crate) use allocation_ref::AllocationRef;
pub(crate) use arena::Want;
pub(crate) use heap::ALIGNMENT;
pub(crate) use pool::CacheSetting;
pub use pool::MemoryStats;
pub(crate) use usage::Usage;

pub(crate) type Arena = arena::Arena<allocation::UniqueRef>;
pub(crate) type Pool = pool::Pool<allocation::UniqueRef>;
