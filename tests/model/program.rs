//! The operations of a random program, as plain data.
//!
//! A thread keeps its buffers, graphs and futures in numbered slots. Any subset of a program is a
//! valid program, which makes shrinking possible: an operation on an empty slot does nothing, and a
//! range is clamped to its buffer.

use std::fmt;
use std::ops::Range;

/// The number of streams, which all threads share. The last is on the second device.
pub const STREAMS: usize = 5;
/// Each thread has this many slots for memory, as many for graphs, and as many for futures.
pub const SLOTS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Device,
    Pinned,
    Managed,
    Registered,
    Pooled,
    /// A growable buffer, which starts at half of its maximum length.
    Growable,
}

/// What a new buffer starts with.
#[derive(Clone, Copy, Debug)]
pub enum Contents {
    Zeros,
    /// The values at this offset in `shadow::data`.
    Data(usize),
    /// Uninitialised, until this stream fills it.
    FilledOn(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum StreamKind {
    Ordinary,
    Blocking,
    Legacy,
    OfThread,
}

/// What `Op::Wait` waits on.
#[derive(Clone, Copy, Debug)]
pub enum Waiting {
    Stream,
    Future,
    Event,
    Device,
    /// Waits for this other stream, after making it wait for an event.
    Through(usize),
}

/// How a capture's closure ends: with a graph to store in this slot, with an error, or with a
/// panic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Graph(usize),
    Error,
    Panic,
}

/// An object to drop or forget, by its slot or stream index.
#[derive(Clone, Copy, Debug)]
pub enum Thing {
    Memory(usize),
    Graph(usize),
    Future(usize),
    Stream(usize),
    Kernels,
}

/// A range of the memory in a slot.
#[derive(Clone, Copy)]
pub struct Span {
    pub slot: usize,
    pub start: usize,
    pub len: usize,
}

impl Span {
    pub fn within(self, len: usize) -> Range<usize> {
        self.start.min(len)..(self.start + self.len).min(len)
    }
}

/// One operation. The field `on` is the index of its stream.
#[rustfmt::skip]
#[derive(Clone, Debug)]
pub enum Op {
    Allocate { on: usize, slot: usize, kind: Kind, len: usize, contents: Contents },
    Upload { on: usize, to: Span, data: usize },
    /// Uploads on a temporary stream.
    UploadOnNewStream { on: usize, to: Span, data: usize },
    /// An upload that only an event orders. First the stream `reader` launches a slow kernel that
    /// reads `to` without declaring it, and writes `copy`. The stream `on` waits for an event after
    /// that kernel, and then uploads to `to`. If the upload runs early, `copy` is wrong.
    UploadAfterEvent { on: usize, to: Span, data: usize, reader: usize, copy: Span },
    /// Loads from a file that holds `shadow::data`.
    LoadFile { on: usize, to: Span, data: usize },
    /// Replaces the buffer in `slot` with a clone of a span.
    Clone { on: usize, from: Span, slot: usize },
    /// Divides a device buffer. The elements from `at` on replace the buffer in the slot `rest`.
    Divide { slot: usize, at: usize, rest: usize },
    Download { on: usize, from: Span },
    Copy { on: usize, from: Span, to: Span },
    /// Fills a span. A wide fill repeats a pattern of three elements, which no vendor call can do.
    Fill { on: usize, to: Span, value: u32, is_wide: bool },
    /// Launches `to = 3 * from + add`, in place if both spans are in one slot. With an odd `add`,
    /// the launch is programmatic.
    Launch { on: usize, from: Span, to: Span, add: u32, is_slow: bool },
    /// Queues the same launch by raw pointers, under a loan.
    LentLaunch { on: usize, from: Span, to: Span, add: u32 },
    /// Captures a loop that makes the same launch this many times.
    Loop { on: usize, from: Span, to: Span, add: u32, rounds: u32 },
    /// Captures a graph that computes `to` through a temporary in the device's one scratch memory.
    CaptureInScratch { on: usize, from: Span, to: Span, add: u32, graph: usize },
    /// Records a timed event, which divides a graph into sections.
    Mark { on: usize },
    /// Captures a launch over a growable buffer's maximum length, before it has grown.
    LaunchAhead { on: usize, slot: usize, add: u32 },
    /// Grows a buffer to its maximum length.
    Grow { on: usize, slot: usize },
    /// Reads a span so often that gpu-rt treats it as constant memory, like a model's weights.
    Reread { on: usize, of: Span },
    /// Adds to the one buffer that all threads share.
    Accumulate { on: usize, add: u32 },
    /// Checks or changes the elements through a `ReadGuard` or `WriteGuard`. `replay` is a stream
    /// and a graph to replay while the guard is held. With `forgets`, the guard is leaked.
    Guard { of: Span, writes: bool, replay: Option<(usize, usize)>, forgets: bool },
    Callback { on: usize, of: Span, writes: bool },
    /// Queues a callback that writes part of the span and then panics.
    FailingCallback { on: usize, of: Span },
    /// Captures `ops`. With `are_branches`, only the memory that they access orders them.
    Capture { on: usize, ops: Vec<Op>, are_branches: bool, ending: Ending },
    Replay { on: usize, graph: usize },
    StartDownload { on: usize, from: Span, future: usize },
    Await { future: usize },
    Wait { on: usize, how: Waiting },
    ReplaceStream { on: usize, kind: StreamKind },
    /// Drops an object. A future is polled first, so that the drop cancels it.
    Drop(Thing),
    Forget(Thing),
    Trim,
    OnNewThread(Box<Op>),
}

/// A list of operations for each thread.
#[derive(Clone)]
pub struct Program(pub Vec<Vec<Op>>);

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{:?}]", self.slot, self.within(usize::MAX))
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (thread, ops) in self.0.iter().enumerate() {
            writeln!(f, "thread {thread}:")?;
            ops.iter().try_for_each(|op| writeln!(f, "  {op:?}"))?;
        }
        Ok(())
    }
}

impl Program {
    /// Returns the number of operations, including those inside captures.
    pub fn size(&self) -> usize {
        let size = |op: &Op| match op {
            Op::Capture { ops, .. } => 1 + ops.len(),
            _ => 1,
        };
        self.0.iter().flatten().map(size).sum()
    }
}
