//! Memory in use, and what is known about who is using it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::arena::Block;
use super::{ALIGNMENT, Arena, ELEMENT_ALIGNMENT, Want};
use crate::backend::driver::{Driver, Home, Supply};
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::order::{History, Uses, release_after};
use crate::process;
use crate::sync::lock;
use crate::terms::Feature;

const WRITE_GUARD: usize = usize::MAX;
/// Left after each buffer of a checked device, so that running off its end does not reach the next.
const CHECKED_GAP: usize = 4096;

/// Where memory is, which decides who can reach it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Residence {
    /// Peers can be given access to it.
    Device,
    /// Only copies can take it to another device: arrays, pools, variables, mappings and imports.
    DeviceOnly,
    /// With the address at which the host sees it.
    Host(usize),
    Managed,
}

impl Residence {
    #[inline]
    pub(crate) fn of(supply: Supply, address: usize) -> Self {
        match supply {
            Supply::Device | Supply::Exportable => Self::Device,
            Supply::Pinned | Supply::WriteCombined => Self::Host(address),
            Supply::Managed => Self::Managed,
        }
    }
}

/// What becomes of the memory, and of the work that may still be using it, at the last drop.
enum Ending {
    Nothing,
    ToArena(Arc<Arena>, Block),
    Release(Box<dyn FnOnce(Uses) + Send + Sync>),
}

/// Shared by a buffer and the graphs that touch it. Queued work holds no reference: the last drop
/// hands the history on instead.
pub(crate) struct Allocation {
    context: &'static Context,
    residence: Residence,
    address: usize,
    /// In bytes. An array has no address, and counts its levels instead.
    capacity: usize,
    ending: Ending,
    usage: Mutex<Usage>,
    /// The number of read guards, or `WRITE_GUARD`. It is raised and read under the lock on `usage`,
    /// and lowered without it, since a drop must not wait for a thread that is queueing work.
    guards: AtomicUsize,
}

#[derive(Default)]
pub(crate) struct Usage {
    pub(crate) history: History,
    /// Set once anything but the using stream has had to wait for this memory. From then on each
    /// use records an event, so that the next to wait does not wait for unrelated work too.
    pub(crate) is_shared: bool,
}

impl Arena {
    #[inline]
    pub(crate) fn allocate(self: &Arc<Self>, bytes: usize, want: Want) -> Result<Arc<Allocation>> {
        self.pool.context.check()?;
        let (context, supply) = (self.pool.context, self.pool.kind);
        if bytes == 0 {
            return Ok(Allocation::empty(context, Residence::of(supply, 0)));
        }
        let gap = if context.is_checked { CHECKED_GAP } else { 0 };
        let (arena, block) = self.pool.allocate(self, bytes + gap, want)?;
        let (earlier, span) = (arena.pending(block.span), block.span);
        let (residence, ending) = (
            Residence::of(supply, span.address),
            Ending::ToArena(arena, block),
        );
        let allocation =
            Allocation::new(context, residence, (span.address, span.bytes - gap), ending);
        // Set in place, since moving a filled history costs more than taking its lock.
        if let Some(earlier) = earlier {
            allocation
                .usage()
                .history
                .inherit(earlier, bytes.next_multiple_of(ALIGNMENT));
        }
        Ok(allocation)
    }
}

impl Allocation {
    #[inline]
    fn new(
        context: &'static Context,
        residence: Residence,
        (address, capacity): (usize, usize),
        ending: Ending,
    ) -> Arc<Self> {
        Arc::new(Self {
            context,
            residence,
            address,
            capacity,
            ending,
            usage: Mutex::default(),
            guards: AtomicUsize::new(0),
        })
    }

    pub(crate) fn empty(context: &'static Context, residence: Residence) -> Arc<Self> {
        Self::new(context, residence, (0, 0), Ending::Nothing)
    }

    /// Takes over memory, by address and capacity. `free` runs once it is dropped and no work uses it.
    pub(crate) fn owning(
        context: &'static Context,
        residence: Residence,
        memory: (usize, usize),
        free: impl FnOnce(&dyn Driver) -> Result<()> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::releasing(context, residence, memory, move |uses| {
            release_after(context, uses, free)
        })
    }

    /// Like [`owning`](Self::owning), where `release` runs in the drop, and must not wait.
    pub(crate) fn releasing(
        context: &'static Context,
        residence: Residence,
        memory: (usize, usize),
        release: impl FnOnce(Uses) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let allocation = Self::new(
            context,
            residence,
            memory,
            Ending::Release(Box::new(release)),
        );
        // The host will wait for it, and should not then wait for the rest of a stream's queue.
        allocation.usage().is_shared = matches!(residence, Residence::Host(_) | Residence::Managed);
        allocation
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
        match self.residence {
            Residence::Host(address) => (Home::Host, address),
            _ => (Home::Device(self.context.ordinal), self.address),
        }
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline]
    pub(crate) fn context(&self) -> &'static Context {
        self.context
    }

    pub(crate) fn residence(&self) -> Residence {
        self.residence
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
            && match self.residence {
                Residence::Device => device.has_peer(self.context),
                Residence::DeviceOnly => false,
                // Where the host and a device see it at different addresses, two devices may too.
                Residence::Host(address) => address == self.address,
                Residence::Managed => device.supports(Feature::ManagedMemory),
            }
    }

    #[inline]
    pub(crate) fn usage(&self) -> MutexGuard<'_, Usage> {
        lock(&self.usage)
    }

    /// Like [`usage`](Self::usage), for an access that no host guard may rule out.
    #[inline]
    pub(crate) fn usage_unguarded(&self, write: bool) -> Result<MutexGuard<'_, Usage>> {
        let usage = self.usage();
        let guard = match self.guards.load(Ordering::Acquire) {
            WRITE_GUARD => "write",
            1.. if write => "read",
            _ => return Ok(usage),
        };
        let message = format!("the host holds a {guard} guard on this memory; drop it first");
        Err(Error::new(ErrorKind::HostAccess, message))
    }

    /// Refuses conflicting work from now on.
    ///
    /// The caller's borrow rules out a conflicting guard, so one that is still counted was forgotten.
    pub(crate) fn add_guard(&self, write: bool) -> MutexGuard<'_, Usage> {
        let usage = self.usage();
        let _ = self
            .guards
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, |guards| {
                Some(match guards {
                    _ if write => WRITE_GUARD,
                    WRITE_GUARD => 1,
                    readers => readers + 1,
                })
            });
        usage
    }

    pub(crate) fn remove_guard(&self, write: bool) {
        self.guards
            .fetch_sub(if write { WRITE_GUARD } else { 1 }, Ordering::Release);
    }
}

impl Drop for Allocation {
    #[inline]
    fn drop(&mut self) {
        let ending = std::mem::replace(&mut self.ending, Ending::Nothing);
        if process::is_forked() {
            return std::mem::forget(ending);
        }
        let usage = self.usage.get_mut().unwrap_or_else(PoisonError::into_inner);
        match ending {
            Ending::Nothing => {}
            Ending::ToArena(arena, block) => {
                arena.give_back(block, usage.history.take_pending());
                arena.pool.enforce_limit();
            }
            Ending::Release(release) => release(usage.history.take_pending()),
        }
    }
}
