//! State shared by the ranks of one communicator that are in this process.
//!
//! These ranks may write straight into each other's buffers, so a rank that passes a greater length
//! could write past the end of a peer's buffer. Their calls are therefore compared before they are
//! launched, and they fail together. Ranks in other processes reach only the vendor's own buffers.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use gpu_rt::Outcome;

use crate::error::{Error, Result, invalid};
use crate::id::UniqueId;
use crate::member::Member;
use crate::operation::{Action, Operation};
use crate::progress::Count;
use crate::reduction::ElementType;
use crate::retained::RetainedMemory;
use crate::sync::lock;

/// The ranks of one communicator that are in this process.
#[derive(Default)]
pub(crate) struct LocalPeers {
    state: Mutex<State>,
    /// The first failure of any of these ranks. After it, the other ranks' calls cannot be matched.
    failure: OnceLock<Error>,
    members: Mutex<Vec<Weak<Member>>>,
    have_joined: AtomicBool,
    pub(crate) retained: RetainedMemory,
}

#[derive(Default)]
struct State {
    ranks: Vec<usize>,
    /// For each channel, the calls that one rank has made and the other has not yet.
    unmatched: BTreeMap<Channel, VecDeque<Call>>,
}

/// A sequence of calls that two ranks must make in the same order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Channel {
    Collectives { lower: usize, higher: usize },
    Messages { from: usize, to: usize },
}

struct Call {
    rank: usize,
    action: Action,
    element_type: ElementType,
    count: usize,
    /// The outcome of the launch that the call is part of.
    outcome: Outcome,
}

impl LocalPeers {
    /// Adds `rank` to the peers that are joining with `id`, and returns their shared state.
    ///
    /// No rank can launch before all have joined, so no call goes uncompared.
    pub(crate) fn join(id: &UniqueId, rank: usize) -> Result<Arc<Self>> {
        static ALL: Mutex<Vec<(UniqueId, Weak<LocalPeers>)>> = Mutex::new(Vec::new());
        let mut all = lock(&ALL);
        // Forget communicators that have finished joining. With `NCCL_COMM_ID` set, the next
        // communicator has the same id.
        all.retain(|(_, peers)| peers.upgrade().is_some_and(|live| live.is_joining()));
        let mut known = all.iter().filter(|(known, _)| known == id);
        let known = known.find_map(|(_, peers)| peers.upgrade());
        let peers = known.unwrap_or_else(|| {
            let new = Arc::default();
            all.push((id.clone(), Arc::downgrade(&new)));
            new
        });
        let ranks = &mut lock(&peers.state).ranks;
        if ranks.contains(&rank) {
            return Err(invalid(format!(
                "this process is already joining as rank {rank} with this id; with NCCL_COMM_ID \
                 set, make one communicator at a time"
            )));
        }
        ranks.push(rank);
        Ok(Arc::clone(&peers))
    }

    /// Registers a member, so that any peer's failure wakes its watchdog. NCCL frees a process's
    /// ranks only once all of them are aborted.
    pub(crate) fn add_member(&self, member: &Arc<Member>) {
        lock(&self.members).push(Arc::downgrade(member));
    }

    /// Records that every rank has joined.
    pub(crate) fn mark_joined(&self) {
        self.have_joined.store(true, SeqCst);
    }

    fn is_joining(&self) -> bool {
        !self.have_joined.load(SeqCst) && self.failure.get().is_none()
    }

    /// Compares a launch with the peers' calls, and retains its memory until the rank's progress
    /// counter reaches `end`. Fails if a peer has failed, or has already made a call that does not
    /// match.
    pub(crate) fn record_launch(
        &self,
        rank: usize,
        operations: &[Operation],
        end: Count,
        outcome: &Outcome,
    ) -> Result<()> {
        let state = &mut *lock(&self.state);
        self.check()?;
        if let Err(cause) = state.compare(rank, operations, outcome) {
            // Break a reference cycle: an outcome that is never evaluated holds its `Member`, which
            // holds `self`.
            state.unmatched.clear();
            self.fail(&cause);
            return Err(cause);
        }
        if state.ranks.len() > 1 {
            let memory = operations.iter().flat_map(Operation::memory).cloned();
            self.retained.keep(rank, end, memory.collect());
        }
        Ok(())
    }

