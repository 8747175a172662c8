//! Tests updating a graph, by recapturing it or by changing one launch.

use gpu_rt::{BackendKind, Buffer, Graph, GraphNode, GraphUpdate, Launch, Result, UntypedArgument};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, MIB, Step, assert_capture_error, assert_invalid, assert_mismatch};

cases! {
    a_recapture_is_in_place_unless_the_shape_changes,
    a_recapture_follows_a_moved_edge_and_a_changed_child,
    a_failed_recapture_leaves_the_graph_as_it_was,
    one_launch_gets_new_arguments,
    an_update_that_would_race_or_misses_a_launch_is_refused,
    a_new_kernel_may_have_larger_blocks_than_the_old,
    ; alone:
    a_queued_replay_does_the_old_work_and_later_ones_follow_the_new_memory,
    an_updated_graph_lets_go_of_its_old_memory,
}

fn set_step(
    graph: &mut Graph,
    node: GraphNode,
    step: &Step,
    from: &Buffer<u32>,
    to: &mut Buffer<u32>,
    add: u32,
) -> Result<()> {
    let len = from.len().min(to.len());
    // SAFETY: both buffers have at least `len` elements.
    unsafe {
        graph.set_launch(
            node,
            &step.0,
            Launch::over(len),
            (from, to, add, len as u32),
            &[],
        )
    }
}

fn capture_step(
    f: &Fixture,
    step: &Step,
    from: &Buffer<u32>,
    to: &mut Buffer<u32>,
) -> Result<(Graph, GraphNode)> {
    f.stream.capture_returning(|s| {
        step.run(s, from, to, 1, from.len())
            .and_then(|()| s.last_node())
    })
}

fn a_recapture_is_in_place_unless_the_shape_changes(f: &Fixture) -> Outcome {
    let step = f.step()?;
    let mut graph = f.stream.capture(|_| Ok(()))?;
    for (len, adds, expected, update) in [
        (10, &[1, 2][..], 14, GraphUpdate::Rebuilt),
        (1001, &[3, 4], 22, GraphUpdate::InPlace),
        (7, &[0, 0], 9, GraphUpdate::InPlace),
        (7, &[5], 8, GraphUpdate::Rebuilt),
    ] {
        let mut x = f.stream.upload(&vec![1; len])?;
        let update = if f.is(BackendKind::Hip) {
            GraphUpdate::Rebuilt
        } else {
            update
        };
        assert_eq!(
            f.stream.recapture(&mut graph, |s| adds
                .iter()
                .try_for_each(|&add| step.in_place(s, x.view_mut(), add)))?,
            update
        );
        f.device.trim()?;
        f.stream.replay(&graph)?;
        assert_eq!(
            (f.stream.download(&x)?, graph.step_count()),
            (vec![expected; len], adds.len())
        );
    }
    Ok(())
}

fn a_recapture_follows_a_moved_edge_and_a_changed_child(f: &Fixture) -> Outcome {
    let (step, mut graph) = (f.step()?, f.stream.capture(|_| Ok(()))?);
    for (read, expected) in [(0, 3), (1, 6)] {
        let (mut x, mut y, mut other) = (
            f.stream.zeroed(2)?,
            f.stream.zeroed(1)?,
            f.stream.zeroed(1)?,
        );
        let update = f.stream.recapture(&mut graph, |s| {
            s.node(&[], |s| s.fill(x.slice_mut(..1)?, 1))?;
            s.node(&[], |s| s.fill(x.slice_mut(1..)?, 2))?;
            s.node(&[], |s| s.copy(x.slice(..1)?, &mut other))?;
            s.node(&[], |s| step.run(s, x.slice(read..=read)?, &mut y, 0, 1))
                .map(drop)
        })?;
        f.stream.replay(&graph)?;
        assert_eq!(
            (update, f.stream.download(&y)?),
            (GraphUpdate::Rebuilt, vec![expected])
        );
    }
    for (adds, expected) in [(&[1][..], 1), (&[2], 2), (&[1, 1], 4)] {
        let mut x = f.stream.zeroed(1)?;
        let child = f.stream.capture(|s| {
            adds.iter()
                .try_for_each(|&add| step.in_place(s, x.view_mut(), add))
        })?;
        f.stream.recapture(&mut graph, |s| s.replay(&child))?;
        f.stream.replay(&graph)?;
        assert_eq!(f.stream.download(&x)?, [expected]);
    }
    Ok(())
}

