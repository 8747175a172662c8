//! Checked mode, which finds out-of-bounds accesses, uninitialised reads, races and misused
//! barriers.
//!
//! A checked module calls [`observe`] before each memory access and at other [events](Event). Each
//! resident block has a [`Checker`], and the first mistake that it finds becomes the launch's
//! fault.

mod history;
mod layout;
mod memory_map;
mod order;
mod races;

use std::sync::Arc;

use gpu_rt_hal::backend::{Geometry, Reach};

use crate::abi::{Block, Event, Frames};
use crate::device::CpuDevice;
use crate::fault::Fault;
use crate::lanes::each_lane;
use crate::memory::unwritten::{self, Unwritten};
use crate::trace::Trace;
pub(crate) use layout::Layout;
use memory_map::{Memory, MemoryMap};
use races::{Access, GridHistory, Races, verb_of};

/// What the checkers of one launch share.
pub(crate) struct CheckedLaunch<'a> {
    memory_map: MemoryMap<'a>,
    history: GridHistory,
    threads: usize,
    device: &'a CpuDevice,
}

/// Checks one block at a time.
pub(crate) struct Checker<'a> {
    memory_map: &'a MemoryMap<'a>,
    races: Races<'a>,
    device: &'a CpuDevice,
    warp_size: u32,
    /// The block's shared arrays in address order. It is `None` until the first thread begins.
    shared: Option<Vec<Arc<Unwritten>>>,
    /// Whether each thread, by rank, has executed a `return;` since the last barrier.
    has_returned: Vec<bool>,
    /// A thread that has reached the end of the kernel, without a `return;`, since the last
    /// barrier.
    ran_to_the_end: Option<u32>,
    /// The barriers that the block has passed.
    passed: Vec<Trace>,
    /// Why the running thread was told to stop.
    fault: Option<Fault>,
}

