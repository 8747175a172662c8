//! Detects data races on a block's shared memory and on a launch's global memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering};

use gpu_rt_hal::sync::lock;

use super::history::{AccessKind, Histories, History, Record};
use super::memory_map::Location;
use super::order::{Fences, Order};
use crate::abi::Event;
use crate::fault::Fault;
use crate::trace::Trace;

/// An access that is about to be made.
pub(super) struct Access<'a> {
    pub(super) thread: u32,
    pub(super) event: Event,
    pub(super) place: Location<'a>,
    pub(super) addresses: Range<usize>,
}

/// The accesses to global memory and the fences of all blocks of a launch.
pub(super) struct GridHistory {
    size: [u32; 3],
    histories: Histories,
    fences: Fences,
    traces: Mutex<Vec<Trace>>,
}

/// A plain write that the module has reported, and may not have made yet. It is added to the
/// history only once it has been made, so that another core which finds the record also sees the
/// written value.
struct LastWrite<'a> {
    access: Access<'a>,
    record: Record,
    /// The concurrent writes that it overwrites, with each byte's address and old value. Two writes
    /// race only if a byte changes.
    covered: Vec<(Record, usize, u8)>,
}

/// The race detector of one block.
pub(super) struct Races<'a> {
    pub(super) order: Order<'a>,
    grid: &'a GridHistory,
    shared: Histories,
    /// Indices into the grid's traces.
    sites: BTreeMap<Trace, u16>,
    last_write: Option<LastWrite<'a>>,
}

impl GridHistory {
    pub(super) fn new(size: [u32; 3]) -> Self {
        Self {
            size,
            histories: Histories::new(),
            fences: Fences::default(),
            traces: Mutex::new(vec![Trace::default()]),
        }
    }

    /// Returns the index of a trace, adding it if it is new. Once the indices run out it returns 0,
    /// the empty trace.
    fn add_site(&self, trace: Trace) -> u16 {
        let mut traces = lock(&self.traces);
        let known = traces.iter().position(|known| *known == trace);
        let Ok(site) = u16::try_from(known.unwrap_or(traces.len())) else {
            return 0;
        };
        traces.extend(known.is_none().then_some(trace));
        site
    }
}

impl<'a> Races<'a> {
    pub(super) fn new(threads: usize, warp_size: usize, grid: &'a GridHistory) -> Self {
        Self {
            order: Order::new(threads, warp_size, &grid.fences),
            grid,
            shared: Histories::new(),
            sites: BTreeMap::new(),
            last_write: None,
        }
    }

    pub(super) fn begin_block(&mut self, [x, y, z]: [u32; 3]) {
        let [width, height, _] = self.grid.size;
        let row = z.wrapping_mul(height).wrapping_add(y);
        self.order
            .begin_block(row.wrapping_mul(width).wrapping_add(x));
        self.last_write = None;
    }

    pub(super) fn note_allocation(&self, addresses: &Range<usize>) {
        self.grid.histories.forget(addresses);
    }

    fn visit(&self, access: &Access<'_>, visit: impl FnMut(&mut History, Range<usize>)) {
        match access.place.is_shared() {
            true => self.shared.visit(&access.addresses, visit),
            false => self.grid.histories.visit(&access.addresses, visit),
        }
    }

    /// Returns whether nothing orders `earlier` before `access`.
    fn is_concurrent(&self, earlier: &Record, access: &Access<'_>) -> bool {
        let thread = access.thread as usize;
        if earlier.time == 0 {
            return false;
        }
        if access.place.is_shared() {
            return self.order.is_concurrent_in_block(earlier, thread, true);
        }
        // Kernels need no fence after a read or an atomic, since that access has completed by the
        // time that the thread signals another.
        use AccessKind::{Handover, Repeat, Write};
        let needs_fence = matches!(earlier.kind(), Write | Handover | Repeat);
        self.order
            .is_concurrent_in_grid(earlier, thread, needs_fence)
    }

    /// Classifies an access. A plain write counts as part of a handover (see `order.rs`) if its
    /// thread has fenced, or for global memory has polled.
    fn kind_of(&self, access: &Access<'_>) -> AccessKind {
        let (order, thread) = (&self.order, access.thread as usize);
        match access.event {
            Event::Read => AccessKind::Read,
            Event::Write if order.has_fenced(thread) => AccessKind::Handover,
            Event::Write if !access.place.is_shared() && order.has_polled(thread) => {
                AccessKind::Handover
            }
            Event::Write => AccessKind::Write,
            Event::AtomicRead | Event::VolatileRead => AccessKind::Poll,
            Event::AtomicUpdate => AccessKind::Update,
            _ => AccessKind::Swap,
        }
    }

    /// Adds an access to a history's pair of reads or of atomics. The second slot prefers a thread
    /// of another warp, since no warp operation can order that thread's access.
    fn remember(&self, [latest, second]: &mut [Record; 2], record: Record) {
        let is_near = |other: &Record| self.order.are_in_one_warp(other, &record);
        let is_same = (latest.block, latest.thread()) == (record.block, record.thread());
        let is_second_better =
            || self.order.is_recent(second) && !is_near(second) && is_near(latest);
        if !is_same && !is_second_better() {
            *second = *latest;
        }
        *latest = record;
    }

    /// Checks the pending write, which has now been made, and adds it to the history.
    pub(super) fn check_last_write(&mut self) -> Result<(), Fault> {
        let Some(last) = self.last_write.take() else {
            return Ok(());
        };
        // SAFETY: `check` requires that the bytes stay readable until this call.
        let has_changed = |&&(_, address, before): &_| unsafe { byte_at(address) } != before;
        match last.covered.iter().find(has_changed) {
            Some((earlier, ..)) => Err(self.race(&last.access, &last.record, earlier)),
            None => self.add_to_history(&last.access, last.record),
        }
    }

