//! What a kernel did wrong, and the message that says so.

use std::ffi::CStr;

use crate::abi::{Assertion, CAST_OUT_OF_RANGE, Request, SHIFT_OUT_OF_RANGE};
use crate::trace::Trace;

/// A kernel's failure, after which its device is lost. It is boxed to keep a `Result` small on the
/// scheduler's hot path.
pub(crate) struct Fault(Box<Details>);

struct Details {
    block: [u32; 3],
    has_thread: bool,
    /// What the faulting thread did, followed by what any other thread involved did.
    actions: Vec<Action>,
    advice: Option<&'static str>,
}

struct Action {
    thread: u32,
    what: String,
    trace: Trace,
}

impl Fault {
    #[cold]
    pub(crate) fn new(thread: u32, what: impl Into<String>) -> Self {
        Self::at(thread, what, Trace::default())
    }

    #[cold]
    pub(crate) fn at(thread: u32, what: impl Into<String>, trace: Trace) -> Self {
        let details = Details {
            block: [0; 3],
            has_thread: true,
            actions: Vec::new(),
            advice: None,
        };
        Self(Box::new(details)).and(thread, what, trace)
    }

    /// Creates the fault for a thread that has trapped.
    ///
    /// # Safety
    ///
    /// The request's reason must be `Trapped`, and the thread's frames must still be on the stack.
    pub(crate) unsafe fn of_trap(thread: u32, request: &Request) -> Self {
        // SAFETY: the frames and any assertion are on the stack, and its texts are literals.
        let (trace, assertion) = unsafe {
            let assertion = (request.value as *const Assertion).as_ref();
            let read = |Assertion { text, file, line }: &Assertion| {
                (
                    [text, file].map(|text| CStr::from_ptr(*text).to_string_lossy()),
                    *line,
                )
            };
            (Trace::of(request.frames), assertion.map(read))
        };
        match assertion {
            None => Self::at(thread, "trapped", trace),
            Some(([integer, file], line)) if request.line == CAST_OUT_OF_RANGE => Self::of_launch(
                format!("cast a number that is out of range or NaN to {integer}, at {file}:{line}"),
            )
            .with_advice(
                "a GPU saturates, which g++ cannot be made to do; clamp the number first, use an \
                 intrinsic such as __float2int_rz, or set GPU_RT_CXX to clang++",
            ),
            Some(([integer, file], line)) if request.line == SHIFT_OUT_OF_RANGE => Self::of_launch(
                format!("shifted {integer} by its width or more, at {file}:{line}"),
            )
            .with_advice(
                "a GPU clamps the count, which g++ cannot be made to do here; write the shift out, \
                 as in `a = a << n`, or set GPU_RT_CXX to clang++",
            ),
            Some(([text, file], line)) => Self::at(
                thread,
                format!("failed assert({text}) of {file}:{line}"),
                trace,
            ),
        }
    }

    /// Creates a fault that names no thread.
    pub(crate) fn of_launch(what: impl Into<String>) -> Self {
        let mut fault = Self::new(0, what);
        fault.0.has_thread = false;
        fault
    }

    /// Adds what another thread did.
    pub(crate) fn and(mut self, thread: u32, what: impl Into<String>, trace: Trace) -> Self {
        let what = what.into();
        self.0.actions.push(Action {
            thread,
            what,
            trace,
        });
        self
    }

    pub(crate) fn with_advice(mut self, advice: &'static str) -> Self {
        self.0.advice = Some(advice);
        self
    }

    pub(crate) fn in_block(mut self, index: [u32; 3]) -> Self {
        self.0.block = index;
        self
    }

    /// Formats the message, given the kernel's name, its module's image and load address, and the
    /// size of its blocks.
    pub(crate) fn describe(&self, name: &str, image: &[u8], base: usize, size: [u32; 3]) -> String {
        let triple = |[x, y, z]: [u32; 3]| format!("({x}, {y}, {z})");
        let [width, height, _] = size;
        let lines = self.0.actions.iter().enumerate().map(|(number, action)| {
            let (rank, what, block) = (action.thread, &action.what, triple(self.0.block));
            let thread = triple([rank % width, rank / width % height, rank / width / height]);
            let place = action.trace.describe(image, base);
            match number {
                0 if !self.0.has_thread => format!("kernel {name} {what}"),
                0 => format!("kernel {name} {what}\n  in block {block}, thread {thread}{place}"),
                _ => format!("thread {thread} {what}{place}"),
            }
        });
        let lines: Vec<String> = lines.chain(self.0.advice.map(String::from)).collect();
        lines.join("\n  ")
    }
}
