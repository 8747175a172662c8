//! Tests that dropped objects are released, even after their device is lost.

use std::collections::HashSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use gpu_rt::{CpuOptions, Launch, Result};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, MIB, assert_lost, comes_true};

cases! {
    ; alone:
    threads_that_make_and_drop_streams_need_one_each,
    a_callback_that_a_fault_keeps_from_running_is_dropped,
    a_lost_cpu_device_gives_all_of_its_memory_back,
    a_backlog_of_uploads_is_bounded_and_given_back,
}

fn threads_that_make_and_drop_streams_need_one_each(f: &Fixture) -> Outcome {
    const THREADS: usize = 16;
    let churn = || -> Result<Vec<String>> {
        let use_one = |round| {
            let stream = f.device.stream()?;
            assert_eq!(stream.download(&stream.upload(&[round])?)?, [round]);
            Ok(format!("{stream:?}"))
        };
        (0..500).map(use_one).collect()
    };
    let streams: HashSet<String> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|_| scope.spawn(churn)).collect();
        (threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap().unwrap()))
        .collect()
    });
    assert!(streams.len() <= THREADS + 2, "{} streams", streams.len());
    Ok(())
}

fn a_callback_that_a_fault_keeps_from_running_is_dropped(f: &Fixture) -> Outcome {
    f.need_harmless_faults()?;
    let (sender, heard) = mpsc::channel();
    let [once, recorded, unused] = [(); 3].map(|()| sender.clone());
    let graph = f
        .stream
        .capture(|s| s.callback(move || recorded.send(()).unwrap()))?;
    let never_replayed = f
        .stream
        .capture(|s| s.callback(move || unused.send(()).unwrap()))?;
    let trap = f.set_trap()?;
    f.stream.callback_once(move || once.send(()).unwrap())?;
    f.stream.replay(&graph)?;
    trap.spring();
    drop((sender, never_replayed));
    // gpu-rt must notice the fault by itself: the test makes no call that could report it.
    let heard = heard.recv_timeout(Duration::from_secs(20));
    assert_eq!(heard, Err(RecvTimeoutError::Disconnected));
    assert_lost(f.stream.synchronize(), &[]);
    Ok(())
}

fn a_lost_cpu_device_gives_all_of_its_memory_back(f: &Fixture) -> Outcome {
    f.need_cpu()?;
    // All CPU devices share the host's memory, so this device also sees what the others hold.
    let before = f.device.available_memory()?;
    for drops_first in [false, true] {
        let lost = f.fresh_cpu(CpuOptions::new())?;
        let (device, stream) = (&lost.device, &lost.stream);
        let fail = lost.trap_kernel()?;
        drop((stream.upload(&vec![1_u8; 8 * MIB])?, stream.upload(&[1])?));
        let (mut pinned, mut growable) =
            (device.zeroed_pinned::<u8>(8)?, device.growable::<u8>(MIB)?);
        stream.resize(&mut growable, MIB)?;
        let mut held = Some((
            stream.zeroed::<u8>(16 * MIB)?,
            stream.zeroed_in::<u8>(&device.memory_pool()?, MIB)?,
            stream.zeroed_array::<u8>(4096)?,
            device.zeroed_managed::<u8>(MIB)?,
            device.register(vec![0_u8; MIB])?,
            growable,
        ));
        // SAFETY: the kernel touches no memory.
        unsafe { stream.launch(&fail, Launch::new(1, 1), ())? };
        let _ = stream.fill(&mut pinned, 1);
        drop((pinned, held.take_if(|_| drops_first)));
        assert_lost(stream.synchronize(), &[]);
        drop(held);
        assert!(comes_true(|| f.device.available_memory().unwrap() == before));
    }
    Ok(())
}

fn a_backlog_of_uploads_is_bounded_and_given_back(f: &Fixture) -> Outcome {
    for bytes in [MIB, 32 << 10] {
        let (mut buffer, rounds) = (f.stream.zeroed::<u8>(bytes)?, 100 * MIB / bytes);
        let (gate, mut values) = (f.gate(&f.stream)?, vec![0; bytes]);
        std::thread::scope(|scope| -> Result<()> {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_secs(1));
                gate.open();
            });
            (0..rounds).try_for_each(|round| {
                values[0] = round as u8;
                f.stream.copy(&values, &mut buffer)
            })
        })?;
        assert!(f.stream.download(&buffer)? == values);
        assert!(f.device.pinned_stats()?.peak_reserved_bytes <= 48 * MIB);
        assert!(comes_true(|| f
            .device
            .pinned_stats()
            .unwrap()
            .reserved_bytes
            <= 12 * MIB));
    }
    Ok(())
}
