//! [`Graph`]: recording work once, and replaying it with one call. This is the public side, and
//! `runtime::graph` does the recording.

mod capture;
mod control;
mod dot;
mod foreign;
mod replay;
mod scratch;
mod update;

use std::fmt;

pub use capture::CaptureStatus;
pub use scratch::Scratch;
pub use update::GraphUpdate;

use gpu_rt_hal::Result;

use crate::api::device::Device;
use crate::api::stream::Stream;
use crate::runtime::graph::RecordedGraph;

/// A graph of recorded work. [`Stream::capture`] creates it, and [`Stream::replay`] runs it.
///
/// A graph keeps alive every buffer, module, texture and callback that it uses, so those may be
/// dropped first. The graph itself may be dropped or changed while a replay is running.
///
/// ```
/// # let stream = gpu_rt::Device::any()?.stream()?;
/// let (mut from, mut to) = (stream.zeroed::<u32>(2)?, stream.zeroed(2)?);
/// let graph = stream.capture(|s| s.copy(&from, &mut to))?;
/// stream.fill(&mut from, 7)?;
/// stream.replay(&graph)?;
/// assert_eq!(stream.download(&to)?, [7, 7]);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
pub struct Graph {
    device: Device,
    recorded: RecordedGraph,
}

impl Graph {
    /// Returns the device that the graph runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns the number of recorded operations. A child graph counts as one, and each end of a
    /// loop or a branch as one.
    pub fn step_count(&self) -> usize {
        self.recorded.plan.steps.len()
    }

    fn check_usable_on(&self, stream: &Stream) -> Result<()> {
        (stream.context()).check_owns("the graph", self.device.context())?;
        self.recorded.check_undamaged()
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} steps on {})", self.step_count(), self.device)
    }
}
