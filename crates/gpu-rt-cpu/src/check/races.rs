//! Races, on a block's shared memory and on a launch's global memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering};

use gpu_rt_hal::sync::lock;

use super::history::{Deed, Histories, History, Stamp};
use super::order::{Fences, Order};
use super::places::Place;
use crate::abi::Event;
use crate::fault::Fault;
use crate::trace::Trace;

/// An access that is about to be made.
pub(super) struct Touch<'a> {
    pub(super) thread: u32,
    pub(super) event: Event,
    pub(super) place: Place<'a>,
    pub(super) addresses: Range<usize>,
}

/// What all blocks of a launch have done.
pub(super) struct GridRecord {
    size: [u32; 3],
    histories: Histories,
    fences: Fences,
    traces: Mutex<Vec<Trace>>,
}

/// It enters the history only once it is made, so that another core which finds it there finds its value too.
struct LastWrite<'a> {
    touch: Touch<'a>,
    stamp: Stamp,
    /// Other threads' writes under it, with each byte's address and value. It is a race only if one changes.
    covered: Vec<(Stamp, usize, u8)>,
}

pub(super) struct Races<'a> {
    pub(super) order: Order<'a>,
    grid: &'a GridRecord,
    shared: Histories,
    /// Indices into the grid's traces.
    sites: BTreeMap<Trace, u16>,
    last_write: Option<LastWrite<'a>>,
}

impl GridRecord {
    pub(super) fn new(size: [u32; 3]) -> Self {
        Self {
            size,
            histories: Histories::new(),
            fences: Fences::default(),
            traces: Mutex::new(vec![Trace::default()]),
        }
    }

