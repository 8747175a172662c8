//! Times several ways to do a job, and verifies each.
//!
//! All ways use the same memory, so that none gains from where it lies. They never run at once:
//! each is waited for before the next starts.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use cudarc::driver::CudaSlice;
use gpu_rt::{Buffer, Stream};

use super::row;
use crate::Result;
use crate::apis::Apis;
use crate::measure::{self, Times, Unit, interleave, repeat, verify};

pub const OURS: &str = "gpu-rt";
/// A round has enough calls to last about this long, which hides the final wait.
const ROUND_SECONDS: f64 = 3e-3;
const CALLS_IN_GRAPH: usize = 100;
/// This many calls never fill CUDA's launch queue.
const BURST: usize = 32;

type Call<'a> = Box<dyn Fn() -> Result<()> + 'a>;
type Queue = Box<dyn Fn(&Stream, &[Buffer<u8>], &mut [Buffer<u8>]) -> gpu_rt::Result<()>>;
type Check = Box<dyn Fn(&str, &[Vec<u64>]) -> bool>;

/// A contestant: how it queues the job once, and how it waits.
pub struct Way<'a> {
    name: &'static str,
    call: Call<'a>,
    wait: Call<'a>,
}

impl<'a> Way<'a> {
    /// Makes a way that queues on the C API's stream.
    pub fn c(apis: &'a Apis, name: &'static str, call: impl Fn() -> Result<()> + 'a) -> Self {
        Self::new(name, call, || apis.c.synchronize(apis.c_stream))
    }

    /// Makes a way that queues on cudarc's stream.
    pub fn cudarc(apis: &'a Apis, name: &'static str, call: impl Fn() -> Result<()> + 'a) -> Self {
        Self::new(name, call, || Ok(apis.cudarc.synchronize()?))
    }

    pub fn new(
        name: &'static str,
        call: impl Fn() -> Result<()> + 'a,
        wait: impl Fn() -> Result<()> + 'a,
    ) -> Self {
        let (call, wait) = (Box::new(call), Box::new(wait));
        Self { name, call, wait }
    }

    /// Returns the seconds to queue `calls` calls, and then those to wait for them.
    fn time(&self, calls: usize) -> Result<[f64; 2]> {
        let queueing = repeat(calls, &self.call);
        let times = repeat(1, &self.wait).and_then(|waiting| Ok([queueing?, waiting]));
        times.map_err(|error| format!("{}: {error}", self.name).into())
    }
}

/// An operation with its data, gpu-rt-math's way to do it, and a check of its outputs.
pub struct Job<'a> {
    title: String,
    stream: &'a Stream,
    inputs: Vec<Buffer<u8>>,
    outputs: RefCell<Vec<Buffer<u8>>>,
    is_in_place: bool,
    queue: Queue,
    is_right: Check,
}

impl<'a> Job<'a> {
    /// Allocates the outputs, whose sizes must be multiples of 8 bytes.
    ///
    /// `queue` gets the inputs and the outputs. `is_right` gets a way's name and its outputs.
    pub fn new(
        title: String,
        stream: &'a Stream,
        inputs: Vec<Buffer<u8>>,
        output_bytes: &[usize],
        queue: impl Fn(&Stream, &[Buffer<u8>], &mut [Buffer<u8>]) -> gpu_rt::Result<()> + 'static,
        is_right: impl Fn(&str, &[Vec<u64>]) -> bool + 'static,
    ) -> Result<Self> {
        let outputs = output_bytes.iter().map(|&bytes| stream.zeroed(bytes));
        let outputs = RefCell::new(outputs.collect::<gpu_rt::Result<_>>()?);
        stream.synchronize()?;
        Ok(Self {
            title,
            stream,
            inputs,
            outputs,
            is_in_place: false,
            queue: Box::new(queue),
            is_right: Box::new(is_right),
        })
    }

    /// Makes each output start as a copy of the input of the same index. The copy is not timed.
    pub fn in_place(mut self) -> Self {
        self.is_in_place = true;
        self
    }

    /// Returns the addresses of the inputs and then of the outputs, and zeros after those.
    pub fn addresses(&self) -> [u64; 4] {
        let outputs = self.outputs.borrow();
        let mut buffers = self.inputs.iter().chain(&*outputs);
        std::array::from_fn(|_| buffers.next().map_or(0, Buffer::address))
    }

