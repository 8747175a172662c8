//! A workaround for copies that HIP refuses or gets wrong: some between devices, and some of
//! arrays.
//!
//! A *relayed* copy usually takes two steps: from the source to a temporary buffer (the *chunk*),
//! and from there to the destination. Each step runs on the device that owns its side. A step on
//! another device is queued on a *peer timeline*, a private stream that this stream keeps there.

use std::sync::Arc;

use gpu_rt_hal::Result;
use gpu_rt_hal::backend::{Backend, Cuboid, StreamFlags, StreamHandle};
use gpu_rt_hal::sync::lock;

use super::Stream;
use super::copy::Placed;
use crate::runtime::access::Region;
use crate::runtime::alloc::{Allocation, Want};
use crate::runtime::context::Context;
use crate::runtime::graph;
use crate::runtime::order::Timeline;
use crate::runtime::transfer::enqueue_copy;

/// The largest chunk. It is a whole number of texels in every format.
const CHUNK_BYTES: usize = 16 << 20;

/// Queues one step of a copy on the given stream.
type Step<'a> = &'a dyn Fn(&dyn Backend, StreamHandle) -> Result<()>;

/// Returns whether the copy needs two steps even within one device.
///
/// In a copy between an array and linear memory, HIP may round the linear address down to a whole
/// texel. Between arrays of different shapes, it may mistake layers for rows, and version 7.15
/// refuses the copy.
fn needs_two_steps(from: &Cuboid, to: &Cuboid) -> bool {
    if let Some((from, to)) = from.array_extent().zip(to.array_extent()) {
        return from != to;
    }
    let (texel_bytes, span) = (
        from.texel_bytes().or(to.texel_bytes()),
        from.span().or(to.span()),
    );
    (texel_bytes.zip(span)).is_some_and(|(bytes, (address, _))| !address.is_multiple_of(bytes))
}

