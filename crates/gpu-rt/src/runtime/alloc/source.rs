//! Getting segments from the vendor, and giving them back.
//!
//! Where the device allows, a segment is a range of reserved addresses with memory mapped at it.
//! Each mapping can be freed alone, and NVIDIA's driver does that without waiting for the device.
//! But a mapping cannot be split, and costs about 50 µs to make whatever its size.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use gpu_rt_hal::backend::{Backend, PhysicalHandle};
use gpu_rt_hal::sync::{Mutex, lock};
use gpu_rt_hal::{Error, ErrorKind, MemoryKind, Result};

use super::heap::PAGE;
use crate::runtime::context::Context;

/// How a segment is made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Backing {
    /// One ordinary allocation, of any size.
    Plain,
    /// One mapping, which is as quick to make.
    Whole,
    /// A mapping for each page, so that a live block holds only the pages that it lies on.
    Paged,
}

/// The bounds on the addresses that are reserved for later pages. A new paged segment follows the
/// last where it can, so that a block may span the two.
const SPARE_ADDRESSES: (u64, u64) = (256 << 20, 4 << 30);

struct Reservation {
    bytes: usize,
    mapping_bytes: usize,
    /// The bytes that are mapped or about to be. The addresses are freed once this is zero.
    claimed_bytes: usize,
}

#[derive(Default)]
struct Mappings {
    /// Each is keyed by its first address.
    reservations: BTreeMap<usize, Reservation>,
    handles: BTreeMap<usize, PhysicalHandle>,
    /// The addresses for the next paged segments, which have never been mapped.
    spare: Range<usize>,
}

impl Mappings {
    fn around(&mut self, address: usize) -> Option<(usize, &mut Reservation)> {
        let (&start, found) = self.reservations.range_mut(..=address).next_back()?;
        (address < start + found.bytes).then_some((start, found))
    }

    fn claim_spare(&mut self, bytes: usize) -> Option<usize> {
        let address = (bytes <= self.spare.len()).then_some(self.spare.start)?;
        self.around(address)?.1.claimed_bytes += bytes;
        self.spare.start += bytes;
        Some(address)
    }
}

pub(super) struct Source {
    kind: MemoryKind,
    /// Whether mapping works. If the backend expects it to, the first attempt decides. A later
    /// failure makes only its own segment plain.
    can_map: OnceLock<bool>,
    /// This lock is never held across a vendor call.
    mappings: Mutex<Mappings>,
}

impl Source {
    pub(super) fn new(context: &Context, kind: MemoryKind, may_map: bool) -> Self {
        let can_map = OnceLock::new();
        if !may_map
            || kind != MemoryKind::Device
            || !context.driver.can_map_buffers(context.ordinal)
        {
            let _ = can_map.set(false);
        }
        Self {
            kind,
            can_map,
            mappings: Mutex::default(),
        }
    }

    /// Returns whether segments may be other than `Plain`. Once false, it stays false.
    #[inline]
    pub(super) fn can_map(&self) -> bool {
        self.can_map.get() != Some(&false)
    }