    /// Times calls that follow one another with one wait at the end. Returns gpu-rt's times, and
    /// those of the fastest of `rivals` if there is one.
    pub fn race(&self, rivals: &[Way<'_>]) -> Result<(Times, Option<Times>)> {
        let ours = self.our_way(|| self.queue(self.stream));
        let ways: Vec<_> = [&ours].into_iter().chain(rivals).collect();
        self.time_to_completion(&self.title, &ways, 1)
    }

    /// Prints gpu-rt's speed over that of the fastest of `rivals`.
    pub fn compare_speed(&self, rivals: &[Way<'_>], at_least: Option<f64>) -> Result<()> {
        if let (ours, Some(fastest)) = self.race(rivals)? {
            ours.speed_over(&fastest, at_least);
        }
        Ok(())
    }

    /// Like [`compare_speed`](Self::compare_speed), for graphs of the calls. `rivals` must queue on
    /// the C API's stream.
    pub fn compare_graphs(&self, apis: &Apis, rivals: &[Way<'_>]) -> Result<()> {
        let (stream, c, c_stream, _) = apis.streams();
        let graph = stream.capture(|s| (0..CALLS_IN_GRAPH).try_for_each(|_| self.queue(s)))?;
        let mut ways = vec![self.our_way(|| stream.replay(&graph))];
        for rival in rivals {
            let graph = c.capture(c_stream, || repeat(CALLS_IN_GRAPH, &rival.call).map(drop))?;
            // SAFETY: the rival and the job outlive the replays, and so does the graph's memory.
            let replay = move || unsafe { c.replay(c_stream, graph) };
            ways.push(Way::c(apis, rival.name, replay));
        }
        let title = format!("{}, in a graph of {CALLS_IN_GRAPH}", self.title);
        let ways: Vec<_> = ways.iter().collect();
        if let (ours, Some(fastest)) = self.time_to_completion(&title, &ways, CALLS_IN_GRAPH)? {
            ours.speed_over(&fastest, None);
        }
        Ok(())
    }

    /// Times only the queueing. gpu-rt should take less than `cudarc`, and `c` is the floor.
    pub fn compare_host_time(&self, cudarc: &Way<'_>, c: Option<&Way<'_>>) -> Result<()> {
        let ours = self.our_way(|| self.queue(self.stream));
        let ways: Vec<_> = [&ours, cudarc].into_iter().chain(c).collect();
        let title = format!("{}, the host's time to queue", self.title);
        let times = self.compare(&title, &ways, 201, BURST, &|way| Ok(way.time(BURST)?[0]))?;
        times[0].time_over(&times[1], 1.0);
        Ok(())
    }

    /// Each call of a way does the job `jobs_in_call` times.
    fn time_to_completion(
        &self,
        title: &str,
        ways: &[&Way<'_>],
        jobs_in_call: usize,
    ) -> Result<(Times, Option<Times>)> {
        let round = |way: &Way<'_>, calls| -> Result<f64> {
            if self.is_in_place {
                self.reset()?;
            }
            Ok(way.time(calls)?.iter().sum())
        };
        // The first call loads kernels, so the quickest of a few sets the length of the rounds.
        let last = ways[ways.len() - 1];
        let once = (0..3).try_fold(f64::MAX, |least, _| round(last, 1).map(|s| s.min(least)));
        let once = once.map_err(|error| format!("{title}: {error}"))?;
        let calls = match self.is_in_place {
            true => 1,
            false => (ROUND_SECONDS / once).ceil() as usize,
        };
        let (rounds, jobs) = (((1.0 / once) as usize).clamp(5, 31), calls * jobs_in_call);
        let mut times = self.compare(title, ways, rounds, jobs, &|way| round(way, calls))?;
        let ours = times.remove(0);
        let fastest = (times.into_iter()).min_by(|a, b| a.median().total_cmp(&b.median()));
        Ok((ours, fastest))
    }

    /// Interleaves rounds of `jobs` jobs, prints their times, and verifies each way.
    fn compare(
        &self,
        title: &str,
        ways: &[&Way<'_>],
        rounds: usize,
        jobs: usize,
        round: &dyn Fn(&Way<'_>) -> Result<f64>,
    ) -> Result<Vec<Times>> {
        let names: Vec<_> = ways.iter().map(|way| way.name).collect();
        let times = interleave(rounds, &names, |index| Ok([round(ways[index])?]));
        let [times] = times.map_err(|error| format!("{title}: {error}"))?;
        measure::print(title, Unit::Each(jobs), &times);
        for way in ways {
            row(|| self.verify(way));
        }
        Ok(times)
    }

    fn verify(&self, way: &Way<'_>) -> Result<()> {
        self.reset()?;
        way.time(1)?;
        let download = |output: &Buffer<u8>| self.stream.download(output.cast::<u64>()?);
        let outputs: gpu_rt::Result<Vec<_>> = self.outputs.borrow().iter().map(download).collect();
        let what = format!("the result of {}", way.name);
        verify((self.is_right)(way.name, &outputs?), &what)
    }

    /// Removes the last results. Bytes of 0xff are a NaN in every type of float.
    fn reset(&self) -> Result<()> {
        for (index, output) in self.outputs.borrow_mut().iter_mut().enumerate() {
            match self.is_in_place {
                true => self.stream.copy(&self.inputs[index], output)?,
                false => self.stream.fill(output, 0xff)?,
            }
        }
        Ok(self.stream.synchronize()?)
    }

    fn queue(&self, stream: &Stream) -> gpu_rt::Result<()> {
        (self.queue)(stream, &self.inputs, &mut self.outputs.borrow_mut())
    }

    fn our_way<'b>(&'b self, call: impl Fn() -> gpu_rt::Result<()> + 'b) -> Way<'b> {
        let wait = || Ok(self.stream.synchronize()?);
        Way::new(OURS, move || Ok(call()?), wait)
    }
}

/// Lends a job's memory to cudarc, which must not free it.
///
/// # Safety
///
/// `address` must hold `len` elements for as long as the slice is used.
pub unsafe fn lend<T>(
    apis: &Apis,
    address: u64,
    len: usize,
) -> RefCell<ManuallyDrop<CudaSlice<T>>> {
    // SAFETY: the caller guarantees the elements, and the slice is never dropped.
    let slice = unsafe { apis.cudarc.upgrade_device_ptr(address, len) };
    RefCell::new(ManuallyDrop::new(slice))
}
