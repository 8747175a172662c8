//! Who used what, and when: the facts from which all waiting is derived.

mod history;
mod markers;
mod release;
mod standing;
mod timeline;
mod turn;

pub(crate) use history::History;
pub(crate) use release::{
    NeverDropped, Release, ReleaseAfterUses, after, release_after, release_in_turn,
};
pub(crate) use standing::StandingReaders;
pub(crate) use timeline::{Timeline, Use, Uses, note_latest};
pub(crate) use turn::Turn;
