//! What an allocation's lock guards: who has used it, and who is using it.

use std::ops::Range;

use smallvec::SmallVec;

use super::Residence;
use crate::order::History;

/// After this many reads with no write, device memory counts as constant, as a model's weights are.
const MARKED_READS: u8 = 64;

#[derive(Default)]
pub(crate) struct Usage {
    /// Set once anything but the using stream has had to wait for this memory. From then on each
    /// use records an event, so that the next to wait does not wait for unrelated work too.
    pub(crate) is_shared: bool,
    /// Counted while it is shared. Reads of constant memory record no event, since none waits for them.
    reads_since_write: u8,
    pub(crate) history: History,
    /// The ranges that the host is copying, and whether it writes each.
    pub(crate) on_host: SmallVec<[(Range<usize>, bool); 1]>,
}

impl Usage {
    /// For memory that has just been handed out. Its history is empty.
    #[inline]
    pub(super) fn reset(&mut self) {
        (self.is_shared, self.reads_since_write) = (false, 0);
    }

    /// For memory that is shared.
    #[inline]
    pub(crate) fn needs_marker(&self, write: bool) -> bool {
        write || self.reads_since_write < MARKED_READS
    }

    /// Returns whether the use records an event.
    pub(crate) fn note_shared_use(&mut self, residence: Residence, write: bool) -> bool {
        let needs_marker = self.needs_marker(write);
        self.reads_since_write = match residence {
            Residence::Device | Residence::DeviceOnly if !write => {
                self.reads_since_write.saturating_add(1)
            }
            // The host writes what it can see without this record's knowing.
            _ => 0,
        };
        needs_marker
    }

    #[inline]
    pub(crate) fn conflicts_on_host(&self, range: &Range<usize>, write: bool) -> bool {
        (self.on_host.iter()).any(|(other, writes)| {
            (write || *writes) && other.start < range.end && range.start < other.end
        })
    }
}
