//! Buffers and events that other processes can open, as with CUDA's IPC handles.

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

/// The vendor exports the whole block of this size that holds an allocation. So an exportable
/// buffer takes whole blocks, and shares them with nothing else.
const BLOCK_BYTES: usize = 2 << 20;
/// The start of a serialised handle: a name and a format version. After it come the backend's name
/// (padded with zeros to 8 bytes), the exporter's token and the buffer's size (each a little-endian
/// `u64`), and the vendor's own 64 bytes.
const MAGIC: [u8; 8] = *b"gpu-rt\0\x01";
/// Stands in place of the size in an event's handle.
const EVENT: u64 = u64::MAX;

/// A random number that identifies this process. A process id could repeat in another container.
static PROCESS_TOKEN: LazyLock<u64> =
    LazyLock::new(|| RandomState::new().hash_one(std::process::id()));

/// What another process on this machine needs to import a buffer or an event.
///
/// Send its bytes by any means. It is valid for as long as the exported buffer or event lives.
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

    /// Serialises the handle, to send to another process.
    pub fn to_bytes(&self) -> [u8; Self::LEN] {
        let (name, mut bytes) = (self.backend.name().as_bytes(), [0; Self::LEN]);
        bytes[..8].copy_from_slice(&MAGIC);
        bytes[8..][..name.len()].copy_from_slice(name);
        bytes[16..24].copy_from_slice(&self.process.to_le_bytes());
        bytes[24..32].copy_from_slice(&self.bytes.to_le_bytes());
        bytes[32..].copy_from_slice(&self.ticket);
        bytes
    }

    /// Parses the bytes that [`to_bytes`](Self::to_bytes) returned.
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

    /// Fails unless the handle is of the wanted kind, from another process, and for this backend.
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

/// A buffer that other processes can [import](Device::import_buffer), from
/// [`Stream::zeroed_exportable`].
///
/// It is a separate allocation, rounded up to a multiple of 2 MiB, so an importer can reach no
/// other buffer.
pub struct ExportableBuffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<fn() -> T>,
}

owned_memory!(ExportableBuffer);

impl Stream {
    /// Like [`zeroed`](Self::zeroed), but the buffer can be exported to other processes. Needs
    /// [`Feature::ProcessSharing`].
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
    /// Waits for queued work that writes the buffer, and returns a handle that any number of other
    /// processes can import.
    ///
    /// Work in different processes is not ordered automatically. Order it with an [exported
    /// event](Event::export).
    pub fn export(&self) -> Result<ShareHandle> {
        during("ExportableBuffer::export", || {
            let (region, context) = (self.view().region(), self.allocation.context());
            graph::check_host_access(&region.read())?;
            let ticket = region.read().perform_on_host(|| match region.bytes {
                0 => Ok([0; size_of::<Ticket>()]),
                // SAFETY: the address is the start of this buffer, which is live and came from
                // `allocate_exportable`.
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
    /// Returns a handle with which other processes can [import](Device::import_event) the event, to
    /// record it or wait for it. The event must be [exportable](crate::EventOptions::exportable).
    ///
    /// A wait applies to the latest recording at the time of the call, so a process must tell the
    /// other processes when it has recorded the event.
    pub fn export(&self) -> Result<ShareHandle> {
        during("Event::export", || {
            let event = self.vendor()?;
            if !event.flags.is_exportable {
                return Err(Error::invalid(
                    "the event was not made with EventOptions::exportable",
                ));
            }
            // SAFETY: `self` keeps the event live, and it was just checked to be exportable.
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
    /// Opens another process's buffer. This device must be the buffer's own, or able to have that
    /// device as a peer.
    ///
    /// # Safety
    ///
    /// - The handle must be unchanged from what [`ExportableBuffer::export`] returned.
    /// - The exported buffer must live until the result is dropped and its work is complete.
    /// - Work through the result must not run at the same time as work through another buffer on
    ///   the same memory, in any process, unless both only read. This crate does not order the two
    ///   buffers' work.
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
            // SAFETY: the caller promises that the ticket is from `export` and that its buffer is
            // live. `check_importable` found that it is another process's, on this backend.
            let address = context.call(|driver| unsafe { driver.import_memory(&handle.ticket) });
            let address = address.map_err(|error| error.prefixed("cannot open the buffer"))?;
            // SAFETY: the address came from `import_memory`. The closure runs once, after the
            // allocation is dropped and its work is complete.
            let close = move |driver: &dyn Backend| unsafe { driver.close_import(address) };
            Ok(Buffer::new(
                Allocation::new(context, MemoryKind::Device, (address, bytes)).freed_by(close),
                len,
            ))
        })
    }

    /// Opens another process's event. Needs [`Feature::EventSharing`].
    ///
    /// # Safety
    ///
    /// - The handle must be unchanged from what [`Event::export`] returned.
    /// - The exported event must live until the result is dropped and the work that uses it is
    ///   complete.
    pub unsafe fn import_event(&self, handle: &ShareHandle) -> Result<Event> {
        during("Device::import_event", || {
            handle.check_importable(self, true)?;
            // SAFETY: the caller promises that the ticket is from `export` and that its event is
            // live. `check_importable` found that it is another process's, on this backend.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_handles_are_refused_or_survive_a_round_trip() {
        let (mut random, mut parsed) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2000 {
            let mut bytes = [&MAGIC[..], b"cuda", &[0; ShareHandle::LEN - 12]].concat();
            bytes[random.usize(..ShareHandle::LEN)] = random.u8(..);
            bytes.resize(random.choice([0, 31, 95, 96, 96, 97]).unwrap(), 0);
            if let Ok(handle) = ShareHandle::from_bytes(&bytes) {
                assert_eq!(ShareHandle::from_bytes(&handle.to_bytes()).unwrap(), handle);
                parsed += 1;
            }
        }
        assert!((1..1000).contains(&parsed), "{parsed}");
    }
}
