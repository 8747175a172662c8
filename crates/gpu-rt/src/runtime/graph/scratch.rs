//! Memory that several graphs share for their temporary buffers.
//!
//! Each capture lays its buffers out over the whole memory, as if no other graph used it. A buffer
//! has an [`Allocation`] of its own, whose drop shows when its range is free again. But steps
//! declare that range of the shared memory instead, which orders both the steps that reuse a range
//! and the replays of different graphs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, MemoryKind, Result};

use super::Contents;
use crate::runtime::alloc::{ALIGNMENT, Allocation, CHECKED_GAP};

/// Makes sure that the first so many bytes of reserved addresses have memory behind them.
type Commit = Box<dyn Fn(usize) -> Result<()> + Send + Sync>;

/// One range of reserved addresses that gets memory as it needs it. On a device without virtual
/// memory, it is instead a list of ordinary allocations. Either is called a *chunk*.
#[derive(Default)]
pub(crate) struct ScratchMemory {
    pub(crate) chunks: Mutex<Vec<Arc<Allocation>>>,
    pub(crate) commit: Option<Commit>,
}

/// A chunk's index, and an offset in it.
type Position = (usize, usize);
/// The address and size of each buffer that is gone.
type Notices = Arc<Mutex<Vec<(usize, usize)>>>;

/// The ranges that no live buffer has.
#[derive(Default)]
struct FreeRanges {
    by_position: BTreeMap<Position, usize>,
    by_size: BTreeSet<(usize, Position)>,
}

impl FreeRanges {
    fn remove(&mut self, at: Position) -> usize {
        let bytes = self.by_position.remove(&at).unwrap_or(0);
        self.by_size.remove(&(bytes, at));
        bytes
    }

    /// Adds a range, and joins it with its neighbours.
    fn insert(&mut self, (chunk, mut offset): Position, mut bytes: usize) {
        bytes += self.remove((chunk, offset + bytes));
        let mut before = self.by_position.range((chunk, 0)..(chunk, offset));
        if let Some((&(_, start), len)) = before.next_back()
            && start + len == offset
        {
            bytes += self.remove((chunk, start));
            offset = start;
        }
        self.by_position.insert((chunk, offset), bytes);
        self.by_size.insert((bytes, (chunk, offset)));
    }

    /// Takes `bytes` from the start of the smallest range that has room.
    fn take(&mut self, bytes: usize) -> Option<Position> {
        let &(size, (chunk, offset)) = self.by_size.range((bytes, (0, 0))..).next()?;
        self.remove((chunk, offset));
        if size > bytes {
            self.insert((chunk, offset + bytes), size - bytes);
        }
        Some((chunk, offset))
    }
}

/// A buffer whose range is not free.
struct Placed {
    /// Tells its allocation from that of another capture's buffer at the same address.
    identity: *const Allocation,
    at: Position,
    is_fresh: bool,
}

/// Where one capture has put its buffers.
pub(super) struct ScratchLayout {
    pub(super) memory: Arc<ScratchMemory>,
    chunks: Vec<Arc<Allocation>>,
    free: FreeRanges,
    /// Keyed by address.
    placed: HashMap<usize, Placed>,
    notices: Notices,
    /// The notices of the buffers from before each open body, which are not read until it ends.
    outside_bodies: Vec<Notices>,
}

impl ScratchLayout {
    /// Starts a layout, inside this many bodies of loops and branches.
    pub(super) fn new(memory: Arc<ScratchMemory>, bodies: usize) -> Self {
        let mut layout = Self {
            memory,
            chunks: Vec::new(),
            free: FreeRanges::default(),
            placed: HashMap::new(),
            notices: Notices::default(),
            outside_bodies: std::iter::repeat_with(Notices::default)
                .take(bodies)
                .collect(),
        };
        layout.add_new_chunks();
        layout
    }

    fn add_new_chunks(&mut self) {
        for chunk in &lock(&self.memory.chunks)[self.chunks.len()..] {
            self.free.insert((self.chunks.len(), 0), chunk.capacity());
            self.chunks.push(Arc::clone(chunk));
        }
    }

    fn free_dropped(&mut self) {
        for (address, bytes) in std::mem::take(&mut *lock(&self.notices)) {
            if let Some(placed) = self.placed.remove(&address) {
                self.free.insert(placed.at, bytes);
            }
        }
    }

