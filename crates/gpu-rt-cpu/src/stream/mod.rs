//! Streams, and the work, events and graphs that are queued on them.

mod delays;
pub(crate) mod event;
pub(crate) mod graph;
pub(crate) mod queue;
mod signal;
pub(crate) mod work;
