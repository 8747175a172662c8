//! Buffers and events that other processes can open.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

use bytemuck::Pod;
use gpu_rt_hal::backend::{Backend, EventFlags, Ticket};
use gpu_rt_hal::{BackendKind, Error, ErrorKind, Feature, MemoryKind, Result, during};

use crate::api::device::{Device, Ownership};
use crate::api::memory::{Buffer, View, ViewMut, owned_memory};
use crate::api::stream::{Event, Stream};
use crate::runtime::alloc::Allocation;
use crate::runtime::graph;

/// A vendor exports the whole block that holds an allocation, so each takes whole blocks.
const BLOCK_BYTES: usize = 2 << 20;
/// A name and a version. The backend's name follows, padded with zeros to 8 bytes, and then as
/// little-endian `u64`s the exporter's token and a buffer's size, and last the vendor's own 64 bytes.
const MAGIC: [u8; 8] = *b"gpu-rt\0\x01";
/// In place of a size.
const EVENT: u64 = u64::MAX;

/// Unlike a process id, it differs between containers too.
static PROCESS_TOKEN: LazyLock<u64> =
    LazyLock::new(|| RandomState::new().hash_one(std::process::id()));

/// What another process on this machine needs to import a buffer or an event. Send it any way.
///
/// It is valid for as long as what it was made from lives.
#[derive(Clone, PartialEq, Eq)]
pub struct ShareHandle {
    backend: BackendKind,
    process: u64,
    bytes: u64,
    ticket: Ticket,
}

impl ShareHandle {
    /// The length of [`to_bytes`](Self::to_bytes).
    pub const LEN: usize = 96;

    /// Its bytes, to send.
    pub fn to_bytes(&self) -> [u8; Self::LEN] {
        let (name, mut bytes) = (self.backend.name().as_bytes(), [0; Self::LEN]);
        bytes[..8].copy_from_slice(&MAGIC);
        bytes[8..][..name.len()].copy_from_slice(name);
        bytes[16..24].copy_from_slice(&self.process.to_le_bytes());
        bytes[24..32].copy_from_slice(&self.bytes.to_le_bytes());
        bytes[32..].copy_from_slice(&self.ticket);
        bytes
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let read = || {
            let ([MAGIC, name, process, size], ticket) =
                (bytes.get(..32)?.as_chunks::<8>().0, bytes.get(32..)?)
            else {
                return None;
            };
            Some(Self {
                backend: str::from_utf8(name)
                    .ok()?
                    .trim_end_matches('\0')
                    .parse()
                    .ok()?,
                process: u64::from_le_bytes(*process),
                bytes: u64::from_le_bytes(*size),
                ticket: ticket.try_into().ok()?,
            })
        };
        during("ShareHandle::from_bytes", || {
            read().ok_or_else(|| {
                Error::invalid(format!(
                    "these {} bytes are not the {} of a handle",
                    bytes.len(),
                    Self::LEN
                ))
            })
        })
    }

    fn check_importable(&self, device: &Device, wants_event: bool) -> Result<()> {
        device.context().require(match wants_event {
            true => Feature::EventSharing,
            false => Feature::ProcessSharing,
        })?;
        if self.backend != device.backend() {
            let message = format!(
                "the handle is from {} and cannot be imported on {device}",
                self.backend
            );
            return Err(Error::new(ErrorKind::WrongDevice, message));
        }
        Err(Error::invalid(match (self.bytes == EVENT, wants_event) {
            (true, false) => "the handle is an event's, not a buffer's",
            (false, true) => "the handle is a buffer's, not an event's",
            _ if self.process == *PROCESS_TOKEN => {
                "this process exported the handle; use the original"
            }
            _ => return Ok(()),
        }))
    }
}

impl fmt::Debug for ShareHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.bytes {
            EVENT => write!(f, "ShareHandle(an event on {})", self.backend),
            bytes => write!(f, "ShareHandle({bytes} bytes on {})", self.backend),
        }
    }
}

/// A buffer that other processes can [import](Device::import_buffer), from [`Stream::zeroed_exportable`].
///
/// It is an allocation of its own, rounded up to 2 MiB, so an importer reaches nothing else.
pub struct ExportableBuffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<fn() -> T>,
}

owned_memory!(ExportableBuffer);

