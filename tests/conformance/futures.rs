//! Tests awaiting streams, events and downloads.

use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use pollster::block_on;

use crate::harness::{Outcome, cases, skip};
use crate::heap_counter::bytes_taken_by;
use crate::support::{
    Fixture, MIB, assert_capture_error, assert_invalid, assert_lost, pause, random, stepped,
};

cases! {
    streams_events_and_downloads_are_awaited,
    many_tasks_share_a_multithreaded_executor,
    a_mistake_is_the_futures_result,
    a_download_needs_no_room_on_the_device,
    ; alone:
    only_the_latest_waker_is_woken_and_only_when_it_is_over,
    an_awaited_event_can_be_moved_to_another_stream,
    a_download_takes_its_place_when_it_is_made,
    a_large_download_does_not_wait_for_later_work,
    a_large_download_is_not_made_by_its_polls,
    many_downloads_pin_little,
    pending_downloads_leave_the_device_to_the_program,
    downloads_share_a_budget_until_their_copies_are_done,
    a_dropped_download_gives_its_memory_back,
    dropping_or_forgetting_a_future_is_harmless,
    a_fault_resolves_pending_futures,
    the_waking_thread_sleeps_when_nothing_is_awaited,
}

/// A waker that sends a message each time it is woken.
struct Bell(mpsc::Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

/// Checks that the future is pending, and returns a channel that receives a message when it is
/// woken.
#[track_caller]
fn assert_pending(future: &mut (impl Future + Unpin)) -> mpsc::Receiver<()> {
    let (sender, rung) = mpsc::channel();
    let waker = Waker::from(Arc::new(Bell(sender)));
    assert!(
        Pin::new(future)
            .poll(&mut Context::from_waker(&waker))
            .is_pending()
    );
    rung
}

/// Waits for a message on `rung`, then polls the future once. It must be ready.
#[track_caller]
fn when_woken<F: Future>(rung: &mpsc::Receiver<()>, future: F) -> F::Output {
    rung.recv_timeout(Duration::from_secs(20))
        .expect("it should be woken");
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("it was woken too soon"),
    }
}

fn streams_events_and_downloads_are_awaited(f: &Fixture) -> Outcome {
    block_on(async {
        let step = f.step()?;
        for len in [0, 1, 1001, MIB + 1] {
            let values = random(len, 1);
            let mut x = f.stream.upload(&values)?;
            step.in_place(&f.stream, x.view_mut(), 1)?;
            let event = f.stream.record_event()?;
            (&event).await?;
            assert!(event.is_complete()?);
            step.in_place(&f.stream, x.view_mut(), 2)?;
            (&f.stream).await?;
            assert!(
                f.stream.is_idle()?
                    && f.stream.download_async(&x).await? == stepped(&stepped(&values, 1), 2)
            );
        }
        let mut pitched = f.stream.zeroed_pitched((3, 2))?;
        f.stream.copy(&[1, 2, 3, 4, 5, 6], &mut pitched)?;
        f.stream.record_event()?.await?;
        assert_eq!(
            f.stream.download_async(pitched.window(1, (2, 2))?).await?,
            [2, 3, 5, 6]
        );
        Ok(())
    })
}

fn many_tasks_share_a_multithreaded_executor(f: &Fixture) -> Outcome {
    let (runtime, step) = (
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .build()?,
        Arc::new(f.step()?),
    );
    let task = |seed| {
        let (device, step) = (f.device.clone(), Arc::clone(&step));
        runtime.spawn(async move {
            let (stream, mut values) = (device.stream()?, random(20_000, seed));
            let mut x = stream.upload(&values)?;
            for add in 0..10 {
                step.in_place(&stream, x.view_mut(), add)?;
                values = stepped(&values, add);
                assert!(stream.download_async(&x).await? == values);
            }
            Ok::<_, gpu_rt::Error>(())
        })
    };
    for task in (0..16).map(task).collect::<Vec<_>>() {
        runtime.block_on(task)??;
    }
    Ok(())
}

fn a_mistake_is_the_futures_result(f: &Fixture) -> Outcome {
    let x = f.stream.upload(&[1_u8])?;
    let graph = f.stream.capture(|s| {
        assert_capture_error(block_on(s.completion()), &["Stream::completion"]);
        assert_capture_error(block_on(s.download_async(&x)), &["Stream::download_async"]);
        assert_capture_error(
            block_on(s.record_event()?.completion()),
            &["Event::completion"],
        );
        Ok(())
    })?;
    assert_eq!(graph.step_count(), 0);
    let mut download = f.stream.download_async(&x);
    assert_eq!(block_on(&mut download)?, [1]);
    assert_invalid(block_on(download), &["already"]);
    Ok(())
}

