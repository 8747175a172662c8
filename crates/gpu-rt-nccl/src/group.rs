//! Submitting several operations as one group.

use std::sync::Arc;
use std::{fmt, panic, thread};

use gpu_rt::Stream;

use crate::error::{Result, during, io_error};
use crate::launch::Batch;
use crate::member::Member;
use crate::operation::Operation;

/// A set of operations that run concurrently, on any communicators and devices.
///
/// A group is needed where one operation would wait for another: when ranks send to each other, or
/// one thread drives several ranks. It also makes many small operations cheaper. Nothing runs
/// before [`submit`](Self::submit), and a group that is dropped does nothing.
///
/// ```no_run
/// # use gpu_rt_nccl::{Communicator, Group};
/// # fn shift(ring: &Communicator, stream: &gpu_rt::Stream) -> gpu_rt_nccl::Result<()> {
/// let (rank, size) = (ring.rank(), ring.size());
/// let outgoing = stream.upload(&[rank as u32])?;
/// let mut incoming = stream.zeroed::<u32>(1)?;
///
/// let mut group = Group::new();
/// group.send(ring, stream, &outgoing, (rank + 1) % size)?;
/// group.receive(ring, stream, &mut incoming, (rank + size - 1) % size)?;
/// group.submit()?;
/// # Ok(()) }
/// ```
///
/// A group borrows its operations' memory, so one operation cannot write what another uses:
///
/// ```compile_fail,E0502
/// # use gpu_rt_nccl::{Communicator, Group};
/// # fn swap(pair: &Communicator, stream: &gpu_rt::Stream) -> gpu_rt_nccl::Result<()> {
/// let mut data = stream.zeroed::<u32>(1)?;
/// let mut group = Group::new();
/// group.send(pair, stream, &data, 1)?;
/// group.receive(pair, stream, &mut data, 1)?;
/// group.submit()
/// # }
/// ```
#[derive(Default)]
#[must_use = "a group does nothing until it is submitted"]
pub struct Group<'a> {
    /// One batch for each communicator, in order of first use.
    batches: Vec<Batch<'a>>,
}

impl<'a> Group<'a> {
    /// Creates an empty group.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn add(
        &mut self,
        member: &'a Arc<Member>,
        stream: &Stream,
        operation: Operation,
    ) -> Result<()> {
        member.check_device("stream", stream.device())?;
        member.check()?;
        if operation.count == 0 {
            return Ok(());
        }
        match (self.batches.iter_mut()).find(|batch| Arc::ptr_eq(batch.member, member)) {
            Some(batch) => batch.add(stream, operation),
            None => self.batches.push(Batch::new(member, stream, operation)),
        }
        Ok(())
    }

    /// Queues the operations. They are ordered with other work as of this call, not as of when they
    /// were added.
    ///
    /// A communicator's operations wait for the earlier work on all the streams that they were
    /// given, and later work on those streams waits for them. Communicators on one device are
    /// launched in order of first use, so all their ranks must use the same order.
    pub fn submit(self) -> Result<()> {
        during("Group::submit", || {
            self.batches.iter().try_for_each(Batch::check)?;
            self.batches.iter().try_for_each(Batch::prepare)?;
            let mut devices: Vec<Vec<&Batch<'_>>> = Vec::new();
            for batch in &self.batches {
                let device = &batch.member.device;
                match (devices.iter_mut()).find(|others| others[0].member.device == *device) {
                    Some(others) => others.push(batch),
                    None => devices.push(vec![batch]),
                }
            }
            launch_concurrently(&devices)
        })
    }
}

/// Launches each device's batches on a thread of its own. One device's launch can wait for
/// another's, and keeps its own stream locked meanwhile.
fn launch_concurrently(devices: &[Vec<&Batch<'_>>]) -> Result<()> {
    // Launch the remaining batches even after a failure, since their peers are waiting.
    let launch = |batches: &[&Batch<'_>]| first_failure(batches.iter().map(|batch| batch.launch()));
    let Some((first, others)) = devices.split_first() else {
        return Ok(());
    };
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for batches in others {
            let thread = thread::Builder::new().name("gpu-rt-nccl-launch".into());
            let thread = thread.spawn_scoped(scope, || launch(batches));
            threads.push(thread.map_err(|cause| io_error("start a thread", cause))?);
        }
        let first = launch(first);
        let others = (threads.into_iter()).map(|thread| {
            thread
                .join()
                .unwrap_or_else(|panic| panic::resume_unwind(panic))
        });
        first.and(first_failure(others))
    })
}

/// Consumes every result, and returns the first error.
fn first_failure(outcomes: impl Iterator<Item = Result<()>>) -> Result<()> {
    outcomes.reduce(Result::and).unwrap_or(Ok(()))
}

impl fmt::Debug for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count: usize = self.batches.iter().map(|b| b.operations.len()).sum();
        write!(f, "Group({count} operations)")
    }
}
