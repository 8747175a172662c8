//! Times allocating and dropping uninitialised device and pinned memory, and measures how much
//! memory the cache reserves.

use std::collections::VecDeque;
use std::hint::black_box;
use std::sync::{Barrier, OnceLock};
use std::time::{Duration, Instant};

use gpu_rt::Stream;
use idle_cuda::trace::{SERVER, TRACES};

use crate::apis::Apis;
use crate::measure::{Target, Unit, compare, repeat, report, verify};
use crate::{MIB, Result};

const CALLS: usize = 20_000;
const THREADS: usize = 8;

/// Returns a generator of random sizes from 256 bytes to 16 MiB. Each power-of-two range is equally
/// likely.
pub fn mixed_sizes() -> impl FnMut() -> usize + Clone + Send + Sync {
    let size = |_| {
        let most = 512 << fastrand::usize(..16);
        fastrand::usize(most / 2..most)
    };
    let sizes: &[usize] = (0..CALLS).map(size).collect::<Vec<_>>().leak();
    let mut sizes = sizes.iter().cycle();
    move || sizes.next().copied().unwrap_or_default()
}

#[inline]
pub fn allocate_and_drop(stream: &Stream, bytes: usize) -> Result<()> {
    // SAFETY: the buffer is never read.
    let buffer = black_box(unsafe { stream.uninit::<u8>(bytes)? });
    verify(buffer.len() == bytes, "a buffer's length")
}

pub fn run(apis: &Apis) -> Result<()> {
    device_memory(apis)?;
    among_live_buffers(apis)?;
    threads(apis)?;
    pinned_memory(apis)?;

    println!("Seeded traces of sizes and lifetimes");
    for trace in TRACES {
        let outcome = trace.run(&apis.stream, 1)?;
        let what = format!("{}, most reserved over most in use", trace.name);
        report(&what, outcome.reserved_per_used, Target::AtMost(1.25));
        report(
            "  part of the allocations that reach the vendor",
            outcome.vendor_share,
            None,
        );
    }
    first_use(&apis.stream)?;
    server(&apis.stream)
}

/// Times getting new memory from the vendor, as when a model is loaded.
fn first_use(stream: &Stream) -> Result<()> {
    const TOTAL: usize = 4096 * MIB;
    println!("Allocate 4 GiB for the first time");
    for mebibytes in [1024, 125, 32, 5] {
        stream.device().trim()?;
        let (start, bytes) = (Instant::now(), mebibytes * MIB);
        // SAFETY: the buffers are never read.
        let buffers = (0..TOTAL / bytes).map(|_| unsafe { stream.uninit::<u8>(bytes) });
        let _buffers = buffers.collect::<gpu_rt::Result<Vec<_>>>()?;
        let what = format!("in buffers of {mebibytes} MiB, ms");
        report(&what, start.elapsed().as_secs_f64() * 1e3, None);
    }
    Ok(())
}

fn server(stream: &Stream) -> Result<()> {
    const SEEDS: u64 = 10;
    println!("A server's trace, capped at 97% of the free memory");
    let (start, mut failures) = (Instant::now(), 0);
    for seed in 0..SEEDS {
        failures += SERVER.failures(stream, seed)?;
        println!(
            "  seed {seed}: {failures} failed so far, {:.0?}",
            start.elapsed()
        );
    }
    let what = format!("requests that ran out of memory, on {SEEDS} seeds");
    report(&what, failures as f64, Target::AtMost(0.0));
    let requests = SEEDS as f64 * SERVER.requests as f64;
    report(
        "ms a request",
        start.elapsed().as_secs_f64() * 1e3 / requests,
        None,
    );
    Ok(())
}

fn device_memory(apis: &Apis) -> Result<()> {
    let (stream, c, c_stream, cudarc) = apis.streams();
    let sizes = mixed_sizes();
    let [mut our_sizes, mut c_sizes, mut cudarc_sizes] = [(); 3].map(|()| sizes.clone());
    let [ours, bare, other] = compare(
        "Allocate and drop, mixed sizes",
        Unit::Each(CALLS),
        15,
        [
            ("gpu-rt", &mut || {
                repeat(CALLS, || allocate_and_drop(stream, our_sizes()))
            }),
            ("cudaMallocAsync", &mut || {
                // SAFETY: the memory was just allocated, and is never used.
                repeat(CALLS, || unsafe {
                    c.free_on(c_stream, c.allocate_on(c_stream, c_sizes())?)
                })
            }),
            ("cudarc", &mut || {
                repeat(CALLS, || {
                    // SAFETY: the memory is never read.
                    Ok(unsafe { cudarc.alloc::<u8>(cudarc_sizes()) }.map(drop)?)
                })
            }),
        ],
    )?;
    ours.speed_over(&bare, 15.0);
    ours.speed_over(&other, None);
    Ok(())
}

