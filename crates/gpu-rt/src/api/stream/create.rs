//! The kinds of stream that a device has.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use gpu_rt_hal::backend::StreamFlags;
use gpu_rt_hal::{Error, ErrorKind, Feature, Result, during};

use super::Stream;
use crate::api::device::Device;

thread_local! {
    static THREAD_STREAMS: RefCell<Vec<Stream>> = const { RefCell::new(Vec::new()) };
}

/// How to make a stream, for [`Device::stream_with`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct StreamOptions(StreamFlags);

impl StreamOptions {
    /// The defaults: priority 0, and not blocking.
    pub fn new() -> Self {
        Self::default()
    }

    /// One of the device's [priorities](Device::stream_priorities). A lower number is more urgent.
    pub fn priority(mut self, priority: i32) -> Self {
        self.0.priority = priority;
        self
    }

    /// Makes it take turns with the [legacy stream](Device::legacy_stream), as C's streams do by default.
    pub fn blocking(mut self) -> Self {
        self.0.is_blocking = true;
        self
    }
}

impl Device {
    /// A new stream, which never waits for the [legacy stream](Self::legacy_stream).
    pub fn stream(&self) -> Result<Stream> {
        during("Device::stream", || self.stream_with(StreamOptions::new()))
    }

    /// A new stream, with a priority or flags.
    pub fn stream_with(&self, StreamOptions(flags): StreamOptions) -> Result<Stream> {
        during("Device::stream_with", || {
            if flags.priority != 0 {
                self.context().require(Feature::StreamPriorities)?;
                // The vendor would clamp it, and say nothing.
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

    /// The priorities that streams can have, from the most urgent to the least. They include 0.
    pub fn stream_priorities(&self) -> Result<RangeInclusive<i32>> {
        during("Device::stream_priorities", || {
            self.context().call(|driver| driver.stream_priorities())
        })
    }

    /// The vendor's default stream, on which libraries work unless they are given another.
    ///
    /// Its work waits for the earlier work of all [blocking](StreamOptions::blocking) streams, and
    /// theirs for its.
    pub fn legacy_stream(&self) -> Result<Stream> {
        during("Device::legacy_stream", || {
            Ok(Stream {
                device: self.clone(),
                state: self.0.streams.legacy_stream()?,
            })
        })
    }

    /// The calling thread's stream on this device, made on first use.
    ///
    /// It is an ordinary stream, and not the vendor's per-thread one, so it may be sent to other threads.
    pub fn thread_stream(&self) -> Result<Stream> {
        during("Device::thread_stream", || {
            self.context().check()?;
            let own = THREAD_STREAMS.try_with(|streams| {
                let mut streams = streams.borrow_mut();
                if let Some(stream) = streams.iter().find(|stream| stream.device == *self) {
                    return Ok(stream.clone());
                }
                self.stream().inspect(|stream| streams.push(stream.clone()))
            });
            own.unwrap_or_else(|_| {
                Err(Error::new(
                    ErrorKind::NotAllowed,
                    "a thread that is ending has no stream",
                ))
            })
        })
    }
}

impl Stream {
    /// Its [priority](StreamOptions::priority).
    pub fn priority(&self) -> i32 {
        self.state.flags.priority
    }

    /// Whether it is [blocking](StreamOptions::blocking), or the legacy stream.
    pub fn is_blocking(&self) -> bool {
        self.state.flags.is_blocking
    }
}