    /// Records which operations have succeeded on each rank. Call it before recording a failure,
    /// after which an operation that succeeded cannot be told from one that was aborted.
    pub(crate) fn note_progress(&self) {
        (self.members().iter()).for_each(|member| drop(member.release_ended()));
    }

    /// Fails every rank, and wakes their watchdogs to abort them. The first cause is kept.
    pub(crate) fn fail(&self, cause: &Error) {
        self.note_progress();
        if self.failure.set(cause.clone()).is_ok() {
            (self.members().iter()).for_each(|member| member.wake_watchdog());
        }
    }

    fn members(&self) -> Vec<Arc<Member>> {
        (lock(&self.members).iter().filter_map(Weak::upgrade)).collect()
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}

impl State {
    /// Matches each operation with each peer's oldest unmatched call, or queues it for that peer.
    fn compare(&mut self, rank: usize, operations: &[Operation], outcome: &Outcome) -> Result<()> {
        let Self { ranks, unmatched } = self;
        for &other in ranks.iter().filter(|&&other| other != rank) {
            for operation in operations {
                let Some(channel) = Channel::of(operation.action, rank, other) else {
                    continue;
                };
                let ours = Call {
                    rank,
                    action: operation.action,
                    element_type: operation.element_type,
                    count: operation.count,
                    outcome: outcome.clone(),
                };
                let calls = unmatched.entry(channel).or_default();
                match calls.front().filter(|theirs| theirs.rank == other) {
                    None => calls.push_back(ours),
                    Some(theirs) if theirs.matches(&ours) => {
                        ours.inherit_input_taints(theirs);
                        theirs.inherit_input_taints(&ours);
                        calls.pop_front();
                    }
                    Some(theirs) => return Err(invalid(format!("{ours}, but {theirs}"))),
                }
            }
        }
        Ok(())
    }
}

impl Channel {
    /// Returns the channel on which `rank`'s action involves `other`, if it does.
    fn of(action: Action, rank: usize, other: usize) -> Option<Self> {
        match action {
            Action::Send(to) => (to == other).then_some(Self::Messages { from: rank, to }),
            Action::Receive(from) => (from == other).then_some(Self::Messages { from, to: rank }),
            _ => Some(Self::Collectives {
                lower: rank.min(other),
                higher: rank.max(other),
            }),
        }
    }
}

impl Call {
    /// Makes this call's result count as failed if it is computed from `other`'s inputs and those
    /// came from failed work. `gpu-rt` tracks that with marks on memory called *taints*. The two
    /// calls must match.
    fn inherit_input_taints(&self, other: &Self) {
        let is_computed_from_them = match self.action {
            Action::Reduce(_, root) => self.rank == root,
            Action::Broadcast(root) => other.rank == root,
            Action::Send(_) => false,
            _ => true,
        };
        if is_computed_from_them {
            self.outcome.include_inputs_of(&other.outcome);
        }
    }

    /// Returns whether two calls on the same channel agree.
    fn matches(&self, other: &Self) -> bool {
        (self.action.is_message() || self.action == other.action)
            && (self.element_type, self.count) == (other.element_type, other.count)
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rank, count) = (self.rank, self.count);
        write!(
            f,
            "rank {rank} calls {:?} on {count} of {:?}",
            self.action, self.element_type
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::id::ID_BYTES;

    #[test]
    fn an_id_that_is_used_again_names_a_new_communicator() {
        let join = |rank| LocalPeers::join(&UniqueId([7; ID_BYTES]), rank).unwrap();
        let first = join(0);
        assert!(Arc::ptr_eq(&first, &join(1)));
        first.mark_joined();
        let second = join(0);
        assert!(!Arc::ptr_eq(&first, &second));
        second.fail(&invalid("it failed while joining"));
        assert!(join(0).check().is_ok());
    }

    #[test]
    fn a_rank_cannot_join_twice_at_once() {
        let id = UniqueId([8; ID_BYTES]);
        let first = LocalPeers::join(&id, 0).unwrap();
        let error = LocalPeers::join(&id, 0).map(drop).unwrap_err();
        assert!(error.to_string().contains("already joining as rank 0"));
        assert!(Arc::ptr_eq(&first, &LocalPeers::join(&id, 1).unwrap()));
    }
}
