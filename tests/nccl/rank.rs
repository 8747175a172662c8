//! What each process of a case starts with.

use std::time::Duration;
use std::{env, fs, thread};

use gpu_rt::{Device, Stream};
use gpu_rt_nccl::{Communicator, CommunicatorOptions, Job, Reduction};

use crate::Outcome;

pub struct Rank {
    pub number: usize,
    pub size: usize,
    pub device: Device,
    pub stream: Stream,
    /// Short, but with room for joining on a busy machine.
    pub timeout: Duration,
    pub is_on_double: bool,
    job: Job,
}

pub fn gpus() -> gpu_rt::Result<Vec<Device>> {
    let (backend, mut devices) = (Device::any()?.backend(), Device::all()?);
    devices.retain(|device| device.backend() == backend);
    // The double of HIP plays two devices on one GPU, which the NCCL behind it can tell.
    if env::var_os("HIP_DOUBLE_SM").is_some() {
        devices.truncate(1);
    }
    Ok(devices)
}

pub fn skip(why: &str) -> Outcome {
    println!("{}{why}", crate::launcher::SKIPPED);
    Ok(())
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

    pub fn impatient(&self) -> CommunicatorOptions {
        CommunicatorOptions::new().timeout(self.timeout)
    }

    /// The library starts slowly, so it is started by a patient communicator first.
    pub fn join_impatiently(&self) -> Outcome<Communicator> {
        self.join()?.close()?;
        Ok(self.job.join(&self.device, self.impatient())?)
    }

    /// Checks that it works, which also makes its connections.
    pub fn exercise(&self, world: &Communicator) -> Outcome {
        let mut ones = self.stream.upload(&[1_u32; 4])?;
        world.all_reduce_in_place(&self.stream, &mut ones, Reduction::Sum)?;
        assert_eq!(self.stream.download(&ones)?, [world.size() as u32; 4]);
        Ok(world.check()?)
    }

    /// Waits for the other processes to come to the same place, without the library.
    pub fn meet(&self, place: &str) -> Outcome {
        let file = |rank| env::temp_dir().join(format!("{place}-{rank}"));
        fs::write(file(self.number), "")?;
        while !(0..self.size).all(|rank| file(rank).exists()) {
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }
}
