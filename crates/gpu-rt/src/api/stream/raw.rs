//! Exchanging raw handles with other libraries: giving out the vendor's streams and events, and
//! wrapping another library's streams, events and memory.

use std::any::type_name;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytemuck::Pod;
use gpu_rt_hal::backend::{Backend, EventFlags, EventHandle, StreamHandle};
use gpu_rt_hal::{Error, ErrorKind, Feature, MemoryKind, Result, during};

use super::{Event, Stream};
use crate::api::device::{Device, Ownership};
use crate::api::memory::Buffer;
use crate::runtime::access;
use crate::runtime::alloc::Allocation;
use crate::runtime::order::Use;

/// Both vendors use the handles 0, 1 and 2 for the null, legacy and per-thread streams.
const LAST_DEFAULT_STREAM: usize = 2;

fn being_captured() -> Error {
    Error::new(
        ErrorKind::Capture,
        "the stream is being captured; add work to that capture with Device::capture_into",
    )
}

impl Device {
    /// Wraps another library's `cudaStream_t` or `hipStream_t` as a [`Stream`].
    ///
    /// Wrapping a handle twice, or wrapping one from [`Stream::as_raw`], returns the same stream.
    /// Any of the vendor's default streams gives the [legacy stream](Self::legacy_stream), which
    /// synchronises with them all. Each call on a wrapped stream also records an event, which adds
    /// to its cost.
    ///
    /// This fails if the stream belongs to another device or context, or is being captured.
    ///
    /// # Safety
    ///
    /// - `raw` must be a live stream.
    /// - A borrowed stream must stay live until the result and its clones are dropped. Their work
    ///   need not be complete by then. On HIP a borrowed stream must never be destroyed, because
    ///   HIP's events read the stream that recorded them.
    /// - The result must not be used while the other library captures the stream. To add work to
    ///   such a capture, use [`capture_into`](Self::capture_into).
    /// - While the result is in use, that library must not launch a graph on the stream from
    ///   another thread, because NVIDIA's driver can lose a wait that races with a graph's launch.
    pub unsafe fn stream_from_raw(&self, raw: *mut c_void, ownership: Ownership) -> Result<Stream> {
        during("Device::stream_from_raw", || {
            let (context, handle) = (self.context(), StreamHandle::from_ptr(raw));
            context.check()?;
            if handle.0 <= LAST_DEFAULT_STREAM {
                return self.legacy_stream();
            }
            let stream = |state| Stream {
                device: self.clone(),
                state,
            };
            if let Some(own) = self.0.streams.own_stream(handle) {
                return Ok(stream(own));
            }
            // SAFETY: the caller promises a live stream, and default streams have returned above.
            let flags =
                context.call(|driver| match unsafe { driver.describe_stream(handle)? } {
                    Some((flags, binding)) if binding == driver.current_binding()? => Ok(flags),
                    Some(_) => Err(Error::new(
                        ErrorKind::WrongDevice,
                        format!("the stream belongs to another device or context than {self}"),
                    )),
                    None => Err(being_captured()),
                })?;
            let state = self.0.streams.borrow_stream(handle, flags)?;
            // SAFETY: this runs only if the caller passed ownership of the stream, and only once
            // nothing in this crate uses it.
            let destroy = move |driver: &dyn Backend| unsafe { driver.destroy_stream(handle) };
            if let Some(release) = ownership.into_release(destroy) {
                state.timeline.release_with(release);
            }
            Ok(stream(state))
        })
    }

    /// Wraps another library's `cudaEvent_t` or `hipEvent_t` as an [`Event`]. Both libraries may
    /// record it and wait for it.
    ///
    /// # Safety
    ///
    /// - `raw` must be a live event of this device.
    /// - A borrowed event must stay live until the result, and each graph that records it, is
    ///   dropped, and those graphs' replays are complete. It must not be awaited, since the thread
    ///   that polls for futures may still use it after that drop.
    /// - On HIP, the event must be used only while the stream that last recorded it is live,
    ///   because HIP's events read their stream. [`Stream::record`] keeps one of this crate's
    ///   streams alive for that long.
    pub unsafe fn event_from_raw(&self, raw: *mut c_void, ownership: Ownership) -> Result<Event> {
        during("Device::event_from_raw", || {
            self.context().check()?;
            if raw.is_null() {
                return Err(Error::invalid("the event is null"));
            }
            // Assume that it has timing. If it does not, the vendor refuses to give a time.
            let flags = EventFlags {
                has_timing: true,
                ..EventFlags::default()
            };
            let event = Event::new(self.context(), EventHandle::from_ptr(raw), flags, ownership);
            // `as_raw` marks the event as one that another library may record.
            event.as_raw().map(|_| event)
        })
    }
}

