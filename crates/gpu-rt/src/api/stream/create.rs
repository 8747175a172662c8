//! Creating streams, and getting a device's legacy and per-thread streams.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use gpu_rt_hal::backend::StreamFlags;
use gpu_rt_hal::{Error, ErrorKind, Feature, Result, during};

use super::Stream;
use crate::api::device::Device;

thread_local! {
    /// This thread's streams from `Device::thread_stream`, one for each device.
    static THREAD_STREAMS: RefCell<Vec<Stream>> = const { RefCell::new(Vec::new()) };
}

/// Options for creating a stream with [`Device::stream_with`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct StreamOptions(StreamFlags);

impl StreamOptions {
    /// Returns the default options: priority 0, and not blocking.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the stream's priority. A lower number is more urgent.
    ///
    /// It must be one of the device's [priorities](Device::stream_priorities). Any but 0 needs
    /// [`Feature::StreamPriorities`].
    pub fn priority(mut self, priority: i32) -> Self {
        self.0.priority = priority;
        self
    }

    /// Makes the stream synchronise with the [legacy stream](Device::legacy_stream), as one from
    /// `cudaStreamCreate` does. Each then waits for the other's earlier work.
    pub fn blocking(mut self) -> Self {
        self.0.is_blocking = true;
        self
    }
}

impl Device {
    /// Creates a stream. It does not synchronise with the [legacy stream](Self::legacy_stream).
    pub fn stream(&self) -> Result<Stream> {
        during("Device::stream", || self.stream_with(StreamOptions::new()))
    }

    /// Creates a stream with the given options.
    pub fn stream_with(&self, StreamOptions(flags): StreamOptions) -> Result<Stream> {
        during("Device::stream_with", || {
            if flags.priority != 0 {
                self.context().require(Feature::StreamPriorities)?;
                // The vendor would silently clamp a priority that is out of range.
                let (priority, valid) = (flags.priority, self.stream_priorities()?);
                if !valid.contains(&priority) {
                    return Err(Error::invalid(format!(
                        "the priority {priority} is not in the device's {valid:?}"
                    )));
                }
            }
            Ok(Stream {
                device: self.clone(),
                state: self.0.streams.new_stream(flags)?,
            })
        })
    }

    /// Returns the range of stream priorities, from the most urgent to the least. It includes 0.
    pub fn stream_priorities(&self) -> Result<RangeInclusive<i32>> {
        during("Device::stream_priorities", || {
            self.context().call(|driver| driver.stream_priorities())
        })
    }

    /// Returns the vendor's default stream, which libraries use unless they are given another.
    ///
    /// Work on this stream waits for the earlier work of all [blocking](StreamOptions::blocking)
    /// streams. Work on those streams waits for this stream's earlier work.
    pub fn legacy_stream(&self) -> Result<Stream> {
        during("Device::legacy_stream", || {
            Ok(Stream {
                device: self.clone(),
                state: self.0.streams.legacy_stream()?,
            })
        })
    }

    /// Returns the calling thread's stream on this device, creating it on first use.
    ///
    /// It is an ordinary stream, not the vendor's per-thread stream, so it may be sent to other
    /// threads.
    pub fn thread_stream(&self) -> Result<Stream> {
        during("Device::thread_stream", || {
            self.context().check()?;
            let found = THREAD_STREAMS.try_with(|streams| {
                let mut streams = streams.borrow_mut();
                if let Some(stream) = streams.iter().find(|stream| stream.device == *self) {
                    return Ok(stream.clone());
                }
                self.stream().inspect(|stream| streams.push(stream.clone()))
            });
            found.unwrap_or_else(|_| {
                Err(Error::new(
                    ErrorKind::NotAllowed,
                    "a thread that is ending has no stream",
                ))
            })
        })
    }
}

impl Stream {
    /// Returns the stream's [priority](StreamOptions::priority).
    pub fn priority(&self) -> i32 {
        self.state.flags.priority
    }

    /// Returns whether the stream is [blocking](StreamOptions::blocking). The legacy stream counts
    /// as blocking.
    pub fn is_blocking(&self) -> bool {
        self.state.flags.is_blocking
    }
}
