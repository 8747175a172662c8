//! Tests hybrid mode, where tasks run on a CUDA stream: their results, and their order among other
//! work.

use std::time::Duration;

use cudla::{Category, DataFormat, DataType, ErrorKind, PixelFormat, PixelMapping};
use cudla_sys::v1::cudlaStatus;

use crate::rig::{Gate, Rig, expected};
use crate::{Outcome, assert_fails, cases, double, network};

cases! {
    a_task_computes_the_network_each_time,
    a_blocked_release_does_not_hold_up_a_tasks_result,
    views_of_one_buffer_are_tensors,
    a_task_follows_earlier_work_on_other_streams,
    later_work_on_other_streams_follows_a_task,
    one_accelerator_feeds_the_other,
    threads_share_a_module,
    a_profiled_task_writes_statistics,
    a_task_past_its_timeout_is_the_last_error,
    a_failed_tasks_outputs_cannot_be_read_whatever_runs_next,
    a_failed_task_that_loses_the_gpu_is_still_explained,
}

fn a_task_computes_the_network_each_time() -> Outcome {
    let mut rig = Rig::new()?;
    let task = rig.task()?;
    assert_ne!(expected(1), expected(2));
    for (seed, stream) in [(1, rig.stream.clone()), (2, rig.gpu.legacy_stream()?)] {
        stream.copy(&network::image(seed)[..], &mut rig.image)?;
        task.submit(&stream)?;
        assert_eq!(stream.download(&rig.scores)?, expected(seed));
        assert_eq!(stream.download(&rig.best)?, network::best(&expected(seed)));
        task.module().engine().last_error()?;
    }
    Ok(())
}

fn a_blocked_release_does_not_hold_up_a_tasks_result() -> Outcome {
    let mut rig = Rig::new()?;
    let (task, (_unblock, blocked)) = (rig.task()?, std::sync::mpsc::channel::<()>());
    gpu_rt::host::release_later(move || _ = blocked.recv());
    task.submit(&rig.stream)?;
    assert_eq!(rig.stream.download(&rig.scores)?, expected(0));
    Ok(())
}

fn views_of_one_buffer_are_tensors() -> Outcome {
    let mut rig = Rig::new()?;
    let [image, _, _, best] = rig.tensors()?;
    let mut both = (rig.stream).upload(&[network::bias(), vec![-1; 32]].concat())?;
    let bias = rig.module.register(both.slice_mut(..16)?)?;
    let scores = rig.module.register(both.slice_mut(16..32)?)?;
    let task = rig.module.task(&[&image, &bias], &[&scores, &best])?;
    task.submit(&rig.stream)?;
    let whole = [network::bias(), expected(0), vec![-1; 16]].concat();
    assert_eq!(rig.stream.download(&both)?, whole);
    Ok(())
}

fn a_task_follows_earlier_work_on_other_streams() -> Outcome {
    let mut rig = Rig::new()?;
    let (task, other) = (rig.warm_task()?, rig.gpu.stream()?);
    let (next, mut copy) = (other.upload(&network::image(1))?, other.zeroed::<i16>(16)?);
    other.copy(&rig.scores, &mut copy)?;

    let gate = Gate::new(&other)?;
    other.copy(&next, &mut rig.image)?;
    task.submit(&rig.stream)?;
    gate.open();
    assert_eq!(rig.stream.download(&rig.scores)?, expected(1));

    // A task also waits for earlier readers of the memory that it writes.
    rig.stream.copy(&network::image(2)[..], &mut rig.image)?;
    let gate = Gate::new(&other)?;
    other.copy(&rig.scores, &mut copy)?;
    task.submit(&rig.stream)?;
    gate.open();
    assert_eq!(other.download(&copy)?, expected(1));
    assert_eq!(other.download(&rig.scores)?, expected(2));
    Ok(())
}

fn later_work_on_other_streams_follows_a_task() -> Outcome {
    let mut rig = Rig::new()?;
    let (task, writer, reader) = (rig.warm_task()?, rig.gpu.stream()?, rig.gpu.stream()?);
    let mut copy = reader.zeroed::<i16>(16)?;
    reader.copy(&rig.scores, &mut copy)?;

    let gate = Gate::new(&rig.stream)?;
    task.submit(&rig.stream)?;
    writer.fill(&mut rig.image, 0)?;
    reader.copy(&rig.scores, &mut copy)?;
    gate.open();
    assert_eq!(reader.download(&copy)?, expected(0));
    Ok(())
}

fn one_accelerator_feeds_the_other() -> Outcome {
    let (mut first, mut second) = (Rig::new()?, Rig::with(1, network::loadable())?);
    let [image, _, scores, best] = second.tensors()?;
    let bias = second.module.register(&mut first.scores)?;
    let later = second.module.task(&[&image, &bias], &[&scores, &best])?;
    first.task()?.submit(&first.stream)?;
    later.submit(&second.stream)?;
    let twice = network::scores(&network::image(0), &expected(0));
    assert_eq!(second.stream.download(&second.scores)?, twice);
    Ok(())
}

fn threads_share_a_module() -> Outcome {
    let module = Rig::new()?.module;
    let threads = [0, 10, 20, 30].map(|first| {
        let module = module.clone();
        std::thread::spawn(move || -> cudla::Result<()> {
            let mut rig = Rig {
                module,
                ..Rig::new()?
            };
            for seed in first..first + 10 {
                rig.stream.copy(&network::image(seed)[..], &mut rig.image)?;
                rig.task()?.submit(&rig.stream)?;
                assert_eq!(rig.stream.download(&rig.scores)?, expected(seed));
            }
            Ok(())
        })
    });
    drop(module);
    for thread in threads {
        thread.join().unwrap()?;
    }
    double::assert_settles_at(0);
    Ok(())
}

