//! The latest accesses to each piece of memory, kept only for the pages that are touched.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use gpu_rt_hal::sync::lock;

use crate::MAX_THREADS_PER_BLOCK;

const PAGE_BYTES: usize = 256;
/// Blocks on other cores seldom want the same lock.
const SHARDS: usize = 61;
/// Past this, more pages go unwatched, since running out of memory is worse than missing a race.
const MOST_BYTES: usize = 2 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Deed {
    Read,
    Write,
    /// A plain write by a thread in a handover, which may be opening a lock or resetting a counter.
    Signal,
    /// A plain write of what another thread had just written.
    Echo,
    /// An atomic or volatile read.
    Look,
    Update,
    /// An exchange, a compare-and-swap or a volatile write.
    Swap,
}

/// One access. At time 0 it is none.
#[derive(Clone, Copy, Default)]
pub(super) struct Stamp {
    pub(super) time: u64,
    pub(super) block: u32,
    /// An index into the launch's traces.
    pub(super) site: u16,
    /// Packed, since each word of memory has several stamps.
    thread_and_deed: u16,
}

/// Two of a kind are by different threads, so one is never the asker's own.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    pub(super) write: Stamp,
    pub(super) reads: [Stamp; 2],
    /// With volatile accesses.
    pub(super) atomics: [Stamp; 2],
}

/// Each page is cut into equal pieces, as large as the accesses to it allow.
pub(super) struct Histories {
    shards: [Mutex<BTreeMap<usize, Vec<History>>>; SHARDS],
    bytes: AtomicUsize,
}

impl Stamp {
    const THREADS: u16 = MAX_THREADS_PER_BLOCK as u16;

    pub(super) fn new(time: u64, block: u32, thread: u32, site: u16) -> Self {
        Self {
            time,
            block,
            site,
            thread_and_deed: thread as u16,
        }
    }

    pub(super) fn doing(mut self, deed: Deed) -> Self {
        self.thread_and_deed = self.thread() as u16 + deed as u16 * Self::THREADS;
        self
    }

    pub(super) fn thread(&self) -> usize {
        (self.thread_and_deed % Self::THREADS) as usize
    }

    pub(super) fn deed(&self) -> Deed {
        use Deed::*;
        [Read, Write, Signal, Echo, Look, Update, Swap]
            [(self.thread_and_deed / Self::THREADS) as usize]
    }
}

impl History {
    pub(super) fn is_flag(&self) -> bool {
        self.atomics[0].time != 0
    }

    /// What the access amounts to here.
    pub(super) fn deed_of(&self, stamp: &Stamp) -> Deed {
        match stamp.deed() {
            Deed::Signal if self.is_flag() => Deed::Swap,
            deed => deed,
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

    /// Shows each piece of the range, with its addresses.
    pub(super) fn visit(
        &self,
        range: &Range<usize>,
        mut visit: impl FnMut(&mut History, Range<usize>),
    ) {
        for page in pages_of(range) {
            let (base, mut shard) = (page * PAGE_BYTES, lock(&self.shards[page % SHARDS]));
            let (start, end) = (
                range.start.saturating_sub(base),
                PAGE_BYTES.min(range.end - base),
            );
            let wanted = PAGE_BYTES >> (start | end).trailing_zeros();
            let is_full = self.bytes.load(Ordering::Relaxed) > MOST_BYTES;
            if is_full && shard.get(&page).is_none_or(|pieces| pieces.len() < wanted) {
                // What it holds would be out of date.
                shard.remove(&page);
                continue;
            }
            let pieces = shard.entry(page).or_default();
            if pieces.len() < wanted {
                let more = (wanted - pieces.len()) * size_of::<History>();
                self.bytes.fetch_add(more, Ordering::Relaxed);
                *pieces = cut(pieces, wanted);
            }
            let size = PAGE_BYTES / pieces.len();
            let mut address = base + start;
            for history in &mut pieces[start / size..end / size] {
                visit(history, address..address + size);
                address += size;
            }
        }
    }

    /// For memory that has a new owner. Its neighbours in a page are forgotten too.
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

fn cut(pieces: &[History], count: usize) -> Vec<History> {
    match pieces.len() {
        0 => [History::default()].repeat(count),
        old => (0..count)
            .map(|index| pieces[index * old / count])
            .collect(),
    }
}