fn only_the_latest_waker_is_woken_and_only_when_it_is_over(f: &Fixture) -> Outcome {
    f.stream.fill(f.device.zeroed_pinned(1)?, 1_u8)?;
    let gate = f.gate(&f.stream)?;
    let (mut stream, mut event) = (f.stream.completion(), f.stream.record_event()?.completion());
    let later = f.gate_behind(&gate, &f.stream)?;
    // Each fill records a fence, and there are more of them than a stream keeps.
    let mut pinned = f.device.zeroed_pinned(1)?;
    (0..200).try_for_each(|value| f.stream.fill(&mut pinned, value as u8))?;
    let [stale, for_stream, for_event] = [
        assert_pending(&mut stream),
        assert_pending(&mut stream),
        assert_pending(&mut event),
    ];
    pause();
    assert!(for_stream.try_recv().is_err() && for_event.try_recv().is_err());
    gate.open();
    when_woken(&for_stream, stream)?;
    when_woken(&for_event, event)?;
    assert!(stale.try_recv().is_err());
    later.open();
    Ok(())
}

fn an_awaited_event_can_be_moved_to_another_stream(f: &Fixture) -> Outcome {
    let (other, gate) = (f.device.stream()?, f.gate(&f.stream)?);
    let (mut ahead, event) = (f.stream.completion(), f.stream.record_event()?);
    let (mut moved, mut behind) = (event.completion(), f.stream.completion());
    let rung = [&mut ahead, &mut moved, &mut behind].map(assert_pending);
    other.record(&event)?;
    when_woken(&rung[1], moved)?;
    assert!(rung[0].try_recv().is_err() && rung[2].try_recv().is_err());
    // A dropped future does not delay the futures behind it.
    drop(ahead);
    gate.open();
    Ok(when_woken(&rung[2], behind)?)
}

fn a_download_takes_its_place_when_it_is_made(f: &Fixture) -> Outcome {
    let (other, mut x) = (f.device.stream()?, f.stream.zeroed(MIB)?);
    // Pinning new memory may wait for the device.
    block_on(other.download_async(&x))?;
    let gate = f.gate(&f.stream)?;
    f.stream.fill(&mut x, 1_u32)?;
    let mut download = other.download_async(&x);
    f.stream.fill(x, 2)?;
    let rung = assert_pending(&mut download);
    gate.open();
    assert!(when_woken(&rung, download)? == vec![1; MIB]);
    Ok(())
}

fn a_large_download_does_not_wait_for_later_work(f: &Fixture) -> Outcome {
    let values = random::<u32>(MIB, 1);
    let x = f.stream.upload(&values)?;
    // Pinning new memory may wait for the device.
    block_on(f.stream.download_async(&x))?;
    let gate = f.gate(&f.stream)?;
    let mut download = f.stream.download_async(&x);
    let later = f.gate_behind(&gate, &f.stream)?;
    let rung = assert_pending(&mut download);
    gate.open();
    assert!(when_woken(&rung, download)? == values);
    later.open();
    Ok(())
}

fn a_large_download_is_not_made_by_its_polls(f: &Fixture) -> Outcome {
    const BYTES: usize = 128 * MIB;
    let (mut x, end) = (f.stream.zeroed::<u8>(BYTES)?, random(1000, 1));
    f.stream.copy(&end, x.slice_mut(BYTES - 1000..)?)?;
    let download = f.stream.download_async(&x);
    let (bytes, values) = bytes_taken_by(|| block_on(download));
    assert!(values? == [vec![0; BYTES - 1000], end].concat());
    assert!(bytes < MIB, "the polls allocated {bytes} bytes");
    assert!(f.device.pinned_stats()?.reserved_bytes < BYTES / 2);
    Ok(())
}

fn many_downloads_pin_little(f: &Fixture) -> Outcome {
    let (mut x, mut downloads) = (f.stream.zeroed::<u8>(MIB)?, Vec::new());
    for value in 0..100 {
        f.stream.fill(&mut x, value)?;
        // Once the large downloads have used up the budget of pinned memory, the tiny ones take the
        // same fallback path.
        for len in [MIB, usize::from(value)] {
            downloads.push((f.stream.download_async(x.slice(..len)?), value, len));
        }
    }
    for (download, value, len) in downloads {
        assert!(block_on(download)? == vec![value; len]);
    }
    let pinned = f.device.pinned_stats()?.reserved_bytes;
    assert!(pinned <= 48 * MIB, "{pinned} bytes are pinned");
    Ok(())
}

fn a_download_needs_no_room_on_the_device(f: &Fixture) -> Outcome {
    let f = f.small_cpu(10 * MIB)?;
    let values = random::<u8>(8 * MIB, 1);
    let mut x = f.stream.upload(&values)?;
    let download = f.stream.download_async(&x);
    f.stream.fill(&mut x, 0)?;
    assert!(block_on(download)? == values);
    Ok(())
}

fn pending_downloads_leave_the_device_to_the_program(f: &Fixture) -> Outcome {
    let f = f.small_cpu(256 * MIB)?;
    let (other, x) = (f.device.stream()?, f.stream.zeroed::<u8>(64 * MIB)?);
    let gate = f.gate(&f.stream)?;
    let downloads = [(); 2].map(|()| f.stream.download_async(&x));
    other.zeroed::<u8>(160 * MIB)?;
    gate.open();
    for download in downloads {
        assert!(block_on(download)? == vec![0; 64 * MIB]);
    }
    Ok(())
}