    /// Checks an access for races. A plain write is kept pending until `check_last_write`.
    ///
    /// # Safety
    ///
    /// The accessed bytes must stay readable until the next `check_last_write`.
    pub(super) unsafe fn check(&mut self, access: Access<'a>, trace: Trace) -> Result<(), Fault> {
        // The thread reads its own pending write, which is no race even if another thread wrote the
        // same value.
        if let Some(last) = &self.last_write
            && last.access.addresses.start <= access.addresses.start
            && access.addresses.end <= last.access.addresses.end
        {
            return Ok(());
        }
        let site = *(self.sites.entry(trace)).or_insert_with(|| self.grid.add_site(trace));
        let record = Record::new(self.order.advance(), self.order.block, access.thread, site);
        let record = record.with_kind(self.kind_of(&access));
        if access.event != Event::Write {
            return self.add_to_history(&access, record);
        }
        let mut covered = Vec::new();
        self.visit(&access, |history, addresses| {
            if history.kind_of(&record) != AccessKind::Swap
                && self.is_concurrent(&history.write, &access)
            {
                // SAFETY: these are among the accessed bytes, which the caller guarantees are
                // readable.
                covered.extend(
                    addresses.map(|address| (history.write, address, unsafe { byte_at(address) })),
                );
            }
        });
        self.last_write = Some(LastWrite {
            access,
            record,
            covered,
        });
        Ok(())
    }

    /// Compares the access with the history, and adds it.
    fn add_to_history(&mut self, access: &Access<'_>, record: Record) -> Result<(), Fault> {
        let (is_shared, mut conflict, mut is_flag) = (access.place.is_shared(), None, false);
        self.visit(access, |history, _| {
            let kind = match history.kind_of(&record) {
                AccessKind::Write | AccessKind::Handover
                    if self.is_concurrent(&history.write, access) =>
                {
                    AccessKind::Repeat
                }
                kind => kind,
            };
            let (write, reads, atomics) = (&history.write, &history.reads, &history.atomics);
            for earlier in [write, &reads[0], &reads[1], &atomics[0], &atomics[1]] {
                if earlier.time != 0
                    && conflicts(earlier.kind(), kind, is_shared)
                    && self.is_concurrent(earlier, access)
                {
                    conflict.get_or_insert(*earlier);
                }
            }
            is_flag |= history.is_flag();
            match access.event {
                Event::Write => history.write = record.with_kind(kind),
                Event::Read => self.remember(&mut history.reads, record),
                _ => self.remember(&mut history.atomics, record),
            }
        });
        // Kernels also wait for a flag with cache-hint loads such as `__ldcv`, which are plain
        // reads here.
        if is_flag && access.event == Event::Read && !is_shared {
            self.order.note_poll(access.thread as usize);
        }
        conflict.map_or(Ok(()), |earlier| Err(self.race(access, &record, &earlier)))
    }

    /// Builds the fault that reports a race between `access`, whose record is `record`, and
    /// `earlier`.
    #[cold]
    fn race(&self, access: &Access<'_>, record: &Record, earlier: &Record) -> Fault {
        let (verb, place) = (verb_of(access.event), &access.place);
        let memory = match place.is_shared() {
            true => "shared",
            false => "global",
        };
        let what = format!("has a race on {memory} memory: it {verb} {place}");
        let action = match earlier.kind() {
            AccessKind::Read | AccessKind::Poll => "read it",
            AccessKind::Write | AccessKind::Handover | AccessKind::Repeat => "wrote it",
            AccessKind::Update => "made an atomic update of it",
            AccessKind::Swap => "made an atomic or volatile write to it",
        };
        let (action, advice) = if earlier.block == record.block {
            (
                action.into(),
                "no __syncthreads() or __syncwarp() comes between the two",
            )
        } else {
            let ([width, height, _], block) = (self.grid.size, earlier.block);
            let (x, row) = (block % width, block / width);
            let (y, z) = (row % height, row / height);
            (
                format!("of block ({x}, {y}, {z}) {action}"),
                "no grid sync, or __threadfence() and atomic, comes between the two",
            )
        };
        let traces = lock(&self.grid.traces);
        let trace_of = |record: &Record| traces[usize::from(record.site)];
        Fault::at(access.thread, what, trace_of(record))
            .and(earlier.thread() as u32, action, trace_of(earlier))
            .with_advice(advice)
    }
}

/// Returns whether two kinds of access race if they are concurrent. Two plain writes are compared
/// by value instead.
fn conflicts(one: AccessKind, other: AccessKind, is_shared: bool) -> bool {
    use AccessKind::*;
    match (one, other) {
        (Write | Handover, Read) | (Read, Write | Handover) => true,
        (Write, Poll | Update | Swap) | (Poll | Update | Swap, Write) => true,
        // Kernels often read global memory plainly to avoid an atomic update, so that is allowed. A
        // plain read never conflicts with a swap, since a compare-and-swap loop starts with one.
        (Update, Read) | (Read, Update) => is_shared,
        _ => false,
    }
}

pub(super) fn verb_of(event: Event) -> &'static str {
    match event {
        Event::Read | Event::AtomicRead | Event::VolatileRead => "read",
        Event::Write | Event::VolatileWrite => "wrote",
        _ => "made an atomic update at",
    }
}

/// Reads a byte that another block may be writing.
///
/// # Safety
///
/// The address must be readable.
unsafe fn byte_at(address: usize) -> u8 {
    // SAFETY: the address is readable, and a byte needs no alignment.
    unsafe { AtomicU8::from_ptr(address as *mut u8) }.load(Ordering::Relaxed)
}