impl Event {
    /// Returns the event's `cudaEvent_t` or `hipEvent_t`, for another library to record or wait
    /// for.
    ///
    /// The handle is valid until the event is dropped. This fails for an event that was recorded in
    /// a capture, which has no handle.
    pub fn as_raw(&self) -> Result<*mut c_void> {
        during("Event::as_raw", || {
            let event = self.vendor()?;
            event.is_shared.store(true, Ordering::Relaxed);
            Ok(event.handle.as_ptr())
        })
    }
}

/// Another library's memory, checked and ready to be taken over.
pub(crate) struct ForeignMemory {
    address: usize,
    bytes: usize,
    kind: MemoryKind,
    host_address: usize,
    /// The kind to free the memory as, or `None` if the vendor does not know the memory.
    owned_as: Option<MemoryKind>,
    /// The stream's work so far, which all uses of the memory must wait for.
    earlier: Use,
}

impl Stream {
    /// Returns the stream's `cudaStream_t` or `hipStream_t`.
    ///
    /// The handle is valid until this stream and its clones are dropped. On HIP, an event that is
    /// recorded on the handle must not outlive it. On the CPU, only this crate can use it.
    ///
    /// Work that is queued on the handle runs in order with the stream's other work. However, a
    /// capture never records it, and other streams are not ordered with it unless its accesses are
    /// [declared](Self::declare). [`foreign`](Self::foreign) has neither limit.
    pub fn as_raw(&self) -> *mut c_void {
        self.state.unseen_until.store(u64::MAX, Ordering::Relaxed);
        self.timeline().stream.as_ptr()
    }

    /// Wraps another library's memory as a buffer of `len` elements, without copying it.
    ///
    /// The memory may be device, pinned or managed memory. On the CPU, it may be any memory.
    ///
    /// Work on the buffer, on any stream, runs after everything that is queued on this stream so
    /// far. To let the other library use the memory again for a while, use
    /// [`foreign`](Self::foreign) or [`declare`](Self::declare).
    ///
    /// ```
    /// # use gpu_rt::{Device, Ownership};
    /// let stream = Device::open("cpu")?.stream()?;
    /// let mut theirs = vec![1.0_f32, 2.0];
    /// // SAFETY: the `Vec` has two elements, and only the buffer can reach them from here on.
    /// let buffer = unsafe {
    ///     stream.buffer_from_raw(theirs.as_mut_ptr(), 2, Ownership::KeptBy(Box::new(theirs)))?
    /// };
    /// assert_eq!(stream.download(&buffer)?, [1.0, 2.0]);
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// - `pointer` must point to `len` elements that may be read and written. They must be
    ///   initialised by the time that this stream's work so far is complete.
    /// - Work through the buffer must not run at the same time as any other use of that memory,
    ///   even through another buffer, unless both only read.
    /// - Borrowed memory must stay allocated until the buffer, and each graph or texture that holds
    ///   it, is dropped and their work is complete.
    /// - For owned memory, `pointer` must be the start of an allocation, since it is passed to the
    ///   vendor's free.
    pub unsafe fn buffer_from_raw<T: Pod>(
        &self,
        pointer: *mut T,
        len: usize,
        ownership: Ownership,
    ) -> Result<Buffer<T>> {
        during("Stream::buffer_from_raw", || {
            let memory = self.examine::<T>(pointer as usize, len)?;
            if matches!(ownership, Ownership::Owned)
                && memory.owned_as.is_none()
                && !pointer.is_null()
            {
                return Err(Error::invalid(format!(
                    "{pointer:p} is not memory that {} can free; use Ownership::KeptBy",
                    self.device.backend()
                )));
            }
            // SAFETY: `memory` describes the caller's pointer and length, for which the caller
            // meets this function's conditions. `take_over` has the same ones.
            Ok(Buffer::new(unsafe { memory.take_over(ownership) }, len))
        })
    }

