//! Helpers for hybrid cases: a module with its buffers, and a gate that blocks a stream.

use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use cudla::{Module, Result, Task, Tensor};
use gpu_rt::{Buffer, Stream};

use crate::{double, network};

pub fn load(ordinal: usize, gpu: &gpu_rt::Device, loadable: Vec<u8>) -> Result<Module> {
    // SAFETY: the mock cuDLA validates the loadable, so a bad one is only an error.
    unsafe { cudla::Device::new(ordinal, gpu)?.load(loadable) }
}

/// A loaded network, with a GPU buffer for each input (`image`, `bias`) and output (`scores`,
/// `best`).
pub struct Rig {
    pub gpu: gpu_rt::Device,
    pub stream: Stream,
    pub module: Module,
    pub image: Buffer<i8>,
    pub bias: Buffer<i16>,
    pub scores: Buffer<i16>,
    pub best: Buffer<i32>,
}

impl Rig {
    pub fn new() -> Result<Self> {
        Self::with(0, network::loadable())
    }

    pub fn with(ordinal: usize, loadable: Vec<u8>) -> Result<Self> {
        let gpu = gpu_rt::Device::open("cuda")?;
        let stream = gpu.stream()?;
        Ok(Self {
            module: load(ordinal, &gpu, loadable)?,
            image: stream.upload(&network::image(0))?,
            bias: stream.upload(&network::bias())?,
            scores: stream.zeroed(16)?,
            best: stream.zeroed(12)?,
            stream,
            gpu,
        })
    }

    pub fn tensors(&mut self) -> Result<[Tensor; 4]> {
        Ok([
            self.module.register(&mut self.image)?,
            self.module.register(&mut self.bias)?,
            self.module.register(&mut self.scores)?,
            self.module.register(&mut self.best)?,
        ])
    }

    pub fn task(&mut self) -> Result<Task> {
        let [image, bias, scores, best] = self.tensors()?;
        self.module.task(&[&image, &bias], &[&scores, &best])
    }

    /// Returns a task that has run once, with its outputs reset to zeros. On a GPU, the first use
    /// of anything may wait for the device, so it must not be behind a [`Gate`].
    pub fn warm_task(&mut self) -> Result<Task> {
        let task = self.task()?;
        task.submit(&self.stream)?;
        assert_eq!(self.stream.download(&self.scores)?, expected(0));
        self.stream.fill(&mut self.scores, 0)?;
        self.stream.synchronize()?;
        Ok(task)
    }
}

/// The scores of `network::image(seed)`.
pub fn expected(seed: u64) -> Vec<i16> {
    network::scores(&network::image(seed), &network::bias())
}

/// Blocks a stream until the gate is opened.
pub struct Gate(Sender<()>);

impl Gate {
    pub fn new(stream: &Stream) -> Result<Self> {
        let (open, opened) = mpsc::channel();
        // The timeout turns a call that wrongly waits for the stream into a failure, not a hang.
        stream.callback_once(move || _ = opened.recv_timeout(Duration::from_secs(20)))?;
        Ok(Self(open))
    }

    pub fn open(self) {
        double::pause();
        self.0.send(()).expect("a call waited for the held stream");
    }
}
