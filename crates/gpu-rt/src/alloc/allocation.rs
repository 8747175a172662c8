//! A block in use, and what is known about who is using it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::arena::Block;
use super::{ALIGNMENT, Arena, Want};
use crate::backend::driver::MemoryKind;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::order::History;
use crate::process;
use crate::sync::lock;

const WRITE_GUARD: usize = usize::MAX;

/// Shared by a buffer and the graphs that touch it. Queued work holds no reference: the last drop
/// hands the history to the arena instead.
pub(crate) struct Allocation {
    arena: Arc<Arena>,
    /// None for an empty buffer.
    block: Option<Block>,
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
        let (arena, block) = match bytes {
            0 => (Arc::clone(self), None),
            _ => self
                .pool
                .allocate(self, bytes, want)
                .map(|(arena, block)| (arena, Some(block)))?,
        };
        let mut usage = Usage::default();
        if let Some(earlier) = block.and_then(|block| arena.pending(block.span)) {
            usage
                .history
                .inherit(earlier, bytes.next_multiple_of(ALIGNMENT));
        }
        Ok(Arc::new(Allocation {
            arena,
            block,
            usage: Mutex::new(usage),
            guards: AtomicUsize::new(0),
        }))
    }
}

impl Allocation {
    /// The size of `len` elements, if a block can hold and align them.
    #[inline]
    pub(crate) fn bytes_for<T>(len: usize) -> Result<usize> {
        let name = std::any::type_name::<T>;
        if align_of::<T>() > ALIGNMENT {
            return Err(Error::invalid(format!(
                "{} needs an alignment of {} bytes, and buffers have {ALIGNMENT}",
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

    /// Zero for an empty buffer.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        self.block.map_or(0, |block| block.span.address)
    }

    pub(crate) fn capacity(&self) -> usize {
        self.block.map_or(0, |block| block.span.bytes)
    }

    #[inline]
    pub(crate) fn context(&self) -> &'static Context {
        self.arena.pool.context
    }

    #[inline]
    pub(crate) fn is_pinned(&self) -> bool {
        self.arena.pool.kind == MemoryKind::Pinned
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
        let message =
            format!("the host holds a {guard} guard on this pinned memory; drop it first");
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
        if let Some(block) = self.block
            && !process::is_forked()
        {
            let usage = self.usage.get_mut().unwrap_or_else(PoisonError::into_inner);
            self.arena.give_back(block, usage.history.take_pending());
            self.arena.pool.enforce_limit();
        }
    }
}
