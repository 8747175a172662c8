//! Memory in use, and what is known about who is using it.

use std::sync::{Arc, OnceLock};

use gpu_rt_hal::backend::{Backend, Home};
use gpu_rt_hal::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use gpu_rt_hal::sync::{Mutex, is_sole, lock};
use gpu_rt_hal::{Error, ErrorKind, Feature, MemoryKind, Result, process};

use super::arena::{Arena, Block, Taken, Want};
use super::heap::ALIGNMENT;
use super::usage::Usage;
use crate::runtime::context::Context;
use crate::runtime::hot_lock::{HotGuard, HotLock};
use crate::runtime::order::{LockFreeReaders, Uses, release_after};
use crate::runtime::outcome::TaintMap;
use crate::runtime::reaper::Kind;

/// The most that an element may need: what every vendor promises of its allocations.
pub(crate) const ELEMENT_ALIGNMENT: usize = 256;
/// The guard count while a write guard lives.
const WRITE_GUARD: usize = usize::MAX;
/// Left after each buffer of a checked device, so that running off its end does not reach the next.
const CHECKED_GAP: usize = 4096;

/// Shared by a buffer and the graphs that touch it. Queued work holds no reference: the last drop
/// hands the history on instead. No `Weak` of one may be made: see [`UniqueRef`].
#[repr(C)]
pub(crate) struct Allocation {
    // What a repeated launch reads comes first, on as few cache lines as can be.
    context: &'static Context,
    address: usize,
    /// Whether `taints` has any. Both change only under the lock on `usage`, or for a copy by the host.
    is_tainted: AtomicBool,
    /// How the memory may be used. Managed memory counts as device memory on a device without
    /// [`Feature::ManagedMemory`], where the host may not touch it. Never `Unknown`.
    kind: MemoryKind,
    /// Whether enabling peer access opens this device memory to the peer's kernels. It does not
    /// for arrays, vendor pools, variables, growable buffers and imports.
    is_open_to_peers: bool,
    pub(crate) lock_free: LockFreeReaders,
    usage: HotLock<Usage>,
    /// Where the host sees the memory, if it is pinned.
    host_address: usize,
    /// The number of read guards, or `WRITE_GUARD`. It is raised and read under the lock on `usage`,
    /// and lowered without it, since a drop must not wait for another thread.
    guards: AtomicUsize,
    /// In bytes. An array has no address, and counts its levels instead.
    capacity: usize,
    /// Where cached memory goes at the last drop.
    arena_block: Option<(&'static Arena<UniqueRef>, Block)>,
    /// What becomes of any other, and of the work that may still be using it.
    release: Option<Box<dyn FnOnce(Uses) + Send + Sync>>,
    taints: Mutex<TaintMap>,
    growth: OnceLock<Growth>,
}

/// How far a growable buffer reaches.
#[derive(Default)]
struct Growth {
    bytes: AtomicUsize,
    /// The address at which it has ended at its longest.
    furthest_end: Arc<std::sync::atomic::AtomicUsize>,
}

impl Arena<UniqueRef> {
    pub(crate) fn allocate(&'static self, bytes: usize, want: Want) -> Result<Arc<Allocation>> {
        self.pool.context.check()?;
        let (context, kind) = (self.pool.context, self.pool.kind);
        let empty = || Allocation::empty(context, kind).open_to_peers();
        if bytes == 0 {
            return Ok(Arc::new(empty()));
        }
        let gap = if context.is_checked { CHECKED_GAP } else { 0 };
        let Taken {
            arena,
            block,
            earlier,
            spare,
        } = self.pool.allocate(self, bytes + gap, want)?;
        let mut unique = spare.unwrap_or_else(|| UniqueRef(Arc::new(empty())));
        let allocation = unique.get();
        allocation.host_address = block.address;
        (allocation.address, allocation.capacity) = (block.address, block.bytes - gap);
        allocation.arena_block = Some((arena, block));
        *allocation.guards.get_mut() = 0;
        if std::mem::take(allocation.is_tainted.get_mut()) {
            allocation.taints = Mutex::default();
        }
        let usage = allocation.usage.get_mut();
        usage.reset();
        if let Some(earlier) = earlier {
            usage
                .history
                .inherit(earlier, bytes.next_multiple_of(ALIGNMENT));
        }
        Ok(unique.0)
    }
}

/// The only reference to an allocation.
pub(crate) struct UniqueRef(Arc<Allocation>);

impl UniqueRef {
    #[inline]
    pub(super) fn of(allocation: Arc<Allocation>) -> Option<Self> {
        debug_assert_eq!(Arc::weak_count(&allocation), 0);
        is_sole(&allocation).then_some(Self(allocation))
    }

