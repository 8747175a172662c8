//! Keeping memory alive while another rank of this process may still access it.
//!
//! When a rank is aborted its stream continues, but a late peer's kernel may still write to the
//! operation's buffers. So the buffers are kept from reuse until the operation is known to have
//! succeeded. After a failure, they are kept until every rank of the communicator is dropped.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use gpu_rt::KeptMemory;

use crate::progress::Count;
use crate::sync::lock;

/// The memory of each rank's launches, oldest first.
#[derive(Default)]
pub(crate) struct RetainedMemory(Mutex<BTreeMap<usize, VecDeque<Launch>>>);

/// The value of the progress counter at which a launch ends, and the memory that it uses.
type Launch = (Count, Vec<KeptMemory>);

impl RetainedMemory {
    pub(crate) fn keep(&self, rank: usize, end: Count, memory: Vec<KeptMemory>) {
        let launch = (end, memory);
        lock(&self.0).entry(rank).or_default().push_back(launch);
    }

    /// Releases the memory of the launches that end at or before `reached`. The caller has checked
    /// that they succeeded.
    pub(crate) fn release(&self, rank: usize, reached: Count) {
        if let Some(launches) = lock(&self.0).get_mut(&rank) {
            let ended = launches.partition_point(|&(end, _)| reached.is_at_least(end));
            launches.drain(..ended);
        }
    }
}
