//! Tests `Device::outside_captures`, which lets another library block while captures are open.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use gpu_rt::{CaptureStatus, Device, ErrorKind, Launch, Result, Stream};

use crate::harness::{Outcome, cases, skip};
use crate::support::{Fixture, assert_capture_error, assert_fails, comes_true, pause, stepped};
use crate::vendor::Vendor;

// A blocking call would be disturbed by a capture that another case makes behind gpu-rt's back.
cases! {
    ; alone:
    a_capture_keeps_its_work_order_and_arguments,
    a_capture_with_no_work_survives,
    branches_and_children_survive,
    nested_captures_and_a_recapture_survive,
    another_devices_capture_survives,
    another_threads_capture_is_not_waited_for,
    a_capture_that_begins_meanwhile_does_not_disturb_the_calls,
    a_step_that_is_being_recorded_survives,
    a_kept_values_drop_can_block,
    busy_threads_all_make_progress,
    overlapping_steps_do_not_starve_a_pause,
    errors_and_panics_leave_nothing_paused,
    an_invalidated_capture_stays_so_and_disturbs_nothing,
}

/// Blocks in the vendor's calls, as rocFFT and cuFFT do for a new plan. It runs `first` before.
fn block_after(device: &Device, first: impl FnOnce()) -> Result<()> {
    const DEVICE_TO_HOST: usize = 2;
    let (vendor, mut byte) = (Vendor::of(device), 1_u8);
    device.outside_captures(|| {
        first();
        let Some(vendor) = vendor else { return };
        let mut memory = 0_usize;
        // SAFETY: the device is current. Both sides of the copy have one byte, and the allocation
        // is freed once.
        unsafe {
            assert!(vendor.call_as_is("Malloc", &[&raw mut memory as usize, 1]));
            let copy = [&raw mut byte as usize, memory, 1, DEVICE_TO_HOST];
            assert!(vendor.call_as_is("Memcpy", &copy));
            assert!(vendor.call_as_is("DeviceSynchronize", &[]));
            assert!(vendor.call_as_is("Free", &[memory]));
        }
    })
}

fn block(device: &Device) -> Result<()> {
    block_after(device, || ())
}

/// Returns what the step kernel makes of 1, given each of `adds` in turn.
fn after(adds: impl IntoIterator<Item = u32>) -> Vec<u32> {
    (adds.into_iter()).fold(vec![1], |values, add| stepped(&values, add))
}

fn a_capture_keeps_its_work_order_and_arguments(f: &Fixture) -> Outcome {
    let (step, mut x, mut y) = (f.step()?, f.stream.zeroed(1)?, f.stream.zeroed(1)?);
    let (mut graph, first) = f.stream.capture_returning(|s| -> Result<_> {
        block(&f.device)?;
        s.fill(&mut x, 1)?;
        block(&f.device)?;
        step.in_place(s, x.view_mut(), 1)?;
        block(&f.device)?;
        let first = s.last_node()?;
        for add in 2..6 {
            block(&f.device)?;
            assert_eq!(s.capture_status()?, CaptureStatus::Active);
            step.in_place(s, x.view_mut(), add)?;
        }
        s.copy(&x, &mut y)?;
        block(&f.device).map(|()| first)
    })?;
    assert_eq!(f.stream.download(&y)?, [0]);
    for _ in 0..2 {
        f.stream.replay(&graph)?;
        assert_eq!(f.stream.download(&y)?, after(1..6));
    }

    let alias = x.view_mut().alias();
    // SAFETY: the one thread touches the buffer's one element.
    unsafe { graph.set_launch(first, &step.0, Launch::over(1), (alias, alias, 9, 1), &[])? };
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&y)?, after([9, 2, 3, 4, 5]));
    Ok(())
}

fn a_capture_with_no_work_survives(f: &Fixture) -> Outcome {
    let graph = f.stream.capture(|_| block(&f.device))?;
    assert_eq!(graph.step_count(), 0);
    f.stream.replay(&graph)?;
    Ok(f.stream.synchronize()?)
}

