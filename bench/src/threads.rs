//! Times many threads that each have a stream of their own, as in a server.

use std::collections::HashSet;
use std::sync::Barrier;

use gpu_rt::{Buffer, Device, Launch, Stream};
use idle_cuda::Add;

use crate::apis::{Apis, random};
use crate::launches::{LEN, N, advanced};
use crate::measure::{Target, Unit, compare, repeat, report, verify};
use crate::{MIB, Result};

const THREADS: usize = 16;

/// One thread's output buffer, stream and weights.
type Worker<'a> = (Buffer<u32>, Stream, &'a [Buffer<u32>; 2]);

pub fn run(apis: &Apis) -> Result<()> {
    shared_weights(apis)?;
    short_lived_streams(&apis.device)
}

/// Runs `work` on a thread for each state, all starting together. Returns the seconds of the
/// slowest.
fn side_by_side<S: Send>(
    states: &mut [S],
    work: impl Fn(&mut S) -> Result<()> + Sync,
) -> Result<f64> {
    let start = Barrier::new(states.len());
    let time = |state| {
        start.wait();
        let mut state = Some(state);
        repeat(1, || state.take().map_or(Ok(()), &work))
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (states.iter_mut())
            .map(|state| scope.spawn(|| time(state)))
            .collect();
        threads.into_iter().try_fold(0.0, |slowest: f64, thread| {
            Ok(slowest.max(thread.join().map_err(|_| "a thread panicked")??))
        })
    })
}

/// Compares launches by threads that all read the same two buffers with launches by threads that
/// each read their own copies.
fn shared_weights(apis: &Apis) -> Result<()> {
    const CALLS: usize = 2000;
    const ROUNDS: usize = 15;
    /// The number of weights: enough that their upload is staged through pinned memory, as for real
    /// weights. The kernel reads only the first few.
    const WEIGHTS: usize = MIB;
    let (add, values) = (apis.modules()?.0.kernel::<Add>("add")?, random(WEIGHTS));
    let pair = || -> Result<[Buffer<u32>; 2]> {
        Ok([apis.stream.upload(&values)?, apis.stream.upload(&values)?])
    };
    let (shared, own) = (
        pair()?,
        (0..THREADS).map(|_| pair()).collect::<Result<Vec<_>>>()?,
    );
    let worker = |weights| {
        let stream = apis.device.stream()?;
        Ok((stream.zeroed::<u32>(LEN)?, stream, weights))
    };
    let mut sharing = ([&shared; THREADS].into_iter().map(worker)).collect::<Result<Vec<_>>>()?;
    let mut apart = own.iter().map(worker).collect::<Result<Vec<_>>>()?;
    let time = |workers: &mut [Worker<'_>]| {
        side_by_side(workers, |(sums, stream, [a, b])| {
            for _ in 0..CALLS {
                // SAFETY: each buffer has at least `N` elements.
                unsafe { stream.launch(&add, Launch::over(LEN), (a, b, &mut *sums, N))? };
            }
            Ok(stream.synchronize()?)
        })
    };
    let [together, alone] = compare(
        "A launch by one of 16 threads, to completion",
        Unit::Each(CALLS * THREADS),
        ROUNDS,
        [
            ("on the same weights", &mut || time(&mut sharing)),
            ("on its own copy", &mut || time(&mut apart)),
        ],
    )?;
    together.time_over(&alone, 1.3);
    let expected = advanced(&[0; LEN], &values, 2 * CALLS * (ROUNDS + 1));
    (sharing.iter().chain(&apart))
        .try_for_each(|(sums, stream, _)| verify(stream.download(sums)? == expected, "a sum"))
}

/// Checks that creating and dropping streams does not slow down over time, and reuses a few vendor
/// streams.
fn short_lived_streams(device: &Device) -> Result<()> {
    const CALLS: usize = 2000;
    const ROUNDS: usize = 10;
    device.trim()?;
    let mut seen = vec![HashSet::new(); THREADS];
    let mut round = || {
        side_by_side(&mut seen, |seen| {
            (0..CALLS).try_for_each(|value| {
                let stream = device.stream()?;
                seen.insert(stream.as_raw() as usize);
                verify(
                    stream.download(&stream.upload(&[value])?)? == [value],
                    "a value",
                )
            })
        })
    };
    let times = (0..ROUNDS).map(|_| round()).collect::<Result<Vec<_>>>()?;
    println!("16 threads make, use and drop {CALLS} streams each, {ROUNDS} times over");
    let (early, late) = times.split_at(ROUNDS / 2);
    let slowdown = late.iter().sum::<f64>() / early.iter().sum::<f64>();
    report(
        "time of the second half, over the first's",
        slowdown,
        Target::AtMost(1.2),
    );
    let streams = seen.iter().flatten().collect::<HashSet<_>>().len();
    report("vendor streams", streams as f64, Target::AtMost(20.0));
    let pinned = device.pinned_stats()?.reserved_bytes / MIB;
    report("MiB of pinned memory", pinned as f64, None);
    Ok(())
}
