//! Decides which of a warp's waiting lanes resume together, and when.
//!
//! The [crate's documentation](crate#terms) defines *pause* and *lockstep*.

use smallvec::SmallVec;

use crate::abi::{Pause, Reason, Request};
use crate::lanes::each_lane;
use crate::trace::return_addresses;

/// After this many passes in which paused lanes have held up a warp operation, they are assumed to
/// be waiting for the lanes in the operation, and the operation completes without them. A *pass*
/// runs each warp of the block once.
const MAX_BLOCKED_PASSES: u32 = 64;

/// The lanes of a warp, as one mask for each thing that a lane can wait for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Warp {
    pub(crate) at_barrier: u64,
    /// Lanes at a warp operation, or at a lockstep stop.
    pub(crate) at_warp: u64,
    /// Lanes that wait until the other warps and blocks have run.
    pub(crate) paused: u64,
    /// Lanes that can resume, after a barrier or a pause.
    pub(crate) runnable: u64,
    /// The lanes of `at_warp` that posted a value other than 0.
    yes_votes: u64,
    /// The mask of the latest operation.
    mask: u64,
    /// Zero while every lane of `at_warp` has given `mask` and no line, so that they form one
    /// group.
    mismatch: u64,
    /// The paused lanes that are in a loop which only another thread can end.
    stuck: u64,
    /// The number of passes in which paused lanes have held up a warp operation.
    blocked_passes: u32,
}

/// What a lane of `at_warp` asked for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Operation {
    pub(crate) mask: u64,
    /// If not 0, the operation involves whichever lanes reach this source line together.
    pub(crate) line: u32,
    pub(crate) is_lockstep_stop: bool,
}

/// Where a lane of a lockstep kernel is: its return addresses, outermost first.
///
/// Such code is laid out in source order, so the lane with the lowest position is furthest behind.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(SmallVec<[usize; 12]>);

/// Lanes that complete a warp operation together.
pub(crate) struct Group {
    pub(crate) lanes: u64,
    /// Lanes that the operation's mask names, but that wait elsewhere.
    pub(crate) absent: u64,
}

impl Operation {
    #[inline(always)]
    pub(crate) fn of(request: &Request) -> Self {
        Self {
            mask: request.mask,
            line: request.line,
            is_lockstep_stop: request.reason == Reason::AtTurn,
        }
    }
}

impl Position {
    /// Sets the position to that of the thread which made the request.
    ///
    /// # Safety
    ///
    /// The request's frames must be on a live stack.
    pub(crate) unsafe fn set(&mut self, request: &Request) {
        self.0.clear();
        // SAFETY: the frames are on a live stack, and the iterator is used up before their thread
        // runs again.
        self.0.extend(unsafe { return_addresses(request.frames) });
        if let (Reason::AtTurn, Some(innermost)) = (request.reason, self.0.first_mut()) {
            *innermost = request.value as usize;
        }
        self.0.reverse();
    }
}

impl Warp {
    /// Adds a lane to `at_warp`. `lane` is a mask with one bit set.
    #[inline(always)]
    pub(crate) fn join(&mut self, lane: u64, request: &Request) {
        self.at_warp |= lane;
        self.yes_votes |= if request.value != 0 { lane } else { 0 };
        self.mismatch |= (self.mask ^ request.mask) | u64::from(request.line);
        self.mask = request.mask;
    }

    pub(crate) fn pause(&mut self, lane: u32, pause: Pause) {
        self.paused |= 1 << lane;
        self.stuck |= u64::from(pause == Pause::Stuck) << lane;
    }

    /// Makes the paused lanes runnable.
    pub(crate) fn wake(&mut self) {
        self.blocked_passes += u32::from(self.at_warp != 0 && self.is_blocked());
        (self.runnable, self.stuck) = (self.runnable | std::mem::take(&mut self.paused), 0);
    }

    /// Returns whether paused lanes may still be on their way to join the others.
    fn is_blocked(&self) -> bool {
        self.paused & !self.stuck != 0 && self.blocked_passes < MAX_BLOCKED_PASSES
    }

    /// Removes the next group from `at_warp`, and returns it with its votes. Returns `None` if
    /// every group must wait for paused lanes.
    ///
    /// `positions` is empty unless the kernel runs in lockstep.
    #[inline]
    pub(crate) fn take_group(
        &mut self,
        operations: &[Operation],
        positions: &[Position],
    ) -> Option<(Group, u64)> {
        let group = match self.mismatch | self.mask & (self.at_barrier | self.paused) {
            0 => Group {
                lanes: self.at_warp,
                absent: 0,
            },
            _ => self.next_group(operations, positions)?,
        };
        let yes_votes = self.yes_votes & group.lanes;
        (self.at_warp, self.yes_votes) = (self.at_warp & !group.lanes, self.yes_votes & !yes_votes);
        if self.at_warp == 0 {
            self.mismatch = 0;
        }
        if self.at_warp | self.paused == 0 {
            self.blocked_passes = 0;
        }
        Some((group, yes_votes))
    }

    /// Splits `at_warp` into groups that asked for the same operation, and picks one. An operation
    /// that every waiting lane of its mask has reached goes first. Next comes the earliest of those
    /// that are matched by source line. An operation that lacks lanes of its mask goes last.
    #[inline(never)]
    fn next_group(&self, operations: &[Operation], positions: &[Position]) -> Option<Group> {
        let place = |lane: u32| (positions.get(lane as usize), operations[lane as usize].line);
        let (mut rest, mut earliest, mut incomplete) = (self.at_warp, None, None);
        while rest != 0 {
            let leader = rest.trailing_zeros();
            let Operation { mask, line, .. } = operations[leader as usize];
            let is_alike = |&lane: &u32| {
                let other = &operations[lane as usize];
                (other.mask, other.line) == (mask, line)
                    && (line == 0 || place(lane) == place(leader))
            };
            let lanes = (each_lane(rest).filter(is_alike)).fold(0, |lanes, lane| lanes | 1 << lane);
            rest &= !lanes;
            let absent = mask & (self.at_warp | self.at_barrier | self.paused) & !lanes;
            match (line, absent) {
                (0, 0) => return Some(Group { lanes, absent }),
                (0, _) => incomplete = incomplete.or(Some(Group { lanes, absent })),
                // Lanes at an earlier place go first, since they may be about to join those at a
                // later one.
                _ if earliest.is_some_and(|(other, _)| place(other) <= place(leader)) => {}
                _ => earliest = Some((leader, lanes)),
            }
        }
        match earliest {
            Some((_, lanes)) => (!self.is_blocked()).then_some(Group { lanes, absent: 0 }),
            // The masks are wrong. A GPU's results are then undefined, and the CPU must not hang.
            None => incomplete.filter(|_| self.paused == 0),
        }
    }
}
