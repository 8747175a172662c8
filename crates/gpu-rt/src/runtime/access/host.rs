//! Orders the host's own reads and writes of memory with the devices' work.
//!
//! The host uses memory in two ways. While a user holds a guard (a `ReadGuard` or `WriteGuard`),
//! conflicting work is refused. While the library itself copies on the host, conflicting calls wait
//! for the copy to end.

use gpu_rt_hal::sync::poll_until;
use gpu_rt_hal::{Error, ErrorKind, Result};

use super::declaration::Access;
use super::flow::TaintFlow;
use crate::runtime::alloc::Usage;
use crate::runtime::order::Uses;
use crate::runtime::outcome::{Outcome, Taints};

/// A copy by the host that is listed in `Usage::on_host`. Conflicting calls wait until it is
/// dropped.
struct OnHost<'a>(&'a Access<'a>);

impl Drop for OnHost<'_> {
    fn drop(&mut self) {
        let Access { region, write, .. } = *self.0;
        let on_host = &mut region.allocation.usage().on_host;
        let index = on_host
            .iter()
            .position(|copy| *copy == (region.range(), write));
        index.map(|index| on_host.swap_remove(index));
    }
}

impl Access<'_> {
    /// Returns the conflicting work that may still be running, which the host is about to wait for.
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

    /// Waits until the host has no conflicting copy under way.
    pub(super) fn wait_for_host(&self) -> Result<()> {
        let (allocation, range) = (self.region.allocation, self.region.range());
        poll_until(|| Ok(!allocation.usage().conflicts_on_host(&range, self.write)))
    }

    /// Waits until the host may use the memory, and fails if it would read what failed work left.
    ///
    /// `exclude` must keep later conflicting work away. It is called under the allocation's lock,
    /// and its result is returned.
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

    /// Takes a guard on the memory, and waits as [`admit`](Self::admit) does. `guard` creates the
    /// value whose drop removes the guard.
    pub(crate) fn take_guard<G>(&self, guard: impl Fn() -> G) -> Result<G> {
        self.admit(|usage| {
            self.region.allocation.add_guard(usage, self.write);
            Ok(guard())
        })
    }

    /// Runs `work` on the host as one operation. `work` must be finished with the memory when it
    /// returns.
    pub(crate) fn perform_on_host<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        // Do the long wait first, because other threads' conflicting calls block during `admit`.
        self.wait_for_conflicts()?;
        let allocation = self.region.allocation;
        let _on_host = self.admit(|usage| {
            allocation.check_unguarded(self.write)?;
            usage.on_host.push((self.region.range(), self.write));
            Ok(OnHost(self))
        })?;
        work().inspect(|_| drop(self.clear_taints()))
    }

    /// Marks the memory as half written by work that failed with `error`, so that reading it is an
    /// error. Call this only inside [`perform_on_host`](Self::perform_on_host).
    pub(crate) fn mark_failed(&self, error: &Error) {
        let outcome = Outcome::failed(error.clone().with_kind(ErrorKind::FailedWork));
        let mut flow = TaintFlow::new(false);
        flow.step(std::iter::once(*self), Some(&outcome));
        flow.confirm();
    }
}
