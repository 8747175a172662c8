//! Creating, checking and closing one rank of a communicator.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{fmt, slice};

use gpu_rt::Device;

use crate::error::{Error, ErrorKind, Result, during, invalid};
use crate::member::{Member, wait_until_ended};
use crate::sync::poll;
use crate::{CommunicatorOptions, UniqueId, watchdog};

/// One *rank* of a communicator: a device, and its number among the devices that work together.
///
/// Operations are queued on a stream, and ordered like any other work on their memory. Every rank
/// must make the same collective calls, in the same order and with the same lengths. A call can
/// wait for other ranks while it sets up connections, so a thread that drives several ranks needs a
/// [`Group`](crate::Group). Operations run in the order of the calls, on any streams and threads.
///
/// ```no_run
/// use gpu_rt::Device;
/// use gpu_rt_nccl::{Communicator, CommunicatorOptions, Group, Reduction};
///
/// let devices = [Device::open("cuda:0")?, Device::open("cuda:1")?];
/// let ranks = Communicator::for_devices(&devices, CommunicatorOptions::new())?;
/// let streams = [devices[0].stream()?, devices[1].stream()?];
/// let mut buffers = [streams[0].upload(&[1, 2])?, streams[1].upload(&[10, 20])?];
///
/// let mut group = Group::new();
/// for ((rank, stream), buffer) in ranks.iter().zip(&streams).zip(&mut buffers) {
///     group.all_reduce_in_place(rank, stream, buffer, Reduction::Sum)?;
/// }
/// group.submit()?;
///
/// assert_eq!(streams[0].download(&buffers[0])?, [11, 22]);
/// # Ok::<(), gpu_rt_nccl::Error>(())
/// ```
///
/// # Failure
///
/// An operation that exceeds the [timeout](CommunicatorOptions::timeout), or loses a peer, is
/// aborted, and its stream continues. Reading its output on the host, or anything computed from
/// that output, is a [`FailedWork`](gpu_rt::ErrorKind::FailedWork) error. Every later call fails
/// too.
///
/// Dropping a communicator does not wait. Queued operations still run, under the same timeout.
pub struct Communicator(pub(crate) Arc<Member>);

impl Communicator {
    /// Joins as `rank` of `size` ranks, and waits until all have joined with the same id.
    ///
    /// A CUDA device uses NCCL, and a HIP device RCCL. Each rank needs a device of its own.
    pub fn new(
        device: &Device,
        id: &UniqueId,
        rank: usize,
        size: usize,
        options: CommunicatorOptions,
    ) -> Result<Self> {
        during("Communicator::new", || {
            let joining = Self::begin(device, id, (rank, size), options.checked_timeout()?)?;
            wait_until_joined(slice::from_ref(&joining)).map(|()| joining)
        })
    }

    /// Creates all the ranks of a communicator in this process, one for each device, in order.
    pub fn for_devices(devices: &[Device], options: CommunicatorOptions) -> Result<Vec<Self>> {
        during("Communicator::for_devices", || {
            let timeout = options.checked_timeout()?;
            let Some(first) = devices.first() else {
                return Err(invalid("a communicator needs at least one device"));
            };
            for (index, device) in devices.iter().enumerate() {
                if devices[..index].contains(device) {
                    return Err(invalid(format!("{device} is listed twice")));
                }
                if device.backend() != first.backend() {
                    let message = format!("{first} and {device} are of different backends");
                    return Err(Error::new(ErrorKind::WrongDevice, message));
                }
            }
            let id = UniqueId::new(first)?;
            let begin = |(rank, device)| Self::begin(device, &id, (rank, devices.len()), timeout);
            let ranks: Vec<_> = (0..).zip(devices).map(begin).collect::<Result<_>>()?;
            wait_until_joined(&ranks).map(|()| ranks)
        })
    }

    /// Starts joining, without waiting for the other ranks.
    fn begin(
        device: &Device,
        id: &UniqueId,
        place: (usize, usize),
        timeout: Duration,
    ) -> Result<Self> {
        let member = Arc::new(Member::new(device, id, place, timeout)?);
        watchdog::start(&member, id).map(|()| Self(member))
    }

    /// Returns the device whose streams and memory the operations must use.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Returns this rank's number, counting from 0.
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// Returns the number of ranks.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Returns the communicator's error, if it has failed.
    ///
    /// `Ok` means that no operation that has ended on this rank was aborted. The exception is a
    /// launch that is failing on another thread, which can end running operations before its error
    /// is recorded.
    ///
    /// This neither waits nor calls the device, so a stream callback may use it.
    pub fn check(&self) -> Result<()> {
        during("Communicator::check", || self.0.check())
    }

    /// Waits for the operations queued so far, on all streams, and then [checks](Self::check) the
    /// communicator.
    pub fn synchronize(&self) -> Result<()> {
        during("Communicator::synchronize", || {
            self.0.progress.wait()?;
            self.0.release_ended().map(drop)
        })
    }

    /// Aborts the communicator's operations, as a timeout would. This returns at once, and any
    /// thread may call it.
    ///
    /// Ranks in this process fail at once. Ranks in other processes fail when they next need this
    /// one.
    pub fn abort(&self) {
        self.0
            .fail(Error::new(ErrorKind::Aborted, "it was aborted"));
    }

    /// Waits for queued operations and for data that is still being sent, then releases the
    /// communicator.
    ///
    /// Call this before the process ends, since exit gives a communicator only two seconds to
    /// close. This call can wait for other ranks to be closed or dropped. A thread that has several
    /// ranks should therefore drop them instead, or its first `close` may time out.
    pub fn close(self) -> Result<()> {
        during("Communicator::close", || {
            let member = Arc::clone(&self.0);
            member.progress.wait()?;
            drop(self);
            if !wait_until_ended(slice::from_ref(&member), member.timeout) {
                return Err(member.fail(member.timed_out("the communicator did not close")));
            }
            member.check()
        })
    }
}

/// Waits until all of `ranks` have joined. Their watchdogs enforce the timeout. If one rank fails,
/// all are aborted, since the others could never finish joining.
fn wait_until_joined(ranks: &[Communicator]) -> Result<()> {
    let members: Vec<_> = ranks.iter().map(|rank| Arc::clone(&rank.0)).collect();
    let outcome = poll(
        |_| match members.iter().try_for_each(|member| member.check()) {
            Ok(()) if !members.iter().all(|member| member.has_joined.load(SeqCst)) => None,
            outcome => Some(outcome),
        },
    );
    outcome.inspect_err(|cause| Member::abort_all(&members, cause))
}

// After the rank has joined, this drop takes no lock, so it is also safe in a forked child.
impl Drop for Communicator {
    fn drop(&mut self) {
        if !self.0.has_joined.load(SeqCst) {
            self.abort();
        }
        self.0.request_close();
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rank, size) = (self.rank(), self.size());
        write!(
            f,
            "Communicator(rank {rank} of {size}, on {})",
            self.device()
        )
    }
}
