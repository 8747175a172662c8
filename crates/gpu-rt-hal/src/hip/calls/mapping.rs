//! Memory behind reserved addresses.
//!
//! From ROCm 7.0 until 7.14 it is mapped in pieces of one size, since access to a mapping may be
//! refused if it is not as large as the others.

use std::ptr::null_mut;

use super::{Hip, memory, sys};
use crate::backend::DeviceCalls;
use crate::error::{Error, ErrorKind, Result};
use crate::status::output;

/// AMD recommends single pages, of which a large buffer would need millions.
const SMALLEST_PIECE: usize = 2 << 20;

/// As the size of a piece, it means that one call takes the whole range.
const WHOLE: usize = usize::MAX;

fn physical_memory_on(ordinal: usize) -> sys::hipMemAllocationProp {
    sys::hipMemAllocationProp {
        type_: sys::hipMemAllocationType::hipMemAllocationTypePinned,
        location: memory::location(ordinal),
        ..Default::default()
    }
}

impl Hip {
    pub(super) fn piece_bytes(&self, ordinal: usize) -> Result<usize> {
        let usual = sys::hipMemAllocationGranularity_flags::hipMemAllocationGranularityRecommended;
        let properties = physical_memory_on(ordinal);
        let granularity: usize = output(|bytes| {
            // SAFETY: both pointers are to live values.
            self.check(unsafe {
                self.runtime
                    .hipMemGetAllocationGranularity(bytes, &properties, usual)
            })
        })?;
        Ok(SMALLEST_PIECE.next_multiple_of(granularity.max(1)))
    }

    /// For a request that must not be left to fail midway.
    pub(super) fn check_room(&self, bytes: usize) -> Result<()> {
        let free = self.available_memory()?;
        if bytes <= free {
            return Ok(());
        }
        let message = format!("{bytes} more bytes are needed, and {free} are free");
        Err(Error::new(ErrorKind::OutOfMemory, message))
    }

    /// Gives the size of the pieces in which to unmap it.
    ///
    /// # Safety
    ///
    /// The addresses are reserved, and have no memory.
    pub(super) unsafe fn map_pieces(
        &self,
        ordinal: usize,
        address: usize,
        bytes: usize,
    ) -> Result<usize> {
        self.check_room(bytes)?;
        let release = self.release();
        if !((7, 0)..(7, 14)).contains(&release) {
            self.map_piece(ordinal, address, bytes)?;
            // From 7.14 each unmapping waits for every stream, and may cover many mappings.
            return Ok(if release >= (7, 14) { WHOLE } else { bytes });
        }
        let piece = self.piece_bytes(ordinal)?;
        (0..bytes).step_by(piece).try_for_each(|mapped| {
            self.map_piece(ordinal, address + mapped, piece)
                .inspect_err(|_| _ = self.unmap_pieces(piece, address, mapped))
        })?;
        Ok(piece)
    }

    /// # Safety
    ///
    /// As for `map_pieces`.
    unsafe fn map_piece(&self, ordinal: usize, address: usize, bytes: usize) -> Result<()> {
        let (runtime, address, properties) =
            (self.runtime, address as _, physical_memory_on(ordinal));
        let access = sys::hipMemAccessDesc {
            location: properties.location,
            flags: sys::hipMemAccessFlags::hipMemAccessFlagsProtReadWrite,
        };
        let memory =
            output(|memory| self.check(runtime.hipMemCreate(memory, bytes, &properties, 0)))?;
        let mapped = self.check(runtime.hipMemMap(address, bytes, 0, memory, 0));
        // The mapping keeps the memory from here on.
        self.forget(runtime.hipMemRelease(memory));
        mapped?;
        self.check(runtime.hipMemSetAccess(address, bytes, &access, 1))
            .inspect_err(|_| self.forget(runtime.hipMemUnmap(address, bytes)))
    }

    /// # Safety
    ///
    /// `map_pieces` gave this size for all of them, and no work uses them.
    pub(super) unsafe fn unmap_pieces(
        &self,
        piece: usize,
        address: usize,
        bytes: usize,
    ) -> Result<()> {
        (address..address + bytes)
            .step_by(piece)
            .map(|address| self.check(self.runtime.hipMemUnmap(address as _, piece.min(bytes))))
            .fold(Ok(()), Result::and)
    }

    /// Whether device memory runs on into another piece.
    pub(super) fn leaves_its_piece(&self, address: usize, bytes: usize) -> Result<bool> {
        let (mut start, mut size) = (null_mut(), 0);
        // SAFETY: the address is only looked up, and both pointers are to live values.
        self.check(unsafe {
            self.runtime
                .hipMemGetAddressRange(&mut start, &mut size, address as _)
        })?;
        Ok(address + bytes > start as usize + size)
    }
}
