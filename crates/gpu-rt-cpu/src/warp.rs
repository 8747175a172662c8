//! Which of a warp's waiting lanes go on together, and when.

use smallvec::SmallVec;

use super::abi::{Pause, Reason, Request};
use super::lanes::each_lane;
use super::trace::return_addresses;

/// After so many passes in which paused lanes have kept others waiting, they are taken to be waiting for those.
const MAX_BLOCKED_PASSES: u32 = 64;

/// A bit for each lane, in the set that says what it waits for.
#[derive(Clone, Copy, Default)]
pub(super) struct Warp {
    pub(super) at_barrier: u64,
    /// At a warp operation, or at a turn of a kernel that runs in lockstep.
    pub(super) at_warp: u64,
    /// Until the other warps and blocks have had a turn.
    pub(super) paused: u64,
    /// Free to go on, after a barrier or a pause.
    pub(super) due: u64,
    /// Those of `at_warp` that posted anything but 0.
    ayes: u64,
    /// The last operation's mask. While `unlike` is 0, all of `at_warp` have named it and no line.
    mask: u64,
    unlike: u64,
    /// Those of the paused that are in a loop which only another thread can end.
    stuck: u64,
    blocked_passes: u32,
}

/// What a lane of `at_warp` asked for.
#[derive(Clone, Copy, Default)]
pub(super) struct Operation {
    pub(super) mask: u64,
    /// Where not 0, it is for whichever lanes reach it together.
    pub(super) line: u32,
    pub(super) is_turn: bool,
}

/// Where a lane of a kernel that runs in lockstep is: its return addresses, from the outermost in.
///
/// Such code is laid out in the order of its source, so the lane with the least position is furthest behind.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position(SmallVec<[usize; 12]>);

/// Lanes whose operation is done now.
pub(super) struct Group {
    pub(super) lanes: u64,
    /// Those that its mask names, and that wait elsewhere.
    pub(super) absent: u64,
}

impl Operation {
    #[inline(always)]
    pub(super) fn of(request: &Request) -> Self {
        Self {
            mask: request.mask,
            line: request.line,
            is_turn: request.reason == Reason::AtTurn,
        }
    }
}

impl Position {
    /// # Safety
    ///
    /// The request's frames are on a live stack.
    pub(super) unsafe fn set(&mut self, request: &Request) {
        self.0.clear();
        // SAFETY: the caller vouches for the frames.
        self.0.extend(unsafe { return_addresses(request.frames) });
        if let (Reason::AtTurn, Some(innermost)) = (request.reason, self.0.first_mut()) {
            *innermost = request.value as usize;
        }
        self.0.reverse();
    }
}

impl Warp {
    /// `lane` is a bit.
    #[inline(always)]
    pub(super) fn join(&mut self, lane: u64, request: &Request) {
        self.at_warp |= lane;
        self.ayes |= if request.value != 0 { lane } else { 0 };
        self.unlike |= (self.mask ^ request.mask) | u64::from(request.line);
        self.mask = request.mask;
    }

    pub(super) fn pause(&mut self, lane: u32, pause: Pause) {
        self.paused |= 1 << lane;
        self.stuck |= u64::from(pause == Pause::Stuck) << lane;
    }

    /// Ends the pauses.
    pub(super) fn wake(&mut self) {
        self.blocked_passes += u32::from(self.at_warp != 0 && self.is_blocked());
        (self.due, self.stuck) = (self.due | std::mem::take(&mut self.paused), 0);
    }

    /// Whether paused lanes may still be on their way to join the others.
    fn is_blocked(&self) -> bool {
        self.paused & !self.stuck != 0 && self.blocked_passes < MAX_BLOCKED_PASSES
    }

    /// Takes the next group out of `at_warp`, with its ayes, unless all must wait for paused lanes.
    /// `positions` is empty unless the kernel runs in lockstep.
    #[inline]
    pub(super) fn take_group(
        &mut self,
        operations: &[Operation],
        positions: &[Position],
    ) -> Option<(Group, u64)> {
        let group = match self.unlike | self.mask & (self.at_barrier | self.paused) {
            0 => Group {
                lanes: self.at_warp,
                absent: 0,
            },
            _ => self.next_group(operations, positions)?,
        };
        let ayes = self.ayes & group.lanes;
        (self.at_warp, self.ayes) = (self.at_warp & !group.lanes, self.ayes & !ayes);
        if self.at_warp == 0 {
            self.unlike = 0;
        }
        if self.at_warp | self.paused == 0 {
            self.blocked_passes = 0;
        }
        Some((group, ayes))
    }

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
                // Lanes at an earlier place go first, since they may be about to join those at a later one.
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
