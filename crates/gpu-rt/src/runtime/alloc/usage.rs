//! The part of an allocation that is behind its lock: past and present uses of the memory.

use std::ops::Range;

use crate::runtime::order::History;

/// Device memory that several streams use counts as *constant* after this many reads with no write.
/// Reads of constant memory record no event, since a writer is unlikely to wait for them.
const READS_OF_A_CONSTANT: u8 = if cfg!(test) { 2 } else { 64 };

/// How one allocation is being used. The fields that a repeated launch reads come first, to fit the
/// fewest cache lines.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Usage {
    /// Set once the host or a second stream has had to wait for this memory. Each later use then
    /// records an event at once, so that the next waiter does not also wait for unrelated work.
    pub(crate) is_shared: bool,
    /// Counted only while the memory is shared or several streams use it.
    reads_since_write: u8,
    /// The ranges that the host is copying, each with whether the host writes it.
    pub(crate) on_host: Vec<(Range<usize>, bool)>,
    pub(crate) history: History,
}

impl Usage {
    /// Prepares a recycled record for new memory. The history is empty already.
    #[inline]
    pub(super) fn reset(&mut self) {
        (self.is_shared, self.reads_since_write) = (false, 0);
    }

    /// Counts a use of memory that several streams share, and returns whether the use is a read of
    /// constant memory.
    pub(crate) fn note_shared_use(&mut self, is_host_visible: bool, write: bool) -> bool {
        // The host can write memory that it sees, and this record would not know.
        self.reads_since_write = match write || is_host_visible {
            true => 0,
            false => self.reads_since_write.saturating_add(1),
        };
        self.reads_since_write > READS_OF_A_CONSTANT
    }

    /// Returns whether a copy that the host is making conflicts with an access to `range`.
    #[inline]
    pub(crate) fn conflicts_on_host(&self, range: &Range<usize>, write: bool) -> bool {
        (self.on_host.iter()).any(|(other, writes)| {
            (write || *writes) && other.start < range.end && range.start < other.end
        })
    }
}
