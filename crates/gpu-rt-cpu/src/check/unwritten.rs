//! Memory that nothing has written yet.
//!
//! It is filled with poison, and each write that the backend sees is noted. Others, such as the C
//! library's or a foreign library's, show by the poison being gone.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use gpu_rt_hal::sync::lock;

/// A NaN in floats of every size from 16 bits up, and not one that arithmetic gives.
const POISON: [u8; 4] = 0x7ff5_ffc9_u32.to_ne_bytes();
/// A read is judged along with the rest of its line, so that data is not taken for poison by chance.
const LINE_BYTES: usize = u16::BITS as usize;

/// Devices' memory that was poisoned, by address. No two overlap.
static POISONED: Mutex<BTreeMap<usize, Arc<Unwritten>>> = Mutex::new(BTreeMap::new());

pub(super) struct Unwritten {
    pub(super) range: Range<usize>,
    /// For each line, a bit for each byte that has been written.
    written: Box<[AtomicU16]>,
    /// Whether foreign work has run since, which may have written a byte or two that look like poison.
    is_exposed: AtomicBool,
    ordinal: usize,
}

impl Unwritten {
    /// # Safety
    ///
    /// The memory can be written, and nothing else is using it.
    pub(super) unsafe fn poison(range: Range<usize>, ordinal: usize) -> Self {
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
        // As plain numbers, which come zeroed from the system.
        let lines = vec![0_u16; bytes.div_ceil(LINE_BYTES)].into_boxed_slice();
        Self {
            range,
            // SAFETY: the two types have one layout.
            written: unsafe { Box::from_raw(Box::into_raw(lines) as *mut [AtomicU16]) },
            is_exposed: AtomicBool::new(false),
            ordinal,
        }
    }

    /// Each line that the addresses touch, with a bit for each of its bytes that they do.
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

    pub(super) fn note_write(&self, addresses: &Range<usize>) {
        for (line, bits) in self.lines(addresses) {
            self.written[line].fetch_or(bits, Relaxed);
        }
    }

    /// Whether none of the bytes was written. A copy of a struct with padding reads some that were not.
    ///
    /// # Safety
    ///
    /// Those of the addresses that are in this memory are not none, and it is still allocated.
    pub(super) unsafe fn covers(&self, addresses: &Range<usize>) -> bool {
        let is_untouched = |(line, bits): (usize, u16)| {
            let (written, start) = (
                self.written[line].load(Relaxed),
                self.range.start + line * LINE_BYTES,
            );
            written & bits == 0
                && (0..LINE_BYTES.min(self.range.end - start)).all(|index| {
                    // SAFETY: the byte is in the memory. Another block may be writing it.
                    let byte = unsafe { AtomicU8::from_ptr((start + index) as *mut u8) };
                    written >> index & 1 != 0 || byte.load(Relaxed) == POISON[index % POISON.len()]
                })
        };
        addresses.end <= self.range.end
            && self.lines(addresses).all(is_untouched)
            && (addresses.len() >= POISON.len() || !self.is_exposed.load(Relaxed))
    }
}

/// The one that holds the address, in a list that is in order of address.
pub(super) fn holding(list: &[Arc<Unwritten>], address: usize) -> Option<&Unwritten> {
    let before = &list[..list.partition_point(|memory| memory.range.start <= address)];
    let memory = before.last()?;
    (address < memory.range.end).then_some(memory)
}

pub(super) fn overlapping(addresses: &Range<usize>) -> Vec<Arc<Unwritten>> {
    let poisoned = lock(&POISONED);
    let before = poisoned
        .range(..addresses.end)
        .rev()
        .map(|(_, memory)| memory);
    before
        .take_while(|memory| memory.range.end > addresses.start)
        .cloned()
        .collect()
}

/// For memory that is freed, or is about to be poisoned anew.
pub(crate) fn forget(addresses: &Range<usize>) {
    for memory in overlapping(addresses) {
        lock(&POISONED).remove(&memory.range.start);
    }
}

/// # Safety
///
/// As for [`Unwritten::poison`].
pub(crate) unsafe fn poison(addresses: Range<usize>, ordinal: usize) {
    forget(&addresses);
    // SAFETY: the caller's promise is the one needed.
    let memory = Arc::new(unsafe { Unwritten::poison(addresses, ordinal) });
    lock(&POISONED).insert(memory.range.start, memory);
}

/// For a copy or a fill.
pub(crate) fn note_write(addresses: &Range<usize>) {
    for memory in overlapping(addresses) {
        if addresses.start <= memory.range.start && memory.range.end <= addresses.end {
            lock(&POISONED).remove(&memory.range.start);
        } else {
            memory.note_write(addresses);
        }
    }
}

pub(crate) fn note_foreign_work(ordinal: usize) {
    for memory in lock(&POISONED)
        .values()
        .filter(|memory| memory.ordinal == ordinal)
    {
        memory.is_exposed.store(true, Relaxed);
    }
}