fn branches_and_children_survive(f: &Fixture) -> Outcome {
    let (step, side) = (f.step()?, f.device.stream()?);
    let upload = || f.stream.upload(&[1]);
    let (mut x, mut y, mut unjoined) = (upload()?, upload()?, upload()?);
    let child = f.stream.capture(|s| step.in_place(s, y.view_mut(), 3))?;
    let graph = f.stream.capture(|s| {
        s.include_in_capture(&side)?;
        step.in_place(&side, unjoined.view_mut(), 7)?;
        let left = s.node(&[], |s| step.in_place(s, x.view_mut(), 1))?;
        block(&f.device)?;
        let right = s.node(&[], |s| {
            block(&f.device)?;
            step.run(s, &x, &mut y, 2, 1)?;
            block(&f.device)?;
            s.replay(&child)
        })?;
        block(&f.device)?;
        s.node(&[left, right], |s| step.run(s, &y, &mut x, 4, 1))?;
        block(&f.device)
    })?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&x)?, after(1..5));
    assert_eq!(f.stream.download(&unjoined)?, after([7]));
    Ok(())
}

fn nested_captures_and_a_recapture_survive(f: &Fixture) -> Outcome {
    let (step, other) = (f.step()?, f.device.stream()?);
    let mut graph = f.stream.capture(|_| Ok(()))?;
    for add in [1, 5] {
        let mut x = f.stream.upload(&[1])?;
        f.stream.recapture(&mut graph, |s| {
            step.in_place(s, x.view_mut(), add)?;
            let inner = other.capture(|other| {
                step.in_place(other, x.view_mut(), 2)?;
                block(&f.device)?;
                step.in_place(other, x.view_mut(), 3)
            })?;
            s.replay(&inner)?;
            block(&f.device)
        })?;
        f.stream.replay(&graph)?;
        assert_eq!(f.stream.download(&x)?, after([add, 2, 3]));
    }
    Ok(())
}

fn another_devices_capture_survives(f: &Fixture) -> Outcome {
    let (step, peer, mut x) = (f.step()?, f.peer()?, f.stream.upload(&[1])?);
    let graph = f.stream.capture(|s| {
        step.in_place(s, x.view_mut(), 1)?;
        block(&peer.device)?;
        step.in_place(s, x.view_mut(), 2)
    })?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&x)?, after([1, 2]));
    Ok(())
}

fn another_threads_capture_is_not_waited_for(f: &Fixture) -> Outcome {
    let (step, mut x) = (f.step()?, f.stream.upload(&[1])?);
    let graph = f.stream.capture(|s| {
        step.in_place(s, x.view_mut(), 1)?;
        thread::scope(|scope| scope.spawn(|| block(&f.device)).join().unwrap())?;
        step.in_place(s, x.view_mut(), 2)
    })?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&x)?, after([1, 2]));
    Ok(())
}

fn a_capture_that_begins_meanwhile_does_not_disturb_the_calls(f: &Fixture) -> Outcome {
    let (mut x, (report, reports)) = (f.stream.zeroed::<u32>(1)?, mpsc::channel());
    let graph = thread::scope(|scope| {
        let blocker = scope.spawn(|| {
            block_after(&f.device, || {
                report.send(()).unwrap();
                pause();
            })
        });
        reports.recv().unwrap();
        f.stream.capture(|s| {
            blocker.join().unwrap()?;
            s.fill(&mut x, 3)
        })
    })?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&x)?, [3]);
    Ok(())
}

fn a_step_that_is_being_recorded_survives(f: &Fixture) -> Outcome {
    let (step, mut x) = (f.step()?, f.stream.upload(&[1])?);
    let graph = f.stream.capture(|s| {
        step.in_place(s, x.view_mut(), 1)?;
        thread::scope(|scope| {
            // SAFETY: the closure queues no work, and does not wait for the thread.
            let blocker = unsafe {
                s.foreign(&[], |_, _| {
                    assert_fails(block(&f.device), ErrorKind::NotAllowed, &["foreign"]);
                    let blocker = scope.spawn(|| block(&f.device));
                    pause();
                    blocker
                })?
            };
            step.in_place(s, x.view_mut(), 2)?;
            blocker.join().unwrap()
        })
    })?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&x)?, after([1, 2]));
    Ok(())
}

fn a_kept_values_drop_can_block(f: &Fixture) -> Outcome {
    struct Handle(Device, mpsc::Sender<Result<()>>);
    impl Drop for Handle {
        fn drop(&mut self) {
            self.1.send(block(&self.0)).unwrap();
        }
    }
    let (step, mut x) = (f.step()?, f.stream.upload(&[1])?);
    let (other, (report, reports)) = (f.device.stream()?, mpsc::channel());
    let graph = f.stream.capture(|s| {
        step.in_place(s, x.view_mut(), 1)?;
        other.keep_alive(Handle(f.device.clone(), report))?;
        reports.recv_timeout(Duration::from_secs(20)).unwrap()?;
        step.in_place(s, x.view_mut(), 2)
    })?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&x)?, after([1, 2]));
    Ok(())
}