    #[inline]
    fn get(&mut self) -> &mut Allocation {
        // SAFETY: no other `Arc` exists, and no `Weak` of an allocation is ever made. So `&mut self`
        // is the only way to the allocation.
        unsafe { &mut *Arc::as_ptr(&self.0).cast_mut() }
    }

    /// Drops the memory, and if it is an arena's, leaves the record there for the next block.
    pub(super) fn recycle(mut self) {
        let allocation = self.get();
        if !process::is_forked()
            && let Some((arena, block)) = allocation.arena_block.take()
        {
            let history = &mut allocation.usage.get_mut().history;
            allocation.lock_free.revoke(history, allocation.capacity);
            let uses = (!history.is_empty()).then(|| history.take_pending());
            arena.give_back(block, uses, Some(self));
        }
    }
}

impl Allocation {
    /// Describes `capacity` bytes at `address`. The host, if it can see them, does so at the same
    /// address, and device memory starts closed to peers. Nothing frees the memory yet.
    pub(crate) fn new(
        context: &'static Context,
        kind: MemoryKind,
        (address, capacity): (usize, usize),
    ) -> Self {
        Self {
            context,
            kind,
            is_open_to_peers: false,
            address,
            host_address: address,
            capacity,
            arena_block: None,
            release: None,
            lock_free: LockFreeReaders::default(),
            usage: HotLock::default(),
            guards: AtomicUsize::new(0),
            is_tainted: AtomicBool::new(false),
            taints: Mutex::default(),
            growth: OnceLock::new(),
        }
    }

    /// Describes no memory at all, for an empty buffer.
    pub(crate) fn empty(context: &'static Context, kind: MemoryKind) -> Self {
        Self::new(context, kind, (0, 0))
    }

    /// Lets the kernels of a device that has enabled peer access use this device memory.
    pub(crate) fn open_to_peers(mut self) -> Self {
        self.is_open_to_peers = true;
        self
    }

    /// Sets the address at which the host sees this pinned memory.
    pub(crate) fn with_host_address(mut self, address: usize) -> Self {
        self.host_address = address;
        self
    }

    /// Takes ownership of the memory. `free` runs after the last drop, once no work uses it.
    pub(crate) fn freed_by(
        self,
        free: impl FnOnce(&dyn Backend) -> Result<()> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let context = self.context;
        self.released_by(move |uses| release_after(context, Kind::Memory, uses, free))
    }

    /// Like [`freed_by`](Self::freed_by), but `release` runs in the last drop itself. It is given
    /// the work that may still use the memory, and must not wait.
    pub(crate) fn released_by(
        mut self,
        release: impl FnOnce(Uses) + Send + Sync + 'static,
    ) -> Arc<Self> {
        self.release = Some(Box::new(release));
        // The host will wait for this memory, and must not then wait for a stream's whole queue.
        self.usage.get_mut().is_shared = self.is_host_visible();
        Arc::new(self)
    }

    /// The size of `len` elements, if a block can hold and align them.
    #[inline]
    pub(crate) fn bytes_for<T>(len: usize) -> Result<usize> {
        let name = std::any::type_name::<T>;
        if align_of::<T>() > ELEMENT_ALIGNMENT {
            return Err(Error::invalid(format!(
                "{} needs an alignment of {} bytes, and buffers have {ELEMENT_ALIGNMENT}",
                name(),
                align_of::<T>()
            )));
        }
        let bytes = len.checked_mul(size_of::<T>());
        bytes
            .filter(|&bytes| isize::try_from(bytes).is_ok())
            .ok_or_else(|| {
                Error::invalid(format!(
                    "the size in bytes of {len} elements of {} overflows",
                    name()
                ))
            })
    }

    /// As kernels see it. Zero for an empty buffer.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        self.address
    }

