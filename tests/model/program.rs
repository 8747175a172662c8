//! A random program, as plain values.
//!
//! Any part of one is a program too, which lets it shrink: an operation on an empty slot does nothing,
//! and a range is cut to fit.

use std::fmt;
use std::ops::Range;

/// All threads share the streams. The last is on the second device.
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
    /// It starts at half of its most.
    Growable,
}

#[derive(Clone, Copy, Debug)]
pub enum Contents {
    Zeros,
    /// From this place among the random numbers.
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

#[derive(Clone, Copy, Debug)]
pub enum Waiting {
    Stream,
    Future,
    Event,
    Device,
    /// For another stream, which waits for an event.
    Through(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Graph(usize),
    Error,
    Panic,
}

#[derive(Clone, Copy, Debug)]
pub enum Thing {
    Memory(usize),
    Graph(usize),
    Future(usize),
    Stream(usize),
    Kernels,
}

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

/// `on` is a stream.
#[rustfmt::skip]
#[derive(Clone, Debug)]
pub enum Op {
    Allocate { on: usize, slot: usize, kind: Kind, len: usize, contents: Contents },
    Upload { on: usize, to: Span, data: usize },
    /// Through a stream that is made for it and dropped.
    UploadOnNewStream { on: usize, to: Span, data: usize },
    /// First `reader` computes `copy` from that memory without declaring it, and only an event keeps the order.
    UploadAfterEvent { on: usize, to: Span, data: usize, reader: usize, copy: Span },
    Download { on: usize, from: Span },
    Copy { on: usize, from: Span, to: Span },
    /// A wide one repeats three elements, which no vendor's call can.
    Fill { on: usize, to: Span, value: u32, is_wide: bool },
    /// In place, if both are of one slot.
    Launch { on: usize, from: Span, to: Span, add: u32, is_slow: bool },
    /// In a capture, over all that a growable buffer will have.
    LaunchAhead { on: usize, slot: usize, add: u32 },
    /// To its most.
    Grow { on: usize, slot: usize },
    /// So many reads that the memory counts as constant, as weights do.
    Reread { on: usize, of: Span },
    /// Adds to the one buffer that all threads share.
    Accumulate { on: usize, add: u32 },
    /// It checks or changes the elements through a guard, and tries a replay meanwhile.
    Guard { of: Span, writes: bool, replay: Option<(usize, usize)>, forgets: bool },
    Callback { on: usize, of: Span, writes: bool },
    /// It panics when it has written a part.
    FailingCallback { on: usize, of: Span },
    /// Operations that are branches follow only their memory.
    Capture { on: usize, ops: Vec<Op>, are_branches: bool, ending: Ending },
    Replay { on: usize, graph: usize },
    StartDownload { on: usize, from: Span, future: usize },
    Await { future: usize },
    Wait { on: usize, how: Waiting },
    ReplaceStream { on: usize, kind: StreamKind },
    /// A future is polled first, and so cancelled.
    Drop(Thing),
    Forget(Thing),
    Trim,
    OnNewThread(Box<Op>),
}

/// One list for each thread.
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
    /// With those in captures.
    pub fn size(&self) -> usize {
        let size = |op: &Op| match op {
            Op::Capture { ops, .. } => 1 + ops.len(),
            _ => 1,
        };
        self.0.iter().flatten().map(size).sum()
    }
}
