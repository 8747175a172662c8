//! Choosing the route for a copy to or from a slice. A *slice* here is any ordinary (pageable) host
//! memory, which the device must not use after the call returns.
//!
//! [`transfer`] describes the routes: snapshots for small uploads, and staging for large copies.

use std::sync::atomic::Ordering;

use gpu_rt_hal::backend::{Cuboid, Home};
use gpu_rt_hal::{ErrorKind, Result};

use super::copy::Placed;
use super::{Purpose, Stream};
use crate::runtime::access::Region;
use crate::runtime::alloc::{AllocationRef, Want};
use crate::runtime::graph;
use crate::runtime::transfer::{self, MIN_PIECE, SMALL_BYTES, Snapshot};

/// The largest upload that goes through a temporary device buffer to avoid waiting for its stream.
const MAX_TEMPORARY_BYTES: usize = 256 << 20;

impl Stream {
    /// Copies `from` to pinned memory, from which a copy can be queued or recorded.
    ///
    /// # Safety
    ///
    /// `from` must be readable host memory, and nothing may write it during the call.
    pub(super) unsafe fn snapshot_of(&self, from: Cuboid) -> Result<Snapshot> {
        let is_queued = graph::of(self.timeline()).is_none();
        // SAFETY: `take` needs readable host memory that nothing is writing, as the caller
        // promises.
        unsafe { self.state.snapshots.take(from, is_queued) }
    }

    /// Uploads a slice, in order with the stream's other work. The slice is not used after this
    /// returns.
    ///
    /// # Safety
    ///
    /// `from` must be readable host memory, and nothing may write it during the call. `to` must
    /// have the same size, and lie within `region`.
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
        // SAFETY: each route needs a readable, unchanging source of the target's size, which the
        // caller promises. For the queued copy, the snapshot and the target are declared, so they
        // stay allocated until it is complete.
        unsafe {
            if graph::of(self.timeline()).is_none() {
                if to.home == Home::Host || bytes > SMALL_BYTES {
                    return self.write_slice_in_order(from, (to, region), purpose);
                }
                if self.is_quicker_staged(&from, (&to, region)) {
                    return self.device.0.staging.run(from, to, target);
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

    /// Uploads a slice through staging, in order with the stream's other work.
    ///
    /// # Safety
    ///
    /// The caller must meet the conditions of `copy_from_slice`, and `from` must not be empty.
    unsafe fn write_slice_in_order(
        &self,
        from: Cuboid,
        target: Placed<'_>,
        purpose: Purpose,
    ) -> Result<()> {
        // SAFETY: the caller promises a readable, unchanging source of the target's size. Any other
        // `to` has that size too, and lies within its region.
        self.write_in_order(target, purpose, &mut |(to, region)| unsafe {
            match to.home == Home::Host || to.bytes() > SMALL_BYTES {
                true => (self.device.0.staging).run(from, to, region.overwritten().within(&to)),
                false => self.copy_from_slice(from, (to, region), Purpose::Ordinary),
            }
        })
    }

    /// Has the host write memory, in order with the stream's other work. `write` is called once,
    /// with the memory to fill, which must not be empty.
    ///
    /// If the stream is busy, `write` gets a temporary device buffer, and a copy from there is
    /// queued. The upload then overlaps the stream's work. If there is no room for that buffer,
    /// this waits for the stream.
    pub(super) fn write_in_order(
        &self,
        (to, region): Placed<'_>,
        purpose: Purpose,
        write: &mut dyn FnMut(Placed<'_>) -> Result<()>,
    ) -> Result<()> {
        let bytes = to.bytes();
        region.overwritten().within(&to).wait_for_conflicts()?;
        // A new buffer can be written out of order, unless the stream may be waiting for work whose
        // accesses are unknown.
        let is_unobserved = purpose == Purpose::Initialise && !self.may_follow_unseen_work();
        if !is_unobserved && !self.has_nothing_ahead()? {
            let want = if bytes > SMALL_BYTES {
                Want::Idle
            } else {
                Want::Any
            };
            match (bytes <= MAX_TEMPORARY_BYTES).then(|| self.allocate::<u8>(bytes, want)) {
                Some(Ok(temporary)) => {
                    let temporary = temporary.view().region();
                    let packed =
                        Cuboid::packed(temporary.cuboid().home, temporary.address(), to.size);
                    write((packed, temporary))?;
                    return self.copy_memory((packed, temporary), (to, region));
                }
                Some(Err(error)) if error.kind() != ErrorKind::OutOfMemory => return Err(error),
                _ => self.all_queued_work()?.wait()?,
            }
        }
        write((to, region))
    }

    /// Returns whether the stream may still be waiting for work whose accesses are unknown: the
    /// work before an event, or another library's.
    fn may_follow_unseen_work(&self) -> bool {
        self.timeline().completed() < self.state.unseen_until.load(Ordering::Relaxed)
    }

    /// Returns whether work that is queued now would have nothing to wait for on this stream.
    fn has_nothing_ahead(&self) -> Result<bool> {
        let timeline = self.timeline();
        if !self.may_follow_unseen_work() && timeline.completed() >= timeline.issued() {
            return Ok(true);
        }
        // A blocking stream can be idle and still have to wait for the streams that it synchronises
        // with.
        Ok(!self.is_blocking() && self.is_idle()?)
    }

    /// Returns whether a small upload is quicker staged than through a snapshot.
    ///
    /// Staging is quicker when the upload has nothing to wait for, and is too large for a core's
    /// cache to hold both the slice and its snapshot easily.
    fn is_quicker_staged(&self, from: &Cuboid, (to, target): (&Cuboid, Region<'_>)) -> bool {
        from.bytes() > 3 * MIN_PIECE
            && self.device.0.staging.is_vendor_quicker(from, to)
            && self.timeline().latest().is_complete()
            && self.has_nothing_ahead().unwrap_or(false)
            && (target.allocation.try_usage()).is_some_and(|usage| usage.history.is_complete())
    }

    /// Downloads into a slice. This waits for the stream, even if there are no bytes to copy.
    ///
    /// # Safety
    ///
    /// `to` must be writable host memory, and nothing else may use it during the call. `from` must
    /// have the same size, and lie within `region`.
    pub(super) unsafe fn copy_to_slice(
        &self,
        (from, region): Placed<'_>,
        to: Cuboid,
    ) -> Result<()> {
        graph::refuse_in_capture(self.timeline(), "a download into a slice or a Vec")?;
        region.allocation.check_reachable(self.context())?;
        let (bytes, source) = (to.bytes(), region.read().within(&from));
        // SAFETY: the caller promises a writable, unshared `to` of the source's size. The bounce
        // buffer is read only after the stream has filled it, and `run` waits for
        // work that writes the source.
        unsafe {
            if from.home != Home::Host && (1..=SMALL_BYTES).contains(&bytes) {
                let bounce = AllocationRef::from(self.device.0.pinned.allocate(bytes, Want::Idle)?);
                let packed = Cuboid::packed(Home::Host, bounce.address(), to.size);
                let bounce_region = Region::first(&bounce, bytes);
                self.copy_memory((from, region), (packed, bounce_region))?;
                self.timeline().synchronize()?;
                if bounce.is_tainted() {
                    // Fail here if the source came from work that failed.
                    bounce_region.read().perform_on_host(|| Ok(()))?;
                }
                packed.copy_on_host(to);
                return Ok(());
            }
            self.timeline().synchronize()?;
            self.device.0.staging.run(to, from, source)
        }
    }
}
