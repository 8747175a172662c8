//! Runs ("plays") a program on devices and on the model together, and compares the results.

mod engines;
mod graphs;
mod host;
mod things;
mod work;

use std::panic::resume_unwind;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use gpu_rt::{Buffer, Device, Download, ErrorKind, Graph, Kernel, MemoryPool, Result, Stream};
use vendor_spy::Step;

use super::program::{Op, Program, SLOTS, STREAMS, Span};
use super::shadow::{Effect, Sightings};
use super::slot::Slot;

/// The length of `Stage::total`.
const TOTAL_LEN: usize = 300;
/// If no program starts for this long, one has hung, and the process is ended.
#[cfg(unix)]
const PATIENCE_SECONDS: u32 = 120;

/// A result whose error fails the test: the devices and the model differ, or a call failed
/// unexpectedly.
pub type Verdict<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// How many operations a run has checked.
#[derive(Clone, Copy, Default)]
pub struct Count {
    /// The operations that ran. Those on a CPU device that is paired with a GPU are left out, so
    /// that the count is of the backend under test.
    pub done: usize,
    /// The operations that failed with the error that the model predicted.
    pub refused: usize,
}

impl std::ops::AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        self.done += other.done;
        self.refused += other.refused;
    }
}

/// How an operation ended, when the devices and the model agree.
#[derive(PartialEq)]
enum Fate {
    Done,
    Refused,
    /// The operation names an empty slot, or does not apply to what the slot holds.
    Skipped,
}

/// What all threads of a program share.
struct Stage<'a> {
    devices: &'a [Device; 2],
    streams: [Mutex<Stream>; STREAMS],
    pools: [MemoryPool; 2],
    scratch: [gpu_rt::Scratch; 2],
    /// The buffer that every thread's `Op::Accumulate` adds to.
    total: Buffer<u32>,
    expected_total: AtomicU32,
}

/// Returns the index of the device that a stream is on.
fn device_of(stream: usize) -> usize {
    usize::from(stream == STREAMS - 1)
}

/// A download, and the values or the failure that it should give.
type Started = (Download<u32>, Vec<u32>, Option<ErrorKind>);

/// One thread's buffers, graphs and futures, each paired with what the model expects of it.
struct Player<'a> {
    stage: &'a Stage<'a>,
    slots: [Option<Slot>; SLOTS],
    graphs: [Option<(Graph, Vec<Effect>)>; SLOTS],
    futures: [Option<Started>; SLOTS],
    /// The kernel of each device, loaded on first use.
    kernels: [Option<Kernel<Step>>; 2],
    /// For each callback, the values that it saw and the values that the model expects.
    sightings: Vec<[Sightings; 2]>,
    /// The stream that is being captured, and the effects of its graph so far.
    capture: Option<(Stream, Vec<Effect>)>,
    /// The device on which the current operation runs. It decides whether the operation counts in
    /// `Count::done`.
    device: Device,
    count: Count,
}

/// Runs a program and checks its results. The devices are peers, or belong to different backends.
pub fn play(program: &Program, devices: &[Device; 2]) -> Verdict<Count> {
    #[cfg(unix)]
    // SAFETY: `alarm` has no preconditions.
    unsafe {
        libc::alarm(PATIENCE_SECONDS)
    };
    let streams = (0..STREAMS).map(|on| devices[device_of(on)].stream().map(Mutex::new));
    let streams: [_; STREAMS] = streams.collect::<Result<Vec<_>>>()?.try_into().unwrap();
    let first = streams[0].lock().unwrap().clone();
    let stage = Stage {
        devices,
        streams,
        pools: [devices[0].memory_pool()?, devices[1].memory_pool()?],
        scratch: [devices[0].scratch()?, devices[1].scratch()?],
        total: first.zeroed(TOTAL_LEN)?,
        expected_total: AtomicU32::new(0),
    };
    let mut count = Count::default();
    std::thread::scope(|scope| -> Verdict {
        let stage = &stage;
        let start = |ops| scope.spawn(move || Player::new(stage).play_all(Vec::as_slice(ops)));
        for thread in program.0.iter().map(start).collect::<Vec<_>>() {
            count += thread.join().unwrap_or_else(|panic| resume_unwind(panic))?;
        }
        Ok(())
    })?;
    let expected = [stage.expected_total.load(Relaxed); TOTAL_LEN];
    compare(
        "the total",
        &past_callback_reports(|| first.download(&stage.total))?,
        &expected,
    )?;
    Ok(count)
}

