//! What an allocation's lock guards: who has used it, and who is using it.

use std::ops::Range;

use crate::runtime::order::History;

/// After this many reads with no write, shared device memory counts as constant.
const READS_OF_A_CONSTANT: u8 = if cfg!(test) { 2 } else { 64 };

/// What a repeated launch reads comes first.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Usage {
    /// Set once anything but the using stream has had to wait for this memory. From then on each
    /// use records an event, so that the next to wait does not wait for unrelated work too.
    pub(crate) is_shared: bool,
    /// Counted while several streams use it. Reads of constant memory record no event, since none waits for them.
    reads_since_write: u8,
    /// The ranges that the host is copying, and whether it writes each.
    pub(crate) on_host: Vec<(Range<usize>, bool)>,
    pub(crate) history: History,
}

impl Usage {
    /// For memory that has just been handed out. Its history is empty.
    #[inline]
    pub(super) fn reset(&mut self) {
        (self.is_shared, self.reads_since_write) = (false, 0);
    }

    /// Returns whether it is a read of constant memory.
    pub(crate) fn note_shared_use(&mut self, is_host_visible: bool, write: bool) -> bool {
        // The host can write memory that it sees, and this record would not know.
        self.reads_since_write = match write || is_host_visible {
            true => 0,
            false => self.reads_since_write.saturating_add(1),
        };
        self.reads_since_write > READS_OF_A_CONSTANT
    }

    #[inline]
    pub(crate) fn conflicts_on_host(&self, range: &Range<usize>, write: bool) -> bool {
        (self.on_host.iter()).any(|(other, writes)| {
            (write || *writes) && other.start < range.end && range.start < other.end
        })
    }
}