/// Times allocation while 64 buffers are live. Each new buffer replaces the oldest.
fn among_live_buffers(apis: &Apis) -> Result<()> {
    const LIVE: usize = 64;
    let (stream, c, c_stream, _) = apis.streams();
    let sizes = mixed_sizes();
    let [mut our_sizes, mut c_sizes] = [(); 2].map(|()| sizes.clone());
    let (mut buffers, mut addresses) = (VecDeque::new(), VecDeque::new());
    let mut ours = || {
        // SAFETY: the buffer is never read.
        buffers.push_front(unsafe { stream.uninit::<u8>(our_sizes())? });
        buffers.truncate(LIVE);
        Ok(())
    };
    let mut bare = || {
        addresses.push_front(c.allocate_on(c_stream, c_sizes())?);
        let oldest = addresses.remove(LIVE);
        // SAFETY: the address came from `allocate_on`, is freed once, and no work uses it.
        oldest.map_or(Ok(()), |oldest| unsafe { c.free_on(c_stream, oldest) })
    };
    let [ours, bare] = compare(
        &format!("The same, among {LIVE} live buffers"),
        Unit::Each(CALLS),
        15,
        [
            ("gpu-rt", &mut || repeat(CALLS, &mut ours)),
            ("cudaMallocAsync", &mut || repeat(CALLS, &mut bare)),
        ],
    )?;
    ours.speed_over(&bare, 15.0);
    // SAFETY: the address came from `allocate_on`, is freed once, and no work uses it.
    addresses
        .into_iter()
        .try_for_each(|address| unsafe { c.free_on(c_stream, address) })
}

/// Compares the allocation rate of eight threads, each on its own stream, with that of one thread.
fn threads(apis: &Apis) -> Result<()> {
    const ROUND_TIME: Duration = Duration::from_millis(50);
    let streams = (0..THREADS).map(|_| apis.device.stream());
    let (streams, sizes) = (streams.collect::<gpu_rt::Result<Vec<_>>>()?, mixed_sizes());
    // Runs a thread for each stream until a common deadline. Returns the elapsed seconds divided by
    // the number of calls that all threads made.
    let on = |streams: &[Stream]| -> Result<f64> {
        let (ready, start) = (Barrier::new(streams.len()), OnceLock::new());
        let work = |stream: &Stream| -> Result<usize> {
            let (mut sizes, mut calls) = (sizes.clone(), 0);
            ready.wait();
            let start = start.get_or_init(Instant::now);
            while start.elapsed() < ROUND_TIME {
                repeat(1000, || allocate_and_drop(stream, sizes()))?;
                calls += 1000;
            }
            Ok(calls)
        };
        let calls = std::thread::scope(|scope| {
            let threads: Vec<_> = streams
                .iter()
                .map(|stream| scope.spawn(|| work(stream)))
                .collect();
            let calls = threads
                .into_iter()
                .map(|thread| thread.join().map_err(|_| "a thread panicked")?);
            calls.sum::<Result<usize>>()
        })?;
        Ok(ROUND_TIME.as_secs_f64() / calls as f64)
    };
    let [eight, one] = compare(
        "The same, with a stream for each thread",
        Unit::Each(1),
        15,
        [
            ("8 threads", &mut || on(&streams)),
            ("1 thread", &mut || on(&streams[..1])),
        ],
    )?;
    eight.speed_over(&one, 5.0);
    Ok(())
}

fn pinned_memory(
    Apis {
        device, c, cudarc, ..
    }: &Apis,
) -> Result<()> {
    const BYTES: usize = 4 * MIB;
    const CALLS: usize = 20;
    let mut ours = || {
        repeat(CALLS, || {
            // SAFETY: the memory is never read.
            Ok(unsafe { device.uninit_pinned::<u8>(BYTES) }.map(|new| drop(black_box(new)))?)
        })
    };
    let mut other = || {
        repeat(CALLS, || {
            // SAFETY: the memory is never read.
            Ok(unsafe { cudarc.context().alloc_pinned::<u8>(BYTES) }.map(drop)?)
        })
    };
    let [ours, bare, other] = compare(
        "Allocate and drop 4 MiB of pinned memory",
        Unit::Each(CALLS),
        7,
        [
            ("gpu-rt", &mut ours),
            ("cudaMallocHost", &mut || {
                repeat(CALLS, || c.pin_and_free(BYTES))
            }),
            ("cudarc", &mut other),
        ],
    )?;
    ours.speed_over(&bare, 1000.0);
    ours.speed_over(&other, None);
    Ok(())
}