/// Fails at the first element that differs. `what` names the values in the error.
fn compare(what: &str, found: &[u32], expected: &[u32]) -> Verdict {
    if found == expected {
        return Ok(());
    }
    let at = (0..)
        .find(|&index| found.get(index) != expected.get(index))
        .unwrap();
    let (found, expected) = (found.get(at), expected.get(at));
    Err(format!("{what} has {found:x?} at {at}, and the model {expected:x?}").into())
}

/// Checks a result against the predicted error. Returns `None` if the call failed as predicted.
fn expect<T>(result: Result<T>, refusal: Option<ErrorKind>) -> Verdict<Option<T>> {
    match (result, refusal) {
        (Ok(value), None) => Ok(Some(value)),
        (Ok(_), Some(kind)) => Err(format!("it should have been refused with {kind:?}").into()),
        (Err(error), _) if Some(error.kind()) == refusal => Ok(None),
        (Err(error), _) => Err(error.into()),
    }
}

/// Returns whether `error` is a stream's one-time report of a callback's panic. Any thread that
/// waits for the stream may receive that report.
fn is_callback_report(error: &gpu_rt::Error) -> bool {
    let said = error.to_string();
    error.kind() == ErrorKind::Callback
        && said.starts_with(&format!("{}: a callback", error.operation()))
}

/// Calls `wait` until it returns something other than a report of a callback's panic.
fn past_callback_reports<T>(mut wait: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match wait() {
            Err(error) if is_callback_report(&error) => {}
            result => return result,
        }
    }
}

/// Returns the error to expect, `WrongDevice`, unless the stream's device can access the memory.
fn unless(is_reached: bool) -> Option<ErrorKind> {
    (!is_reached).then_some(ErrorKind::WrongDevice)
}

impl<'a> Player<'a> {
    fn new(stage: &'a Stage<'a>) -> Self {
        Self {
            stage,
            slots: Default::default(),
            graphs: Default::default(),
            futures: Default::default(),
            kernels: Default::default(),
            sightings: Vec::new(),
            capture: None,
            device: stage.devices[0].clone(),
            count: Count::default(),
        }
    }

    fn play_all(mut self, ops: &[Op]) -> Verdict<Count> {
        for (index, op) in ops.iter().enumerate() {
            (self.play(op)).map_err(|error| format!("at operation {index}, {op:?}: {error}"))?;
        }
        self.check_all()
            .map_err(|error| format!("at the end: {error}"))?;
        Ok(self.count)
    }

    /// Ends a thread's program: compares every pending download, every buffer, and what each
    /// callback saw with the model.
    fn check_all(&mut self) -> Verdict {
        for slot in 0..SLOTS {
            self.await_download(slot)?;
            let Some(memory) = &self.slots[slot] else {
                continue;
            };
            let (start, len) = (0, memory.len());
            let whole = Span { slot, start, len };
            match memory.is_seen_by_host() {
                true => self.guard(whole, false, None, false)?,
                false if memory.device == self.stage.devices[0] => self.download(0, whole)?,
                false => self.download(STREAMS - 1, whole)?,
            };
        }
        self.stage
            .devices
            .iter()
            .try_for_each(|device| past_callback_reports(|| device.synchronize()))?;
        for [found, expected] in &self.sightings {
            let [found, expected] = [found, expected].map(|seen| seen.lock().unwrap().concat());
            compare("what a callback saw", &found, &expected)?;
        }
        Ok(())
    }

