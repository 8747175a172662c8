//! What a kernel did wrong, and the message that says so.

use std::ffi::CStr;

use gpu_rt_hal::backend::Geometry;

use super::abi::{Assertion, CAST_OUT_OF_RANGE, Request, SHIFT_OUT_OF_RANGE};
use super::module::Started;
use super::trace::Trace;

pub(super) struct Fault(Box<Details>);

struct Details {
    block: [u32; 3],
    has_thread: bool,
    /// The culprit's, whose deed follows the kernel's name, and then any other thread's.
    deeds: Vec<Deed>,
    advice: Option<&'static str>,
}

struct Deed {
    thread: u32,
    what: String,
    trace: Trace,
}

impl Fault {
    #[cold]
    pub(super) fn new(thread: u32, what: impl Into<String>) -> Self {
        Self::at(thread, what, Trace::default())
    }

    #[cold]
    pub(super) fn at(thread: u32, what: impl Into<String>, trace: Trace) -> Self {
        let details = Details {
            block: [0; 3],
            has_thread: true,
            deeds: Vec::new(),
            advice: None,
        };
        Self(Box::new(details)).and(thread, what, trace)
    }

    /// # Safety
    ///
    /// The request is a trap's, and the thread that made it still has its frames on the stack.
    pub(super) unsafe fn of_trap(thread: u32, request: &Request) -> Self {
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
            .advising(
                "a GPU saturates, which g++ cannot be made to do; clamp the number first, use an \
                 intrinsic such as __float2int_rz, or set GPU_RT_CXX to clang++",
            ),
            Some(([integer, file], line)) if request.line == SHIFT_OUT_OF_RANGE => Self::of_launch(
                format!("shifted {integer} by its width or more, at {file}:{line}"),
            )
            .advising(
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

    /// One that is no known thread's.
    pub(super) fn of_launch(what: impl Into<String>) -> Self {
        let mut fault = Self::new(0, what);
        fault.0.has_thread = false;
        fault
    }

    /// Adds another thread's part in it.
    pub(super) fn and(mut self, thread: u32, what: impl Into<String>, trace: Trace) -> Self {
        let what = what.into();
        self.0.deeds.push(Deed {
            thread,
            what,
            trace,
        });
        self
    }

    pub(super) fn advising(mut self, advice: &'static str) -> Self {
        self.0.advice = Some(advice);
        self
    }

    pub(super) fn in_block(mut self, index: [u32; 3]) -> Self {
        self.0.block = index;
        self
    }

    pub(super) fn describe(&self, kernel: &Started, geometry: &Geometry) -> String {
        let triple = |[x, y, z]: [u32; 3]| format!("({x}, {y}, {z})");
        let [width, height, _] = geometry.block;
        let lines = self.0.deeds.iter().enumerate().map(
            |(
                number,
                Deed {
                    thread,
                    what,
                    trace,
                },
            )| {
                let thread = triple([
                    thread % width,
                    thread / width % height,
                    thread / width / height,
                ]);
                let place = trace.describe(kernel.image(), kernel.library.base());
                match number {
                    0 if !self.0.has_thread => format!("kernel {} {what}", kernel.name),
                    0 => format!(
                        "kernel {} {what}\n  in block {}, thread {thread}{place}",
                        kernel.name,
                        triple(self.0.block)
                    ),
                    _ => format!("thread {thread} {what}{place}"),
                }
            },
        );
        let lines: Vec<String> = lines.chain(self.0.advice.map(String::from)).collect();
        lines.join("\n  ")
    }
}
