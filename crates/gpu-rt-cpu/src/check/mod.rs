//! Checked mode: judging each thing that an instrumented kernel is about to do.

mod history;
mod layout;
mod order;
mod places;
mod races;
pub(super) mod unwritten;

use std::sync::Arc;

use gpu_rt_hal::backend::{Geometry, Reach};

use super::abi::{Block, Event, Frames};
use super::device::CpuDevice;
use super::fault::Fault;
use super::lanes::each_lane;
use super::trace::Trace;
pub(super) use layout::Layout;
use places::{Memory, Places};
use races::{GridRecord, Races, Touch, verb_of};
use unwritten::Unwritten;

/// What the checkers of one launch share.
pub(super) struct CheckedLaunch<'a> {
    places: Places<'a>,
    record: GridRecord,
    threads: usize,
    device: &'a CpuDevice,
}

/// It follows one block at a time.
pub(super) struct Checker<'a> {
    places: &'a Places<'a>,
    races: Races<'a>,
    device: &'a CpuDevice,
    warp_size: u32,
    /// The block's shared arrays in order of address, once its first thread has begun.
    shared: Option<Vec<Arc<Unwritten>>>,
    /// By rank, whether the thread has met a `return;` since the last barrier.
    has_returned: Vec<bool>,
    /// A thread that has run off the kernel's end since then.
    ran_to_the_end: Option<u32>,
    /// The barriers that the block has passed.
    passed: Vec<Trace>,
    /// Why the running thread was told to stop.
    verdict: Option<Fault>,
}

