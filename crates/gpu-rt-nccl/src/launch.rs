//! Putting one communicator's operations on a stream.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use gpu_rt::{Access, BackendKind, CaptureStatus, Outcome, Stream};

use crate::error::{Error, ErrorKind, Result, invalid};
use crate::exit;
use crate::member::Member;
use crate::operation::{Action, Operation};
use crate::sync::{lock, poll};

/// The operations of one group on one communicator.
pub(crate) struct Batch<'a> {
    pub(crate) member: &'a Arc<Member>,
    /// All of them are queued here.
    stream: Stream,
    other_streams: Vec<Stream>,
    operations: Vec<Operation>,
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

    pub(crate) fn len(&self) -> usize {
        self.operations.len()
    }

    fn accesses(&self) -> Vec<Access<'_>> {
        self.operations
            .iter()
            .flat_map(Operation::accesses)
            .collect()
    }

    /// It is called on the user's thread, whose captures these are.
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
            let operations = self
                .operations
                .iter()
                .filter(move |own| own.action == action);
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

    /// Makes the stream wait for all that the operations follow, so that this is not timed. Whatever
    /// `gpu-rt` refuses, it refuses here, where no harm is done.
    pub(crate) fn prepare(&self) -> Result<()> {
        // Apart, since nothing is computed from anything yet.
        for access in self
            .operations
            .iter()
            .flat_map(Operation::possible_accesses)
        {
            self.stream.declare(&[access])?;
        }
        for other in &self.other_streams {
            self.stream.wait_event(&other.record_event()?)?;
        }
        Ok(())
    }

    /// Any failure from here on leaves the ranks out of step, so it ends the communicator.
    pub(crate) fn launch(&self) -> Result<()> {
        let member = self.member;
        let launched = member.progress.timed(&self.stream, |end| {
            // The watchdog seldom finds a loop between two launches.
            member.release_ended()?;
            if member.is_leaving.load(SeqCst) {
                return Err(exit::refusal());
            }
            member.wake_watchdog();
            let own = Arc::clone(member);
            let outcome = Outcome::new(move || own.judge(end));
            (member.agreement).admit(member.rank, &self.operations, end, &outcome)?;
            // SAFETY: the operations use only what they declare, and `queue` returns only once the
            // vendor has queued them or never will. The watchdog keeps the handle until they end.
            unsafe {
                (self.stream).foreign_fallible(&self.accesses(), &outcome, |raw, _| {
                    self.queue(raw.as_raw())
                })
            }?
        });
        launched.map_err(|cause| member.fail(cause))?;
        if !self.other_streams.is_empty() {
            let end = self.stream.record_event()?;
            (self.other_streams.iter()).try_for_each(|other| other.wait_event(&end))?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// This is foreign work on `stream`, with the operations' accesses declared.
    unsafe fn queue(&self, stream: *mut c_void) -> Result<()> {
        let member = self.member;
        let library = member.library;
        let is_hip = member.device.backend() == BackendKind::Hip;
        let _previous = is_hip.then(|| {
            let has_message = self.operations.iter().any(|own| own.action.is_message());
            lock(&member.last_hip_streams)[usize::from(has_message)].replace(self.stream.clone())
        });
        member.launch_steps.fetch_add(1, SeqCst);
        // SAFETY: every launch ends settled or aborted, as this one does below, before the stream
        // and the memory are let go.
        let begun = member.with_handle(|handle| unsafe {
            library.begin_launch(handle, stream, &self.operations)
        });
        // If a peer never connects, the watchdog ends this wait.
        let queued = begun.and_then(|()| poll(|_| member.settled()));
        if let Err(cause) = queued {
            let failure = member.fail(cause);
            poll(|_| lock(&member.handle).is_none().then_some(()));
            return Err(failure);
        }
        member.launch_steps.fetch_add(1, SeqCst);
        Ok(())
    }
}