fn downloads_share_a_budget_until_their_copies_are_done(f: &Fixture) -> Outcome {
    let f = f.small_cpu(256 * MIB)?;
    let mut x = f.stream.zeroed::<u8>(16 * MIB)?;
    let streams = [f.device.stream()?, f.device.stream()?];
    let stats = || f.device.memory_stats().unwrap();
    for is_dropped in [false, true, false] {
        f.device.synchronize()?;
        f.device.trim()?;
        let (before, gate) = (stats(), f.gate(&f.stream)?);
        f.stream.fill(&mut x, 7)?;
        let first = streams[0].download_async(&x);
        let one = stats();
        assert_eq!(one.used_bytes - before.used_bytes, 16 * MIB);
        let first = (!is_dropped).then_some(first);
        let second = streams[1].download_async(&x);
        assert_eq!(stats().reserved_bytes, one.reserved_bytes);
        gate.open();
        for download in first.into_iter().chain([second]) {
            assert!(block_on(download)? == vec![7; 16 * MIB]);
        }
    }
    Ok(())
}

fn a_dropped_download_gives_its_memory_back(f: &Fixture) -> Outcome {
    let x = f.stream.zeroed::<u32>(MIB)?;
    block_on(f.stream.download_async(&x))?;
    let gate = f.gate(&f.stream)?;
    let [mut early, mut late] = [(); 2].map(|()| f.stream.download_async(&x));
    let [unheard, rung] = [&mut early, &mut late].map(assert_pending);
    drop(early);
    gate.open();
    rung.recv_timeout(Duration::from_secs(20))?;
    drop((late, x));
    f.device.trim()?;
    assert_eq!(f.device.memory_stats()?.reserved_bytes, 0);
    assert_eq!(unheard.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    Ok(())
}

fn dropping_or_forgetting_a_future_is_harmless(f: &Fixture) -> Outcome {
    let x = f.stream.upload(&[1_u8; 1000])?;
    let gate = f.gate(&f.stream)?;
    let (mut dropped, mut forgotten) = (f.stream.download_async(&x), f.stream.download_async(&x));
    let (unheard, _) = (assert_pending(&mut dropped), assert_pending(&mut forgotten));
    drop((dropped, f.stream.completion(), x));
    // Keep its address, so that a leak checker does not report it.
    static FORGOTTEN: OnceLock<usize> = OnceLock::new();
    FORGOTTEN.get_or_init(|| Box::into_raw(Box::new(forgotten)) as usize);
    let bystander = f.device.zeroed_pinned::<u8>(1000)?;
    gate.open();
    block_on(f.stream.completion())?;
    assert_eq!(*bystander.read()?, [0; 1000]);
    assert_eq!(unheard.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    Ok(())
}

fn a_fault_resolves_pending_futures(f: &Fixture) -> Outcome {
    f.need_harmless_faults()?;
    let (x, (sender, called)) = (f.stream.zeroed::<u8>(2 * MIB)?, mpsc::channel());
    let trap = f.set_trap()?;
    f.stream.callback(move || sender.send(()).unwrap())?;
    let (mut stream, mut event, mut download, mut large) = (
        f.stream.completion(),
        f.stream.record_event()?.completion(),
        f.stream.download_async(x.slice(..1)?),
        f.stream.download_async(&x),
    );
    let rung = [
        assert_pending(&mut stream),
        assert_pending(&mut event),
        assert_pending(&mut download),
        assert_pending(&mut large),
    ];
    trap.spring();
    assert_lost(when_woken(&rung[0], stream), &[]);
    assert_lost(when_woken(&rung[1], event), &[]);
    assert_lost(when_woken(&rung[2], download), &[]);
    assert_lost(when_woken(&rung[3], large), &[]);
    assert!(called.try_recv().is_err());
    Ok(())
}

fn the_waking_thread_sleeps_when_nothing_is_awaited(f: &Fixture) -> Outcome {
    let switches = || {
        let threads = std::fs::read_dir("/proc/self/task").ok()?;
        let mut statuses = threads
            .filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("status")).ok());
        let status = statuses.find(|status| status.contains("gpu-rt-watcher"))?;
        let count = status
            .lines()
            .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))?;
        count.trim().parse::<u64>().ok().filter(|&count| count > 0)
    };
    let gate = f.gate(&f.stream)?;
    let mut cancelled = f.stream.completion();
    assert_pending(&mut cancelled);
    pause();
    let Some(waiting) = switches() else {
        return skip("the system does not count a thread's switches");
    };
    pause();
    assert!(switches() > Some(waiting));
    drop(cancelled);
    let is_asleep = |_| {
        let before = switches();
        pause();
        switches() == before
    };
    assert!((0..100).any(is_asleep));
    gate.open();
    Ok(())
}
