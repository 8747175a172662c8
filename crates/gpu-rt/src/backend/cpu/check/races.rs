//! Races on shared memory.
//!
//! A block's threads take turns, so one clock stamps all that they do. Two accesses race if no barrier,
//! warp operation or lock came between them, whichever order they happened to have here.

use std::collections::BTreeMap;
use std::ops::Range;

use super::layout::Named;
use crate::backend::cpu::abi::Event;
use crate::backend::cpu::fault::Fault;
use crate::backend::cpu::lanes::each_lane;
use crate::backend::cpu::trace::Trace;

/// An access to shared memory that is about to be made.
pub(super) struct Touch<'a> {
    pub(super) thread: u32,
    pub(super) event: Event,
    pub(super) array: &'a Named,
    pub(super) offset: usize,
    pub(super) address: usize,
    pub(super) bytes: usize,
}

#[derive(Clone, Copy, Default)]
struct Stamp {
    time: u64,
    /// An index into `Races::traces`.
    site: u32,
    thread: u16,
    is_swap: bool,
}

/// One byte's latest accesses. Two of a kind are by different threads, so one is never the asker's own.
#[derive(Clone, Copy, Default)]
struct History {
    write: Stamp,
    reads: [Stamp; 2],
    atomics: [Stamp; 2],
}

/// A write over another thread's. It is a race only if it turns out to change the value.
struct Overwrite {
    address: usize,
    before: Vec<u8>,
    fault: Fault,
}

/// What each thread is known to follow.
struct Order {
    warp_size: usize,
    barrier: u64,
    /// For each thread, and each lane of its warp, the time up to which that lane's accesses precede it.
    lanes: Vec<u64>,
    /// When each thread last published its writes, and last looked for another's.
    released: Vec<u64>,
    acquired: Vec<u64>,
}

pub(super) struct Races {
    now: u64,
    order: Order,
    /// By where the array starts.
    histories: BTreeMap<usize, Vec<History>>,
    traces: Vec<Trace>,
    sites: BTreeMap<Trace, u32>,
    overwrite: Option<Overwrite>,
}

impl Order {
    fn is_concurrent(&self, earlier: &Stamp, thread: usize) -> bool {
        let (other, size) = (usize::from(earlier.thread), self.warp_size);
        earlier.time > self.barrier
            && other != thread
            && (other / size != thread / size
                || earlier.time > self.lanes[thread * size + other % size])
            && earlier.time > self.released[other].min(self.acquired[thread])
    }

    /// A thread of another warp is the better second, since no warp operation can order it.
    fn remember(&self, [latest, second]: &mut [Stamp; 2], stamp: Stamp) {
        let is_near = |other: &Stamp| {
            usize::from(other.thread) / self.warp_size == usize::from(stamp.thread) / self.warp_size
        };
        let is_second_better = second.time > self.barrier && !is_near(second) && is_near(latest);
        if latest.thread != stamp.thread && !is_second_better {
            *second = *latest;
        }
        *latest = stamp;
    }
}

impl Races {
    pub(super) fn new(threads: usize, warp_size: usize) -> Self {
        Self {
            now: 0,
            order: Order {
                warp_size,
                barrier: 0,
                lanes: vec![0; threads * warp_size],
                released: vec![0; threads],
                acquired: vec![0; threads],
            },
            histories: BTreeMap::new(),
            traces: Vec::new(),
            sites: BTreeMap::new(),
            overwrite: None,
        }
    }

    pub(super) fn pass_barrier(&mut self) {
        self.order.barrier = self.now;
    }

    /// The group's lanes now follow each other, and whatever any of them followed.
    pub(super) fn pass_warp(&mut self, first: usize, group: u64) {
        let size = self.order.warp_size;
        if self.now == self.order.barrier {
            return;
        }
        let row = |lane: u32| (first + lane as usize) * size..(first + lane as usize + 1) * size;
        let mut known = [0; 64];
        for lane in each_lane(group) {
            let theirs = &self.order.lanes[row(lane)];
            known
                .iter_mut()
                .zip(theirs)
                .for_each(|(known, &time)| *known = time.max(*known));
            known[lane as usize] = self.now;
        }
        each_lane(group)
            .for_each(|lane| self.order.lanes[row(lane)].copy_from_slice(&known[..size]));
    }

