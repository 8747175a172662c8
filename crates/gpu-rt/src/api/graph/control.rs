//! Loops and branches that a flag in the device's memory controls.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use gpu_rt_hal::backend::Condition;
use gpu_rt_hal::{Error, ErrorKind, Result, during};

use super::Graph;
use crate::api::memory::{Memory, MemoryMut, View, ViewMut};
use crate::api::stream::Stream;
use crate::runtime::graph;

impl Stream {
    /// Repeats the work that `body` queues, while `flag` is not zero. The flag is one element,
    /// which is tested before each round. `body` gets the flag, so that its work can clear it.
    ///
    /// In a capture, `body` is called once, and each replay runs the loop. CUDA 12.4 and later do
    /// that with no help from the host. Elsewhere the replay gives the same result, but
    /// [waits](Graph::needs_host) for each test. Outside a capture, this downloads the flag and
    /// calls `body` for each round.
    ///
    /// In a capture:
    ///
    /// - The body is all that the capture records during the call, on any stream. It follows all
    ///   earlier work in the graph, and all later work follows it.
    /// - It can have other loops and branches, but no callback.
    /// - A buffer that is created in the body must be dropped there.
    /// - If `body` fails, so does the whole capture.
    ///
    /// ```
    /// # let stream = gpu_rt::Device::any()?.stream()?;
    /// let (mut flag, mut queue) = (stream.upload(&[1])?, stream.upload(&[1, 1, 0, 9])?);
    /// let graph = stream.capture(|s| {
    ///     s.repeat_while(&mut flag, |s, flag| {
    ///         // Move the front of the queue to the flag.
    ///         let mut rest = s.zeroed::<u32>(4)?;
    ///         s.copy(queue.slice(..1)?, flag)?;
    ///         s.copy(queue.slice(1..)?, rest.slice_mut(..3)?)?;
    ///         s.copy(&rest, &mut queue)
    ///     })
    /// })?;
    /// stream.replay(&graph)?;
    /// assert_eq!(stream.download(&queue)?, [9, 0, 0, 0]);
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    pub fn repeat_while(
        &self,
        flag: impl MemoryMut<Element = u32>,
        mut body: impl FnMut(&Self, ViewMut<'_, u32>) -> Result<()>,
    ) -> Result<()> {
        let flag = flag.as_view();
        let mut body = || body(self, ViewMut::of(flag));
        self.control("Stream::repeat_while", Condition::While, flag, &mut body)
    }

    /// Runs the work that `body` queues only if `flag`, one element, is not zero. The rest is as
    /// for [`repeat_while`](Self::repeat_while).
    pub fn run_if(
        &self,
        flag: impl Memory<Element = u32>,
        body: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let mut body = Some(body);
        let mut body = || body.take().map_or(Ok(()), |body| body(self));
        self.control("Stream::run_if", Condition::If, flag.as_view(), &mut body)
    }

    /// Like [`run_if`](Self::run_if), but runs the work only if `flag` is zero. The two together
    /// make an `if` with an `else`.
    pub fn run_unless(
        &self,
        flag: impl Memory<Element = u32>,
        body: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let (mut body, flag) = (Some(body), flag.as_view());
        let mut body = || body.take().map_or(Ok(()), |body| body(self));
        self.control("Stream::run_unless", Condition::Unless, flag, &mut body)
    }

    fn control(
        &self,
        operation: &'static str,
        condition: Condition,
        flag: View<'_, u32>,
        body: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        during(operation, || match flag.len() {
            1 => flag.region().allocation.check_reachable(self.context()),
            len => Err(Error::invalid(format!(
                "the flag must be one element, and it has {len}"
            ))),
        })?;
        let timeline = self.timeline();
        let Some(recording) = graph::of(timeline) else {
            while condition.holds_for(during(operation, || self.download(flag))?[0]) {
                body()?;
                if condition != Condition::While {
                    break;
                }
            }
            return Ok(());
        };
        during(operation, || {
            recording.begin_body(timeline, condition, flag.region())
        })?;
        match catch_unwind(AssertUnwindSafe(body)) {
            Ok(Ok(())) => during(operation, || recording.end_body(timeline, Ok(()))),
            Ok(failed) => recording.end_body(timeline, failed),
            Err(panic) => {
                let panicked =
                    Error::new(ErrorKind::Capture, "a loop's or a branch's body panicked");
                let _ = recording.end_body(timeline, Err(panicked));
                resume_unwind(panic)
            }
        }
    }
}

impl Graph {
    /// Returns whether the host tests the flags of this graph's [loops](Stream::repeat_while) and
    /// branches. If so, [`Stream::replay`] waits for the stream at each test, and other threads'
    /// calls on that stream or with this graph wait for it.
    ///
    /// That is so on HIP, on the CPU and before CUDA 12.4. It is also so if a body has work that
    /// CUDA does not allow there, such as a timed event or a copy of an array.
    pub fn needs_host(&self) -> Result<bool> {
        during("Graph::needs_host", || self.recorded.needs_host())
    }
}