fn a_profiled_task_writes_statistics() -> Outcome {
    let mut rig = Rig::new()?;
    let [described] = &rig.module.statistics()?[..] else {
        panic!("the double has one tensor of statistics");
    };
    assert_eq!(described.name(), "s".repeat(81));
    assert_eq!(described.data_format(), DataFormat::Other(201));
    assert_eq!(described.data_type(), DataType::Other(202));
    assert_eq!(described.category(), Category::Other(203));
    assert_eq!(described.pixel_format(), PixelFormat::Other(204));
    assert_eq!(described.pixel_mapping(), PixelMapping::Other(205));

    let [image, bias, scores, best] = rig.tensors()?;
    let profiled = |statistics: &[&_]| {
        (rig.module).profiled_task(&[&image, &bias], &[&scores, &best], statistics)
    };
    let mut buffer = rig.stream.zeroed::<u32>(described.bytes() / 4)?;
    let (plain, kind) = (
        rig.module.register(&mut buffer)?,
        ErrorKind::InvalidArgument,
    );
    assert_fails(profiled(&[&plain]), kind, &["register_statistics"]);
    assert_fails(profiled(&[]), kind, &["1 statistics"]);
    drop(plain);
    profiled(&[&rig.module.register_statistics(&mut buffer)?])?.submit(&rig.stream)?;
    let zeros = expected(0).iter().filter(|&&score| score == 0).count();
    assert_ne!(zeros, 0);
    assert_eq!(rig.gpu.stream()?.download(&buffer)?[0], zeros as u32);
    Ok(())
}

fn a_task_past_its_timeout_is_the_last_error() -> Outcome {
    let mut rig = Rig::with(0, network::loadable_taking(20))?;
    let task = rig.task()?;
    let run_within = |microseconds| {
        let engine = rig.module.engine();
        engine.set_task_timeout(Duration::from_micros(microseconds))?;
        task.submit(&rig.stream)?;
        rig.stream.synchronize()?;
        engine.last_error()
    };
    run_within(19_001)?;
    let late = run_within(19_000);
    let code = cudlaStatus::cudlaErrorDlaErrEngineTimeout.0.into();
    assert_eq!(late.as_ref().unwrap_err().vendor_code(), Some(code));
    assert_fails(late, ErrorKind::TaskFailed, &["last_error", "Timeout"]);

    let spare = rig.module.register(rig.stream.zeroed::<u8>(32)?);
    assert_fails(spare, ErrorKind::TaskFailed, &["register", "Timeout"]);

    // Unregistering also reports the task's failure, so the crate cannot know that it worked.
    let (gpu, address) = (rig.gpu.clone(), rig.image.address());
    let stream = rig.stream.clone();
    drop((rig, task));
    double::assert_settles_at(0);
    assert_ne!(stream.zeroed::<i8>(64)?.address(), address);
    gpu.trim()?;
    assert_ne!(gpu.memory_stats()?.used_bytes, 0);
    Ok(())
}

fn a_failed_task_that_loses_the_gpu_is_still_explained() -> Outcome {
    let cuda = gpu_rt::backend::get(gpu_rt::BackendKind::Cuda)?;
    // SAFETY: the library is loaded already.
    let cuda = unsafe { libloading::Library::new(cuda.library_path().unwrap())? };
    // SAFETY: the signature matches the definition in the CUDA double.
    let Ok(fail_waits) = (unsafe { cuda.get::<extern "C" fn()>(b"cudaDoubleFailWaits") }) else {
        print!("{}it needs the double of CUDA", crate::SKIPPED);
        return Ok(());
    };
    let mut rig = Rig::with(0, network::loadable_taking(20))?;
    let task = rig.task()?;
    let engine = rig.module.engine();
    engine.set_task_timeout(Duration::from_millis(1))?;
    task.submit(&rig.stream)?;
    fail_waits();
    let lost = rig.stream.synchronize().unwrap_err();
    assert_eq!(lost.kind(), gpu_rt::ErrorKind::DeviceLost, "{lost}");
    assert_fails(engine.last_error(), ErrorKind::TaskFailed, &["Timeout"]);
    assert_fails(
        task.submit(&rig.stream),
        ErrorKind::Gpu,
        &["ExternalDevice"],
    );
    Ok(())
}

fn a_failed_tasks_outputs_cannot_be_read_whatever_runs_next() -> Outcome {
    let mut rig = Rig::with(0, network::loadable_taking(20))?;
    let (task, stream) = (rig.task()?, rig.stream.clone());
    let mut first = stream.zeroed(rig.scores.len())?;
    stream.callback(|| std::thread::sleep(Duration::from_millis(200)))?;
    for milliseconds in [19, 20] {
        (rig.module.engine()).set_task_timeout(Duration::from_millis(milliseconds))?;
        task.submit(&stream)?;
        if milliseconds == 19 {
            stream.copy(&rig.scores, &mut first)?;
        }
    }
    let error = stream.download(&first).unwrap_err().to_string();
    assert!(
        error.contains("work that failed") && error.contains("Timeout"),
        "{error}"
    );
    stream.download(&rig.scores)?;
    Ok(rig.module.engine().last_error()?)
}
