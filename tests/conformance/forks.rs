//! Tests that a forked child gets errors from gpu-rt, and can drop objects and exit without
//! hanging.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gpu_rt::{Device, ErrorKind, Result};

use crate::harness::{Outcome, cases};
use crate::support::Fixture;

cases! {
    ; alone:
    a_forked_child_gets_errors_and_can_drop_anything,
    a_child_can_run_the_exit_handlers,
    a_child_never_waits_for_a_lock_that_another_thread_held,
    a_fork_inside_a_capture_ends_it_only_in_the_child,
}

fn is_refused<T>(result: Result<T>) -> bool {
    result.is_err_and(|error| error.kind() == ErrorKind::NotAllowed)
}

/// Forks, and returns 0 in the child. The child is killed if it hangs.
fn fork() -> i32 {
    // SAFETY: the child only calls gpu-rt, whose behaviour after a fork is under test, and then
    // exits.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(20);
        }
        child
    }
}

/// In the child, exits with the result of `has_passed`. In the parent, checks the child's exit
/// status.
fn join(child: i32, has_passed: impl FnOnce() -> bool) {
    let mut status = -1;
    // SAFETY: the pointer is to a live `int`.
    let waited = unsafe {
        if child == 0 {
            libc::_exit(i32::from(!has_passed()));
        }
        libc::waitpid(child, &mut status, 0)
    };
    assert_eq!((waited, status), (child, 0));
}

fn a_forked_child_gets_errors_and_can_drop_anything(f: &Fixture) -> Outcome {
    let (step, stream, mut buffer) = (f.step()?, f.device.stream()?, f.stream.upload(&[1_u32, 2])?);
    let (pinned, event) = (f.device.zeroed_pinned::<u8>(1)?, stream.record_event()?);
    let graph = stream.capture(|s| {
        step.in_place(s, buffer.view_mut(), 1)
            .and(s.callback(|| ()))
    })?;
    let (future, spare) = (stream.download_async(&buffer), stream.zeroed::<u8>(1)?);
    let (array, registered) = (
        stream.zeroed_array::<u8>(4),
        f.device.register(vec![0_u8; 4]),
    );
    join(fork(), || {
        let refused = [
            is_refused(stream.download(&buffer)),
            is_refused(step.in_place(&stream, buffer.view_mut(), 1)),
            is_refused(stream.replay(&graph)),
            is_refused(stream.zeroed::<u8>(1)),
            is_refused(stream.synchronize()),
            is_refused(pollster::block_on(future)),
            is_refused(event.synchronize()),
            is_refused(pinned.read()),
            is_refused(f.module()),
            is_refused(f.device.trim()),
            is_refused(Device::any()),
        ];
        drop((step, stream, pinned, event, graph, spare, array, registered));
        !refused.contains(&false)
    });
    assert_eq!(f.stream.download(&buffer)?, [1, 2]);
    Ok(())
}

fn a_child_can_run_the_exit_handlers(f: &Fixture) -> Outcome {
    let buffer = f.stream.upload(&[1_u32, 2])?;
    f.stream.synchronize()?;
    join(fork(), || std::process::exit(0));
    assert_eq!(f.stream.download(&buffer)?, [1, 2]);
    Ok(())
}

fn a_child_never_waits_for_a_lock_that_another_thread_held(f: &Fixture) -> Outcome {
    let (shared, is_over) = (f.stream.upload(&[1_u32])?, AtomicBool::new(false));
    std::thread::scope(|scope| {
        let busy = scope.spawn(|| -> Result<()> {
            while !is_over.load(Relaxed) {
                let mut own = f.stream.zeroed(1)?;
                f.stream.copy(&shared, &mut own)?;
                drop((f.stream.record_event()?, f.device.zeroed_pinned::<u8>(1)?));
            }
            Ok(())
        });
        let fork_often = || -> Result<()> {
            for _ in 0..40 {
                let mut own = f.stream.zeroed(1)?;
                let others = (f.stream.record_event()?, f.device.zeroed_pinned::<u8>(1)?);
                join(fork(), || {
                    let refused = is_refused(f.stream.copy(&shared, &mut own));
                    drop((own, others));
                    refused
                });
            }
            Ok(())
        };
        let forked = scope.spawn(fork_often).join();
        is_over.store(true, Relaxed);
        Ok(forked.unwrap().and(busy.join().unwrap())?)
    })
}

fn a_fork_inside_a_capture_ends_it_only_in_the_child(f: &Fixture) -> Outcome {
    let (mut x, mut child) = (f.stream.zeroed::<u32>(1)?, -1);
    let graph = f.stream.capture(|s| {
        s.copy(&s.upload(&[7])?, &mut x)?;
        child = fork();
        Ok(())
    });
    join(child, || {
        graph
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::NotAllowed)
    });
    f.stream.replay(&graph?)?;
    assert_eq!(f.stream.download(&x)?, [7]);
    Ok(())
}