fn busy_threads_all_make_progress(f: &Fixture) -> Outcome {
    let (step, blocked, is_over) = (f.step()?, AtomicUsize::new(0), AtomicBool::new(false));
    let keep_blocking = || -> Result<()> {
        while !is_over.load(Ordering::Relaxed) {
            block(&f.device)?;
            blocked.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    };
    let capture = || -> Result<()> {
        let stream = f.device.stream()?;
        for _ in 0..5 {
            let mut x = stream.upload(&[1])?;
            let graph = stream.capture(|s| {
                (0..20).try_for_each(|add| step.in_place(s, x.view_mut(), add))?;
                let before = blocked.load(Ordering::Relaxed);
                assert!(comes_true(|| blocked.load(Ordering::Relaxed) > before));
                step.in_place(s, x.view_mut(), 20)
            })?;
            stream.replay(&graph)?;
            assert_eq!(stream.download(&x)?, after(0..21));
        }
        Ok(())
    };
    thread::scope(|scope| {
        let blockers = [(); 2].map(|()| scope.spawn(keep_blocking));
        let captured = [(); 2].map(|()| scope.spawn(capture)).map(|t| t.join());
        is_over.store(true, Ordering::Relaxed);
        let mut all = captured.into_iter().chain(blockers.map(|t| t.join()));
        Ok(all.try_for_each(|outcome| outcome.unwrap())?)
    })
}

fn overlapping_steps_do_not_starve_a_pause(f: &Fixture) -> Outcome {
    const MOST_STEPS: usize = 10_000;
    let (steps, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    let record = |s: &Stream| {
        while !is_over.load(Ordering::Relaxed) && steps.fetch_add(1, Ordering::Relaxed) < MOST_STEPS
        {
            // SAFETY: it queues nothing.
            unsafe { s.foreign(&[], |_, _| thread::sleep(Duration::from_millis(2)))? };
        }
        Ok(())
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| f.device.stream().unwrap().capture(record).unwrap());
        }
        assert!(comes_true(|| steps.load(Ordering::Relaxed) > 20));
        let blocked = block(&f.device);
        is_over.store(true, Ordering::Relaxed);
        blocked
    })?;
    assert!(steps.into_inner() < MOST_STEPS);
    Ok(())
}

fn errors_and_panics_leave_nothing_paused(f: &Fixture) -> Outcome {
    let mut x = f.stream.zeroed::<u32>(1)?;
    let failed = f.stream.capture_returning(|s| -> Outcome {
        s.fill(&mut x, 1)?;
        block(&f.device)?;
        Err("my own error".into())
    });
    assert_eq!(failed.unwrap_err().to_string(), "my own error");
    let graph = f.stream.capture(|s| {
        let panicking = || block_after(&f.device, || std::panic::resume_unwind(Box::new(())));
        assert!(catch_unwind(AssertUnwindSafe(panicking)).is_err());
        let inner = f.device.outside_captures(|| s.fill(&mut x, 2))?;
        assert_fails(inner, ErrorKind::NotAllowed, &["foreign"]);
        s.fill(&mut x, 3)
    })?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&x)?, [3]);
    Ok(())
}

fn an_invalidated_capture_stays_so_and_disturbs_nothing(f: &Fixture) -> Outcome {
    let Some(vendor) = Vendor::of(&f.device) else {
        return skip("it needs a vendor's runtime");
    };
    let mut x = f.stream.zeroed::<u32>(1)?;
    let failed = f.stream.capture(|s| {
        // SAFETY: the device is current and the stream is live. The call is refused.
        let has_waited = unsafe {
            s.foreign(&[], |raw, _| {
                vendor.call_as_is("StreamSynchronize", &[raw.as_raw() as usize])
            })?
        };
        assert!(!has_waited);
        block(&f.device)?;
        assert_eq!(s.capture_status()?, CaptureStatus::Invalidated);
        assert_capture_error(s.fill(&mut x, 1), &["invalidated"]);
        block(&f.device)
    });
    assert_capture_error(failed, &[]);
    f.stream.replay(&f.stream.capture(|s| s.fill(&mut x, 2))?)?;
    assert_eq!(f.stream.download(&x)?, [2]);
    Ok(())
}
