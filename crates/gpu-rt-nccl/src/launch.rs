//! Queueing one communicator's operations on a stream.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use gpu_rt::{BackendKind, CaptureStatus, Outcome, Stream};

use crate::error::{Error, ErrorKind, Result, invalid};
use crate::exit;
use crate::member::Member;
use crate::operation::{Action, Operation};
use crate::sync::{lock, poll};

/// The operations of one group on one communicator.
pub(crate) struct Batch<'a> {
    pub(crate) member: &'a Arc<Member>,
    /// The first operation's stream, on which the whole batch is queued.
    stream: Stream,
    /// The other operations' streams, which are synchronised with `stream` before and after.
    other_streams: Vec<Stream>,
    pub(crate) operations: Vec<Operation>,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(member: &'a Arc<Member>, stream: &Stream, operation: Operation) -> Self {
        Self {
            member,
            stream: stream.clone(),
            other_streams: Vec::new(),
            operations: vec![operation],
        }
    }

    pub(crate) fn add(&mut self, stream: &Stream, operation: Operation) {
        if *stream != self.stream && !self.other_streams.contains(stream) {
            self.other_streams.push(stream.clone());
        }
        self.operations.push(operation);
    }

    /// Checks that the batch can be launched. This must run on the user's thread, since the check
    /// for a capture depends on the calling thread.
    pub(crate) fn check(&self) -> Result<()> {
        self.member.check()?;
        for stream in self.other_streams.iter().chain([&self.stream]) {
            if stream.capture_status()? != CaptureStatus::None {
                return Err(Error::new(
                    ErrorKind::Capture,
                    "a collective, a send or a receive cannot be captured in a graph, where no \
                     timeout could watch it; do it between replays",
                ));
            }
        }
        let sizes = |action| {
            let operations = self.operations.iter().filter(move |op| op.action == action);
            operations.map(|operation| operation.count)
        };
        let rank = self.member.rank;
        if !sizes(Action::Send(rank)).eq(sizes(Action::Receive(rank))) {
            return Err(invalid(format!(
                "what rank {rank} sends to itself it must receive in the same group, at the same length"
            )));
        }
        Ok(())
    }

    /// Makes the stream wait for all the work that the operations depend on, so that the wait does
    /// not count against the timeout. Any access that `gpu-rt` refuses fails here, while the
    /// communicator is still usable.
    pub(crate) fn prepare(&self) -> Result<()> {
        // Declare each access separately, so that no output inherits an input's *taint* yet. A
        // taint is `gpu-rt`'s mark on memory that depends on work which may have failed.
        for access in self
            .operations
            .iter()
            .flat_map(Operation::tentative_accesses)
        {
            self.stream.declare(&[access])?;
        }
        for other in &self.other_streams {
            self.stream.wait_event(&other.record_event()?)?;
        }
        Ok(())
    }

    /// Queues the operations. A failure leaves the ranks out of step, so it fails the communicator.
    pub(crate) fn launch(&self) -> Result<()> {
        let member = self.member;
        let launched = member.progress.counted(&self.stream, |end| {
            // Release memory here too. In a tight loop, the watchdog seldom runs between two
            // launches.
            member.release_ended()?;
            if member.is_closing.load(SeqCst) {
                return Err(exit::exiting_error());
            }
            member.wake_watchdog();
            let shared = Arc::clone(member);
            let outcome = Outcome::new(move || shared.launch_result(end));
            (member.peers).record_launch(member.rank, &self.operations, end, &outcome)?;
            let accesses = Vec::from_iter(self.operations.iter().flat_map(Operation::accesses));
            // SAFETY: the operations touch only the memory that `accesses` declares. `queue`
            // returns only once the vendor has queued them on this stream, or never will. The
            // watchdog keeps the vendor's handle alive until they end.
            unsafe {
                (self.stream)
                    .foreign_fallible(&accesses, &outcome, |raw, _| self.queue(raw.as_raw()))
            }?
        });
        launched.map_err(|cause| member.fail(cause))?;
        if !self.other_streams.is_empty() {
            let end = self.stream.record_event()?;
            (self.other_streams.iter()).try_for_each(|other| other.wait_event(&end))?;
        }
        Ok(())
    }

    /// Gives the operations to NCCL or RCCL, and returns once it has queued them or has been
    /// aborted.
    ///
    /// # Safety
    ///
    /// The caller must be inside a closure of `Stream::foreign_fallible` that declares the
    /// operations' accesses, and `stream` must be the raw stream that the closure was given.
    unsafe fn queue(&self, stream: *mut c_void) -> Result<()> {
        let member = self.member;
        let library = member.library;
        let is_hip = member.device.backend() == BackendKind::Hip;
        // Keep this stream alive for RCCL; see `Member::last_hip_streams`.
        let _previous = is_hip.then(|| {
            let has_message = self.operations.iter().any(|op| op.action.is_message());
            lock(&member.last_hip_streams)[usize::from(has_message)].replace(self.stream.clone())
        });
        member.launch_steps.fetch_add(1, SeqCst);
        // SAFETY: the handle has no call in progress, since every launch waits until it is queued
        // or aborted, as this one does below. The caller holds the stream and the memory until
        // then.
        let begun = member.with_handle(|handle| unsafe {
            library.begin_launch(handle, stream, &self.operations)
        });
        // If a peer never connects, the watchdog ends this wait.
        let queued = begun.and_then(|()| poll(|_| member.poll_last_call()));
        if let Err(cause) = queued {
            let failure = member.fail(cause);
            // Wait for the watchdog's abort, after which the vendor can queue nothing more.
            poll(|_| lock(&member.handle).is_none().then_some(()));
            return Err(failure);
        }
        member.launch_steps.fetch_add(1, SeqCst);
        Ok(())
    }
}
