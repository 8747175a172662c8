//! Bounded caches of what is slow to make: compiled kernels, plans and handles.

use std::hash::Hash;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gpu_rt::{CaptureStatus, Device, DropLater, ErrorKind, Result, Stream};
use lru::LruCache;

/// The caches that have been used.
static IN_USE: Mutex<Vec<&'static dyn Clear>> = Mutex::new(Vec::new());

trait Clear: Sync {
    fn clear(&self);
}

pub(crate) fn clear_all() {
    let caches = lock(&IN_USE).clone();
    caches.into_iter().for_each(Clear::clear);
}

/// Locks a mutex whose value a panic cannot leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A map that drops its least recently used entry when it is full.
///
/// Nothing is made or dropped under its lock, so one thread's slow call holds up no other.
pub(crate) struct Cache<K, V> {
    capacity: NonZero<usize>,
    entries: Mutex<Option<LruCache<(Device, K), V>>>,
    /// How many objects a [`Pool`] has made.
    made: AtomicUsize,
    is_clearable: bool,
}

impl<K: Hash + Eq + Send, V: Send> Clear for Cache<K, V> {
    fn clear(&self) {
        if !self.is_clearable {
            return;
        }
        let emptied = |map: &mut _| std::mem::replace(map, LruCache::new(self.capacity));
        let entries = lock(&self.entries).as_mut().map(emptied);
        drop(entries);
    }
}

impl<K: Hash + Eq + Send, V: Send> Cache<K, V> {
    pub(crate) const fn new(capacity: usize) -> Self {
        Self {
            capacity: NonZero::new(capacity).unwrap(),
            entries: Mutex::new(None),
            made: AtomicUsize::new(0),
            is_clearable: true,
        }
    }

    /// Makes the cache keep its entries when it is told to clear them.
    #[cfg(feature = "cublas")]
    pub(crate) const fn never_cleared(mut self) -> Self {
        self.is_clearable = false;
        self
    }

    #[inline]
    fn with<R>(&self, key: &(Device, K), visit: impl FnOnce(&mut V) -> R) -> Option<R> {
        let mut entries = lock(&self.entries);
        let map = entries.as_mut()?;
        // The newest entry is usually the one, and comparing with it is quicker than hashing.
        match map.iter_mut().next() {
            Some((newest, value)) if newest == key => Some(visit(value)),
            _ => map.get_mut(key).map(visit),
        }
    }

    /// Adds an entry. If another thread has added the key meanwhile, `merge` gets its value and this one.
    #[cold]
    fn insert(&'static self, key: (Device, K), mut value: V, merge: fn(&mut V, &mut V)) {
        let mut entries = lock(&self.entries);
        let map = entries.get_or_insert_with(|| {
            lock(&IN_USE).push(self);
            LruCache::new(self.capacity)
        });
        let evicted = match map.get_mut(&key).map(|known| merge(known, &mut value)) {
            Some(()) => Some((key, value)),
            None => map.push(key, value),
        };
        drop(entries);
        drop(evicted);
    }

    /// Returns a clone of the key's value, which is made first if there is none.
    pub(crate) fn get(
        &'static self,
        device: &Device,
        key: K,
        make: impl FnOnce(&K) -> Result<V>,
    ) -> Result<V>
    where
        V: Clone,
    {
        let key = (device.clone(), key);
        if let Some(value) = self.with(&key, |value| value.clone()) {
            return Ok(value);
        }
        let value = make(&key.1)?;
        self.insert(key, value.clone(), |_, _| ());
        Ok(value)
    }
}

/// A cache of a library's objects, each of which only one call at a time may use. It holds the
/// idle ones.
pub(crate) type Pool<K, V> = Cache<K, Vec<Arc<DropLater<V>>>>;

impl<K: Hash + Eq + Send, V: Send + Sync + 'static> Pool<K, V> {
    /// Lends an object to `queue`, which queues work on `stream`. The object outlives that work.
    ///
    /// If the key's objects are all lent, this makes another, since a call on a stream with a full
    /// queue can block for long.
    #[inline]
    pub(crate) fn lend<R>(
        &'static self,
        stream: &Stream,
        key: K,
        make: impl Fn() -> Result<V>,
        queue: impl FnOnce(&V) -> Result<R>,
    ) -> Result<R> {
        let key = (stream.device().clone(), key);
        let idle = self.with(&key, Vec::pop).flatten();
        let run = |object: Arc<DropLater<V>>| {
            let result = stream.capture_status().and_then(|status| {
                // `DropLater` waits for queued work, but not for a graph's later replays.
                if status != CaptureStatus::None {
                    stream.keep_alive(Arc::clone(&object))?;
                }
                queue(&object)
            });
            let mut object = Some(object);
            self.with(&key, |idle| idle.extend(object.take()));
            if let Some(object) = object {
                self.insert(key, vec![object], Vec::append);
            }
            result
        };
        if let Some(object) = idle {
            return run(object);
        }
        // A library registers nearly all of its exit handlers for its first few objects. It is set
        // up once there is an object, even if the first call on that fails.
        let first_use = || self.create(stream.device(), &make).map(run);
        match (self.made.load(Relaxed) + 1).is_power_of_two() {
            true => stream.device().set_up_library(first_use)?,
            false => first_use()?,
        }
    }

    /// Makes an object. A library allocates for itself, and may give any status when that fails. So
    /// after a failure, this clears the pool, frees the device's cached memory, and tries again.
    #[cold]
    fn create(&self, device: &Device, make: &dyn Fn() -> Result<V>) -> Result<Arc<DropLater<V>>> {
        let object = make().or_else(|error| {
            if !matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::Vendor) {
                return Err(error);
            }
            self.clear();
            device.trim().map_err(|_| error)?;
            make()
        })?;
        self.made.fetch_add(1, Relaxed);
        Ok(Arc::new(DropLater::new(Some(device), object)))
    }
}
