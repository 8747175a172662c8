//! The routes to and from ordinary host memory, which a device cannot be left to use after a call.

use std::sync::atomic::Ordering;

use gpu_rt_hal::backend::{Cuboid, Home};
use gpu_rt_hal::{ErrorKind, Result};

use super::copy::Placed;
use super::{Purpose, Stream};
use crate::runtime::access::{Access, Region};
use crate::runtime::alloc::{AllocationRef, Want};
use crate::runtime::graph;
use crate::runtime::transfer::{self, MIN_PIECE, SMALL_BYTES, Snapshot};

/// The largest upload that takes device memory for a second copy, so as not to wait for its stream.
const MAX_TEMPORARY_BYTES: usize = 256 << 20;

impl Stream {
    /// # Safety
    ///
    /// `from` is host memory, which nothing is writing.
    pub(super) unsafe fn snapshot_of(&self, from: Cuboid) -> Result<Snapshot> {
        let is_queued = graph::of(self.timeline()).is_none();
        // SAFETY: the caller's promise is the one needed.
        unsafe { self.state.snapshots.take(from, is_queued) }
    }

    /// # Safety
    ///
    /// The two are of one size, and `from` is host memory that nothing is writing.
    pub(super) unsafe fn copy_from_slice(
        &self,
        from: Cuboid,
        (to, region): Placed<'_>,
        purpose: Purpose,
    ) -> Result<()> {
        region.allocation.check_reachable(self.context())?;
        let (bytes, target) = (from.bytes(), region.overwritten().within(&to));
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the slice. The host's routes have the target to themselves,
        // and a snapshot and a target that are declared outlive the work.
        unsafe {
            if graph::of(self.timeline()).is_none() {
                if to.home == Home::Host || bytes > SMALL_BYTES {
                    return self.write_in_order(from, (to, region), purpose);
                }
                if self.is_quicker_staged(&from, (&to, region)) {
                    return self.write_on_host(from, to, target);
                }
                if bytes >= 2 * MIN_PIECE {
                    return self.state.snapshots.upload_in_pieces(from, to, target);
                }
            }
            let snapshot = self.snapshot_of(from)?;
            self.submit_for(
                purpose,
                "upload",
                &[snapshot.access(), target],
                |driver, stream| transfer::enqueue_copy(driver, stream, &snapshot.cuboid, &to),
            )
        }
    }

    /// Writes the target now, after the work that uses it, and whatever else is on the stream.
    ///
    /// # Safety
    ///
    /// As for `copy_from_slice`, and `to` lies within the target.
    unsafe fn write_on_host(&self, from: Cuboid, to: Cuboid, target: Access<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the slice, and either route has the target to itself.
        unsafe {
            if to.home != Home::Host {
                return self.device.0.staging.run(from, to, target);
            }
            target.perform_on_host(|| {
                from.copy_on_host(to);
                Ok(())
            })
        }
    }

    /// Like `write_on_host`, in its place on the stream. If that is busy, the bytes are parked on the
    /// device and copied from there in their turn, so that the transfer overlaps the stream's work.
    ///
    /// # Safety
    ///
    /// As for `copy_from_slice`.
    unsafe fn write_in_order(
        &self,
        from: Cuboid,
        (to, region): Placed<'_>,
        purpose: Purpose,
    ) -> Result<()> {
        let (bytes, target) = (from.bytes(), region.overwritten().within(&to));
        target.wait_for_conflicts()?;
        // Only work that was never declared could tell when a new buffer is written.
        let is_unobserved = purpose == Purpose::Initialise && !self.may_follow_unseen_work();
        if !is_unobserved && !self.is_clear()? {
            let want = if bytes > SMALL_BYTES {
                Want::Idle
            } else {
                Want::Any
            };
            match (bytes <= MAX_TEMPORARY_BYTES).then(|| self.allocate::<u8>(bytes, want)) {
                Some(Ok(parked)) => {
                    let parked = parked.view().region();
                    let packed = Cuboid::packed(parked.cuboid().home, parked.address(), from.size);
                    // SAFETY: the caller vouches for the slice, and the new buffer is of its size.
                    unsafe { self.upload_via_temporary(from, (packed, parked))? };
                    return self.copy_memory((packed, parked), (to, region));
                }
                Some(Err(error)) if error.kind() != ErrorKind::OutOfMemory => return Err(error),
                _ => self.all_queued_work()?.wait()?,
            }
        }
        // SAFETY: the caller's promise is the one needed.
        unsafe { self.write_on_host(from, to, target) }
    }

    /// # Safety
    ///
    /// As for `copy_from_slice`, where the target is new device memory.
    unsafe fn upload_via_temporary(&self, from: Cuboid, (to, region): Placed<'_>) -> Result<()> {
        // SAFETY: the caller's promise is the one needed.
        unsafe {
            match from.bytes() > SMALL_BYTES {
                true => self.write_on_host(from, to, region.overwritten()),
                false => self.copy_from_slice(from, (to, region), Purpose::Ordinary),
            }
        }
    }

    fn may_follow_unseen_work(&self) -> bool {
        self.timeline().completed() < self.state.unseen_until.load(Ordering::Relaxed)
    }

    /// Whether work that is queued now has nothing to follow.
    fn is_clear(&self) -> Result<bool> {
        let timeline = self.timeline();
        if !self.may_follow_unseen_work() && timeline.completed() >= timeline.issued() {
            return Ok(true);
        }
        // One that takes turns with others can be idle, and still have to wait for them.
        Ok(!self.is_blocking() && self.is_idle()?)
    }

    /// Whether a small upload has nothing to follow, and is too large for a core's cache to hold it
    /// and its snapshot with ease.
    fn is_quicker_staged(&self, from: &Cuboid, (to, target): (&Cuboid, Region<'_>)) -> bool {
        from.bytes() > 3 * MIN_PIECE
            && self.device.0.staging.is_vendor_quicker(from, to)
            && self.timeline().latest().is_complete()
            && self.is_clear().unwrap_or(false)
            && (target.allocation.try_usage()).is_some_and(|usage| usage.history.is_complete())
    }

    /// It waits for the stream, whatever it copies.
    ///
    /// # Safety
    ///
    /// The two are of one size, and `to` is host memory that is ours to write.
    pub(super) unsafe fn copy_to_slice(
        &self,
        (from, region): Placed<'_>,
        to: Cuboid,
    ) -> Result<()> {
        graph::refuse_in_capture(self.timeline(), "a download into a slice or a Vec")?;
        region.allocation.check_reachable(self.context())?;
        let (bytes, source) = (to.bytes(), region.read().within(&from));
        // SAFETY: the caller vouches for the slice, and each route reads only once writing is done.
        unsafe {
            if from.home != Home::Host && (1..=SMALL_BYTES).contains(&bytes) {
                let bounce = AllocationRef::from(self.device.0.pinned.allocate(bytes, Want::Idle)?);
                let packed = Cuboid::packed(Home::Host, bounce.address(), to.size);
                let landed = Region::first(&bounce, bytes);
                self.copy_memory((from, region), (packed, landed))?;
                self.timeline().synchronize()?;
                if bounce.is_tainted() {
                    landed.read().perform_on_host(|| Ok(()))?;
                }
                packed.copy_on_host(to);
                return Ok(());
            }
            self.timeline().synchronize()?;
            match from.home {
                _ if bytes == 0 => Ok(()),
                Home::Host => source.perform_on_host(|| {
                    from.copy_on_host(to);
                    Ok(())
                }),
                Home::Device(_) => self.device.0.staging.run(to, from, source),
            }
        }
    }
}
