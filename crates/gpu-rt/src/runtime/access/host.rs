//! The host's own use of memory, in its place among the devices' work.

use gpu_rt_hal::Result;
use gpu_rt_hal::sync::poll_until;

use super::Access;
use crate::runtime::alloc::Usage;
use crate::runtime::order::Uses;
use crate::runtime::outcome::Taints;

/// While it lives, conflicting work waits before it takes its place.
struct OnHost<'a>(&'a Access<'a>);

impl Drop for OnHost<'_> {
    fn drop(&mut self) {
        let Access { region, write, .. } = *self.0;
        let on_host = &mut region.allocation.usage().on_host;
        let own = on_host
            .iter()
            .position(|own| *own == (region.range(), write));
        own.map(|index| on_host.swap_remove(index));
    }
}

impl Access<'_> {
    /// The conflicting work that may still be running, which the host is about to wait for.
    fn pending_conflicts(&self, usage: &mut Usage) -> Uses {
        if self.write {
            self.region.allocation.revoke_readers(usage);
        }
        let range = self.region.range();
        let conflicts = usage.history.conflicts(&range, self.write);
        let pending = conflicts.filter(|(timeline, seq)| timeline.completed() < *seq);
        let pending: Uses = pending.map(|(timeline, seq)| timeline.at(seq)).collect();
        usage.is_shared |= !pending.is_empty();
        pending
    }

    /// Waits for the conflicting work so far. Other threads can go on queueing more.
    pub(crate) fn wait_for_conflicts(&self) -> Result<()> {
        let allocation = self.region.allocation;
        allocation.context().check()?;
        let pending = self.pending_conflicts(&mut *allocation.usage_unguarded(self.write)?);
        pending.iter().try_for_each(|work| work.wait())
    }

    /// Waits for the copies by the host that conflict.
    pub(super) fn wait_for_host(&self) -> Result<()> {
        let (allocation, range) = (self.region.allocation, self.region.range());
        poll_until(|| Ok(!allocation.usage().conflicts_on_host(&range, self.write)))
    }

    /// Waits until the host may use the memory, and fails if it would read what failed work left.
    ///
    /// `exclude` keeps later work away. It is called under the lock, and its result is returned.
    fn admit<T>(&self, exclude: impl Fn(&mut Usage) -> Result<T>) -> Result<T> {
        let (allocation, range) = (self.region.allocation, self.region.range());
        let mut usage = allocation.usage();
        while usage.conflicts_on_host(&range, self.write) {
            drop(usage);
            self.wait_for_host()?;
            usage = allocation.usage();
        }
        let exclusion = exclude(&mut usage)?;
        let (pending, mut taints) = (self.pending_conflicts(&mut usage), Taints::default());
        if !self.overwrites {
            self.gather_taints(&mut taints);
        }
        drop(usage);
        pending.iter().try_for_each(|work| work.wait())?;
        let failed =
            "the memory was to be written by work that failed, or was computed from such memory";
        taints.evaluate().map_err(|cause| cause.prefixed(failed))?;
        Ok(exclusion)
    }

    /// Waits as [`admit`](Self::admit) does, with work refused by a guard, which `guard` stands for.
    pub(crate) fn take_guard<G>(&self, guard: impl Fn() -> G) -> Result<G> {
        self.admit(|usage| {
            self.region.allocation.add_guard(usage, self.write);
            Ok(guard())
        })
    }

    /// Runs `work`, which has finished with the memory when it returns, as one operation.
    pub(crate) fn perform_on_host<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        // The long wait comes first, since other threads' conflicting calls wait for the rest.
        self.wait_for_conflicts()?;
        let allocation = self.region.allocation;
        let _on_host = self.admit(|usage| {
            allocation.check_unguarded(self.write)?;
            usage.on_host.push((self.region.range(), self.write));
            Ok(OnHost(self))
        })?;
        work().inspect(|_| drop(self.clear_taints()))
    }
}