fn a_failed_recapture_leaves_the_graph_as_it_was(f: &Fixture) -> Outcome {
    let (step, x, mut y) = (f.step()?, f.stream.upload(&[1])?, f.stream.zeroed(1)?);
    let (mut graph, node) = capture_step(f, &step, &x, &mut y)?;
    assert_capture_error(
        f.stream.recapture(&mut graph, |s| {
            s.fill(&mut y, 0).and_then(|()| s.synchronize())
        }),
        &["synchronize"],
    );
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&y)?, [4]);
    set_step(&mut graph, node, &step, &x, &mut y, 2)?;
    f.stream
        .recapture(&mut graph, |s| step.run(s, &x, &mut y, 3, 1))?;
    assert_capture_error(
        set_step(&mut graph, node, &step, &x, &mut y, 2),
        &["another capture"],
    );
    Ok(())
}

fn one_launch_gets_new_arguments(f: &Fixture) -> Outcome {
    let (step, mut x, mut y, mut node) = (
        f.step()?,
        f.stream.zeroed(1001)?,
        f.stream.zeroed(1001)?,
        None,
    );
    let (mut graph, saxpy) = (
        f.stream.capture(|_| Ok(()))?,
        f.module()?.untyped_kernel("saxpy")?,
    );
    // The second time, the instantiated graph has already been updated as a whole.
    for _ in 0..2 {
        f.stream.recapture(&mut graph, |s| {
            s.fill(&mut y, 0)?;
            step.run(s, &x, &mut y, 1, 5)?;
            node = Some(s.last_node()?);
            step.run(s, &y, &mut x, 0, 1001)
        })?;
        for add in 0..3 {
            set_step(
                &mut graph,
                node.unwrap(),
                &step,
                &f.stream.upload(&[2; 1000])?,
                &mut y,
                add,
            )?;
            f.device.trim()?;
            let _bystander = f.stream.upload(&[9_u32; 1000])?;
            for graph in [&graph, &f.stream.capture(|s| s.replay(&graph))?] {
                f.stream.fill(&mut x, 1)?;
                f.stream.replay(graph)?;
                assert_eq!(
                    f.stream.download(&x)?,
                    [vec![3 * (6 + add); 1000], vec![0]].concat()
                );
            }
        }
        let (ones, floats) = (f.stream.upload(&[1.0_f32; 2])?, y.cast::<f32>()?);
        let arguments = [
            2.0_f32.into(),
            UntypedArgument::buffer(&ones),
            UntypedArgument::buffer(&floats),
            2_u32.into(),
        ];
        // SAFETY: both buffers have two elements or more.
        let mut update = |arguments| unsafe {
            graph.set_launch_untyped(node.unwrap(), &saxpy, Launch::over(2), arguments, &[])
        };
        assert_mismatch(update(&arguments[1..]), &[]);
        update(&arguments)?;
        f.stream.replay(&graph)?;
        assert_eq!(f.stream.download(floats.slice(..3)?)?, [2.0, 2.0, 0.0]);
        assert!(graph.to_dot().contains("1 [label=\"saxpy\"]"));
    }
    Ok(())
}

