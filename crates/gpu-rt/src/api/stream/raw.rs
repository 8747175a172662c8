//! The vendor's streams, events and pointers: ours for other libraries, and theirs for us.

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

/// Null, the legacy stream and the per-thread stream are 0, 1 and 2 to both vendors.
const LAST_DEFAULT_STREAM: usize = 2;

fn being_captured() -> Error {
    Error::new(ErrorKind::Capture, "the stream is being captured")
}

impl Device {
    /// Another library's `cudaStream_t` or `hipStream_t`, as a stream like any other.
    ///
    /// A handle that is wrapped twice, or that came from [`Stream::as_raw`], gives the same stream. Each
    /// of the vendor's default streams gives the [legacy stream](Self::legacy_stream), which takes
    /// turns with them all. Every call on a wrapped stream also records an event.
    ///
    /// # Safety
    ///
    /// - The stream is live. If it is borrowed, it stays so until the result and its clones are
    ///   dropped, though their work may still be queued. On HIP, whose events read their stream, a
    ///   borrowed one is never destroyed.
    /// - While the result is in use, the other library does not capture the stream, and launches no
    ///   graph on it from another thread.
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
            // SAFETY: the caller vouches for the handle.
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
            // SAFETY: the caller gave the stream up, and it runs once nothing here uses it.
            let destroy = move |driver: &dyn Backend| unsafe { driver.destroy_stream(handle) };
            if let Some(release) = ownership.into_release(destroy) {
                state.timeline.release_with(release);
            }
            Ok(stream(state))
        })
    }

    /// Another library's `cudaEvent_t` or `hipEvent_t`, which either side may record and wait for.
    ///
    /// # Safety
    ///
    /// - The event is live, and is this device's. If it is borrowed, it stays live until the result is
    ///   dropped, and it is not awaited, since a future's thread may outlast that.
    /// - On HIP, whose events read their stream, it is used only while the stream on which it was last
    ///   recorded lives. The result keeps any of ours on which it records it.
    pub unsafe fn event_from_raw(&self, raw: *mut c_void, ownership: Ownership) -> Result<Event> {
        during("Device::event_from_raw", || {
            self.context().check()?;
            if raw.is_null() {
                return Err(Error::invalid("the event is null"));
            }
            // If it has none, the vendor says so when it is asked for a time.
            let flags = EventFlags {
                has_timing: true,
                ..EventFlags::default()
            };
            let event = Event::new(self.context(), EventHandle::from_ptr(raw), flags, ownership);
            event.as_raw().map(|_| event)
        })
    }
}

impl Event {
    /// Its `cudaEvent_t` or `hipEvent_t`, for another library to record or wait for. It is valid until
    /// this is dropped. An event from a capture has none.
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
    /// None if the vendor does not know it.
    owned_as: Option<MemoryKind>,
    earlier: Use,
}

impl Stream {
    /// Its `cudaStream_t` or `hipStream_t`, valid until this and its clones are dropped. On the CPU it
    /// means something only to this crate. On HIP, an event that is recorded on it must not outlast it.
    ///
    /// Work that is queued on it runs in turn with ours, but is never captured, and other streams do not
    /// know what it touches unless that is [declared](Self::declare). [`foreign`](Self::foreign) does both.
    pub fn as_raw(&self) -> *mut c_void {
        self.state.unseen_until.store(u64::MAX, Ordering::Relaxed);
        self.timeline().stream.as_ptr()
    }

    /// Another library's memory as a buffer, with no copy: device, pinned or managed memory, and on
    /// the CPU any.
    ///
    /// Work on it, on any stream, follows all that is queued on this one so far. To hand it back for a
    /// while, use [`foreign`](Self::foreign) or [`declare`](Self::declare).
    ///
    /// ```
    /// # use gpu_rt::{Device, Ownership};
    /// let stream = Device::open("cpu")?.stream()?;
    /// let mut theirs = vec![1.0_f32, 2.0];
    /// // SAFETY: the `Vec` has two elements, and nothing else can reach them once it is given away.
    /// let buffer = unsafe { stream.buffer_from_raw(theirs.as_mut_ptr(), 2, Ownership::KeptBy(Box::new(theirs)))? };
    /// assert_eq!(stream.download(&buffer)?, [1.0, 2.0]);
    /// # Ok::<(), gpu_rt::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// - `pointer` leads to `len` elements that may be read and written, and that are initialised by
    ///   the time that this stream's work so far is complete.
    /// - Work through the buffer never runs at the same time as any other use of that memory, through
    ///   another buffer included, unless both only read.
    /// - If it is borrowed, it lives until the buffer, and each graph or texture that holds it, is
    ///   dropped and their work is complete. If it is owned, it is the start of an allocation.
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
            // SAFETY: the caller's promise is the one needed.
            Ok(Buffer::new(unsafe { memory.take_over(ownership) }, len))
        })
    }

    /// Makes another library's stream wait for this one's work so far, and records nothing there.
    ///
    /// # Safety
    ///
    /// That stream is live, and no other thread is launching a graph on it.
    pub(crate) unsafe fn order_before(&self, follower: StreamHandle) -> Result<()> {
        let event = self.record_event()?;
        let event = event.vendor()?;
        // SAFETY: both handles are live, and the event may be destroyed once the wait is queued.
        self.context().call(|driver| unsafe {
            driver
                .describe_stream(follower)?
                .ok_or_else(being_captured)?;
            driver.enqueue_wait(follower, event.handle)
        })
    }

    /// All that is queued on it so far, by other libraries too.
    pub(crate) fn all_queued_work(&self) -> Result<Use> {
        access::submit(self.timeline(), &[], |_, _| Ok(()))?;
        Ok(self.timeline().latest())
    }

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
            // It may be a pool's, which peers cannot reach.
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
    /// # Safety
    ///
    /// As for [`Stream::buffer_from_raw`].
    pub(crate) unsafe fn take_over(self, ownership: Ownership) -> Arc<Allocation> {
        let Self {
            address,
            bytes,
            owned_as,
            ..
        } = self;
        let release = ownership.into_release(move |driver| {
            // SAFETY: the caller gave the allocation up, and it runs once no work uses it.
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
