//! Fault-injection scenarios for launches, callbacks and other work on streams.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use gpu_rt::{Access, StreamOptions};

use super::rig::{Outcome, Rig, numbers, step, stepped, twice};
use super::scenarios;

scenarios! {
    launches,
    events,
    callbacks,
    futures,
    foreign_work,
}

fn launches(rig: &Rig) -> Outcome {
    let ([a, b], kernel, values) = (rig.streams()?, rig.kernel()?, numbers(100, 1));
    let mut x = twice!(rig, a.upload(&values));
    let (mut y, mut z) = (twice!(rig, a.zeroed(100)), twice!(rig, b.zeroed(100)));
    // The first launch takes the fast path, and the second must wait for another stream.
    twice!(rig, step(&a, &kernel, &x, &mut y, 100));
    twice!(rig, step(&b, &kernel, &y, &mut z, 100));
    twice!(rig, step(&a, &kernel, &x, &mut y, 100));
    twice!(rig, b.fill(&mut x, 0));
    assert_eq!(twice!(rig, a.download(&z)), stepped(&stepped(&values)));
    Ok(())
}

/// Returns a counter, and a closure that increments it.
fn counter() -> (Arc<AtomicU32>, impl Fn() + Clone + Send + 'static) {
    let count = Arc::new(AtomicU32::new(0));
    (Arc::clone(&count), move || _ = count.fetch_add(1, SeqCst))
}

fn events(rig: &Rig) -> Outcome {
    let most_urgent = *twice!(rig, rig.device.stream_priorities()).start();
    let options = StreamOptions::new().priority(most_urgent);
    let a = twice!(rig, rig.device.stream_with(options));
    let (b, (count, add)) = (twice!(rig, rig.device.stream()), counter());
    let start = twice!(rig, a.record_event());
    let end = twice!(rig, rig.device.event());
    twice!(rig, a.callback(add.clone()));
    twice!(rig, a.record(&end));
    twice!(rig, b.wait_event(&end));
    twice!(rig, b.synchronize());
    assert_eq!(count.load(SeqCst), 1);
    twice!(rig, end.elapsed_since(&start));
    assert!(twice!(rig, end.is_complete()) && twice!(rig, b.is_idle()));
    Ok(())
}

fn callbacks(rig: &Rig) -> Outcome {
    let ([a, b], (count, add)) = (rig.streams()?, counter());
    let mut pinned = twice!(rig, rig.device.pinned_from(&[1_u32, 2]));
    twice!(rig, a.callback_writing(&mut pinned, <[u32]>::reverse));
    twice!(
        rig,
        b.callback_writing(&mut pinned, |values| values[0] *= 10)
    );
    twice!(rig, a.callback_once(add.clone()));
    twice!(rig, rig.device.synchronize());
    assert_eq!(*twice!(rig, pinned.read()), [20, 1]);
    // A callback that failed to be queued has been dropped without running.
    assert_eq!((count.load(SeqCst), Arc::strong_count(&count)), (1, 2));
    Ok(())
}

fn futures(rig: &Rig) -> Outcome {
    let ([a, b], values, (count, add)) = (rig.streams()?, numbers(100, 1), counter());
    let buffer = twice!(rig, a.upload(&values));
    drop(b.download_async(&buffer));
    assert_eq!(
        twice!(rig, pollster::block_on(b.download_async(&buffer))),
        values
    );
    twice!(rig, a.callback(add.clone()));
    twice!(rig, pollster::block_on(a.completion()));
    assert_eq!(count.load(SeqCst), 1);
    Ok(())
}

fn foreign_work(rig: &Rig) -> Outcome {
    let ([a, b], (count, add)) = (rig.streams()?, counter());
    let buffer = twice!(rig, a.upload(&[1_u32]));
    // SAFETY: the closure queues no work.
    twice!(rig, unsafe {
        b.foreign(&[Access::write(&buffer)], |_, _| add())
    });
    twice!(rig, rig.device.while_current(&add));
    rig.device.release_later(add);
    twice!(rig, rig.device.trim());
    assert_eq!(count.load(SeqCst), 3);
    Ok(())
}
