//! Who used what, and when: the facts from which all waiting is derived.

mod fences;
mod history;
mod lock_free;
mod release;
mod submit_lock;
mod timeline;

pub(crate) use history::History;
pub(crate) use lock_free::LockFreeReaders;
pub(crate) use release::{
    NeverDropped, Release, ReleaseAfterUses, after, release_after, release_on_stream,
};
pub(crate) use submit_lock::SubmitLock;
pub(crate) use timeline::{Timeline, Use, Uses, note_latest};