    /// Makes a segment, and returns its address and how it was made. Unless `backing` is `Plain`,
    /// the size must be a multiple of a page.
    pub(super) fn obtain(
        &self,
        context: &Context,
        backing: Backing,
        bytes: usize,
    ) -> Result<(usize, Backing)> {
        if backing != Backing::Plain {
            match context.call(|driver| self.map(driver, context.ordinal, backing, bytes)) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
                Err(_) => _ = self.can_map.set(false),
                Ok(address) => {
                    let _ = self.can_map.set(true);
                    return Ok((address, backing));
                }
            }
        }
        let address = context.call(|driver| driver.allocate_memory(self.kind, bytes))?;
        Ok((address, Backing::Plain))
    }

    /// Returns unmapped addresses for a segment, which count as claimed.
    fn claim(&self, driver: &dyn Backend, backing: Backing, bytes: usize) -> Result<usize> {
        let (mut reserved_bytes, mut mapping_bytes) = (bytes, bytes);
        if backing == Backing::Paged {
            let mut mappings = lock(&self.mappings);
            if let Some(address) = mappings.claim_spare(bytes) {
                return Ok(address);
            }
            let (least, most) = SPARE_ADDRESSES;
            let spare = (4 * (mappings.handles.len() * PAGE) as u64).clamp(least, most);
            (reserved_bytes, mapping_bytes) = (bytes + spare as usize, PAGE);
        }
        let start = driver.reserve_addresses(reserved_bytes).or_else(|_| {
            // The process may have a limit on its addresses.
            reserved_bytes = reserved_bytes.min(bytes + PAGE);
            driver.reserve_addresses(reserved_bytes)
        })?;
        let reservation = Reservation {
            bytes: reserved_bytes,
            mapping_bytes,
            claimed_bytes: bytes,
        };
        let mut mappings = lock(&self.mappings);
        mappings.reservations.insert(start, reservation);
        if backing == Backing::Paged {
            // The last page stays empty, so that segments of two reservations are never adjacent.
            mappings.spare = start + bytes..start + reserved_bytes - PAGE;
        }
        Ok(start)
    }

    /// Maps a new segment, and returns its address. A failure undoes the earlier steps.
    fn map(
        &self,
        driver: &dyn Backend,
        ordinal: usize,
        backing: Backing,
        bytes: usize,
    ) -> Result<usize> {
        let granularity = driver.mapping_granularity(ordinal)?;
        let start = self.claim(driver, backing, bytes)?;
        let step = if backing == Backing::Paged {
            PAGE
        } else {
            bytes
        };
        let map_all = || {
            if !start.is_multiple_of(PAGE) || !PAGE.is_multiple_of(granularity) {
                let message = "the device does not map pages of 2 MiB";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            for address in (start..start + bytes).step_by(step) {
                // SAFETY: each range is a separate part of the claimed addresses. It consists of
                // whole pages, which are multiples of the granularity.
                let handle = unsafe { driver.map_new_memory(ordinal, address, step)? };
                lock(&self.mappings).handles.insert(address, handle);
            }
            // SAFETY: the range is exactly the mappings that were just made.
            unsafe { driver.open_to_peers(start, bytes) }
        };
        // SAFETY: this call claimed the range, and nothing has used it.
        let undo = |_: &Error| _ = unsafe { self.free(driver, start, bytes) };
        map_all().inspect_err(undo).map(|()| start)
    }

    /// Gives memory back to the vendor.
    ///
    /// # Safety
    ///
    /// The range must be a segment from [`obtain`](Self::obtain), or adjacent pages of `Paged`
    /// ones. It may be freed only once, and nothing may use it.
    pub(super) unsafe fn free(
        &self,
        driver: &dyn Backend,
        address: usize,
        bytes: usize,
    ) -> Result<()> {
        let mut mappings = lock(&self.mappings);
        let Some((_, &mut Reservation { mapping_bytes, .. })) = mappings.around(address) else {
            drop(mappings);
            // SAFETY: an unused segment that is in no reservation is a plain one of this kind.
            return unsafe { driver.free_memory(self.kind, address) };
        };
        let handles: Vec<_> = ((address..address + bytes).step_by(mapping_bytes))
            .filter_map(|address| mappings.handles.remove_entry(&address))
            .collect();
        drop(mappings);
        // SAFETY: each handle is that of the mapping at its address, which nothing uses.
        let unmap =
            |(address, handle)| unsafe { driver.unmap_memory(handle, address, mapping_bytes) };
        // Unmap every part, even if one fails. The addresses then stay claimed, and leak.
        handles.into_iter().map(unmap).fold(Ok(()), Result::and)?;

        let mut mappings = lock(&self.mappings);
        let emptied = mappings.around(address).and_then(|(start, found)| {
            found.claimed_bytes -= bytes;
            (found.claimed_bytes == 0).then_some(start..start + found.bytes)
        });
        let Some(emptied) = emptied else {
            return Ok(());
        };
        mappings.reservations.remove(&emptied.start);
        if emptied.contains(&mappings.spare.start) {
            mappings.spare = 0..0;
        }
        drop(mappings);
        // SAFETY: this is one whole reservation, and its last mapping has gone.
        unsafe { driver.free_addresses(emptied.start, emptied.len()) }
    }
}
