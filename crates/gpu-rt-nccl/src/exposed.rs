//! Memory that another rank of this process may still reach.
//!
//! When a rank is aborted its stream goes on, though a late peer's kernel may yet write to the
//! operation's buffers. So they are kept from reuse until the operation is known to have ended well, or
//! else for as long as any rank of the communicator is left.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use gpu_rt::KeptMemory;

use crate::progress::Count;
use crate::sync::lock;

/// Each rank's launches, oldest first.
#[derive(Default)]
pub(crate) struct Exposed(Mutex<BTreeMap<usize, VecDeque<Launch>>>);

struct Launch {
    end: Count,
    _memory: Vec<KeptMemory>,
}

impl Exposed {
    pub(crate) fn keep(&self, rank: usize, end: Count, memory: Vec<KeptMemory>) {
        let launch = Launch {
            end,
            _memory: memory,
        };
        lock(&self.0).entry(rank).or_default().push_back(launch);
    }

    /// The rank had not failed when its device came this far.
    pub(crate) fn release(&self, rank: usize, reached: Count) {
        if let Some(launches) = lock(&self.0).get_mut(&rank) {
            let ended = launches.partition_point(|launch| reached.is_at_least(launch.end));
            launches.drain(..ended);
        }
    }
}