    pub(super) fn enter_body(&mut self) {
        self.free_dropped();
        self.outside_bodies.push(std::mem::take(&mut self.notices));
    }

    pub(super) fn leave_body(&mut self) {
        self.free_dropped();
        self.notices = self.outside_bodies.pop().unwrap_or_default();
    }

    /// Places a buffer. `make` allocates a new chunk, where the memory cannot grow in place.
    pub(super) fn allocate(
        &mut self,
        bytes: usize,
        is_checked: bool,
        make: impl FnOnce(usize) -> Result<Arc<Allocation>>,
    ) -> Result<Arc<Allocation>> {
        self.free_dropped();
        let capacity = bytes.next_multiple_of(ALIGNMENT);
        let span = capacity + if is_checked { CHECKED_GAP } else { 0 };
        let mut at = self.free.take(span);
        if at.is_none() && self.memory.commit.is_none() {
            let chunk = make(span)?;
            lock(&self.memory.chunks).push(chunk);
            self.add_new_chunks();
            at = self.free.take(span);
        }
        let at @ (chunk, offset) = at.ok_or_else(|| {
            let message = format!("{bytes} more bytes of scratch memory do not fit on the device");
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        if let Some(commit) = &self.memory.commit {
            commit(offset + span).inspect_err(|_| self.free.insert(at, span))?;
        }
        let (chunk, notices) = (Arc::clone(&self.chunks[chunk]), Arc::clone(&self.notices));
        let address = chunk.address() + offset;
        let buffer = Allocation::new(chunk.context(), MemoryKind::Device, (address, capacity));
        let buffer = buffer.in_scratch().released_by(move |_| {
            lock(&notices).push((address, span));
            drop(chunk);
        });
        let placed = Placed {
            identity: Arc::as_ptr(&buffer),
            at,
            is_fresh: true,
        };
        self.placed.insert(address, placed);
        Ok(buffer)
    }

    /// Turns a step's accesses to this capture's buffers into accesses to the shared memory.
    pub(super) fn translate(&mut self, contents: &mut Contents) -> Result<()> {
        self.free_dropped();
        // Only a child graph declares the shared memory itself.
        let is_chunk = |own| self.chunks.iter().any(|chunk| Arc::ptr_eq(chunk, own));
        let mut accesses = contents.owned_accesses.iter();
        if contents.steps.is_some()
            && !self.placed.is_empty()
            && accesses.any(|access| is_chunk(&access.allocation))
        {
            let message = "the graph would overwrite this capture's live buffers, which are in the \
                           same scratch memory";
            return Err(Error::new(ErrorKind::Capture, message));
        }
        for access in &mut contents.owned_accesses {
            let own = &access.allocation;
            let placed = self.placed.get_mut(&own.address());
            if let Some(placed) = placed.filter(|placed| placed.identity == Arc::as_ptr(own)) {
                let (chunk, offset) = placed.at;
                let shifted = |range: &Range<usize>| offset + range.start..offset + range.end;
                let is_fresh = std::mem::take(&mut placed.is_fresh);
                access.fresh = is_fresh.then(|| shifted(&(0..own.capacity())));
                access.range = shifted(&access.range);
                access.allocation = Arc::clone(&self.chunks[chunk]);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_never_overlap_and_join_again() {
        let (mut random, mut free) = (fastrand::Rng::with_seed(1), FreeRanges::default());
        (0..2).for_each(|chunk| free.insert((chunk, 0), 1000));
        let mut taken = Vec::<(Position, usize)>::new();
        for _ in 0..5000 {
            let bytes = random.usize(1..100);
            if let Some(at) = free.take(bytes) {
                let is_apart = |&(other, len): &(Position, usize)| {
                    other.0 != at.0 || other.1 + len <= at.1 || at.1 + bytes <= other.1
                };
                assert!(at.1 + bytes <= 1000 && taken.iter().all(is_apart));
                taken.push((at, bytes));
            } else {
                let (at, bytes) = taken.swap_remove(random.usize(..taken.len()));
                free.insert(at, bytes);
            }
        }
        taken.iter().for_each(|&(at, bytes)| free.insert(at, bytes));
        assert!(
            free.by_size
                .into_iter()
                .eq([(1000, (0, 0)), (1000, (1, 0))])
        );
    }
}