    /// Runs one operation on the devices and on the model, and counts it.
    #[rustfmt::skip]
    fn play(&mut self, op: &Op) -> Verdict {
        self.device = self.stage.devices[0].clone();
        let fate = match *op {
            Op::Allocate { on, slot, kind, len, contents } => self.allocate(on, slot, kind, len, contents),
            Op::Upload { on, to, data } => { let stream = self.stream(on)?; self.upload(&stream, to, data) }
            Op::UploadOnNewStream { on, to, data } => { let new = self.stream(on)?.device().stream()?; self.upload(&new, to, data) }
            Op::UploadAfterEvent { on, to, data, reader, copy } => self.upload_after_event(on, to, data, reader, copy),
            Op::LoadFile { on, to, data } => self.load_file(on, to, data),
            Op::Clone { on, from, slot } => self.clone_buffer(on, from, slot),
            Op::Divide { slot, at, rest } => self.divide(slot, at, rest),
            Op::LaunchAhead { on, slot, add } => self.launch_ahead(on, slot, add),
            Op::Reread { on, of } => self.reread(on, of),
            Op::Grow { on, slot } => self.grow(on, slot),
            Op::FailingCallback { on, of } => self.failing_callback(on, of),
            Op::Download { on, from } => self.download(on, from),
            Op::Copy { on, from, to } => self.copy(on, from, to),
            Op::Fill { on, to, value, is_wide } => self.fill(on, to, value, is_wide),
            Op::Launch { on, from, to, add, is_slow } => self.launch(on, from, to, add, is_slow),
            Op::LentLaunch { on, from, to, add } => self.lent_launch(on, from, to, add),
            Op::Loop { on, from, to, add, rounds } => self.repeat(on, (from, to, add), rounds),
            Op::CaptureInScratch { on, from, to, add, graph } => self.capture_in_scratch(on, (from, to, add), graph),
            Op::Mark { on } => self.mark(on),
            Op::Accumulate { on, add } => self.accumulate(on, add),
            Op::Guard { of, writes, replay, forgets } => self.guard(of, writes, replay, forgets),
            Op::Callback { on, of, writes } => self.callback(on, of, writes),
            Op::Capture { on, ref ops, are_branches, ending } => self.record(on, ops, are_branches, ending),
            Op::Replay { on, graph } => self.replay(on, graph),
            Op::StartDownload { on, from, future } => self.start_download(on, from, future),
            Op::Await { future } => self.await_download(future),
            Op::Wait { on, how } => self.wait(on, how),
            Op::ReplaceStream { on, kind } => self.replace_stream(on, kind),
            Op::Drop(thing) => self.let_go(thing, false),
            Op::Forget(thing) => self.let_go(thing, true),
            Op::Trim => Ok(self.device.trim().map(|()| Fate::Done)?),
            Op::OnNewThread(ref op) => {
                let played = std::thread::scope(|scope| scope.spawn(|| self.play(op)).join());
                return played.unwrap_or_else(|panic| resume_unwind(panic));
            }
        }?;
        let is_counted = self.device.backend() == self.stage.devices[0].backend();
        self.count.done += usize::from(fate == Fate::Done && is_counted);
        self.count.refused += usize::from(fate == Fate::Refused);
        Ok(())
    }

    /// Returns the stream `on`, and makes its device `self.device`. During a capture, the stream
    /// joins the capture. A capture has only one device, so the capture's first stream stands in
    /// for a stream of the other device.
    fn stream(&mut self, on: usize) -> Result<Stream> {
        let mut stream = self.stage.streams[on].lock().unwrap().clone();
        match &self.capture {
            Some((first, _)) if first.device() != stream.device() => stream = first.clone(),
            Some((first, _)) => first.include_in_capture(&stream)?,
            None => {}
        }
        self.device = stream.device().clone();
        Ok(stream)
    }

    /// Checks a call's result against the model. If the call succeeded, applies `effects` to the
    /// model, or adds them to the current capture. `is_reached` says whether the stream's device
    /// can access the memory. If not, the call must have been refused.
    fn settle(
        &mut self,
        result: Result<()>,
        is_reached: bool,
        effects: &[Effect],
    ) -> Verdict<Fate> {
        let guarded = effects.iter().find_map(Effect::refusal);
        // A captured call does not run yet, so a guard refuses only its replay.
        let refusal = unless(is_reached).or(guarded.filter(|_| self.capture.is_none()));
        if expect(result, refusal)?.is_none() {
            return Ok(Fate::Refused);
        }
        match &mut self.capture {
            Some((_, recorded)) => recorded.extend_from_slice(effects),
            None => effects.iter().for_each(Effect::apply),
        }
        Ok(Fate::Done)
    }
}

/// Unwraps a slot, or skips the operation if the slot is empty.
macro_rules! or_skip {
    ($slot:expr) => {
        match $slot {
            Some(contents) => contents,
            None => return Ok(Fate::Skipped),
        }
    };
}
use or_skip;
