//! Keeping a user's values alive for queued work and graphs, and waiting for their release.

use std::mem::ManuallyDrop;
use std::ops::Deref;

use gpu_rt_hal::{Result, during, process};

use crate::api::device::Device;
use crate::api::host;
use crate::api::stream::Stream;
use crate::runtime::graph;
use crate::runtime::order::release_after;
use crate::runtime::reaper::Kind;
use crate::runtime::user_release;

impl Stream {
    /// Keeps `value` alive until the work queued on this stream so far is complete, then drops it.
    ///
    /// Call this right after queueing work that uses the value. In a capture, the graph keeps the
    /// value instead: until that graph and every graph that has it as a child are dropped or
    /// [recaptured](Self::recapture), and all of their replays are complete.
    ///
    /// The value is dropped on a background thread, with the device current. Its drop may call the
    /// vendor or this crate. A drop that blocks holds up the device's other kept values.
    /// [`Device::wait_for_releases`] waits for the drop, and [`Device::trim`] does not.
    ///
    /// Buffers that the work declares need no `keep_alive`. An allocation that runs out of memory
    /// waits for dropped buffers, but not for buffers inside a kept value.
    ///
    /// If the work's completion cannot be known, the value leaks. That happens when this call
    /// fails, after a GPU's fault, in a forked child and at exit.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # let device = gpu_rt::Device::any()?;
    /// # let stream = device.stream()?;
    /// let plan = Arc::new("another library's plan");
    /// let graph = stream.capture(|s| {
    ///     // Queue the library's work with `s.foreign` here.
    ///     s.keep_alive(Arc::clone(&plan))
    /// })?;
    /// stream.replay(&graph)?;
    /// assert_eq!(Arc::strong_count(&plan), 2);
    /// drop(graph);
    /// device.wait_for_releases()?;
    /// assert_eq!(Arc::strong_count(&plan), 1);
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    pub fn keep_alive(&self, value: impl Send + 'static) -> Result<()> {
        during("Stream::keep_alive", || {
            let context = self.context();
            if let Err(error) = context.check() {
                process::abandon(value);
                return Err(error);
            }
            // The value leaks if this release is dropped without running.
            let release = user_release::dropping(context, value);
            match graph::of(self.timeline()) {
                Some(recording) => recording.keep_in_graph(release),
                None => release_after(context, Kind::Handle, [self.all_queued_work()?], release),
            }
            Ok(())
        })
    }
}

impl Device {
    /// Waits until everything of this device that was dropped so far is released.
    ///
    /// That includes the closures of [`release_later`](Self::release_later), and the values of
    /// [`Stream::keep_alive`] that no live graph keeps. So this may wait for queued work. Unlike
    /// [`trim`](Self::trim), it leaves cached memory alone. It fails inside a release.
    ///
    /// A release may defer another, as when a kept graph keeps a value. This waits for four levels
    /// of that, on this device.
    ///
    /// ```
    /// # let device = gpu_rt::Device::any()?;
    /// let (sender, released) = std::sync::mpsc::channel();
    /// device.release_later(move || sender.send(()).unwrap());
    /// device.wait_for_releases()?;
    /// assert!(released.try_recv().is_ok());
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    pub fn wait_for_releases(&self) -> Result<()> {
        during("Device::wait_for_releases", || {
            self.context().check()?;
            user_release::wait_for_device(self.context())?;
            self.0.run_deferred_drops();
            self.context().check()
        })
    }
}

/// A wrapper that drops its value in the background, so that its own drop never waits.
///
/// It suits another library's handle, whose destruction may block or must wait for queued work.
///
/// ```
/// # let device = gpu_rt::Device::any()?;
/// let handle = gpu_rt::DropLater::new(Some(&device), String::from("a library's handle"));
/// assert_eq!(handle.len(), 18);
/// drop(handle);
/// # Ok::<(), gpu_rt::Error>(())
/// ```
#[derive(Debug)]
pub struct DropLater<T: Send + 'static> {
    value: ManuallyDrop<T>,
    device: Option<Device>,
}

impl<T: Send + 'static> DropLater<T> {
    /// Wraps `value`. When the wrapper is dropped, the value goes to [`Device::release_later`] or,
    /// with no device, to [`host::release_later`].
    pub fn new(device: Option<&Device>, value: T) -> Self {
        Self {
            value: ManuallyDrop::new(value),
            device: device.cloned(),
        }
    }
}

impl<T: Send + 'static> Deref for DropLater<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Send + 'static> Drop for DropLater<T> {
    fn drop(&mut self) {
        // SAFETY: the value is taken once, here, and nothing reads the field after this drop.
        let value = unsafe { ManuallyDrop::take(&mut self.value) };
        let release = move || drop(value);
        match &self.device {
            Some(device) => device.release_later(release),
            None => host::release_later(release),
        }
    }
}
