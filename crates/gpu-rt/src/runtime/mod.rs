//! The machinery under the public types: ordering, allocation, transfers and graph recording.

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
pub(crate) mod watcher;