/// Returns the device that owns a side, or `None` for host-visible memory, which every device can
/// reach.
fn owner_of((_, region): Placed<'_>) -> Option<&'static Context> {
    (!region.allocation.is_host_visible()).then(|| region.allocation.context())
}

impl Stream {
    /// Returns the device that owns a side, unless that is this stream's device.
    fn other_owner_of(&self, side: Placed<'_>) -> Option<&'static Context> {
        owner_of(side).filter(|owner| owner.ordinal != self.context().ordinal)
    }

    /// Returns whether the vendor cannot be trusted to make this copy directly.
    pub(super) fn needs_relay(&self, from: Placed<'_>, to: Placed<'_>) -> Result<bool> {
        if needs_two_steps(&from.0, &to.0) {
            return Ok(true);
        }
        let peer = match (self.other_owner_of(from), self.other_owner_of(to)) {
            (None, None) => return Ok(false),
            (Some(_), Some(_)) => return Ok(true),
            (Some(peer), None) | (None, Some(peer)) => peer,
        };
        // In a direct copy, one device would touch memory that the other has not opened to peers.
        let is_closed = |side: Region<'_>| side.allocation.is_closed_to_peers();
        // Without peer access, a copy with gaps would overrun the vendor's own staging buffer.
        let has_gaps = from.0.contiguous().and(to.0.contiguous()).is_none();
        let context = self.context();
        Ok(is_closed(from.1)
            || is_closed(to.1)
            || has_gaps
                && !context.call(|driver| driver.can_access_peer(context.ordinal, peer.ordinal))?)
    }

    /// Queues a relayed copy, as one operation on this stream. The two sides must have the same
    /// size, be non-empty and not overlap.
    pub(super) fn relay(&self, from: Placed<'_>, to: Placed<'_>) -> Result<()> {
        let (first, second) = (self.peer_timeline_for(from)?, self.peer_timeline_for(to)?);
        // Skip the chunk if only one device owns a side. A step from pinned memory to a pinned
        // chunk would make the host wait.
        let owners = owner_of(from).zip(owner_of(to));
        let has_one_owner = owners.is_none_or(|(from, to)| from.ordinal == to.ordinal);
        let is_direct = has_one_owner && !needs_two_steps(&from.0, &to.0);
        let ((from, source), (to, target), bytes) = (from, to, from.0.bytes());
        let chunk_bytes = bytes.min(CHUNK_BYTES);
        let is_local = first.is_none() && second.is_none();
        let chunk = (!is_direct)
            .then(|| self.chunk(chunk_bytes, is_local))
            .transpose()?;
        let mut accesses = vec![
            source.read().within(&from),
            target.overwritten().within(&to),
        ];
        accesses
            .extend((chunk.iter()).map(|chunk| Region::first(chunk, chunk_bytes).overwritten()));
        let memory: Vec<_> = (accesses.iter().map(|access| access.region.allocation)).collect();

        self.submit("copy", &accesses, |driver, stream| {
            // Queues one step on this stream or on a peer timeline. If a peer's step cannot be
            // waited for, the memory is leaked.
            let step = |peer_timeline: Option<&Arc<Timeline>>, work: Step<'_>| match peer_timeline {
                None => work(driver, stream),
                Some(peer_timeline) => self.queue_on_peer(peer_timeline, work, || {
                    (memory.iter()).for_each(|&memory| std::mem::forget(Arc::clone(memory)))
                }),
            };
            // SAFETY: each pair has the same non-zero size, and `step` makes its stream's device
            // current. Both sides and the chunk are declared, and this stream waits for a peer's
            // step, so they stay allocated until every step is complete.
            let copy = |driver: &dyn Backend, stream, from, to| unsafe {
                enqueue_copy(driver, stream, &from, &to)
            };
            let Some(chunk) = &chunk else {
                let peer_timeline = first.as_ref().or(second.as_ref());
                return step(peer_timeline, &|driver, stream| {
                    copy(driver, stream, from, to)
                });
            };
            (0..bytes).step_by(CHUNK_BYTES).try_for_each(|start| {
                let range = start..bytes.min(start + CHUNK_BYTES);
                let (home, address) = chunk.place();
                let parts = |side: Cuboid| side.parts_beside(range.clone(), home, address);
                step(first.as_ref(), &|driver, stream| {
                    parts(from).try_for_each(|(part, packed)| copy(driver, stream, part, packed))
                })?;
                step(second.as_ref(), &|driver, stream| {
                    parts(to).try_for_each(|(part, packed)| copy(driver, stream, packed, part))
                })
            })
        })
    }

    /// Allocates the chunk. It is device memory if both steps run on this device, and otherwise
    /// pinned memory, which both devices can reach.
    fn chunk(&self, bytes: usize, is_local: bool) -> Result<Arc<Allocation>> {
        if is_local {
            let buffer = self.allocate::<u8>(bytes, Want::Any)?;
            return Ok(Arc::clone(buffer.view().region().allocation));
        }
        self.device.0.allocate_pinned(bytes)
    }

    /// Returns this stream's peer timeline on the device that owns a side, creating it on first
    /// use. Returns `None` if no other device owns the side.
    fn peer_timeline_for(&self, side: Placed<'_>) -> Result<Option<Arc<Timeline>>> {
        let Some(owner) = self.other_owner_of(side) else {
            return Ok(None);
        };
        owner.check()?;
        graph::refuse_in_capture(self.timeline(), "on HIP, this copy between devices")?;
        let mut peer_timelines = lock(&self.state.peer_timelines);
        if let Some(peer_timeline) =
            (peer_timelines.iter()).find(|d| d.context.ordinal == owner.ordinal)
        {
            return Ok(Some(Arc::clone(peer_timeline)));
        }
        peer_timelines.push(Timeline::new(owner, StreamFlags::default())?);
        Ok(peer_timelines.last().cloned())
    }

    /// Queues `work` on a peer timeline, ordered between this stream's earlier and later work. The
    /// caller holds this stream's submit lock.
    ///
    /// If the work's completion cannot be established, this calls `leak`, which must keep the
    /// work's memory allocated for ever.
    fn queue_on_peer(
        &self,
        peer_timeline: &Arc<Timeline>,
        work: Step<'_>,
        leak: impl FnOnce(),
    ) -> Result<()> {
        let own = self.timeline();
        let mut submit_lock = peer_timeline.submit_lock();
        own.order_before(peer_timeline)?;
        submit_lock.reserve();
        let queued = peer_timeline
            .context
            .call(|driver| work(driver, peer_timeline.stream));
        // The peer timeline is in no allocation's history, so only this wait protects the memory.
        (peer_timeline.order_before(own))
            .or_else(|_| peer_timeline.synchronize())
            .inspect_err(|_| leak())?;
        queued
    }
}
