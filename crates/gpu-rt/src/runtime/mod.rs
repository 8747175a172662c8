//! The machinery under the public types. Nothing here imports from `api`.
//!
//! From the bottom up: `reaper` is a device's background thread, and `context` the way into its
//! backend. `order` tracks the work on each stream, and `outcome` the work that may fail. `alloc`
//! holds memory, and `access` orders work by the memory that it uses. `transfer` builds on those,
//! `device` holds one device's share of it all, and `graph` records and replays a device's work.
//! `watcher` wakes futures.

pub(crate) mod access;
pub(crate) mod alloc;
pub(crate) mod context;
pub(crate) mod device;
pub(crate) mod graph;
pub(crate) mod hot_lock;
#[cfg(all(test, gpu_rt_shuttle))]
mod interleavings;
pub(crate) mod order;
pub(crate) mod outcome;
pub(crate) mod reaper;
pub(crate) mod trace;
pub(crate) mod transfer;
pub(crate) mod user_release;
pub(crate) mod watcher;
