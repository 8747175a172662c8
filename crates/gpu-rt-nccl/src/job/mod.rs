//! Processes that a launcher started together.

mod exchange;
mod handshake;
mod meeting;
#[cfg(all(test, target_os = "linux"))]
mod meeting_tests;
mod proxy;
mod token;
mod variables;

use gpu_rt::Device;

use crate::error::{Result, during};
use crate::{Communicator, CommunicatorOptions, UniqueId};
use meeting::Meeting;

/// This process's place among those that `torchrun`, `mpirun` or `srun` started.
///
/// ```no_run
/// use gpu_rt_nccl::{CommunicatorOptions, Job};
///
/// let job = Job::from_env()?;
/// let world = job.join(&job.device()?, CommunicatorOptions::new())?;
/// assert_eq!((world.rank(), world.size()), (job.rank(), job.size()));
/// # Ok::<(), gpu_rt_nccl::Error>(())
/// ```
///
/// Rank 0 hands out the id over TCP, to the ranks that have the job's token. NCCL's own traffic is
/// not encrypted.
///
/// | What | Is the first of |
/// |---|---|
/// | Host | The loopback address, if all ranks are on one machine; `MASTER_ADDR`; the first node of Slurm's step |
/// | Port | `GPU_RT_NCCL_PORT`; one from 20000 to 28999, which follows from the job's name, size and `MASTER_PORT` |
/// | Token | `GPU_RT_NCCL_TOKEN`; the launcher's, if it has one; the file `~/.gpu-rt-nccl-token`, which is made on first use |
///
/// So set `GPU_RT_NCCL_TOKEN` to one secret for every rank if the machines do not share a home folder.
#[derive(Clone, Debug)]
pub struct Job {
    rank: usize,
    size: usize,
    local_rank: usize,
    /// Only [`join`](Self::join) needs it, so only that reports what is wrong with it.
    meeting: Result<Meeting>,
}

impl Job {
    /// Reads the variables of `torchrun`, Open MPI, MPICH or Slurm, in that order. With none of them,
    /// this process is the only rank.
    pub fn from_env() -> Result<Self> {
        let variable = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
        during("Job::from_env", || variables::read(&variable))
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of processes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// This process's number among those on its machine, or its rank if the launcher does not say.
    pub fn local_rank(&self) -> usize {
        self.local_rank
    }

    /// The GPU of its local rank, counting round: a launcher may show each process only its own.
    ///
    /// It is [`Device::for_worker`] of that rank, so no other GPU is started.
    pub fn device(&self) -> Result<Device> {
        during("Job::device", || Ok(Device::for_worker(self.local_rank)?))
    }

    /// Makes a communicator of all the processes, each of which must call this. Calling it again makes
    /// another. The timeout applies to getting the id, and then anew to joining.
    pub fn join(&self, device: &Device, options: CommunicatorOptions) -> Result<Communicator> {
        during("Job::join", || {
            let timeout = options.checked_timeout()?;
            // Whatever is wrong here is better heard before a wait for the others.
            device.while_current(|| crate::vendor::load(device))??;
            let id = match self.rank {
                0 if self.size == 1 => UniqueId::new(device)?,
                0 => {
                    let (meeting, id) = (self.meeting.clone()?, UniqueId::new(device)?);
                    meeting.hand_out(&id, timeout).map(|()| id)?
                }
                rank => self.meeting.clone()?.fetch(rank, timeout)?,
            };
            Communicator::new(device, &id, self.rank, self.size, options)
        })
    }
}
