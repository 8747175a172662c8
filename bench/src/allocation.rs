//! Allocating uninitialised memory, and dropping it.

use std::collections::VecDeque;
use std::hint::black_box;
use std::sync::{Barrier, OnceLock};
use std::time::{Duration, Instant};

use gpu_rt::Stream;
use idle_cuda::trace::TRACES;

use crate::measure::{Target, Unit, compare, repeat, report, verify};
use crate::rivals::Rivals;
use crate::{MIB, Result};

const CALLS: usize = 20_000;
const THREADS: usize = 8;

/// From 256 bytes to 16 MiB, as many in each doubling.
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

pub fn run(rivals: &Rivals) -> Result<()> {
    device_memory(rivals)?;
    among_live_buffers(rivals)?;
    threads(rivals)?;
    pinned_memory(rivals)?;

    println!("Seeded traces of sizes and lifetimes");
    for trace in TRACES {
        let outcome = trace.run(&rivals.stream, 1)?;
        let what = format!("{}, most reserved over most in use", trace.name);
        report(&what, outcome.reserved_per_used, Target::AtMost(1.25));
        report(
            "  part of the allocations that reach the vendor",
            outcome.vendor_share,
            None,
        );
    }
    Ok(())
}

fn device_memory(
    Rivals {
        stream,
        c,
        c_stream,
        cudarc,
        ..
    }: &Rivals,
) -> Result<()> {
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
                    c.free_on(*c_stream, c.allocate_on(*c_stream, c_sizes())?)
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

/// Each new buffer takes the place of the oldest.
fn among_live_buffers(
    Rivals {
        stream,
        c,
        c_stream,
        ..
    }: &Rivals,
) -> Result<()> {
    const LIVE: usize = 64;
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
        addresses.push_front(c.allocate_on(*c_stream, c_sizes())?);
        let oldest = addresses.remove(LIVE);
        // SAFETY: the memory is never used.
        oldest.map_or(Ok(()), |oldest| unsafe { c.free_on(*c_stream, oldest) })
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
    // SAFETY: the memory is never used.
    addresses
        .into_iter()
        .try_for_each(|address| unsafe { c.free_on(*c_stream, address) })
}

fn threads(rivals: &Rivals) -> Result<()> {
    const SPELL: Duration = Duration::from_millis(50);
    let streams = (0..THREADS).map(|_| rivals.device.stream());
    let (streams, sizes) = (streams.collect::<gpu_rt::Result<Vec<_>>>()?, mixed_sizes());
    // All threads work until the same moment. This gives the seconds for each call that they made between them.
    let on = |streams: &[Stream]| -> Result<f64> {
        let (ready, start) = (Barrier::new(streams.len()), OnceLock::new());
        let work = |stream: &Stream| -> Result<usize> {
            let (mut sizes, mut calls) = (sizes.clone(), 0);
            ready.wait();
            let start = start.get_or_init(Instant::now);
            while start.elapsed() < SPELL {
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
        Ok(SPELL.as_secs_f64() / calls as f64)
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
    Rivals {
        device, c, cudarc, ..
    }: &Rivals,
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
