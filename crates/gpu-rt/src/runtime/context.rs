//! The one way into a device's driver: it checks health, switches devices and notices faults.

use std::fmt;
use std::sync::OnceLock;

use gpu_rt_hal::backend::{Backend, Binding, Quirks};
use gpu_rt_hal::sync::atomic::AtomicU64;
use gpu_rt_hal::sync::{Mutex, lock};
use gpu_rt_hal::{BackendKind, Error, ErrorKind, Feature, Result, exit, process};

use crate::runtime::reaper::Reaper;

/// One for each device, for the life of the process.
pub(crate) struct Context {
    pub(crate) driver: &'static dyn Backend,
    pub(crate) kind: BackendKind,
    pub(crate) ordinal: usize,
    pub(crate) reaper: Reaper,
    pub(crate) is_checked: bool,
    pub(crate) quirks: Quirks,
    /// The bits that its timelines have taken, to be standing readers of memory.
    pub(crate) reader_bits: AtomicU64,
    /// Made on first use, so that listing devices takes none of their memory.
    binding: OnceLock<Binding>,
    fault: OnceLock<Error>,
    /// Called once the fault is noted. It may only defer a chore, since any lock may be held.
    pub(crate) on_loss: OnceLock<Box<dyn Fn() + Send + Sync>>,
    features: Vec<Feature>,
    /// The ordinals of the devices whose memory kernels here can reach.
    peers: Mutex<Vec<usize>>,
}

impl Context {
    pub(crate) fn new(driver: &'static dyn Backend, ordinal: usize) -> Self {
        // A library that is older than a feature refuses the question.
        let has = |&feature: &Feature| driver.has_feature(ordinal, feature).unwrap_or(false);
        Self {
            is_checked: driver.is_checked(ordinal),
            quirks: driver.quirks(),
            driver,
            kind: driver.kind(),
            ordinal,
            reaper: Reaper::default(),
            reader_bits: AtomicU64::new(0),
            binding: OnceLock::new(),
            fault: OnceLock::new(),
            on_loss: OnceLock::new(),
            features: Feature::ALL.iter().copied().filter(has).collect(),
            peers: Mutex::default(),
        }
    }

    pub(crate) fn supports(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Like [`check`](Self::check), for a call that needs a feature.
    pub(crate) fn require(&self, feature: Feature) -> Result<()> {
        self.check()?;
        if self.supports(feature) {
            return Ok(());
        }
        let message = format!("{self} does not support Feature::{feature:?}");
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// The peer is another device of this backend.
    pub(crate) fn enable_peer(&self, peer: &Self) -> Result<()> {
        self.call(|driver| driver.enable_peer_access(peer.ordinal))?;
        if !self.has_peer(peer) {
            lock(&self.peers).push(peer.ordinal);
        }
        Ok(())
    }

    pub(crate) fn has_peer(&self, peer: &Self) -> bool {
        peer.kind == self.kind && lock(&self.peers).contains(&peer.ordinal)
    }

    /// Fails if the device may not be used from here. Every call does this before it takes a lock.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        process::check()?;
        self.fault.get().map_or(Ok(()), |fault| Err(fault.clone()))
    }

    /// Calls the driver with this device current, and restores the thread's own afterwards.
    #[inline]
    pub(crate) fn call<R>(&self, calls: impl FnOnce(&dyn Backend) -> Result<R>) -> Result<R> {
        self.check()?;
        self.call_even_if_lost(calls)
    }

    /// For a lost device, whether its work has stopped. None if it works, or its vendor cannot tell.
    #[inline]
    pub(crate) fn has_stopped(&self) -> Option<bool> {
        self.fault.get()?;
        self.driver.has_stopped(self.ordinal)
    }

    /// Like [`call`](Self::call), for a release. A lost device takes one if it can tell what has stopped.
    pub(crate) fn call_to_release(
        &self,
        calls: impl FnOnce(&dyn Backend) -> Result<()>,
    ) -> Result<()> {
        match self.has_stopped() {
            Some(_) => self.call_even_if_lost(calls),
            None => self.call(calls),
        }
    }

    /// For what must be undone whatever has happened since, such as an open capture.
    #[inline]
    pub(crate) fn call_even_if_lost<R>(
        &self,
        calls: impl FnOnce(&dyn Backend) -> Result<R>,
    ) -> Result<R> {
        let _call = exit::Call::begin()?;
        let result = self.enter().and_then(|_restore| calls(self.driver));
        result.map_err(|error| self.note(error))
    }

    /// For a call that needs no device to be current, and whose failure tells nothing of a fault.
    #[inline(always)]
    pub(crate) fn call_as_is<R>(&self, calls: impl FnOnce(&dyn Backend) -> R) -> Result<R> {
        exit::Call::begin().map(|_call| calls(self.driver))
    }

    #[cold]
    fn first_binding(&self) -> Result<Binding> {
        let bind = || self.driver.binding_of(self.ordinal);
        let binding = match self.driver.runs_on_host() {
            true => bind()?,
            false => exit::set_up(self.kind, exit::Step::StartDevice, bind)?,
        };
        exit::watch();
        Ok(*self.binding.get_or_init(|| binding))
    }

    fn enter(&self) -> Result<Option<Restore>> {
        let ours = match self.binding.get() {
            Some(&binding) => binding,
            None => self.first_binding()?,
        };
        let theirs = self.driver.current_binding()?;
        if theirs == ours {
            return Ok(None);
        }
        // SAFETY: a device's binding is never released.
        unsafe { self.driver.bind(ours)? };
        Ok(Some(Restore(self.driver, theirs)))
    }

    #[cold]
    fn note(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::DeviceLost {
            return error;
        }
        let until = match self.driver.runs_on_host() {
            true => "",
            false => " until the process ends",
        };
        let mut is_first = false;
        let fault = self.fault.get_or_init(|| {
            is_first = true;
            error.prefixed(format_args!("{self} is lost{until}"))
        });
        if let Some(on_loss) = self.on_loss.get().filter(|_| is_first) {
            on_loss();
        }
        fault.clone()
    }

    /// Fails unless `what`, which belongs to `owner`, is this device's.
    #[inline]
    pub(crate) fn check_owns(&self, what: &str, owner: &Self) -> Result<()> {
        if std::ptr::eq(self, owner) {
            return Ok(());
        }
        Err(self.not_owner(what, owner))
    }

    #[cold]
    fn not_owner(&self, what: &str, owner: &Self) -> Error {
        let message = format!("{what} belongs to {owner} and cannot be used on {self}");
        Error::new(ErrorKind::WrongDevice, message)
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.ordinal)
    }
}

struct Restore(&'static dyn Backend, Binding);

impl Drop for Restore {
    fn drop(&mut self) {
        // SAFETY: this thread had the binding a moment ago. If its owner has destroyed it since,
        // the vendor refuses it, and there is nothing left to restore.
        let _ = unsafe { self.0.bind(self.1) };
    }
}
