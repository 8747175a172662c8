//! [`Scratch`]: memory that graphs share for their temporary buffers.

use std::fmt;
use std::sync::{Arc, Mutex};

use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Feature, Result, during};

use crate::api::device::Device;
use crate::api::stream::Stream;
use crate::runtime::graph::ScratchMemory;

/// Memory that several graphs share for the buffers that are created in their captures.
///
/// It grows to what the largest of the graphs needs, in whatever order they are captured. On a
/// device without [`Feature::GrowableBuffers`], capture the largest first, or it takes more.
///
/// Replays of the graphs are ordered by this memory, so they never overlap, even on different
/// streams. It is freed once this value, its clones and the graphs are all dropped.
///
/// ```
/// # let device = gpu_rt::Device::any()?;
/// # let stream = device.stream()?;
/// let (scratch, mut out) = (device.scratch()?, stream.zeroed::<u32>(3)?);
/// let mut capture = |len: usize| {
///     stream.capture(|s| {
///         s.use_scratch(&scratch)?;
///         let temporary = s.upload(&vec![len as u32; len])?;
///         s.copy(&temporary, out.slice_mut(..len)?)
///     })
/// };
/// let (large, small) = (capture(3)?, capture(2)?);
/// stream.replay(&large)?;
/// stream.replay(&small)?;
/// assert_eq!(stream.download(&out)?, [2, 2, 3]);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
#[derive(Clone)]
pub struct Scratch {
    device: Device,
    memory: Arc<ScratchMemory>,
}

impl Device {
    /// Creates empty scratch memory, for [`Stream::use_scratch`].
    pub fn scratch(&self) -> Result<Scratch> {
        during("Device::scratch", || {
            self.context().check()?;
            let mut memory = ScratchMemory::default();
            if self.supports(Feature::GrowableBuffers) {
                let buffer = self.growable::<u8>(self.properties().total_memory)?;
                memory.chunks = Mutex::new(vec![Arc::clone(buffer.view().region().allocation)]);
                let buffer = Mutex::new(buffer);
                // Each buffer in the memory is initialised by the replay that uses it.
                memory.commit = Some(Box::new(move |bytes| {
                    let mut buffer = lock(&buffer);
                    let len = bytes.max(buffer.len());
                    buffer.set_len(len, |_| Ok(()))
                }));
            }
            Ok(Scratch {
                device: self.clone(),
                memory: Arc::new(memory),
            })
        })
    }
}

impl Scratch {
    /// Returns how many bytes the graphs share. The device may round that up to whole pages.
    pub fn bytes(&self) -> usize {
        let chunks = lock(&self.memory.chunks);
        let sizes = (chunks.iter()).map(|chunk| chunk.growing_len().unwrap_or(chunk.capacity()));
        sizes.sum()
    }
}

impl fmt::Debug for Scratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scratch({} bytes on {})", self.bytes(), self.device)
    }
}

impl Stream {
    /// Puts the buffers that the open capture creates from here on in `scratch`.
    ///
    /// Other graphs overwrite such a buffer, so it lasts for only one replay. Work that this
    /// capture records can use it, and any other use is an error. So create a graph's outputs
    /// before this call, and its constants with [`upload_once`](Self::upload_once).
    ///
    /// This fails if this thread is not capturing the stream, or if the capture already uses other
    /// scratch memory.
    pub fn use_scratch(&self, scratch: &Scratch) -> Result<()> {
        during("Stream::use_scratch", || {
            (self.context()).check_owns("the scratch memory", scratch.device.context())?;
            self.recording()?.use_scratch(&scratch.memory)
        })
    }
}
