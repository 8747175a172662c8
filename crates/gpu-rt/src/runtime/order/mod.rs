//! Tracks which work has used which memory, and how far each stream has come. All waiting is
//! derived from these records.
//!
//! - A *timeline* ([`Timeline`]) is a vendor stream with a counter.
//! - A *sequence number* (`seq`) is the position of a piece of work on its timeline. Numbers start
//!   at 1, and work completes in their order. A [`Use`] is a timeline with a sequence number.
//! - A *fence* is a recorded event that covers all work up to a sequence number. Most work gets
//!   none: one is recorded when something has to wait. So work that stays on one stream costs no
//!   extra vendor call.
//! - The *submit lock* ([`SubmitLock`]) is held by the one thread that is queueing work on a
//!   timeline.
//! - A *history* ([`History`]) lists the last work that read and wrote each range of an allocation.
//! - A *lock-free reader* ([`LockFreeReaders`]) is a timeline that reads unchanging memory without
//!   locking or updating its history.
//!
//! `release` uses the same records to free a resource only after the work that uses it.

mod attempts;
mod fences;
mod history;
mod lock_free;
mod release;
mod submit_lock;
mod timeline;

pub(crate) use attempts::{NeverDropped, Release};
pub(crate) use history::History;
pub(crate) use lock_free::LockFreeReaders;
pub(crate) use release::{ReleaseAfterUses, after, release_after, release_on_stream};
pub(crate) use submit_lock::SubmitLock;
pub(crate) use timeline::{Timeline, Use, Uses, note_latest};