/// # Safety
///
/// The block is running and has a checker, and `frame` is on the running thread's stack.
pub(super) unsafe extern "C" fn observe(
    block: *mut Block,
    event: Event,
    address: usize,
    bytes: usize,
    frame: usize,
) -> bool {
    // SAFETY: the runner is not using either while a fiber runs.
    let (block, checker) = unsafe { (&*block, &mut *(*block).checker.cast::<Checker<'_>>()) };
    let frames = Frames {
        innermost: frame,
        outermost: block.outermost_frame,
    };
    // SAFETY: both are on the running thread's stack.
    let trace = || unsafe { Trace::of(frames) };
    checker.verdict = checker.judge(block, event, (address, bytes), &trace).err();
    checker.verdict.is_none()
}

impl<'a> CheckedLaunch<'a> {
    /// It is made when the launch's turn has come.
    pub(super) fn new(
        layout: &'a Layout,
        reach: &'a [Reach],
        geometry: &Geometry,
        device: &'a CpuDevice,
    ) -> Self {
        Self {
            places: Places::new(layout, reach, geometry.shared_bytes as usize),
            record: GridRecord::new(geometry.grid),
            threads: geometry.block.iter().product::<u32>() as usize,
            device,
        }
    }
}

impl<'a> Checker<'a> {
    pub(super) fn new(launch: &'a CheckedLaunch<'a>) -> Self {
        let CheckedLaunch {
            places,
            record,
            threads,
            device,
        } = launch;
        Self {
            places,
            races: Races::new(*threads, device.settings.wavefront_size as usize, record),
            device,
            warp_size: places.layout.warp_size,
            shared: None,
            passed: Vec::new(),
            has_returned: vec![false; *threads],
            ran_to_the_end: None,
            verdict: None,
        }
    }

    pub(super) fn begin_block(&mut self, index: [u32; 3]) {
        self.races.begin_block(index);
        self.shared = None;
        self.passed.clear();
        self.begin_interval();
    }

    /// For each block, between a grid sync's `pass_barrier` and its threads going on.
    pub(super) fn pass_grid(&mut self) {
        self.races.order.pass_grid();
    }

    fn begin_interval(&mut self) {
        self.races.order.pass_barrier();
        self.has_returned.fill(false);
        self.ran_to_the_end = None;
    }

    pub(super) fn take_verdict(&mut self) -> Result<(), Fault> {
        self.verdict.take().map_or(Ok(()), Err)
    }

    /// For when the running thread has stopped, so that its last write is sure to have been made.
    pub(super) fn judge_last_write(&mut self) -> Result<(), Fault> {
        self.races.judge_last_write()
    }

    fn judge(
        &mut self,
        block: &Block,
        event: Event,
        (address, bytes): (usize, usize),
        trace: &dyn Fn() -> Trace,
    ) -> Result<(), Fault> {
        let thread = block.thread;
        let fault = |what: String| Fault::at(thread, what, trace());
        // It may be waiting for the block that faulted.
        if self.device.is_lost() {
            return Err(Fault::new(thread, "was stopped"));
        }
        // A copy announces its write, then its read, and only then makes both.
        if event != Event::Read {
            self.judge_last_write()?;
        }
        match event {
            Event::Read
            | Event::Write
            | Event::VolatileRead
            | Event::VolatileWrite
            | Event::AtomicRead
            | Event::AtomicUpdate
            | Event::AtomicSwap => self.judge_access(block, event, (address, bytes), trace)?,
            Event::Fence => self.races.order.note_fence(thread as usize),
            Event::Begin if self.shared.is_none() => {
                let ordinal = self.device.ordinal;
                // SAFETY: it is this block's shared memory, which no thread has used yet.
                let poison = |array| Arc::new(unsafe { Unwritten::poison(array, ordinal) });
                let mut arrays: Vec<_> = self.places.shared(block.storage).map(poison).collect();
                arrays.sort_by_key(|array| array.range.start);
                self.shared = Some(arrays);
            }
            Event::Return => self.has_returned[thread as usize] = true,
            Event::End if !self.has_returned[thread as usize] => {
                self.ran_to_the_end.get_or_insert(thread);
            }
            Event::Allocate if address != 0 => {
                let addresses = address..address + bytes;
                self.races.note_allocation(&addresses);
                // SAFETY: `malloc` has just returned it.
                places::note_allocation(unsafe {
                    Unwritten::poison(addresses, self.device.ordinal)
                });
            }
            Event::Begin | Event::End | Event::Allocate => {}
            Event::Free => places::note_free(address).map_err(fault)?,
            Event::Misalign => {
                return Err(fault(format!(
                    "used the address {address:#x} for a type that must be aligned to {bytes} bytes"
                )));
            }
            Event::DivideByZero => return Err(fault("divided an integer by zero".into())),
            Event::DivisionOverflow => {
                return Err(fault("divided the most negative integer by -1".into()));
            }
            Event::Overrun => return Err(fault("went out of bounds of a local array".into())),
        }
        Ok(())
    }

    fn judge_access(
        &mut self,
        block: &Block,
        event: Event,
        (address, bytes): (usize, usize),
        trace: &dyn Fn() -> Trace,
    ) -> Result<(), Fault> {
        let thread = block.thread;
        let fault = |what: String| Fault::at(thread, what, trace());
        let is_write = !matches!(event, Event::Read | Event::VolatileRead | Event::AtomicRead);
        let is_read = !matches!(event, Event::Write | Event::VolatileWrite);
        let place = self.places.find(block.storage, address, bytes, is_write);
        let Some(place) = place.map_err(fault)?.filter(|_| bytes > 0) else {
            return Ok(());
        };
        if is_read && event != Event::Read {
            self.races.order.note_look(thread as usize);
        }
        let addresses = address..address + bytes;
        let unwritten = match &place.memory {
            Memory::Shared(_) => {
                unwritten::holding(self.shared.as_deref().unwrap_or_default(), address)
            }
            Memory::Buffer(_) => unwritten::holding(&self.places.unwritten, address),
            Memory::Heap(block) => Some(&**block),
            Memory::Variable(_) => None,
        };
        if let Some(unwritten) = unwritten {
            // SAFETY: it holds the first byte, and is memory that the launch may use.
            if is_read && unsafe { unwritten.covers(&addresses) } {
                let memory = if place.is_shared() {
                    "shared"
                } else {
                    "device"
                };
                let verb = verb_of(event);
                return Err(fault(format!(
                    "used uninitialised {memory} memory: it {verb} {place}, which nothing has written"
                )));
            }
            if is_write {
                unwritten.note_write(&addresses);
            }
        }
        if !place.is_writable() {
            return Ok(());
        }
        let touch = Touch {
            thread,
            event,
            place,
            addresses,
        };
        // SAFETY: the bytes are in memory that outlasts the block, or whose `free` is an event.
        unsafe { self.races.judge(touch, trace()) }
    }

    /// `waiting` are all the threads that have not left the kernel, and their fibers are suspended.
    pub(super) fn pass_barrier(
        &mut self,
        waiting: impl Iterator<Item = u32>,
        traces: &[Trace],
    ) -> Result<(), Fault> {
        const WHAT: &str = "has a barrier that only part of the block reaches";
        let mut places = waiting.map(|thread| (thread, traces[thread as usize]));
        if let Some((thread, place)) = places.next() {
            let fault = || Fault::at(thread, WHAT, place);
            if let Some((other, elsewhere)) = places.find(|(_, other)| *other != place) {
                return Err(fault().and(other, "waits at another", elsewhere));
            }
            // A thread that has been at this barrier has only left its loop early, which is as good as returning.
            let is_new = !self.passed.contains(&place);
            self.passed.extend(is_new.then_some(place));
            if let Some(other) = self.ran_to_the_end.filter(|_| is_new) {
                return Err(fault()
                    .and(other, "went past it to the kernel's end", Trace::default())
                    .advising("move the barrier out of the condition, or have such threads `return;` before it"));
            }
        }
        self.begin_interval();
        Ok(())
    }

    /// `group` and `absent` are lanes of the wavefront that starts at `first`. Their fibers are suspended.
    pub(super) fn pass_warp(
        &mut self,
        first: u32,
        mask: u64,
        group: u64,
        absent: u64,
        traces: &[Trace],
    ) -> Result<(), Fault> {
        let place_of = |thread: u32| traces[thread as usize];
        let leader = first + group.trailing_zeros();
        // Messages count lanes from the start of the warp, as the source does.
        let warp_start = group.trailing_zeros() / self.warp_size * self.warp_size;
        let written = mask >> warp_start;
        if let Some(lane) = each_lane(group & !mask).next() {
            let what = format!(
                "gave a warp operation the mask {written:#x}, which leaves out the caller's own lane, {}",
                lane % self.warp_size
            );
            return Err(Fault::at(first + lane, what, place_of(first + lane)));
        }
        // HIP's warps of 64 do not wait for the lanes of a mask, so there this is no mistake.
        if let Some(lane) = each_lane(absent).next().filter(|_| self.warp_size == 32) {
            let what =
                format!("has a warp operation that only part of its mask, {written:#x}, reaches");
            let fault = Fault::at(leader, what, place_of(leader));
            return Err(fault.and(first + lane, "waits elsewhere", place_of(first + lane)));
        }
        self.races.order.pass_warp(first as usize, group);
        Ok(())
    }
}
