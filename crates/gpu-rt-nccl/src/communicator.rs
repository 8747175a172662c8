//! One rank of a communicator: making it, hearing of its failure, and ending it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{fmt, slice};

use gpu_rt::Device;

use crate::error::{Error, ErrorKind, Result, during, invalid};
use crate::member::{Member, wait_until_ended};
use crate::sync::poll;
use crate::{CommunicatorOptions, UniqueId, watchdog};

/// One device's place, its *rank*, among devices that work together.
///
/// Its operations are queued on a stream, and ordered like any other work on their memory. Every rank
/// must make the same collective calls, in the same order and with the same lengths. A call can wait
/// for other ranks while it makes connections, so a thread that has several ranks needs a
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
/// An operation that outlasts the [timeout](CommunicatorOptions::timeout), or loses a peer, is
/// aborted. Its stream goes on, and its output, with all that is computed from it, is a
/// [`FailedWork`](gpu_rt::ErrorKind::FailedWork) error to read on the host. Every later call fails too.
///
/// A drop does not wait. Queued operations still run and are still timed.
pub struct Communicator(Arc<Member>);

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

    /// Makes all the ranks of a communicator in this process, one for each device, in order.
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
            let ranks: Vec<_> = devices
                .iter()
                .enumerate()
                .map(begin)
                .collect::<Result<_>>()?;
            wait_until_joined(&ranks).map(|()| ranks)
        })
    }

    fn begin(
        device: &Device,
        id: &UniqueId,
        place: (usize, usize),
        timeout: Duration,
    ) -> Result<Self> {
        let member = Arc::new(Member::new(device, id, place, timeout)?);
        watchdog::start(&member, id).map(|()| Self(member))
    }

    pub(crate) fn member(&self) -> &Arc<Member> {
        &self.0
    }

    /// The device whose streams and memory it takes.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Its own number, from 0.
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Fails if the communicator has. If not, no operation that has ended here was aborted, unless by a
    /// launch that is failing on another thread.
    ///
    /// It neither waits nor calls the device, so it also suits a stream's callback.
    pub fn check(&self) -> Result<()> {
        during("Communicator::check", || self.0.check())
    }

    /// Waits for its operations so far, on all streams, and then [checks](Self::check).
    pub fn synchronize(&self) -> Result<()> {
        during("Communicator::synchronize", || {
            self.0.progress.wait()?;
            self.0.release_ended().map(drop)
        })
    }

    /// Gives up its operations, as a timeout would. It returns at once, and any thread may call it.
    ///
    /// Other ranks find out when they next need this one, and those of this process at once.
    pub fn abort(&self) {
        self.0
            .fail(Error::new(ErrorKind::Aborted, "it was aborted"));
    }

    /// Waits for its operations and for what it still has to send, and releases it.
    ///
    /// Call it before the process ends, since exit gives a communicator only two seconds for that. It
    /// can wait for other ranks to close or drop theirs, so a thread that has several should drop them.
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

/// The watchdogs keep the time. If one fails, the others have nothing to wait for.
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

// Once it has joined this takes no lock, so it is also safe in a forked child.
impl Drop for Communicator {
    fn drop(&mut self) {
        if !self.0.has_joined.load(SeqCst) {
            self.abort();
        }
        self.0.leave();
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
