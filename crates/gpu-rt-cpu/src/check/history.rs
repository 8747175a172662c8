//! The latest accesses to each piece of memory, kept only for the pages that are touched.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use gpu_rt_hal::sync::lock;

use crate::limits::MAX_THREADS_PER_BLOCK;

const PAGE_BYTES: usize = 256;
/// The pages are spread over this many locks, so that cores seldom contend.
const SHARDS: usize = 61;
/// Once the histories take this much memory, further pages are not tracked. Missing a race is
/// better than running out of memory.
const MAX_BYTES: usize = 2 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AccessKind {
    Read,
    Write,
    /// A plain write by a thread that takes part in a handover, which `order.rs` defines. It may be
    /// releasing a lock or resetting a counter.
    Handover,
    /// A plain write of the value that another thread has just written.
    Repeat,
    /// An atomic or volatile read.
    Poll,
    /// An atomic read-modify-write that is not a swap.
    Update,
    /// An exchange, a compare-and-swap or a volatile write.
    Swap,
}

/// One past access. A time of 0 means that there was none.
#[derive(Clone, Copy, Default)]
pub(super) struct Record {
    pub(super) time: u64,
    pub(super) block: u32,
    /// Where in the kernel the access was made, as an index into the launch's stack traces.
    pub(super) site: u16,
    /// The thread's rank and the kind of access, packed because each word of memory has several
    /// records.
    thread_and_kind: u16,
}

/// The latest accesses to one piece of memory. The two records in `reads`, and the two in
/// `atomics`, are by different threads, so at least one is not by the thread being checked.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    pub(super) write: Record,
    pub(super) reads: [Record; 2],
    /// Atomic and volatile accesses.
    pub(super) atomics: [Record; 2],
}

/// The histories of a set of pages. Each page is split into equal pieces, as large as the accesses
/// to it allow.
pub(super) struct Histories {
    shards: [Mutex<BTreeMap<usize, Vec<History>>>; SHARDS],
    bytes: AtomicUsize,
}

impl Record {
    const THREADS: u16 = MAX_THREADS_PER_BLOCK as u16;

    pub(super) fn new(time: u64, block: u32, thread: u32, site: u16) -> Self {
        Self {
            time,
            block,
            site,
            thread_and_kind: thread as u16,
        }
    }

    pub(super) fn with_kind(mut self, kind: AccessKind) -> Self {
        self.thread_and_kind = self.thread() as u16 + kind as u16 * Self::THREADS;
        self
    }

    pub(super) fn thread(&self) -> usize {
        (self.thread_and_kind % Self::THREADS) as usize
    }

    pub(super) fn kind(&self) -> AccessKind {
        use AccessKind::*;
        [Read, Write, Handover, Repeat, Poll, Update, Swap]
            [(self.thread_and_kind / Self::THREADS) as usize]
    }
}

impl History {
    /// Returns whether the memory has had an atomic or volatile access, and so may be a flag or a
    /// lock.
    pub(super) fn is_flag(&self) -> bool {
        self.atomics[0].time != 0
    }

    /// Returns the kind that an access counts as here. A handover write to a flag counts as a swap.
    pub(super) fn kind_of(&self, record: &Record) -> AccessKind {
        match record.kind() {
            AccessKind::Handover if self.is_flag() => AccessKind::Swap,
            kind => kind,
        }
    }
}

impl Histories {
    pub(super) fn new() -> Self {
        Self {
            shards: std::array::from_fn(|_| Mutex::default()),
            bytes: AtomicUsize::new(0),
        }
    }

    /// Calls `visit` with the history and the addresses of each piece of the range.
    pub(super) fn visit(
        &self,
        range: &Range<usize>,
        mut visit: impl FnMut(&mut History, Range<usize>),
    ) {
        for page in pages_of(range) {
            let (base, mut shard) = (page * PAGE_BYTES, lock(&self.shards[page % SHARDS]));
            let start = range.start.saturating_sub(base);
            let end = PAGE_BYTES.min(range.end - base);
            // The number of pieces that the page needs for both ends of the access to lie between
            // pieces.
            let wanted = PAGE_BYTES >> (start | end).trailing_zeros();
            let is_full = self.bytes.load(Ordering::Relaxed) > MAX_BYTES;
            if is_full && shard.get(&page).is_none_or(|pieces| pieces.len() < wanted) {
                // The page's history would miss this access, so drop it.
                shard.remove(&page);
                continue;
            }
            let pieces = shard.entry(page).or_default();
            if pieces.len() < wanted {
                let more = (wanted - pieces.len()) * size_of::<History>();
                self.bytes.fetch_add(more, Ordering::Relaxed);
                *pieces = split(pieces, wanted);
            }
            let size = PAGE_BYTES / pieces.len();
            let mut address = base + start;
            for history in &mut pieces[start / size..end / size] {
                visit(history, address..address + size);
                address += size;
            }
        }
    }

    /// Forgets the accesses to newly allocated memory, and to the rest of its pages.
    pub(super) fn forget(&self, range: &Range<usize>) {
        for page in pages_of(range) {
            if let Some(pieces) = lock(&self.shards[page % SHARDS]).remove(&page) {
                self.bytes
                    .fetch_sub(size_of_val(&pieces[..]), Ordering::Relaxed);
            }
        }
    }
}

fn pages_of(range: &Range<usize>) -> Range<usize> {
    range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES)
}

/// Splits a page's pieces into `count` smaller ones, each with a copy of its history.
fn split(pieces: &[History], count: usize) -> Vec<History> {
    match pieces.len() {
        0 => [History::default()].repeat(count),
        old => (0..count)
            .map(|index| pieces[index * old / count])
            .collect(),
    }
}
