//! Setting every element to one value.

use bytemuck::Pod;

use super::copy::{bytes_of, direction};
use super::{Purpose, Stream};
use crate::access::Region;
use crate::alloc::Want;
use crate::backend::driver::Pattern;
use crate::error::{Result, during};
use crate::memory::{Buffer, MemoryMut};

/// How much of a fill that has no short pattern is uploaded, before it is doubled on the device.
const SEED_BYTES: usize = 4096;

impl Stream {
    /// Allocates a buffer and sets it to zero.
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        during("Stream::zeroed", || {
            let buffer = self.allocate(len, Want::Any)?;
            self.fill_region(buffer.view().region(), &[0], Purpose::Initialise)?;
            Ok(buffer)
        })
    }

    /// Sets every element of `memory` to `value`.
    pub fn fill<M: MemoryMut>(&self, memory: M, value: M::Element) -> Result<()> {
        during("Stream::fill", || {
            self.fill_region(memory.extent().0, bytes_of(&[value]), Purpose::Ordinary)
        })
    }

    /// The region is a whole number of elements.
    fn fill_region(&self, region: Region<'_>, element: &[u8], purpose: Purpose) -> Result<()> {
        self.context().check()?;
        region.check_reachable(self.context())?;
        let (address, bytes) = (region.address(), region.bytes);
        if bytes == 0 {
            return Ok(());
        }
        if let Some(pattern) = pattern_of(element, address) {
            // SAFETY: the pattern suits the address, and being declared, the region outlives the work.
            return self.submit_for(purpose, &mut [region.written()], |driver, stream| unsafe {
                driver.enqueue_fill(stream, address, bytes, pattern)
            });
        }
        let seed = element.repeat(SEED_BYTES.min(bytes).div_ceil(element.len()));
        let snapshot = self.state.snapshots.take(&seed)?;
        let is_pinned = region.allocation.is_pinned();
        // SAFETY: the seed fits the region, and each later copy goes from its filled part to the
        // rest. Being declared, both outlive the work.
        self.submit_for(
            purpose,
            &mut [snapshot.access(), region.written()],
            |driver, stream| unsafe {
                let mut filled = seed.len();
                driver.enqueue_copy(
                    stream,
                    snapshot.address,
                    address,
                    filled,
                    direction(true, is_pinned),
                )?;
                while filled < bytes {
                    let more = filled.min(bytes - filled);
                    driver.enqueue_copy(
                        stream,
                        address,
                        address + filled,
                        more,
                        direction(is_pinned, is_pinned),
                    )?;
                    filled += more;
                }
                Ok(())
            },
        )
    }
}

fn pattern_of(element: &[u8], address: usize) -> Option<Pattern> {
    fn repeated<const N: usize>(element: &[u8], address: usize) -> Option<[u8; N]> {
        let (pieces, rest) = element.as_chunks::<N>();
        let first = *pieces.first()?;
        (rest.is_empty() && address.is_multiple_of(N) && pieces.iter().all(|&piece| piece == first))
            .then_some(first)
    }
    repeated(element, address)
        .map(|[byte]| Pattern::Byte(byte))
        .or_else(|| {
            repeated(element, address)
                .map(u32::from_ne_bytes)
                .map(Pattern::Word)
        })
        .or_else(|| {
            repeated(element, address)
                .map(u16::from_ne_bytes)
                .map(Pattern::Half)
        })
}