impl Stream {
    /// Like [`zeroed`](Self::zeroed), for a buffer to export. It needs [`Feature::ProcessSharing`].
    pub fn zeroed_exportable<T: Pod>(&self, len: usize) -> Result<ExportableBuffer<T>> {
        during("Stream::zeroed_exportable", || {
            self.context().require(Feature::ProcessSharing)?;
            let bytes = Allocation::bytes_for::<T>(len)?.next_multiple_of(BLOCK_BYTES);
            let allocation =
                self.device()
                    .0
                    .allocate_uncached(MemoryKind::Device, bytes, |driver, bytes| {
                        driver.allocate_exportable(bytes)
                    })?;
            self.zero_new(View::<u8>::of(&allocation, bytes).window())?;
            Ok(ExportableBuffer {
                allocation,
                len,
                element: PhantomData,
            })
        })
    }
}

impl<T: Pod> ExportableBuffer<T> {
    /// Waits for queued work that writes it, and gives a handle for any number of other processes.
    ///
    /// Work in different processes is not ordered by memory. Use an [exported event](Event::export).
    pub fn export(&self) -> Result<ShareHandle> {
        during("ExportableBuffer::export", || {
            let (region, context) = (self.view().region(), self.allocation.context());
            graph::check_host_access(&region.read())?;
            let ticket = region.read().perform_on_host(|| match region.bytes {
                0 => Ok([0; size_of::<Ticket>()]),
                // SAFETY: it is the start of a live allocation of the exportable kind.
                _ => context.call(|driver| unsafe { driver.export_memory(region.address()) }),
            })?;
            Ok(ShareHandle {
                backend: context.kind,
                process: *PROCESS_TOKEN,
                bytes: region.bytes as u64,
                ticket,
            })
        })
    }
}

impl Event {
    /// A handle with which other processes can [import](Device::import_event) it, to record it or wait
    /// for it. It must be [exportable](crate::EventOptions::exportable).
    ///
    /// A wait follows the last recording before it, so the processes must tell each other of those.
    pub fn export(&self) -> Result<ShareHandle> {
        during("Event::export", || {
            let event = self.vendor()?;
            if !event.flags.is_exportable {
                return Err(Error::invalid(
                    "the event was not made with EventOptions::exportable",
                ));
            }
            // SAFETY: the event is live, and exportable.
            let ticket = event
                .context
                .call(|driver| unsafe { driver.export_event(event.handle) })?;
            Ok(ShareHandle {
                backend: event.context.kind,
                process: *PROCESS_TOKEN,
                bytes: EVENT,
                ticket,
            })
        })
    }
}

impl Device {
    /// Opens another process's buffer, on its own device or on one that can have it as a peer.
    ///
    /// # Safety
    ///
    /// - The handle is as [`ExportableBuffer::export`] made it.
    /// - That buffer lives until this one is dropped and its work is complete.
    /// - Work through this buffer never runs at the same time as work through another buffer on the
    ///   same memory, in any process, unless both only read.
    pub unsafe fn import_buffer<T: Pod>(&self, handle: &ShareHandle) -> Result<Buffer<T>> {
        during("Device::import_buffer", || {
            handle.check_importable(self, false)?;
            let (context, bytes, size) = (self.context(), handle.bytes as usize, size_of::<T>());
            let len = bytes.checked_div(size).filter(|len| len * size == bytes);
            let len = len.ok_or_else(|| {
                Error::invalid(format!(
                    "{bytes} bytes are not a whole number of {size}-byte elements"
                ))
            })?;
            if Allocation::bytes_for::<T>(len)? == 0 {
                return Ok(Buffer::new(
                    Allocation::empty(context, MemoryKind::Device).into(),
                    0,
                ));
            }
            // SAFETY: the caller vouches for the handle.
            let address = context.call(|driver| unsafe { driver.import_memory(&handle.ticket) });
            let address = address.map_err(|error| error.prefixed("cannot open the buffer"))?;
            // SAFETY: it runs once the allocation is dropped and no work uses it.
            let close = move |driver: &dyn Backend| unsafe { driver.close_import(address) };
            Ok(Buffer::new(
                Allocation::new(context, MemoryKind::Device, (address, bytes)).freed_by(close),
                len,
            ))
        })
    }

    /// Opens another process's event. It needs [`Feature::EventSharing`].
    ///
    /// # Safety
    ///
    /// The handle is as [`Event::export`] made it, and that event lives until this one is dropped
    /// and the work that uses it is complete.
    pub unsafe fn import_event(&self, handle: &ShareHandle) -> Result<Event> {
        during("Device::import_event", || {
            handle.check_importable(self, true)?;
            // SAFETY: the caller vouches for the handle.
            let event = self
                .context()
                .call(|driver| unsafe { driver.import_event(&handle.ticket) });
            Ok(Event::new(
                self.context(),
                event.map_err(|error| error.prefixed("cannot open the event"))?,
                EventFlags::default(),
                Ownership::Owned,
            ))
        })
    }
}
