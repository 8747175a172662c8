//! Running Rust code in a CPU stream, on all cores.

use std::sync::OnceLock;

use gpu_rt::{Access, Error, ErrorKind, Result, Stream};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Returns this crate's threads.
///
/// Rayon's global pool would deadlock if a program's tasks filled it and waited for their streams.
pub(crate) fn threads() -> Result<&'static ThreadPool> {
    static THREADS: OnceLock<ThreadPool> = OnceLock::new();
    if let Some(threads) = THREADS.get() {
        return Ok(threads);
    }
    let builder = ThreadPoolBuilder::new().thread_name(|_| "gpu-rt-math".into());
    let threads = builder.build();
    let threads = threads.map_err(|cause| Error::from_source(ErrorKind::Io, cause))?;
    Ok(THREADS.get_or_init(|| threads))
}

/// Queues a task, which gets the address of each access.
///
/// # Safety
///
/// The task must use the memory only as `accesses` declares.
pub(crate) unsafe fn enqueue<const N: usize>(
    stream: &Stream,
    accesses: [Access<'_>; N],
    task: impl Fn([usize; N]) + Send + Sync + 'static,
) -> Result<()> {
    // SAFETY: only the queued task uses the addresses, and the caller guarantees how.
    unsafe {
        stream.foreign(&accesses, |raw, pointers| {
            let addresses = std::array::from_fn(|index| pointers[index] as usize);
            raw.enqueue_on_cpu(move || task(addresses))
        })?
    }
}