fn an_update_that_would_race_or_misses_a_launch_is_refused(f: &Fixture) -> Outcome {
    let (step, x) = (f.step()?, f.stream.upload(&[1])?);
    let [mut left, mut right, mut filled] = [(); 3].map(|()| f.stream.zeroed(1).unwrap());
    let (mut graph, [launch, fill, nothing]) = f.stream.capture_returning(|s| {
        let launch = s.node(&[], |s| step.run(s, &x, &mut left, 1, 1))?;
        s.node(&[], |s| step.run(s, &x, &mut right, 2, 1))?;
        Ok::<_, gpu_rt::Error>([
            launch,
            s.node(&[launch], |s| s.fill(&mut filled, 7))?,
            s.node(&[launch], |_| Ok(()))?,
        ])
    })?;
    let mut update = |node, from: &_, to: &mut _| set_step(&mut graph, node, &step, from, to, 0);
    assert_capture_error(update(launch, &right, &mut left), &["`step`", "parallel"]);
    assert_capture_error(update(launch, &x, &mut right), &["parallel"]);
    for node in [fill, nothing] {
        assert_capture_error(update(node, &x, &mut left), &["not end in a launch"]);
    }
    let empty = f.stream.zeroed(0)?;
    assert_invalid(update(launch, &empty, &mut left), &["no blocks"]);
    if f.device.supports(gpu_rt::Feature::CooperativeLaunch) {
        // SAFETY: the update is refused, so the arguments are never used.
        let result = unsafe {
            graph.set_launch(
                launch,
                &step.0,
                Launch::over(1).cooperative(),
                (&x, &mut left, 0, 1),
                &[],
            )
        };
        assert_capture_error(result, &["cooperative"]);
    }
    f.stream.replay(&graph)?;
    assert_eq!(
        [f.stream.download(&left)?, f.stream.download(&right)?],
        [[4], [5]]
    );

    set_step(&mut graph, launch, &step, &filled, &mut left, 0)?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&left)?, [21]);
    Ok(())
}

fn a_queued_replay_does_the_old_work_and_later_ones_follow_the_new_memory(f: &Fixture) -> Outcome {
    let (step, other) = (f.step()?, f.device.stream()?);
    let [mut x, mut first, mut second, mut third] =
        [(); 4].map(|()| f.stream.upload(&[1]).unwrap());
    let (mut graph, node) = capture_step(f, &step, &x, &mut first)?;
    f.stream.replay(&graph)?;
    let gate = f.gate(&f.stream)?;
    step.in_place(&f.stream, x.view_mut(), 7)?;
    f.stream.replay(&graph)?;
    set_step(&mut graph, node, &step, &first, &mut second, 2)?;
    other.replay(&graph)?;
    f.stream
        .recapture(&mut graph, |s| step.run(s, &second, &mut third, 3, 1))?;
    f.stream.replay(&graph)?;
    drop((graph, x));
    gate.open();
    assert_eq!(
        [first, second, third].map(|buffer| other.download(buffer).unwrap()),
        [[31], [95], [288]]
    );
    Ok(())
}

fn an_updated_graph_lets_go_of_its_old_memory(f: &Fixture) -> Outcome {
    let (step, mut y) = (f.step()?, f.stream.zeroed(MIB)?);
    let (mut graph, node) = capture_step(f, &step, &f.stream.zeroed(MIB)?, &mut y)?;
    let before = f.device.memory_stats()?.used_bytes;
    for add in 0..10 {
        set_step(&mut graph, node, &step, &f.stream.zeroed(MIB)?, &mut y, add)?;
        f.stream.replay(&graph)?;
    }
    assert_eq!(f.device.memory_stats()?.used_bytes, before);
    f.stream.recapture(&mut graph, |s| s.fill(&mut y, 1))?;
    assert_eq!(f.device.memory_stats()?.used_bytes, before - 4 * MIB);
    Ok(())
}

fn a_new_kernel_may_have_larger_blocks_than_the_old(f: &Fixture) -> Outcome {
    let module = f.device.compile(
        "__global__ void __launch_bounds__(64) small(unsigned *x) { x[threadIdx.x] = 1; }
         __global__ void large(unsigned *x) { x[threadIdx.x] = 2; }",
    )?;
    let (kernel, mut x) = (
        |name| module.kernel::<(*mut u32,)>(name),
        f.stream.zeroed(256)?,
    );
    let (small, large) = (kernel("small")?, kernel("large")?);
    // SAFETY: there is an element for each thread.
    let graph = unsafe {
        let (mut graph, node) = f.stream.capture_returning(|s| {
            s.launch(&small, Launch::new(1, 64), (&mut x,))?;
            s.last_node()
        })?;
        graph.set_launch(node, &large, Launch::new(1, 256), (&mut x,), &[])?;
        graph
    };
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&x)?, [2; 256]);
    Ok(())
}