    /// Makes another library's stream wait for this stream's work so far. No event is recorded on
    /// that stream.
    ///
    /// # Safety
    ///
    /// `follower` must be live. No other thread may launch a graph on it during this call, because
    /// NVIDIA's driver could then lose the wait.
    pub(crate) unsafe fn order_before(&self, follower: StreamHandle) -> Result<()> {
        let event = self.record_event()?;
        let event = event.vendor()?;
        // SAFETY: the caller promises that `follower` is live, and `event` keeps its handle live
        // for the call. The vendors allow destroying an event once the wait is queued.
        self.context().call(|driver| unsafe {
            driver
                .describe_stream(follower)?
                .ok_or_else(being_captured)?;
            driver.enqueue_wait(follower, event.handle)
        })
    }

    /// Returns a `Use` that covers everything queued on this stream so far, even by other
    /// libraries. It submits an empty operation to get a sequence number after that work.
    pub(crate) fn all_queued_work(&self) -> Result<Use> {
        access::submit(self.timeline(), &[], |_, _| Ok(()))?;
        Ok(self.timeline().latest())
    }

    /// Checks that this device can use `len` elements at `address`, and finds what kind of memory
    /// they are in.
    pub(crate) fn examine<T>(&self, address: usize, len: usize) -> Result<ForeignMemory> {
        let (context, bytes) = (self.context(), Allocation::bytes_for::<T>(len)?);
        let refused = |why: &str| {
            Error::invalid(format!(
                "{len} elements of {} cannot lie at {address:#x}: {why}",
                type_name::<T>()
            ))
        };
        let found = context.call(|driver| driver.describe_pointer(address))?;
        let (kind, owned_as) = match found.kind {
            MemoryKind::Device if found.ordinal != context.ordinal => {
                let message = format!(
                    "the memory belongs to {}:{} and cannot be used on {context}",
                    context.kind, found.ordinal
                );
                return Err(Error::new(ErrorKind::WrongDevice, message));
            }
            // This is not opened to peers, since it may come from a pool that peers cannot reach.
            MemoryKind::Device => (MemoryKind::Device, Some(MemoryKind::Device)),
            MemoryKind::Pinned if found.device_address == address && found.host_address != 0 => {
                (MemoryKind::Pinned, Some(MemoryKind::Pinned))
            }
            MemoryKind::Managed if context.supports(Feature::ManagedMemory) => {
                (MemoryKind::Managed, Some(MemoryKind::Managed))
            }
            MemoryKind::Managed => (MemoryKind::Device, Some(MemoryKind::Managed)),
            _ if bytes == 0 || context.driver.runs_on_host() => (MemoryKind::Device, None),
            _ => return Err(refused(&format!("{context} has no memory there"))),
        };
        if !address.is_multiple_of(align_of::<T>()) {
            return Err(refused("it is not aligned"));
        }
        if bytes > 0 && (address == 0 || address.checked_add(bytes).is_none()) {
            return Err(refused("there is no such memory"));
        }
        let earlier = self.all_queued_work()?;
        Ok(ForeignMemory {
            address,
            bytes,
            kind,
            host_address: found.host_address,
            owned_as,
            earlier,
        })
    }
}

impl ForeignMemory {
    /// Wraps the memory in an allocation, which releases it as `ownership` says.
    ///
    /// # Safety
    ///
    /// The memory and `ownership` must meet the conditions of [`Stream::buffer_from_raw`].
    pub(crate) unsafe fn take_over(self, ownership: Ownership) -> Arc<Allocation> {
        let Self {
            address,
            bytes,
            owned_as,
            ..
        } = self;
        let release = ownership.into_release(move |driver| {
            // SAFETY: this runs only if the caller passed ownership, so the address starts an
            // allocation of this kind. It runs once, when no work uses the memory.
            owned_as.map_or(Ok(()), |owned_as| unsafe {
                driver.free_memory(owned_as, address)
            })
        });
        let (context, memory) = (self.earlier.timeline.context, (address, bytes));
        let allocation =
            Allocation::new(context, self.kind, memory).with_host_address(self.host_address);
        let allocation = match release {
            Some(release) => allocation.freed_by(release),
            None => allocation.released_by(drop),
        };
        allocation.usage().history.inherit(self.earlier, bytes);
        allocation
    }
}
