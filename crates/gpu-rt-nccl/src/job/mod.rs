//! Processes that a launcher started together.

mod exchange;
mod handshake;
mod proxy;
mod rendezvous;
#[cfg(all(test, target_os = "linux"))]
mod rendezvous_tests;
mod token;
mod variables;

use gpu_rt::Device;

use crate::error::{Result, during};
use crate::{Communicator, CommunicatorOptions, UniqueId};
use rendezvous::Rendezvous;

/// This process's rank in a job that `torchrun`, `mpirun` or `srun` started.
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
/// Rank 0 sends the communicator's id over TCP to the ranks that have the job's secret token.
/// NCCL's own traffic is not encrypted.
///
/// | Setting | Sources, in order of precedence |
/// |---|---|
/// | Host | The loopback address, if all ranks are on one machine; `MASTER_ADDR`; the first node of Slurm's step |
/// | Port | `GPU_RT_NCCL_PORT`; one from 20000 to 28999, derived from the job's name, size and `MASTER_PORT` |
/// | Token | `GPU_RT_NCCL_TOKEN`; the launcher's, if it has one; the file `~/.gpu-rt-nccl-token`, which is made on first use |
///
/// If the machines do not share a home folder, set `GPU_RT_NCCL_TOKEN` to the same secret for every
/// rank.
#[derive(Clone, Debug)]
pub struct Job {
    rank: usize,
    size: usize,
    local_rank: usize,
    /// An error here is reported only by [`join`](Self::join), since nothing else needs the
    /// rendezvous.
    rendezvous: Result<Rendezvous>,
}

impl Job {
    /// Reads the environment variables of `torchrun`, Open MPI, MPICH or Slurm, in that order. If
    /// none is set, this process is the only rank.
    pub fn from_env() -> Result<Self> {
        let variable = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
        during("Job::from_env", || variables::read(&variable))
    }

    /// Returns this process's rank, counting from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// Returns the number of processes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Returns this process's number among those on its machine, or its rank if the launcher does
    /// not say.
    pub fn local_rank(&self) -> usize {
        self.local_rank
    }

    /// Opens the GPU whose number is the local rank, modulo the number of GPUs. The modulo matters
    /// because a launcher may show each process only its own GPU.
    ///
    /// This calls [`Device::for_worker`], so no other GPU is started.
    pub fn device(&self) -> Result<Device> {
        during("Job::device", || Ok(Device::for_worker(self.local_rank)?))
    }

    /// Creates a communicator of all the job's processes, each of which must call this. Each call
    /// creates a new communicator. The timeout applies once to getting the id, and again to
    /// joining.
    pub fn join(&self, device: &Device, options: CommunicatorOptions) -> Result<Communicator> {
        during("Job::join", || {
            let timeout = options.checked_timeout()?;
            // Report a missing library before waiting for the other ranks.
            device.while_current(|| crate::vendor::load(device))??;
            let id = match self.rank {
                0 if self.size == 1 => UniqueId::new(device)?,
                0 => {
                    let (rendezvous, id) = (self.rendezvous.clone()?, UniqueId::new(device)?);
                    rendezvous.serve_id(&id, timeout).map(|()| id)?
                }
                rank => self.rendezvous.clone()?.fetch_id(rank, timeout)?,
            };
            Communicator::new(device, &id, self.rank, self.size, options)
        })
    }
}