    /// As copies and the host see it.
    #[inline]
    pub(crate) fn place(&self) -> (Home, usize) {
        match self.kind {
            MemoryKind::Pinned => (Home::Host, self.host_address),
            _ => (Home::Device(self.context.ordinal), self.address),
        }
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    /// The bytes that it has now, if it is a growable buffer's.
    pub(crate) fn growing_len(&self) -> Option<usize> {
        Some(self.growth.get()?.bytes.load(Ordering::Relaxed))
    }

    pub(crate) fn set_growing_len(&self, bytes: usize) {
        let growth = self.growth.get_or_init(Growth::default);
        growth.bytes.store(bytes, Ordering::Relaxed);
        (growth.furthest_end).fetch_max(self.address + bytes, Ordering::Relaxed);
    }

    pub(crate) fn grown_end(&self) -> Option<Arc<std::sync::atomic::AtomicUsize>> {
        Some(Arc::clone(&self.growth.get()?.furthest_end))
    }

    /// Whether work that may have failed has left its mark anywhere in it.
    #[inline]
    pub(crate) fn is_tainted(&self) -> bool {
        self.is_tainted.load(Ordering::Relaxed)
    }

    pub(crate) fn with_taints(&self, change: impl FnOnce(&mut TaintMap)) {
        let mut taints = lock(&self.taints);
        change(&mut taints);
        self.is_tainted.store(!taints.is_empty(), Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn context(&self) -> &'static Context {
        self.context
    }

    #[inline]
    pub(crate) fn kind(&self) -> MemoryKind {
        self.kind
    }

    #[inline]
    pub(crate) fn is_host_visible(&self) -> bool {
        matches!(self.kind, MemoryKind::Pinned | MemoryKind::Managed)
    }

    /// Returns whether this is device memory that only a copy can take to another device.
    pub(crate) fn is_closed_to_peers(&self) -> bool {
        !self.is_host_visible() && !self.is_open_to_peers
    }

    /// Fails unless work on `device` can use this memory.
    #[inline]
    pub(crate) fn check_reachable(&self, device: &Context) -> Result<()> {
        if std::ptr::eq(device, self.context) || self.is_reachable_from_other(device) {
            return Ok(());
        }
        device.check_owns("the memory", self.context)
    }

    fn is_reachable_from_other(&self, device: &Context) -> bool {
        device.kind == self.context.kind
            && match self.kind {
                // Where the host and a device see it at different addresses, two devices may too.
                MemoryKind::Pinned => self.host_address == self.address,
                MemoryKind::Managed => device.supports(Feature::ManagedMemory),
                _ => self.is_open_to_peers && device.has_peer(self.context),
            }
    }

    #[inline]
    pub(crate) fn usage(&self) -> HotGuard<'_, Usage> {
        self.usage.lock()
    }

    #[inline]
    pub(crate) fn try_usage(&self) -> Option<HotGuard<'_, Usage>> {
        self.usage.try_lock()
    }

    /// # Safety
    ///
    /// As for [`HotLock::resume`].
    #[inline]
    pub(crate) unsafe fn resume_usage(&self) -> HotGuard<'_, Usage> {
        // SAFETY: the caller's promise is the one needed.
        unsafe { self.usage.resume() }
    }

    /// Completes its history, for a writer or a release. The caller holds the lock.
    #[inline]
    pub(crate) fn revoke_readers(&self, usage: &mut Usage) {
        self.lock_free.revoke(&mut usage.history, self.capacity);
    }

    /// Like [`usage`](Self::usage), for an access that no host guard may rule out.
    #[inline]
    pub(crate) fn usage_unguarded(&self, write: bool) -> Result<HotGuard<'_, Usage>> {
        let usage = self.usage();
        self.check_unguarded(write).map(|()| usage)
    }

    /// Fails if a host guard rules the access out. The caller holds the lock on `usage`.
    pub(crate) fn check_unguarded(&self, write: bool) -> Result<()> {
        let guard = match self.guards.load(Ordering::Acquire) {
            WRITE_GUARD => "write",
            1.. if write => "read",
            _ => return Ok(()),
        };
        let message = format!("the host holds a {guard} guard on this memory; drop it first");
        Err(Error::new(ErrorKind::HostAccess, message))
    }

    /// Refuses conflicting work from now on.
    ///
    /// The caller's borrow rules out a conflicting guard, so one that is still counted was forgotten.
    pub(crate) fn add_guard(&self, usage: &mut Usage, write: bool) {
        // That keeps work from the short way, which looks for no guard.
        usage.is_shared = true;
        let _ = self
            .guards
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, |guards| {
                Some(match guards {
                    _ if write => WRITE_GUARD,
                    WRITE_GUARD => 1,
                    readers => readers + 1,
                })
            });
    }

    pub(crate) fn remove_guard(&self, write: bool) {
        self.guards
            .fetch_sub(if write { WRITE_GUARD } else { 1 }, Ordering::Release);
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let (history, release) = (&mut self.usage.get_mut().history, self.release.take());
        if process::is_forked() {
            return std::mem::forget(release);
        }
        self.lock_free.revoke(history, self.capacity);
        if let Some((arena, block)) = self.arena_block {
            arena.give_back(block, Some(history.take_pending()), None);
        } else if let Some(release) = release {
            release(history.take_pending());
        }
    }
}
