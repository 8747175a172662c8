//! The fixture of an NCCL case: one rank's device, stream and place in the job.

use std::time::Duration;
use std::{env, fs, thread};

use gpu_rt::{Device, Stream};
use gpu_rt_nccl::{Communicator, CommunicatorOptions, Job, Reduction};

use super::Outcome;

pub struct Rank {
    pub number: usize,
    pub size: usize,
    pub device: Device,
    pub stream: Stream,
    /// A timeout that is short, but allows for joining on a busy machine.
    pub timeout: Duration,
    /// Whether the device is a mock GPU, from `tests/doubles`.
    pub is_on_double: bool,
    job: Job,
}

pub fn gpus() -> gpu_rt::Result<Vec<Device>> {
    let (backend, mut devices) = (Device::any()?.backend(), Device::all()?);
    devices.retain(|device| device.backend() == backend);
    // The mock HIP shows one GPU as two devices, which the real NCCL behind it would detect.
    if env::var_os("HIP_DOUBLE_SM").is_some() {
        devices.truncate(1);
    }
    Ok(devices)
}

/// The error with which a case says why it cannot run here.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Skip(pub &'static str);

/// Returns the first two GPUs, or skips the case.
pub fn two_gpus() -> Outcome<[Device; 2]> {
    Ok(gpus()?
        .first_chunk()
        .ok_or(Skip("it needs two GPUs"))?
        .clone())
}

/// Delays the stream's later work.
pub fn hold_up(stream: &Stream, time: Duration) -> gpu_rt::Result<()> {
    stream.callback(move || thread::sleep(time))
}

impl Rank {
    pub fn of_this_process() -> Outcome<Self> {
        let job = Job::from_env()?;
        let device = job.device()?;
        let is_on_double = device.name() == "CUDA stand-in";
        Ok(Self {
            number: job.rank(),
            size: job.size(),
            stream: device.stream()?,
            timeout: Duration::from_secs(if is_on_double { 2 } else { 6 }),
            is_on_double,
            device,
            job,
        })
    }

    pub fn join(&self) -> Outcome<Communicator> {
        Ok(self.job.join(&self.device, CommunicatorOptions::new())?)
    }

    /// Returns options with the short timeout.
    pub fn impatient(&self) -> CommunicatorOptions {
        CommunicatorOptions::new().timeout(self.timeout)
    }

    /// Joins with the short timeout. The library starts slowly, so a communicator with the default
    /// timeout starts it first.
    pub fn join_impatiently(&self) -> Outcome<Communicator> {
        self.join()?.close()?;
        Ok(self.job.join(&self.device, self.impatient())?)
    }

    /// Checks that the communicator works, which also makes its connections.
    pub fn exercise(&self, world: &Communicator) -> Outcome {
        let mut ones = self.stream.upload(&[1_u32; 4])?;
        world.all_reduce_in_place(&self.stream, &mut ones, Reduction::Sum)?;
        assert_eq!(self.stream.download(&ones)?, [world.size() as u32; 4]);
        Ok(world.check()?)
    }

    /// Waits until every rank has called this with the same `place`. Uses files, not NCCL.
    pub fn meet(&self, place: &str) -> Outcome {
        let file = |rank| env::temp_dir().join(format!("{place}-{rank}"));
        fs::write(file(self.number), "")?;
        while !(0..self.size).all(|rank| file(rank).exists()) {
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }
}
