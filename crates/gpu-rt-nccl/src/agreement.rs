//! Comparing the calls of ranks that are in this process.
//!
//! Such ranks may write straight into each other's buffers, so one with a greater length could write
//! past another's end. Ranks in other processes reach only the vendor's own buffers.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use gpu_rt::Outcome;

use crate::error::{Error, Result, invalid};
use crate::exposed::Exposed;
use crate::id::UniqueId;
use crate::member::Member;
use crate::operation::{Action, Operation};
use crate::progress::Count;
use crate::reduction::Number;
use crate::sync::lock;

/// One for each communicator.
#[derive(Default)]
pub(crate) struct Agreement {
    state: Mutex<State>,
    /// The first failure of any of its ranks, after which the others' calls have nothing to match.
    breach: OnceLock<Error>,
    members: Mutex<Vec<Weak<Member>>>,
    is_complete: AtomicBool,
    pub(crate) exposed: Exposed,
}

#[derive(Default)]
struct State {
    ranks: Vec<usize>,
    /// The calls of whichever of two ranks is ahead.
    unmatched: BTreeMap<Channel, VecDeque<Call>>,
}

/// Calls that are matched in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Channel {
    Collectives { lower: usize, higher: usize },
    Messages { from: usize, to: usize },
}

struct Call {
    rank: usize,
    action: Action,
    number: Number,
    count: usize,
    /// That of its launch.
    outcome: Outcome,
}

impl Agreement {
    /// No rank can launch before all have joined, so none misses a call.
    pub(crate) fn join(id: &UniqueId, rank: usize) -> Result<Arc<Self>> {
        static ALL: Mutex<Vec<(UniqueId, Weak<Agreement>)>> = Mutex::new(Vec::new());
        let mut all = lock(&ALL);
        // With `NCCL_COMM_ID` set, one communicator after another has the same id.
        all.retain(|(_, agreement)| agreement.upgrade().is_some_and(|own| own.awaits_ranks()));
        let mut known = all.iter().filter(|(known, _)| known == id);
        let known = known.find_map(|(_, agreement)| agreement.upgrade());
        let agreement = known.unwrap_or_else(|| {
            let new = Arc::default();
            all.push((id.clone(), Arc::downgrade(&new)));
            new
        });
        let ranks = &mut lock(&agreement.state).ranks;
        if ranks.contains(&rank) {
            return Err(invalid(format!(
                "this process is already joining as rank {rank} with this id; with NCCL_COMM_ID \
                 set, make one communicator at a time"
            )));
        }
        ranks.push(rank);
        Ok(Arc::clone(&agreement))
    }

    /// Has any later failure wake its watchdog. NCCL frees a process's ranks only once all are aborted.
    pub(crate) fn enlist(&self, member: &Arc<Member>) {
        lock(&self.members).push(Arc::downgrade(member));
    }

    /// Every rank has joined.
    pub(crate) fn complete(&self) {
        self.is_complete.store(true, SeqCst);
    }

    fn awaits_ranks(&self) -> bool {
        !self.is_complete.load(SeqCst) && self.breach.get().is_none()
    }

    /// Fails if another rank has failed, or has already made a call that does not match.
    pub(crate) fn admit(
        &self,
        rank: usize,
        operations: &[Operation],
        end: Count,
        outcome: &Outcome,
    ) -> Result<()> {
        let state = &mut *lock(&self.state);
        self.check_unbroken()?;
        if let Err(cause) = state.compare(rank, operations, outcome) {
            // An outcome that is never asked keeps its rank, and so this.
            state.unmatched.clear();
            self.break_off(&cause);
            return Err(cause);
        }
        if state.ranks.len() > 1 {
            let memory = operations.iter().flat_map(Operation::memory).cloned();
            self.exposed.keep(rank, end, memory.collect());
        }
        Ok(())
    }

    /// Notes what has ended well on each rank, before a failure leaves that in doubt.
    pub(crate) fn note_progress(&self) {
        (self.members().iter()).for_each(|member| drop(member.release_ended()));
    }

    pub(crate) fn break_off(&self, cause: &Error) {
        self.note_progress();
        if self.breach.set(cause.clone()).is_ok() {
            (self.members().iter()).for_each(|member| member.wake_watchdog());
        }
    }

    fn members(&self) -> Vec<Arc<Member>> {
        (lock(&self.members).iter().filter_map(Weak::upgrade)).collect()
    }

    pub(crate) fn check_unbroken(&self) -> Result<()> {
        self.breach.get().cloned().map_or(Ok(()), Err)
    }
}

impl State {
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
                    number: operation.number,
                    count: operation.count,
                    outcome: outcome.clone(),
                };
                let calls = unmatched.entry(channel).or_default();
                match calls.front().filter(|theirs| theirs.rank == other) {
                    None => calls.push_back(ours),
                    Some(theirs) if theirs.matches(&ours) => {
                        ours.take_inputs_of(theirs);
                        theirs.take_inputs_of(&ours);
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
    /// Has it fail with the other's inputs, if its result is computed from them. The two match.
    fn take_inputs_of(&self, other: &Self) {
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

    /// Both are of one channel.
    fn matches(&self, other: &Self) -> bool {
        (self.action.is_message() || self.action == other.action)
            && (self.number, self.count) == (other.number, other.count)
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rank, count) = (self.rank, self.count);
        write!(
            f,
            "rank {rank} calls {:?} on {count} of {:?}",
            self.action, self.number
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::id::ID_BYTES;

    #[test]
    fn an_id_that_is_used_again_names_a_new_communicator() {
        let join = |rank| Agreement::join(&UniqueId([7; ID_BYTES]), rank).unwrap();
        let first = join(0);
        assert!(Arc::ptr_eq(&first, &join(1)));
        first.complete();
        let second = join(0);
        assert!(!Arc::ptr_eq(&first, &second));
        second.break_off(&invalid("it failed while joining"));
        assert!(join(0).check_unbroken().is_ok());
    }

    #[test]
    fn a_rank_cannot_join_twice_at_once() {
        let id = UniqueId([8; ID_BYTES]);
        let first = Agreement::join(&id, 0).unwrap();
        let refusal = Agreement::join(&id, 0).map(drop).unwrap_err();
        assert!(refusal.to_string().contains("already joining as rank 0"));
        assert!(Arc::ptr_eq(&first, &Agreement::join(&id, 1).unwrap()));
    }
}
