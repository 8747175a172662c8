//! Checks that ten times the work takes about ten times the time and memory.

use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use gpu_rt::{Buffer, Completion, Device, Stream};

use crate::apis::{are_equal, random};
use crate::measure::{Target, Unit, interleave, quantile, report, seconds, show, verify};
use crate::{MIB, Result, machine};

const ROUNDS: usize = 5;
const NAMES: [&str; 2] = ["N", "10 N"];
const FACTORS: [usize; 2] = [1, 10];
/// The largest allowed ratio of times: ten, plus a margin because the larger size outgrows the
/// processor's caches.
const MOST_GROWTH: f64 = 15.0;
/// The largest allowed ratio of heap use. It is twice ten, because a vector that has just grown has
/// twice the capacity that it needs.
const MOST_HEAP_GROWTH: f64 = 20.0;

/// Records work that leaves every element at 1.
type Shape = fn(&Stream, &mut Buffer<u32>) -> gpu_rt::Result<()>;

pub fn run(device: &Device) -> Result<()> {
    println!("On {}", device.name());
    let stream = device.stream()?;
    download(&stream)?;
    futures(&stream, "one event", |stream, count| {
        let event = stream.record_event()?;
        Ok((0..count).map(|_| event.completion()).collect())
    })?;
    futures(&stream, "a stream", |stream, count| {
        Ok((0..count).map(|_| stream.completion()).collect())
    })?;
    capture(&stream, "N live buffers", 1000, |s, x| {
        let live: gpu_rt::Result<Vec<_>> = (0..x.len()).map(|_| s.zeroed::<u32>(1)).collect();
        live.and_then(|_live| s.fill(x, 1))
    })?;
    capture(&stream, "N steps on slices of one buffer", 1000, |s, x| {
        (0..x.len()).try_for_each(|i| s.fill(x.slice_mut(i..=i)?, 1))
    })?;
    capture(&stream, "N parallel nodes, then N steps", 500, |s, x| {
        for i in 0..x.len() {
            s.node(&[], |s| s.fill(x.slice_mut(i..=i)?, 2))?;
        }
        (0..x.len()).try_for_each(|i| s.fill(x.slice_mut(i..=i)?, 1))
    })
}

/// Measures the time and heap memory of capturing `shape` on buffers of `size` and of ten times
/// `size` elements.
fn capture(stream: &Stream, title: &str, size: usize, shape: Shape) -> Result<()> {
    let mut heap = [Vec::new(), Vec::new()];
    let [recording, rest] = interleave(ROUNDS, &NAMES, |index| {
        let mut x = stream.zeroed(size * FACTORS[index])?;
        let before = machine::heap_bytes()?;
        let (whole, (graph, (recording, after))) = seconds(|| {
            stream.capture_returning(|s| -> Result<_> {
                Ok((seconds(|| Ok(shape(s, &mut x)?))?.0, machine::heap_bytes()?))
            })
        })?;
        heap[index].push(after.saturating_sub(before) as f64 / MIB as f64);
        stream.replay(&graph)?;
        verify(stream.download(&x)? == vec![1; x.len()], "a graph's result")?;
        drop(graph);
        // Otherwise the graph would be freed during the next round.
        stream.device().trim()?;
        Ok([recording, whole - recording])
    })?;
    let title = format!("Capture {title}, for N = {size}");
    let [small, large] = show(&title, Unit::Each(1), recording);
    large.time_over(&small, MOST_GROWTH);
    let [small, large] = heap.map(|rounds| quantile(rounds, 0.5));
    report("MiB of heap at 10 N", large, None);
    report(
        "heap of 10 N over N",
        large / small,
        Target::AtMost(MOST_HEAP_GROWTH),
    );
    let [small, large] = show(
        "Instantiate it, which is the backend's work",
        Unit::Each(1),
        rest,
    );
    report("time of 10 N over N", large.over(&small), None);
    Ok(())
}

/// Measures the process's CPU use while 1, 1,000 and 10,000 futures from `make` are pending.
fn futures(
    stream: &Stream,
    awaited: &str,
    make: fn(&Stream, usize) -> gpu_rt::Result<Vec<Completion>>,
) -> Result<()> {
    println!("Percent of a core that the process uses, with futures of {awaited} pending");
    for count in [1, 1000, 10_000] {
        let (hold, held) = mpsc::channel::<()>();
        // The callback holds up the stream, so that the futures stay pending. It has a timeout,
        // because a vendor's queue may fill and block the calls that follow.
        stream.callback_once(move || _ = held.recv_timeout(Duration::from_secs(10)))?;
        let (mut futures, task) = (
            make(stream, count)?,
            &mut Context::from_waker(Waker::noop()),
        );
        futures.retain_mut(|future| Pin::new(future).poll(task).is_pending());
        let before = machine::cpu_time()?;
        let (time, ()) = seconds(|| {
            std::thread::sleep(Duration::from_secs(1));
            Ok(())
        })?;
        let percent = (machine::cpu_time()? - before).as_secs_f64() / time * 100.0;
        match futures.len() == count && !stream.is_idle()? {
            true => report(&count.to_string(), percent, Target::AtMost(5.0)),
            false => println!("  {count}: skipped, since the stream's queue cannot hold so many"),
        }
        drop(hold);
        futures.into_iter().try_for_each(pollster::block_on)?;
    }
    Ok(())
}

/// Times awaited and blocking downloads of a tenth of a GiB and of 1 GiB. Also checks that neither
/// the call nor any poll blocks the executor for long.
fn download(stream: &Stream) -> Result<()> {
    const BYTES: usize = 1024 * MIB / 10;
    let values = random::<u8>(10 * BYTES);
    let buffer = stream.upload(&values)?;
    let [call, poll, whole, blocking] = interleave(ROUNDS, &NAMES, |index| {
        let len = BYTES * FACTORS[index];
        let (start, mut longest_poll) = (Instant::now(), Duration::ZERO);
        let (call, mut future) = seconds(|| Ok(stream.download_async(buffer.slice(..len)?)))?;
        let result = pollster::block_on(std::future::poll_fn(|task| {
            let start = Instant::now();
            let poll = Pin::new(&mut future).poll(task);
            longest_poll = longest_poll.max(start.elapsed());
            poll
        }));
        let whole = start.elapsed().as_secs_f64();
        verify(are_equal(&result?, &values[..len]), "an awaited download")?;
        let (blocking, _) = seconds(|| Ok(stream.download(buffer.slice(..len)?)?))?;
        Ok([call, longest_poll.as_secs_f64(), whole, blocking])
    })?;
    let [small, large] = show("Await a download, for 10 N = 1 GiB", Unit::Each(1), whole);
    large.time_over(&small, MOST_GROWTH);
    let [_, blocking] = show("The same, blocking", Unit::Each(1), blocking);
    report(
        "time of awaiting over blocking",
        large.over(&blocking),
        None,
    );
    for (title, times) in [
        ("The call of `download_async`", call),
        ("Its longest poll", poll),
    ] {
        let [_, large] = show(title, Unit::Each(1), times);
        report("ms at 10 N", large.median() * 1e3, Target::AtMost(1.0));
    }
    let pinned = stream.device().pinned_stats()?.reserved_bytes / MIB;
    report("MiB left pinned", pinned as f64, Target::AtMost(112.0));
    Ok(())
}
