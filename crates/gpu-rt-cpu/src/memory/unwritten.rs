//! Tracks the memory of checked devices that nothing has written yet.
//!
//! New memory is filled with a *poison* pattern, and each write that the backend sees is recorded.
//! A write that it does not see, by the C library or by *foreign work* (Rust code that a program
//! queues on a stream), is recognised because the poison is gone.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use gpu_rt_hal::sync::lock;

/// This pattern is a NaN in floats of every size from 16 bits up, and is not a NaN that arithmetic
/// produces.
const POISON: [u8; 4] = 0x7ff5_ffc9_u32.to_ne_bytes();
/// Memory is tracked in *lines* of this size. A read counts as uninitialised only if the other
/// unwritten bytes of its line still hold poison too, so that real data is not mistaken for poison.
const LINE_BYTES: usize = u16::BITS as usize;

/// The poisoned device memory, by address. No two ranges overlap.
static POISONED: Mutex<BTreeMap<usize, Arc<Unwritten>>> = Mutex::new(BTreeMap::new());

/// A poisoned range of memory, and which of its bytes have been written since.
pub(crate) struct Unwritten {
    pub(crate) range: Range<usize>,
    /// For each line, a bit for each byte that has been written.
    written: Box<[AtomicU16]>,
    /// Whether foreign work has run since the poisoning. It may have written a byte or two that
    /// happen to equal the poison.
    has_seen_foreign_work: AtomicBool,
    ordinal: usize,
}

impl Unwritten {
    /// Fills the memory with poison, and starts to track it.
    ///
    /// # Safety
    ///
    /// The memory must be writable, and nothing else may be using it.
    pub(crate) unsafe fn poison(range: Range<usize>, ordinal: usize) -> Self {
        let (start, bytes) = (range.start as *mut u8, range.len());
        let mut filled = bytes.min(POISON.len());
        // SAFETY: each copy ends within the memory, and starts past what it copies.
        unsafe {
            start.copy_from_nonoverlapping(POISON.as_ptr(), filled);
            while filled < bytes {
                let more = filled.min(bytes - filled);
                start.add(filled).copy_from_nonoverlapping(start, more);
                filled += more;
            }
        }
        // Allocated as plain integers, which the system can supply already zeroed.
        let lines = vec![0_u16; bytes.div_ceil(LINE_BYTES)].into_boxed_slice();
        Self {
            range,
            // SAFETY: `AtomicU16` has the size, alignment and valid values of `u16`.
            written: unsafe { Box::from_raw(Box::into_raw(lines) as *mut [AtomicU16]) },
            has_seen_foreign_work: AtomicBool::new(false),
            ordinal,
        }
    }

    /// Returns the index of each line that the addresses overlap, with a mask of the bytes that
    /// they cover.
    fn lines(&self, addresses: &Range<usize>) -> impl Iterator<Item = (usize, u16)> {
        let Range { start, end } = self.range;
        let offset = |address: usize| address.clamp(start, end) - start;
        let (first, last) = (offset(addresses.start), offset(addresses.end));
        (first / LINE_BYTES..last.div_ceil(LINE_BYTES)).map(move |line| {
            let below =
                |at: usize| (1_u32 << at.saturating_sub(line * LINE_BYTES).min(LINE_BYTES)) - 1;
            (line, (below(last) & !below(first)) as u16)
        })
    }

    pub(crate) fn note_write(&self, addresses: &Range<usize>) {
        for (line, bits) in self.lines(addresses) {
            self.written[line].fetch_or(bits, Relaxed);
        }
    }

    /// Returns whether none of the bytes has been written. Reading some unwritten bytes is allowed,
    /// since a copy of a struct with padding does so.
    ///
    /// # Safety
    ///
    /// The addresses must overlap this memory, which must still be allocated.
    pub(crate) unsafe fn is_unwritten(&self, addresses: &Range<usize>) -> bool {
        let is_untouched = |(line, bits): (usize, u16)| {
            let written = self.written[line].load(Relaxed);
            let start = self.range.start + line * LINE_BYTES;
            written & bits == 0
                && (0..LINE_BYTES.min(self.range.end - start)).all(|index| {
                    // SAFETY: the byte is in this memory, which is allocated. The read is atomic
                    // because another block may be writing it.
                    let byte = unsafe { AtomicU8::from_ptr((start + index) as *mut u8) };
                    written >> index & 1 != 0 || byte.load(Relaxed) == POISON[index % POISON.len()]
                })
        };
        addresses.end <= self.range.end
            && self.lines(addresses).all(is_untouched)
            && (addresses.len() >= POISON.len() || !self.has_seen_foreign_work.load(Relaxed))
    }
}

/// Returns the entry that contains the address, from a list in address order.
pub(crate) fn find_containing(list: &[Arc<Unwritten>], address: usize) -> Option<&Unwritten> {
    let before = &list[..list.partition_point(|memory| memory.range.start <= address)];
    let memory = before.last()?;
    (address < memory.range.end).then_some(memory)
}

/// Returns the poisoned device memory that overlaps the addresses.
pub(crate) fn overlapping(addresses: &Range<usize>) -> Vec<Arc<Unwritten>> {
    let poisoned = lock(&POISONED);
    let before = poisoned.range(..addresses.end).rev();
    let found = before.take_while(|(_, memory)| memory.range.end > addresses.start);
    found.map(|(_, memory)| Arc::clone(memory)).collect()
}

/// Stops tracking memory that is freed, or is about to be poisoned again.
pub(crate) fn forget(addresses: &Range<usize>) {
    for memory in overlapping(addresses) {
        lock(&POISONED).remove(&memory.range.start);
    }
}

/// Poisons device memory, and tracks it until it is wholly written or freed.
///
/// # Safety
///
/// The memory must be writable, and nothing else may be using it.
pub(crate) unsafe fn poison(addresses: Range<usize>, ordinal: usize) {
    forget(&addresses);
    // SAFETY: the caller guarantees that the memory is writable and has no other user.
    let memory = Arc::new(unsafe { Unwritten::poison(addresses, ordinal) });
    lock(&POISONED).insert(memory.range.start, memory);
}

/// Records a write by a copy or a fill.
pub(crate) fn note_write(addresses: &Range<usize>) {
    for memory in overlapping(addresses) {
        if addresses.start <= memory.range.start && memory.range.end <= addresses.end {
            lock(&POISONED).remove(&memory.range.start);
        } else {
            memory.note_write(addresses);
        }
    }
}

/// Records that code which the backend cannot observe may have written the device's memory.
pub(crate) fn note_foreign_work(ordinal: usize) {
    for memory in lock(&POISONED)
        .values()
        .filter(|memory| memory.ordinal == ordinal)
    {
        memory.has_seen_foreign_work.store(true, Relaxed);
    }
}
