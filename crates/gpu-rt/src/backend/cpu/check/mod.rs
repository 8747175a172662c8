//! Checked mode: judging each thing that an instrumented kernel is about to do.

mod layout;
mod places;
mod races;

use super::abi::{Block, Event, Frames};
use super::device::CpuDevice;
use super::fault::Fault;
use super::lanes::each_lane;
use super::trace::Trace;
use crate::backend::driver::{Geometry, Reach};
pub(super) use layout::Layout;
use places::{Place, Places};
use races::{Races, Touch};

/// One for each system thread of a launch.
pub(super) struct Checker<'a> {
    places: Places<'a>,
    races: Races,
    device: &'a CpuDevice,
    warp_size: u32,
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

impl<'a> Checker<'a> {
    pub(super) fn new(
        layout: &'a Layout,
        reach: &'a [Reach],
        geometry: &Geometry,
        device: &'a CpuDevice,
    ) -> Self {
        let threads = geometry.block.iter().product::<u32>() as usize;
        Self {
            places: Places::new(layout, reach, geometry.shared_bytes as usize),
            races: Races::new(threads, device.settings.wavefront_size as usize),
            device,
            warp_size: layout.warp_size,
            passed: Vec::new(),
            has_returned: vec![false; threads],
            ran_to_the_end: None,
            verdict: None,
        }
    }

    pub(super) fn begin_block(&mut self) {
        self.passed.clear();
        self.begin_interval();
    }

    fn begin_interval(&mut self) {
        self.races.pass_barrier();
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
        match event {
            Event::Read
            | Event::Write
            | Event::AtomicRead
            | Event::AtomicUpdate
            | Event::AtomicSwap => {
                let is_write = !matches!(event, Event::Read | Event::AtomicRead);
                let place = self
                    .places
                    .find(block.storage, address, bytes, is_write)
                    .map_err(fault)?;
                self.races.note_synchronisation(thread, event);
                if let Place::Shared { array, offset } = place {
                    let touch = Touch {
                        thread,
                        event,
                        array,
                        offset,
                        address,
                        bytes,
                    };
                    // SAFETY: the bytes are within shared memory, which lasts as long as this system thread.
                    unsafe { self.races.judge(&touch, trace())? };
                }
            }
            Event::Fence => self.races.note_synchronisation(thread, event),
            Event::Return => self.has_returned[thread as usize] = true,
            Event::End => {
                self.judge_last_write()?;
                if !self.has_returned[thread as usize] {
                    self.ran_to_the_end.get_or_insert(thread);
                }
            }
            Event::Allocate => places::note_allocation(address, bytes),
            Event::Free => places::note_free(address).map_err(fault)?,
            Event::Misalign => {
                return Err(fault(format!(
                    "used the address {address:#x} for a type that must be aligned to {bytes} bytes"
                )));
            }
            Event::DivideByZero => return Err(fault("divided an integer by zero".into())),
        }
        Ok(())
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
        self.races.pass_warp(first as usize, group);
        Ok(())
    }
}
