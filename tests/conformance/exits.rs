//! The ends of threads and of the process. The harness checks that each process succeeds and prints nothing.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock, mpsc};

use gpu_rt::{BackendKind, Buffer, ErrorKind, Result, Stream};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, MIB, assert_fails, pause};

cases! {
    ; alone:
    exit_is_quiet_with_work_queued_and_handles_in_statics,
    exit_is_quiet_inside_a_capture,
    exit_is_quiet_with_futures_and_callbacks_pending,
    exit_is_quiet_while_other_threads_work,
    exit_keeps_its_status_and_output_while_another_thread_waits_for_ever,
    exit_waits_for_a_call_and_then_turns_other_threads_away,
    a_thread_local_can_use_the_device_as_it_is_destroyed,
    an_exit_handler_can_use_the_device,
}

fn exit_is_quiet_with_work_queued_and_handles_in_statics(f: &Fixture) -> Outcome {
    static KEPT: OnceLock<(Stream, Buffer<u32>)> = OnceLock::new();
    thread_local! {
        static LOCAL: RefCell<Option<(Stream, Buffer<u32>)>> = const { RefCell::new(None) };
    }
    f.device.set_memory_cache_limit(Some(0))?;
    let step = f.step()?;
    KEPT.get_or_init(|| (f.stream.clone(), f.stream.zeroed(MIB).unwrap()));
    LOCAL.set(Some((f.device.stream()?, f.stream.zeroed(MIB)?)));
    for add in 0..50 {
        step.in_place(&f.stream, f.stream.zeroed(MIB)?.view_mut(), add)?;
    }
    Ok(())
}

fn exit_is_quiet_inside_a_capture(f: &Fixture) -> Outcome {
    f.device.thread_stream()?.capture(|s| {
        s.callback(|| ())?;
        drop(s.upload(&[1_u8])?);
        std::process::exit(0)
    })?;
    Err("the capture returned".into())
}

fn exit_is_quiet_with_futures_and_callbacks_pending(f: &Fixture) -> Outcome {
    let (buffer, (sender, started)) = (f.stream.zeroed::<u8>(100)?, mpsc::channel());
    for _ in 0..3 {
        let (sender, held) = (sender.clone(), f.stream.zeroed::<u8>(100)?);
        f.stream.callback_once(move || {
            let _ = sender.send(());
            pause();
            drop(held);
        })?;
    }
    let download = f.stream.download_async(&buffer);
    std::thread::spawn(|| drop(pollster::block_on(download)));
    Ok(started.recv()?)
}

fn exit_is_quiet_while_other_threads_work(f: &Fixture) -> Outcome {
    let Some(role) = f.role() else {
        // It is a race, so it is run again and again.
        for role in ["cached", "uncached", "compiling"].repeat(3) {
            f.rerun(role, &[]);
        }
        return Ok(());
    };
    let (sender, rounds) = mpsc::channel();
    f.device
        .set_memory_cache_limit((role == "uncached").then_some(0))?;
    if role == "compiling" && !f.is(BackendKind::Cpu) {
        let (device, (compiled, first)) = (f.device.clone(), mpsc::channel());
        std::thread::spawn(move || -> Result<()> {
            loop {
                device.compile(&format!("__global__ void k{}() {{}}", fastrand::u64(..)))?;
                let _ = compiled.send(());
            }
        });
        first.recv()?;
    }
    for len in [1, 1000, MIB] {
        let (stream, step, sender) = (f.device.stream()?, f.step()?, sender.clone());
        std::thread::spawn(move || -> Result<()> {
            loop {
                let mut buffer = stream.upload(&vec![1; len])?;
                step.in_place(&stream, buffer.view_mut(), 1)?;
                assert_eq!(stream.download(&buffer)?[len - 1], 4);
                let _ = sender.send(());
            }
        });
    }
    drop(sender);
    assert_eq!(rounds.iter().take(50).count(), 50);
    Ok(())
}

fn exit_keeps_its_status_and_output_while_another_thread_waits_for_ever(f: &Fixture) -> Outcome {
    if f.role().is_none() {
        let ending = f.try_rerun("exiting", &[]).unwrap_err();
        let lines: Vec<_> = ending.lines().take(2).collect();
        assert!(
            lines[0].ends_with(": 3") && lines[1] == "buffered",
            "{ending}"
        );
        return Ok(());
    }
    let (_gate, stream) = (f.gate(&f.stream)?, f.stream.clone());
    std::thread::spawn(move || stream.synchronize());
    pause();
    // SAFETY: the text ends in a NUL.
    unsafe { libc::puts(c"buffered".as_ptr()) };
    std::process::exit(3)
}

