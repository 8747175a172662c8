//! Counts the vendor calls that pending futures cause.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::{Mutex, mpsc};
use std::task::{Context, Waker};
use std::time::Duration;

use gpu_rt::Result;

use crate::heap_counter::bytes_taken_by;
use crate::meter::Cost;
use crate::{Fixture, MIB, cases};

cases! {
    only_the_first_awaited_event_of_a_stream_is_asked_about,
    a_large_download_leaves_one_copy_to_the_executor,
}

/// Returns the events that the next `count` queries ask about.
fn queried_events(f: &Fixture, count: usize) -> BTreeSet<usize> {
    static QUERIES: Mutex<Option<mpsc::Sender<usize>>> = Mutex::new(None);
    extern "C" fn note(event: usize) {
        let _ = QUERIES.lock().unwrap().as_ref().map(|to| to.send(event));
    }
    let (sender, queries) = mpsc::channel();
    *QUERIES.lock().unwrap() = Some(sender);
    f.idle.observe_queries(note);
    let next = |_| queries.recv_timeout(Duration::from_secs(20)).unwrap();
    (0..count).map(next).collect()
}

fn only_the_first_awaited_event_of_a_stream_is_asked_about(f: &mut Fixture) -> Result<()> {
    let (other, mut futures) = (f.idle.device.stream()?, Vec::new());
    for _ in 0..2500 {
        for stream in [&f.stream, &other] {
            futures.extend([stream.completion(), stream.record_event()?.completion()]);
        }
    }
    for future in &mut futures {
        let task = &mut Context::from_waker(Waker::noop());
        assert!(Pin::new(future).poll(task).is_pending());
    }
    assert_eq!(queried_events(f, 100).len(), 2);
    f.idle.stall(false);
    futures.into_iter().try_for_each(pollster::block_on)
}

fn a_large_download_leaves_one_copy_to_the_executor(f: &mut Fixture) -> Result<()> {
    let (buffer, mut download) = (f.uninit(256 * MIB)?, None);
    let mut cost = Cost::of(|| download = Some(f.stream.download_async(&buffer)));
    assert_eq!(cost.take("cudaMemcpyAsync"), 1);
    assert_eq!(cost.take("cudaHostAlloc"), 0);
    assert!(!cost.calls.keys().any(|name| name.contains("Synchronize")));
    f.idle.stall(false);
    let (bytes, values) = bytes_taken_by(|| pollster::block_on(download.unwrap()));
    assert_eq!(values?.len(), 256 * MIB);
    assert!(bytes < 4096, "the polls allocated {bytes} bytes");
    assert!(f.idle.device.pinned_stats()?.reserved_bytes <= 48 * MIB);
    Ok(())
}