    /// A fence publishes, and any atomic may see what was published. That is how locks work.
    pub(super) fn note_synchronisation(&mut self, thread: u32, event: Event) {
        if event == Event::Fence {
            self.order.released[thread as usize] = self.now;
        }
        if matches!(
            event,
            Event::AtomicRead | Event::AtomicUpdate | Event::AtomicSwap
        ) {
            self.order.acquired[thread as usize] = self.now;
        }
    }

    pub(super) fn judge_last_write(&mut self) -> Result<(), Fault> {
        let Some(write) = self.overwrite.take() else {
            return Ok(());
        };
        // SAFETY: `judge`'s caller vouched for the bytes.
        let after = unsafe { bytes_at(write.address, write.before.len()) };
        (after == write.before).then_some(()).ok_or(write.fault)
    }

    /// # Safety
    ///
    /// The touched bytes can be read, for as long as `self` lives.
    pub(super) unsafe fn judge(&mut self, touch: &Touch<'_>, trace: Trace) -> Result<(), Fault> {
        // A copy announces its write, then its read, and only then makes both.
        if touch.event != Event::Read {
            self.judge_last_write()?;
        }
        let site = *self.sites.entry(trace).or_insert_with(|| {
            self.traces.push(trace);
            self.traces.len() as u32 - 1
        });
        self.now += 1;
        let stamp = Stamp {
            time: self.now,
            site,
            thread: touch.thread as u16,
            is_swap: touch.event == Event::AtomicSwap,
        };
        let Range { start, end } = touch.array.range;
        let histories = self
            .histories
            .entry(start)
            .or_insert_with(|| vec![History::default(); end - start]);
        let is_concurrent =
            |earlier: &&Stamp| self.order.is_concurrent(earlier, touch.thread as usize);
        let race = |(earlier, deed): (&Stamp, &str)| {
            let verb = match touch.event {
                Event::Read | Event::AtomicRead => "read",
                Event::Write => "wrote",
                _ => "made an atomic update at",
            };
            let what = format!(
                "has a race on shared memory: it {verb} offset {} of `{}`",
                touch.offset, touch.array.name
            );
            Fault::at(touch.thread, what, trace)
                .and(
                    earlier.thread.into(),
                    deed,
                    self.traces[earlier.site as usize],
                )
                .advising("no __syncthreads() or __syncwarp() comes between the two")
        };
        for history in &mut histories[touch.offset..][..touch.bytes] {
            let write = Some(&history.write)
                .filter(is_concurrent)
                .map(|stamp| (stamp, "wrote it"));
            let read = || {
                history
                    .reads
                    .iter()
                    .find(is_concurrent)
                    .map(|stamp| (stamp, "read it"))
            };
            // A loop around compare-and-swap starts with a plain read, so the two do not conflict.
            let atomic = |counts_swaps: bool| {
                let mut atomics = history
                    .atomics
                    .iter()
                    .filter(|stamp| counts_swaps || !stamp.is_swap);
                atomics
                    .find(is_concurrent)
                    .map(|stamp| (stamp, "made an atomic update of it"))
            };
            let conflict = match (touch.event, write) {
                (Event::Write, Some(write)) => {
                    self.overwrite.get_or_insert_with(|| Overwrite {
                        address: touch.address,
                        // SAFETY: the caller vouches for the bytes.
                        before: unsafe { bytes_at(touch.address, touch.bytes) }.to_vec(),
                        fault: race(write),
                    });
                    atomic(true)
                }
                (Event::Write, None) => read().or_else(|| atomic(true)),
                (Event::Read, _) => write.or_else(|| atomic(false)),
                (Event::AtomicUpdate, _) => write.or_else(read),
                _ => write,
            };
            if let Some(conflict) = conflict {
                return Err(race(conflict));
            }
            match touch.event {
                Event::Write => history.write = stamp,
                Event::Read => self.order.remember(&mut history.reads, stamp),
                Event::AtomicRead => {}
                _ => self.order.remember(&mut history.atomics, stamp),
            }
        }
        Ok(())
    }
}

/// # Safety
///
/// They can be read, and do not change while the result lives.
unsafe fn bytes_at<'a>(address: usize, bytes: usize) -> &'a [u8] {
    // SAFETY: the caller's promise is the one needed.
    unsafe { std::slice::from_raw_parts(address as *const u8, bytes) }
}
