//! Copies.

use std::sync::Arc;

use bytemuck::Pod;
use gpu_rt_hal::backend::Cuboid;
use gpu_rt_hal::{Error, MemoryKind, Result, during};

use super::{CopySource, CopyTarget, Purpose, Stream};
use crate::api::memory::{Buffer, Location, Memory, Window};
use crate::runtime::access::Region;
use crate::runtime::alloc::Want;
use crate::runtime::transfer::{self, SMALL_BYTES};
use crate::runtime::{graph, trace};

/// Some bytes, and the region of an allocation that they lie in.
pub(super) type Placed<'a> = (Cuboid, Region<'a>);

impl Stream {
    /// Copies `values` into a new buffer. The slice is free again when this returns.
    ///
    /// It takes its place on the stream at any size, and seldom waits for the stream's work: only when
    /// 32 MiB of smaller uploads are queued there, or a larger one would need much more memory.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        during("Stream::upload", || {
            self.upload_window(Window::over_host(values))
        })
    }

    /// The window is of the host's memory.
    #[inline]
    pub(super) fn upload_window<T: Pod>(&self, from: Window<'_, T>) -> Result<Buffer<T>> {
        let want = match from.cuboid.bytes() > SMALL_BYTES {
            true => Want::Idle,
            false => Want::Any,
        };
        let buffer = self.allocate(from.len(), want)?;
        // SAFETY: the destination is not a slice.
        unsafe { self.copy_windows(from, buffer.view().window(), Purpose::Initialise)? };
        Ok(buffer)
    }

    /// Waits for the stream, and copies elements into a new `Vec`, row after row with no gaps.
    pub fn download<T: Pod>(&self, from: impl CopySource<T>) -> Result<Vec<T>> {
        during("Stream::download", || {
            let from = from.source();
            let mut values = transfer::vec_with_room::<T>(from.len())?;
            let room = std::ptr::slice_from_raw_parts_mut(values.as_mut_ptr(), from.len());
            // SAFETY: the `Vec` has that room, the copy writes all of it, and any bytes are a valid `Pod`.
            unsafe {
                self.copy_windows(from, Window::over_host(room), Purpose::Ordinary)?;
                values.set_len(from.len());
            }
            Ok(values)
        })
    }

    /// Copies between any two of buffers, views, windows, arrays and slices.
    ///
    /// Two sides that have an extent must have the same one. A flat side must have as many elements
    /// as the other, and holds them row after row.
    ///
    /// A copy that has a slice on either side is finished with that slice when this returns, so it
    /// may wait: see [`upload`](Self::upload) and [`download`](Self::download). Any other is only
    /// queued, and one of its sides may be on another device of the same backend. The exceptions
    /// are the vendors': both wait for a copy from pinned memory to pinned memory, and HIP counts
    /// managed memory as pinned, and waits for a copy between devices that cannot be peers.
    pub fn copy<T: Pod>(&self, from: impl CopySource<T>, mut to: impl CopyTarget<T>) -> Result<()> {
        // SAFETY: a target may be written.
        during("Stream::copy", || unsafe {
            self.copy_windows(from.source(), to.target().0, Purpose::Ordinary)
        })
    }

    /// Queues moving managed memory, so that its next user takes no faults. It counts as a read.
    pub fn prefetch(&self, memory: impl Memory, to: Location<'_>) -> Result<()> {
        during("Stream::prefetch", || {
            graph::refuse_in_capture(self.timeline(), "a prefetch")?;
            let (region, _) = memory.extent();
            if region.allocation.kind() != MemoryKind::Managed {
                return Err(Error::invalid("only managed memory can be prefetched"));
            }
            region.allocation.check_reachable(self.context())?;
            let home = to.home_for(region.allocation)?;
            if region.bytes == 0 {
                return self.context().check();
            }
            // SAFETY: it is managed memory, and being declared, it outlives the work.
            self.submit("prefetch", &[region.read()], |driver, stream| unsafe {
                driver.enqueue_prefetch(stream, region.address(), region.bytes, home)
            })
        })
    }

    /// # Safety
    ///
    /// If `to` is of a slice, that is ours to write. On success, all of it is written.
    #[inline]
    unsafe fn copy_windows<T: Pod>(
        &self,
        mut from: Window<'_, T>,
        mut to: Window<'_, T>,
        purpose: Purpose,
    ) -> Result<()> {
        let (source, target) = (from.extent(), to.extent());
        let has_flat_side = from.is_flat || to.is_flat;
        if has_flat_side && from.len() != to.len() {
            let (from, to) = (from.len(), to.len());
            return Err(Error::invalid(format!(
                "the source has {from} elements, and the destination {to}"
            )));
        }
        match (from.is_flat, to.is_flat) {
            _ if source == target => {}
            (true, _) => from = from.shaped(target)?,
            (_, true) => to = to.shaped(source)?,
            _ => {
                return Err(Error::invalid(format!(
                    "the source is {source} elements, and the destination {target}"
                )));
            }
        }
        self.context().check()?;
        let _span = trace::span!(TRACE, "copy", stream = ?self, bytes = to.cuboid.bytes(), from = ?from.cuboid.home, to = ?to.cuboid.home);
        // SAFETY: the two are of one size, a window's slice is borrowed, and the caller vouches for `to`.
        unsafe {
            match (from.memory, to.memory) {
                (Some(source), Some(target)) => {
                    self.copy_memory((from.cuboid, source), (to.cuboid, target))
                }
                (None, Some(target)) => {
                    self.copy_from_slice(from.cuboid, (to.cuboid, target), purpose)
                }
                (Some(source), None) => self.copy_to_slice((from.cuboid, source), to.cuboid),
                (None, None) => {
                    graph::refuse_in_capture(self.timeline(), "a copy into a slice")?;
                    self.timeline().synchronize()?;
                    if to.cuboid.bytes() > 0 {
                        from.cuboid.copy_on_host(to.cuboid);
                    }
                    Ok(())
                }
            }
        }
    }

    /// The two are of one size.
    pub(super) fn copy_memory(
        &self,
        (from, source): Placed<'_>,
        (to, target): Placed<'_>,
    ) -> Result<()> {
        let device = self.context();
        // In a peer copy, one side is enough.
        let is_one_backend = source.allocation.context().kind == target.allocation.context().kind;
        match (
            source.allocation.check_reachable(device),
            target.allocation.check_reachable(device),
        ) {
            (Ok(()), _) | (_, Ok(())) if is_one_backend => {}
            (source, target) => source.and(target)?,
        }
        if from.bytes() == 0 {
            return Ok(());
        }
        // Borrows keep all else apart, but a variable can be looked up twice.
        if Arc::ptr_eq(source.allocation, target.allocation)
            && source.offset < target.range().end
            && target.offset < source.range().end
        {
            return Err(Error::invalid("the source and the destination overlap"));
        }
        if device.quirks.needs_relayed_copies && self.needs_relay((from, source), (to, target))? {
            return self.relay((from, source), (to, target));
        }
        // SAFETY: being declared, both outlive the work.
        self.submit(
            "copy",
            &[
                source.read().within(&from),
                target.overwritten().within(&to),
            ],
            |driver, stream| unsafe { transfer::enqueue_copy(driver, stream, &from, &to) },
        )
    }
}