    /// The first trace, which is empty, stands for those that cannot be numbered.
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
    pub(super) fn new(threads: usize, warp_size: usize, grid: &'a GridRecord) -> Self {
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

    fn visit(&self, touch: &Touch<'_>, visit: impl FnMut(&mut History, Range<usize>)) {
        match touch.place.is_shared() {
            true => self.shared.visit(&touch.addresses, visit),
            false => self.grid.histories.visit(&touch.addresses, visit),
        }
    }

    fn is_concurrent(&self, earlier: &Stamp, touch: &Touch<'_>) -> bool {
        let thread = touch.thread as usize;
        if earlier.time == 0 {
            return false;
        }
        if touch.place.is_shared() {
            return self.order.is_concurrent_in_block(earlier, thread, true);
        }
        // Kernels make no fence for a read or an atomic, which is over by the time that they signal.
        let needs_fence = matches!(earlier.deed(), Deed::Write | Deed::Signal | Deed::Echo);
        self.order
            .is_concurrent_in_grid(earlier, thread, needs_fence)
    }

    fn deed_of(&self, touch: &Touch<'_>) -> Deed {
        let (order, thread) = (&self.order, touch.thread as usize);
        match touch.event {
            Event::Read => Deed::Read,
            Event::Write if order.has_fenced(thread) => Deed::Signal,
            Event::Write if !touch.place.is_shared() && order.has_looked(thread) => Deed::Signal,
            Event::Write => Deed::Write,
            Event::AtomicRead | Event::VolatileRead => Deed::Look,
            Event::AtomicUpdate => Deed::Update,
            _ => Deed::Swap,
        }
    }

    /// A thread of another warp is the better second, since no warp operation can order it.
    fn remember(&self, [latest, second]: &mut [Stamp; 2], stamp: Stamp) {
        let is_near = |other: &Stamp| self.order.are_in_one_warp(other, &stamp);
        let is_same = (latest.block, latest.thread()) == (stamp.block, stamp.thread());
        let is_second_better =
            || self.order.is_recent(second) && !is_near(second) && is_near(latest);
        if !is_same && !is_second_better() {
            *second = *latest;
        }
        *latest = stamp;
    }

    pub(super) fn judge_last_write(&mut self) -> Result<(), Fault> {
        let Some(LastWrite {
            touch,
            stamp,
            covered,
        }) = self.last_write.take()
        else {
            return Ok(());
        };
        // SAFETY: `judge`'s caller vouched for the bytes.
        let changed =
            (covered.iter()).find(|&&(_, address, before)| unsafe { byte_at(address) } != before);
        if let Some((earlier, ..)) = changed {
            return Err(self.race(&touch, &stamp, earlier));
        }
        self.enter(&touch, stamp)
    }

    /// # Safety
    ///
    /// The touched bytes can be read, until the last write is next judged.
    pub(super) unsafe fn judge(&mut self, touch: Touch<'a>, trace: Trace) -> Result<(), Fault> {
        // It reads its own write, whoever else has made the same.
        if let Some(LastWrite {
            touch: Touch { addresses, .. },
            ..
        }) = &self.last_write
            && addresses.start <= touch.addresses.start
            && touch.addresses.end <= addresses.end
        {
            return Ok(());
        }
        let site = *self
            .sites
            .entry(trace)
            .or_insert_with(|| self.grid.add_site(trace));
        let stamp = Stamp::new(self.order.tick(), self.order.block, touch.thread, site);
        let stamp = stamp.doing(self.deed_of(&touch));
        if touch.event != Event::Write {
            return self.enter(&touch, stamp);
        }
        let mut covered = Vec::new();
        self.visit(&touch, |history, addresses| {
            if history.deed_of(&stamp) != Deed::Swap && self.is_concurrent(&history.write, &touch) {
                // SAFETY: the caller vouches for the bytes.
                covered.extend(
                    addresses.map(|address| (history.write, address, unsafe { byte_at(address) })),
                );
            }
        });
        self.last_write = Some(LastWrite {
            touch,
            stamp,
            covered,
        });
        Ok(())
    }

    /// Compares the access with the history, and adds it.
    fn enter(&mut self, touch: &Touch<'_>, stamp: Stamp) -> Result<(), Fault> {
        let (is_shared, mut conflict, mut is_flag) = (touch.place.is_shared(), None, false);
        self.visit(touch, |history, _| {
            let deed = match history.deed_of(&stamp) {
                Deed::Write | Deed::Signal if self.is_concurrent(&history.write, touch) => {
                    Deed::Echo
                }
                deed => deed,
            };
            let History {
                write,
                reads,
                atomics,
            } = &*history;
            for earlier in [write, &reads[0], &reads[1], &atomics[0], &atomics[1]] {
                if earlier.time != 0
                    && conflicts(earlier.deed(), deed, is_shared)
                    && self.is_concurrent(earlier, touch)
                {
                    conflict.get_or_insert(*earlier);
                }
            }
            is_flag |= history.is_flag();
            match touch.event {
                Event::Write => history.write = stamp.doing(deed),
                Event::Read => self.remember(&mut history.reads, stamp),
                _ => self.remember(&mut history.atomics, stamp),
            }
        });
        // Kernels also wait for a flag with `__ldcv` and its like, which are plain reads here.
        if is_flag && touch.event == Event::Read && !is_shared {
            self.order.note_look(touch.thread as usize);
        }
        conflict.map_or(Ok(()), |earlier| Err(self.race(touch, &stamp, &earlier)))
    }

    #[cold]
    fn race(&self, touch: &Touch<'_>, stamp: &Stamp, earlier: &Stamp) -> Fault {
        let memory = if touch.place.is_shared() {
            "shared"
        } else {
            "global"
        };
        let what = format!(
            "has a race on {memory} memory: it {} {}",
            verb_of(touch.event),
            touch.place
        );
        let deed = match earlier.deed() {
            Deed::Read | Deed::Look => "read it",
            Deed::Write | Deed::Signal | Deed::Echo => "wrote it",
            Deed::Update => "made an atomic update of it",
            Deed::Swap => "made an atomic or volatile write to it",
        };
        let (deed, advice) = if earlier.block == stamp.block {
            (
                deed.into(),
                "no __syncthreads() or __syncwarp() comes between the two",
            )
        } else {
            let ([width, height, _], block) = (self.grid.size, earlier.block);
            let (x, y, z) = (
                block % width,
                block / width % height,
                block / width / height,
            );
            (
                format!("of block ({x}, {y}, {z}) {deed}"),
                "no grid sync, or __threadfence() and atomic, comes between the two",
            )
        };
        let traces = lock(&self.grid.traces);
        Fault::at(touch.thread, what, traces[usize::from(stamp.site)])
            .and(
                earlier.thread() as u32,
                deed,
                traces[usize::from(earlier.site)],
            )
            .advising(advice)
    }
}

/// Whether the two are a race if they are concurrent. Two plain writes are judged by their values.
fn conflicts(one: Deed, other: Deed, is_shared: bool) -> bool {
    use Deed::*;
    match (one, other) {
        (Write | Signal, Read) | (Read, Write | Signal) => true,
        (Write, Look | Update | Swap) | (Look | Update | Swap, Write) => true,
        // Kernels peek at global memory to spare an atomic. A loop around a swap starts with a peek anywhere.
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

/// # Safety
///
/// It can be read.
unsafe fn byte_at(address: usize) -> u8 {
    // SAFETY: the caller vouches for it. Another block may be writing it.
    unsafe { AtomicU8::from_ptr(address as *mut u8) }.load(Ordering::Relaxed)
}