fn exit_waits_for_a_call_and_then_turns_other_threads_away(f: &Fixture) -> Outcome {
    struct OnDrop(Box<dyn FnMut()>);
    impl Drop for OnDrop {
        fn drop(&mut self) {
            self.0();
        }
    }
    thread_local! {
        static LAST: RefCell<Option<OnDrop>> = const { RefCell::new(None) };
    }
    static OUTCOME: Mutex<Option<mpsc::Receiver<Result<()>>>> = Mutex::new(None);
    static IS_IN_CALL: AtomicBool = AtomicBool::new(false);
    // It stands for the vendor's teardown, and runs after the library's own handlers.
    extern "C" fn handler() {
        assert!(!IS_IN_CALL.load(SeqCst));
        let ended = OUTCOME.lock().unwrap().take().unwrap().recv().unwrap();
        assert_fails(ended, ErrorKind::NotAllowed, &["exiting"]);
    }
    // SAFETY: the handler touches only statics that are never destroyed.
    unsafe { libc::atexit(handler) };
    // The first release of its kind sets a new handler.
    f.device.release_later(|| ());
    let (device, (sender, has_started)) = (f.device.clone(), mpsc::channel());
    let (outcome, outcomes) = mpsc::channel();
    *OUTCOME.lock().unwrap() = Some(outcomes);
    // It works as it is destroyed, which is after all of the library's own thread-locals are.
    std::thread::spawn(move || {
        let own = device.clone();
        LAST.set(Some(OnDrop(Box::new(move || {
            let call = || {
                IS_IN_CALL.store(true, SeqCst);
                let _ = sender.send(());
                pause();
                IS_IN_CALL.store(false, SeqCst);
            };
            let refused = std::iter::repeat_with(|| own.while_current(call)).find(Result::is_err);
            outcome.send(refused.unwrap()).unwrap();
        }))));
        device.synchronize().unwrap();
    });
    Ok(has_started.recv()?)
}

fn use_the_device(stream: &Stream) -> Result<()> {
    let mut buffer = stream.upload(&[1_u32, 2])?;
    assert!(stream.download(&stream.upload(&vec![7_u8; 4 * MIB])?)? == vec![7; 4 * MIB]);
    stream.callback(pause)?;
    assert_eq!(pollster::block_on(stream.download_async(&buffer))?, [1, 2]);
    let large = stream.download_async(&stream.zeroed::<u8>(2 * MIB)?);
    assert!(pollster::block_on(large)? == vec![0; 2 * MIB]);
    // These two keep lists in the thread, which may be gone.
    let graph = stream.capture(|s| s.fill(&mut buffer, 3));
    for result in [graph.map(drop), stream.device().thread_stream().map(drop)] {
        assert!(
            result
                .err()
                .is_none_or(|error| error.kind() == ErrorKind::NotAllowed)
        );
    }
    drop(buffer);
    stream.device().trim()
}

fn a_thread_local_can_use_the_device_as_it_is_destroyed(f: &Fixture) -> Outcome {
    struct User(Stream, mpsc::Sender<Result<()>>);
    impl Drop for User {
        fn drop(&mut self) {
            self.1.send(use_the_device(&self.0)).unwrap();
        }
    }
    thread_local! {
        static BEFORE: RefCell<Option<User>> = const { RefCell::new(None) };
        static AFTER: RefCell<Option<User>> = const { RefCell::new(None) };
    }
    let (stream, (sender, results)) = (f.stream.clone(), mpsc::channel());
    // One is destroyed before the library's own, and one after.
    std::thread::spawn(move || {
        BEFORE.set(Some(User(stream.clone(), sender.clone())));
        use_the_device(&stream).unwrap();
        AFTER.set(Some(User(stream, sender)));
    });
    results.recv()??;
    Ok(results.recv()??)
}

fn an_exit_handler_can_use_the_device(f: &Fixture) -> Outcome {
    static STREAM: OnceLock<Stream> = OnceLock::new();
    extern "C" fn handler() {
        use_the_device(STREAM.wait()).unwrap();
    }
    // It runs after the library's own handlers, which are set later.
    // SAFETY: the handler touches only a static that is never destroyed.
    unsafe { libc::atexit(handler) };
    Ok(use_the_device(STREAM.get_or_init(|| f.stream.clone()))?)
}
