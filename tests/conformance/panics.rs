//! Tests panics in user code that gpu-rt runs. The panics here print nothing.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Wake, Waker};

use gpu_rt::{CaptureStatus, ErrorKind};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_fails};

cases! {
    a_panic_that_is_caught_inside_a_capture_leaves_it_whole,
    a_panic_leaves_no_stream_capturing,
    a_graphs_callback_can_drop_the_graph,
    ; alone:
    what_a_callback_holds_or_throws_may_panic_as_it_is_dropped,
    a_waker_that_panics_stops_no_other_future,
}

/// A value whose drop panics, with another `Bomb` as the payload. It has no size, so forgetting one
/// leaks nothing.
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        resume_unwind(Box::new(Bomb));
    }
}

fn a_panic_that_is_caught_inside_a_capture_leaves_it_whole(f: &Fixture) -> Outcome {
    let (step, mut x) = (f.step()?, f.stream.upload(&[1])?);
    let graph = f.stream.capture(|s| {
        let branch = || {
            s.node(&[], |s| {
                step.in_place(s, x.view_mut(), 1)?;
                resume_unwind(Box::new(()))
            })
        };
        assert!(catch_unwind(AssertUnwindSafe(branch)).is_err());
        step.in_place(s, x.view_mut(), 2)
    })?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&x)?, [14]);
    Ok(())
}

fn a_panic_leaves_no_stream_capturing(f: &Fixture) -> Outcome {
    let (included, nested) = (f.device.stream()?, f.device.stream()?);
    let mut x = f.stream.upload(&[1_u8])?;
    let mut graph = f.stream.capture(|s| s.fill(&mut x, 2))?;
    let recapture = || {
        f.stream.recapture(&mut graph, |s| {
            s.include_in_capture(&included)?;
            included.fill(&mut x, 3)?;
            nested.capture(|_| resume_unwind(Box::new(()))).map(drop)
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(recapture)).is_err());
    for stream in [&f.stream, &included, &nested] {
        assert_eq!(stream.capture_status()?, CaptureStatus::None);
    }
    included.replay(&graph)?;
    assert_eq!(nested.download(&x)?, [2]);
    Ok(())
}

fn a_graphs_callback_can_drop_the_graph(f: &Fixture) -> Outcome {
    let (home, mut x) = (Arc::new(Mutex::new(None)), f.stream.zeroed::<u8>(1)?);
    let own = Arc::clone(&home);
    let graph = f.stream.capture(|s| {
        s.callback(move || drop(own.lock().unwrap().take()))?;
        s.copy(&s.upload(&[7])?, &mut x)
    })?;
    f.stream.replay(home.lock().unwrap().insert(graph))?;
    assert_eq!(f.stream.download(&x)?, [7]);
    f.device.trim()?;
    assert_eq!(Arc::strong_count(&home), 1);
    Ok(())
}

fn what_a_callback_holds_or_throws_may_panic_as_it_is_dropped(f: &Fixture) -> Outcome {
    let holding = |bomb: Bomb| move || _ = &bomb;
    f.stream.callback(|| resume_unwind(Box::new(Bomb)))?;
    assert_fails(f.stream.synchronize(), ErrorKind::Callback, &[]);
    f.stream.callback(holding(Bomb))?;
    assert_fails(f.stream.synchronize(), ErrorKind::Callback, &[]);

    drop(f.stream.capture(|s| s.callback(holding(Bomb)))?);
    drop(f.stream.zeroed::<u8>(1)?);
    f.device.trim()?;
    assert_fails(f.stream.synchronize(), ErrorKind::Callback, &[]);
    let (sender, has_run) = mpsc::channel();
    f.device.release_later(move || sender.send(()).unwrap());
    Ok(has_run.recv()?)
}

fn a_waker_that_panics_stops_no_other_future(f: &Fixture) -> Outcome {
    struct Panicking(mpsc::Sender<()>);
    impl Wake for Panicking {
        fn wake(self: Arc<Self>) {
            self.0.send(()).unwrap();
            resume_unwind(Box::new(Bomb));
        }
    }
    let ((sender, woken), gate) = (mpsc::channel(), f.gate(&f.stream)?);
    let (waker, mut future) = (
        Waker::from(Arc::new(Panicking(sender))),
        pin!(f.stream.completion()),
    );
    assert!(
        future
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_pending()
    );
    gate.open();
    woken.recv()?;
    let gate = f.gate(&f.stream)?;
    Ok(gate.open_during(|| pollster::block_on(f.stream.completion()))?)
}
