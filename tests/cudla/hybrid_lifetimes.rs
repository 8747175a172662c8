//! Tests dropping, forgetting and exiting in hybrid mode.

use std::any::Any;

use crate::rig::{self, Gate, Rig, expected};
use crate::{Outcome, cases, double, network};

cases! {
    a_queued_task_keeps_its_module_and_memory,
    any_order_of_drops_releases_everything,
    a_tensor_keeps_its_buffer,
    memory_is_registered_again_while_its_release_is_pending,
    dropped_handles_do_not_count_against_the_limit,
    forgetting_and_exiting_with_work_queued_is_quiet,
}

/// The number of live objects in the mock cuDLA for one `Rig`: a device, a module and four
/// mappings.
const OBJECTS: usize = 6;

fn a_queued_task_keeps_its_module_and_memory() -> Outcome {
    let mut rig = Rig::new()?;
    let (task, other) = (rig.warm_task()?, rig.gpu.stream()?);
    let gate = Gate::new(&other)?;
    task.submit(&other)?;
    drop((task, rig.module, rig.image, rig.bias, rig.best));
    let _reusing = [rig.stream.zeroed::<i8>(64)?, rig.stream.zeroed(32)?];
    double::assert_settles_at(OBJECTS);
    gate.open();
    assert_eq!(other.download(&rig.scores)?, expected(0));
    rig.gpu.trim()?;
    assert_eq!(double::live_objects(), 0);
    Ok(())
}

fn any_order_of_drops_releases_everything() -> Outcome {
    for seed in 0..20 {
        let mut rig = Rig::new()?;
        let (task, [image, bias, scores, best]) = (rig.task()?, rig.tensors()?);
        task.submit(&rig.stream)?;
        let mut parts: [Box<dyn Any + Send>; 7] = [
            Box::new(task),
            Box::new(rig.module),
            Box::new(rig.stream),
            Box::new((image, scores)),
            Box::new((bias, best)),
            Box::new(rig.image),
            Box::new((rig.bias, rig.best)),
        ];
        fastrand::Rng::with_seed(seed).shuffle(&mut parts);
        for part in parts {
            std::thread::spawn(move || drop(part)).join().unwrap();
        }
        assert_eq!(rig.gpu.stream()?.download(&rig.scores)?, expected(0));
        drop(rig.scores);
        rig.gpu.trim()?;
        assert_eq!(double::live_objects(), 0, "with seed {seed}");
        assert_eq!(rig.gpu.memory_stats()?.reserved_bytes, 0);
    }
    Ok(())
}

fn a_tensor_keeps_its_buffer() -> Outcome {
    let mut rig = Rig::new()?;
    let task = rig.task()?;
    drop((rig.module, rig.image, rig.bias));
    let _reusing = [rig.stream.zeroed::<i8>(64)?, rig.stream.zeroed(32)?];
    rig.gpu.trim()?;
    task.submit(&rig.stream)?;
    assert_eq!(rig.stream.download(&rig.scores)?, expected(0));
    Ok(())
}

fn memory_is_registered_again_while_its_release_is_pending() -> Outcome {
    let mut rig = Rig::new()?;
    let first = rig.warm_task()?;
    let gate = Gate::new(&rig.stream)?;
    drop(first);
    let second = rig.task()?;
    gate.open();
    rig.gpu.trim()?;
    assert_eq!(double::live_objects(), OBJECTS);
    second.submit(&rig.stream)?;
    drop(second);

    // Another range has to wait for that task, and for its tensor's release.
    assert_eq!(rig.module.register(rig.image.slice_mut(32..)?)?.bytes(), 32);
    assert_eq!(rig.stream.download(&rig.scores)?, expected(0));
    Ok(())
}

fn dropped_handles_do_not_count_against_the_limit() -> Outcome {
    let mut rig = Rig::with(0, network::loadable_taking(300))?;
    rig.task()?.submit(&rig.stream)?;
    for _ in 0..40 {
        let module = rig::load(0, &rig.gpu, network::loadable())?;
        assert_eq!(module.gpu(), &rig.gpu);
    }
    Ok(())
}

fn forgetting_and_exiting_with_work_queued_is_quiet() -> Outcome {
    let (mut forgotten, mut dropped) = (Rig::new()?, Rig::new()?);
    let task = forgotten.task()?;
    task.submit(&forgotten.stream)?;
    std::mem::forget(task);
    assert_eq!(forgotten.stream.download(&forgotten.scores)?, expected(0));
    drop(forgotten);
    double::assert_settles_at(OBJECTS + 2);
    dropped.task()?.submit(&dropped.stream)?;
    Ok(())
}