/// Checks an event of the running thread, and returns whether the thread may continue.
///
/// # Safety
///
/// The block must be running and have a checker, and `frame` must be on the running thread's stack.
pub(crate) unsafe extern "C" fn observe(
    block: *mut Block,
    event: Event,
    address: usize,
    bytes: usize,
    frame: usize,
) -> bool {
    // SAFETY: the running block and its checker are live, and the runner uses neither while a
    // thread runs.
    let (block, checker) = unsafe { (&*block, &mut *(*block).checker.cast::<Checker<'_>>()) };
    let frames = Frames {
        innermost: frame,
        outermost: block.outermost_frame,
    };
    // SAFETY: both ends of the chain are on the running thread's stack.
    let trace = || unsafe { Trace::of(frames) };
    checker.fault = checker.check(block, event, (address, bytes), &trace).err();
    checker.fault.is_none()
}

impl<'a> CheckedLaunch<'a> {
    /// Creates the shared state. Call it only when the launch starts to run, since it looks up
    /// which memory is still unwritten.
    pub(crate) fn new(
        layout: &'a Layout,
        reach: &'a [Reach],
        geometry: &Geometry,
        device: &'a CpuDevice,
    ) -> Self {
        Self {
            memory_map: MemoryMap::new(layout, reach, geometry.shared_bytes as usize),
            history: GridHistory::new(geometry.grid),
            threads: geometry.block.iter().product::<u32>() as usize,
            device,
        }
    }
}

impl<'a> Checker<'a> {
    pub(crate) fn new(launch: &'a CheckedLaunch<'a>) -> Self {
        let (threads, device) = (launch.threads, launch.device);
        let wavefront_size = device.settings.wavefront_size as usize;
        Self {
            memory_map: &launch.memory_map,
            races: Races::new(threads, wavefront_size, &launch.history),
            device,
            warp_size: launch.memory_map.layout.warp_size,
            shared: None,
            passed: Vec::new(),
            has_returned: vec![false; threads],
            ran_to_the_end: None,
            fault: None,
        }
    }

    pub(crate) fn begin_block(&mut self, index: [u32; 3]) {
        self.races.begin_block(index);
        self.shared = None;
        self.passed.clear();
        self.begin_interval();
    }

    /// Records a grid sync. Call it after the sync's `pass_barrier`, before the block's threads
    /// resume.
    pub(crate) fn pass_grid(&mut self) {
        self.races.order.pass_grid();
    }

    /// Starts a new interval between barriers.
    fn begin_interval(&mut self) {
        self.races.order.pass_barrier();
        self.has_returned.fill(false);
        self.ran_to_the_end = None;
    }

    /// Returns the fault for which the running thread was stopped, if there is one.
    pub(crate) fn take_fault(&mut self) -> Result<(), Fault> {
        self.fault.take().map_or(Ok(()), Err)
    }

    /// Checks the running thread's latest write for races. Call it when the thread stops, since the
    /// write has then been made.
    pub(crate) fn check_last_write(&mut self) -> Result<(), Fault> {
        self.races.check_last_write()
    }

    /// Checks one event of the running thread, and updates the checker's records. `trace` returns
    /// the thread's stack trace.
    fn check(
        &mut self,
        block: &Block,
        event: Event,
        (address, bytes): (usize, usize),
        trace: &dyn Fn() -> Trace,
    ) -> Result<(), Fault> {
        let thread = block.thread;
        let fault = |what: String| Fault::at(thread, what, trace());
        // Stop this block too, since it may be spinning on the block that faulted.
        if self.device.is_lost() {
            return Err(Fault::new(thread, "was stopped"));
        }
        // A struct copy reports its write, then its read, and only then makes both. So at a read,
        // the last write may not have been made yet.
        if event != Event::Read {
            self.check_last_write()?;
        }
        match event {
            Event::Read
            | Event::Write
            | Event::VolatileRead
            | Event::VolatileWrite
            | Event::AtomicRead
            | Event::AtomicUpdate
            | Event::AtomicSwap => self.check_access(block, event, (address, bytes), trace)?,
            Event::Fence => self.races.order.note_fence(thread as usize),
            Event::Begin if self.shared.is_none() => {
                let ordinal = self.device.ordinal;
                // SAFETY: each array is in this block's storage, and no thread of the block has
                // used it yet.
                let poison = |array| Arc::new(unsafe { Unwritten::poison(array, ordinal) });
                let mut arrays: Vec<_> =
                    self.memory_map.shared(block.storage).map(poison).collect();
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
                // SAFETY: `malloc` has just returned this memory, so it is writable and has no
                // other user.
                memory_map::note_allocation(unsafe {
                    Unwritten::poison(addresses, self.device.ordinal)
                });
            }
            Event::Begin | Event::End | Event::Allocate => {}
            Event::Free => memory_map::note_free(address).map_err(fault)?,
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

    /// Checks a memory access: first its bounds, then for a read of uninitialised memory, then for
    /// races.
    fn check_access(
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
        let place = self
            .memory_map
            .find(block.storage, address, bytes, is_write);
        let Some(place) = place.map_err(fault)?.filter(|_| bytes > 0) else {
            return Ok(());
        };
        if is_read && event != Event::Read {
            self.races.order.note_poll(thread as usize);
        }
        let addresses = address..address + bytes;
        let unwritten = match &place.memory {
            Memory::Shared(_) => {
                unwritten::find_containing(self.shared.as_deref().unwrap_or_default(), address)
            }
            Memory::Buffer(_) => unwritten::find_containing(&self.memory_map.unwritten, address),
            Memory::Heap(block) => Some(&**block),
            Memory::Variable(_) => None,
        };
        if let Some(unwritten) = unwritten {
            // SAFETY: `unwritten` contains the access's first byte, and is memory that stays
            // allocated while the launch may use it.
            if is_read && unsafe { unwritten.is_unwritten(&addresses) } {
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
        let access = Access {
            thread,
            event,
            place,
            addresses,
        };
        // SAFETY: the bytes are in memory that outlasts the block, or on the heap. A `free` is an
        // event, which checks the last write first.
        unsafe { self.races.check(access, trace()) }
    }

    /// Checks that every thread waits at the same barrier, and starts the next interval. `waiting`
    /// yields every thread that has not left the kernel.
    pub(crate) fn pass_barrier(
        &mut self,
        waiting: impl Iterator<Item = u32>,
        traces: &[Trace],
    ) -> Result<(), Fault> {
        const WHAT: &str = "has a barrier that only part of the block reaches";
        let mut waiting = waiting.map(|thread| (thread, traces[thread as usize]));
        if let Some((thread, place)) = waiting.next() {
            let fault = || Fault::at(thread, WHAT, place);
            if let Some((other, elsewhere)) = waiting.find(|(_, other)| *other != place) {
                return Err(fault().and(other, "waits at another", elsewhere));
            }
            // A thread that passed this barrier before has only left its loop early, which is
            // allowed, like a `return;`.
            let is_new = !self.passed.contains(&place);
            self.passed.extend(is_new.then_some(place));
            if let Some(other) = self.ran_to_the_end.filter(|_| is_new) {
                return Err(fault()
                    .and(other, "went past it to the kernel's end", Trace::default())
                    .with_advice("move the barrier out of the condition, or have such threads `return;` before it"));
            }
        }
        self.begin_interval();
        Ok(())
    }

    /// Checks a warp operation's mask, and records that it orders the lanes in `group`.
    ///
    /// `group` holds the lanes that complete the operation. `absent` holds those that `mask` names
    /// but that wait elsewhere. Lane 0 is the thread of rank `first`.
    pub(crate) fn pass_warp(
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
        // HIP's warps of 64 do not wait for the lanes of a mask, so an absent lane is an error only
        // in warps of 32.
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
