//! Tests the structure of captured graphs: branches, edges, explicit nodes and child graphs.

use std::collections::BTreeSet;
use std::ops::Range;

use gpu_rt::ErrorKind::WrongDevice;
use gpu_rt::{Access, Buffer, CaptureStatus, Graph, Launch, Result, Stream, View};

use crate::harness::{Outcome, cases, skip};
use crate::heap_counter::bytes_taken_by;
use crate::support::{Fixture, MIB, assert_capture_error, assert_fails, random, stepped};

cases! {
    streams_become_branches_that_meet_at_shared_memory,
    events_fork_and_join_a_capture,
    nodes_follow_their_edges_and_their_memory,
    random_graphs_do_what_their_calls_would,
    a_child_is_a_copy_and_is_ordered_by_its_memory,
    an_uploaded_graph_has_not_run,
    the_status_is_this_threads,
    a_capture_that_foreign_work_invalidates_fails_cleanly,
    things_from_another_capture_are_refused,
    a_capture_stays_on_one_device,
    many_slices_of_one_buffer_stay_ordered,
    children_and_wide_forks_keep_their_edges,
    edges_and_refused_updates_are_exactly_the_conflicts,
    a_graphs_memory_is_in_step_with_its_size,
    ; alone:
    a_stream_that_is_dropped_in_a_capture_is_not_handed_out_again,
}

fn edges(graph: &Graph) -> Vec<(usize, usize)> {
    let edge = |line: &str| {
        let (from, to) = line.trim().strip_suffix(';')?.split_once(" -> ")?;
        from.parse().ok().zip(to.parse().ok())
    };
    graph.to_dot().lines().filter_map(edge).collect()
}

fn streams_become_branches_that_meet_at_shared_memory(f: &Fixture) -> Outcome {
    let (step, side) = (f.step()?, f.device.stream()?);
    let [mut x, mut left, mut right] = [(); 3].map(|()| f.stream.zeroed(3).unwrap());
    let graph = f.stream.capture(|s| {
        s.include_in_capture(&side)?;
        s.fill(&mut x, 1)?;
        step.run(s, &x, &mut left, 1, 3)?;
        step.run(&side, &x, &mut right, 2, 3)?;
        s.copy(&left, &mut x)
    })?;
    let expected = "digraph {\n  0 [label=\"fill\"];\n  1 [label=\"step\"];\n  0 -> 1;\n  2 [label=\"step\"];\n  0 -> 2;\n  \
        3 [label=\"copy\"];\n  1 -> 3;\n  2 -> 3;\n}\n";
    assert_eq!((graph.to_dot(), graph.step_count()), (expected.into(), 4));
    assert_eq!(side.download(&right)?, [0; 3]);
    side.replay(&graph)?;
    assert_eq!(
        (f.stream.download(&x)?, f.stream.download(&right)?),
        (vec![4; 3], vec![5; 3])
    );
    Ok(())
}

fn events_fork_and_join_a_capture(f: &Fixture) -> Outcome {
    let (side, (sender, order)) = (f.device.stream()?, std::sync::mpsc::channel());
    let note = |stream: &gpu_rt::Stream, number| {
        let sender = sender.clone();
        stream.callback(move || sender.send(number).unwrap())
    };
    let graph = f.stream.capture(|s| {
        note(s, 0)?;
        side.wait_event(&s.record_event()?)?;
        note(&side, 1)?;
        note(s, 1)?;
        s.wait_event(&side.record_event()?)?;
        note(s, 2)
    })?;
    assert_eq!(edges(&graph), [(0, 1), (0, 2), (1, 3), (2, 3)]);
    side.synchronize()?;
    f.stream.replay(&graph)?;
    f.stream.synchronize()?;
    assert_eq!(order.try_iter().collect::<Vec<_>>(), [0, 1, 1, 2]);
    Ok(())
}

fn nodes_follow_their_edges_and_their_memory(f: &Fixture) -> Outcome {
    let (step, mut x, mut y) = (f.step()?, f.stream.zeroed(4)?, f.stream.zeroed(1)?);
    let graph = f.stream.capture(|s| {
        let left = s.node(&[], |s| s.fill(x.slice_mut(..2)?, 1))?;
        let right = s.node(&[], |s| s.fill(x.slice_mut(2..)?, 2))?;
        let both = s.node(&[left, right, left], |_| Ok(()))?;
        s.node(&[both], |s| s.fill(&mut y, 3))?;
        s.node(&[], |s| {
            step.in_place(s, x.slice_mut(1..2)?, 1)?;
            step.in_place(s, x.slice_mut(..1)?, 2)
        })?;
        step.in_place(s, x.slice_mut(3..)?, 0)
    })?;
    assert_eq!(
        edges(&graph),
        [(0, 2), (1, 2), (0, 3), (3, 4), (2, 5), (4, 5)]
    );
    f.stream.replay(&graph)?;
    assert_eq!(
        (f.stream.download(&x)?, f.stream.download(&y)?),
        (vec![5, 4, 2, 6], vec![3])
    );
    Ok(())
}

fn random_graphs_do_what_their_calls_would(f: &Fixture) -> Outcome {
    const LEN: usize = 40_000;
    let (step, lanes) = (
        f.step()?,
        [f.stream.clone(), f.device.stream()?, f.device.stream()?],
    );
    for seed in 0..10 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let mut expected: Vec<Vec<u32>> = (0..4).map(|seed| random(LEN, seed)).collect();
        let mut buffers: Vec<_> = expected
            .iter()
            .map(|values| f.stream.upload(values).unwrap())
            .collect();
        let graph = f.stream.capture(|s| {
            lanes
                .iter()
                .try_for_each(|lane| s.include_in_capture(lane))?;
            for add in 0..40 {
                let (source, len) = (dice.usize(..4), dice.usize(..LEN / 2));
                let target = (source + dice.usize(1..4)) % 4;
                let [read, written] = [(); 2]
                    .map(|()| dice.usize(..LEN - len))
                    .map(|start| start..start + len);
                let values = stepped(&expected[source][read.clone()], add);
                expected[target][written.clone()].copy_from_slice(&values);

                let [from, to] = buffers.get_disjoint_mut([source, target]).unwrap();
                let (from, to, has_temporary) =
                    (from.slice(read)?, to.slice_mut(written)?, dice.bool());
                let work = |s: &gpu_rt::Stream| match has_temporary {
                    false => step.run(s, from, to, add, len),
                    true => {
                        let mut temporary = s.zeroed(len)?;
                        step.run(s, from, &mut temporary, add, len)?;
                        s.copy(&temporary, to)
                    }
                };
                match lanes.get(dice.usize(..5)) {
                    Some(lane) => work(lane)?,
                    None => drop(s.node(&[], work)?),
                }
            }
            Ok(())
        })?;
        f.stream.replay(&graph)?;
        for (buffer, expected) in buffers.iter().zip(&expected) {
            assert!(f.stream.download(buffer)? == *expected, "seed {seed}");
        }
    }
    Ok(())
}

fn a_child_is_a_copy_and_is_ordered_by_its_memory(f: &Fixture) -> Outcome {
    let (step, mut x) = (f.step()?, f.stream.zeroed(3)?);
    let empty = f.stream.capture(|_| Ok(()))?;
    let mut child = f.stream.capture(|s| {
        let scratch = s.upload(&[10; 3])?;
        step.in_place(s, x.view_mut(), 1)?;
        s.copy(scratch.slice(..1)?, x.slice_mut(..1)?)
    })?;
    let parent = f.stream.capture(|s| {
        s.node(&[], |s| s.fill(&mut x, 2))?;
        s.node(&[], |s| s.replay(&child))?;
        s.node(&[], |s| s.replay(&child))?;
        s.replay(&empty)?;
        step.in_place(s, x.view_mut(), 0)
    })?;
    assert_eq!(edges(&parent), [(0, 1), (1, 2), (2, 3), (3, 4)]);
    assert!(parent.to_dot().contains("1 [label=\"graph of 3 steps\"]"));
    f.stream.recapture(&mut child, |s| s.fill(&mut x, 0))?;
    drop((child, step));
    f.device.trim()?;
    let _bystander = f.stream.upload(&[99_u32; 3])?;
    f.stream.replay(&parent)?;
    assert_eq!(f.stream.download(&x)?, [30, 66, 66]);
    Ok(())
}

fn an_uploaded_graph_has_not_run(f: &Fixture) -> Outcome {
    let (step, mut x) = (f.step()?, f.stream.upload(&[1])?);
    let graph = f.stream.capture(|s| step.in_place(s, x.view_mut(), 1))?;
    f.stream.upload_graph(&graph)?;
    assert_eq!(f.stream.download(&x)?, [1]);
    f.device.stream()?.replay(&graph)?;
    assert_eq!(f.stream.download(&x)?, [4]);
    assert_capture_error(
        f.stream.capture(|s| s.upload_graph(&graph)),
        &["uploading a graph"],
    );
    Ok(())
}

fn the_status_is_this_threads(f: &Fixture) -> Outcome {
    let side = f.device.stream()?;
    let statuses = || [&f.stream, &side].map(|stream| stream.capture_status().unwrap());
    f.stream.capture(|s| {
        assert_eq!(statuses(), [CaptureStatus::Active, CaptureStatus::None]);
        s.include_in_capture(&side)?;
        assert_eq!(statuses(), [CaptureStatus::Active; 2]);
        assert_eq!(
            std::thread::scope(|scope| scope.spawn(statuses).join().unwrap()),
            [CaptureStatus::None; 2]
        );
        Ok(())
    })?;
    assert_eq!(statuses(), [CaptureStatus::None; 2]);
    Ok(())
}

fn a_capture_that_foreign_work_invalidates_fails_cleanly(f: &Fixture) -> Outcome {
    let Some((major, _)) = f.device.runtime_version() else {
        return skip("it calls the vendor's runtime");
    };
    // SAFETY: the stream is live, and the call is refused.
    let is_wait_refused = |stream: *mut std::ffi::c_void| unsafe {
        use {
            cuda_runtime_sys::driver::Driver,
            hip_runtime_sys::{v6, v7},
        };
        match major {
            6 => v6::Runtime::load().map(|hip| hip.hipStreamSynchronize(stream.cast()).is_err()),
            7 => v7::Runtime::load().map(|hip| hip.hipStreamSynchronize(stream.cast()).is_err()),
            _ => Driver::load().map(|cuda| cuda.cuStreamSynchronize(stream.cast()).is_err()),
        }
    };
    let mut x = f.stream.zeroed(1)?;
    let failed = f.stream.capture(|s| {
        // SAFETY: the closure queues no work.
        assert!(unsafe { s.foreign(&[], |raw, _| is_wait_refused(raw.as_raw()))? }.unwrap());
        assert_eq!(s.capture_status()?, CaptureStatus::Invalidated);
        assert_capture_error(s.fill(&mut x, 1_u8), &["invalidated"]);
        Ok(())
    });
    assert_capture_error(failed, &[]);
    f.stream.replay(&f.stream.capture(|s| s.fill(&mut x, 2))?)?;
    assert_eq!(f.stream.download(&x)?, [2]);
    Ok(())
}

fn things_from_another_capture_are_refused(f: &Fixture) -> Outcome {
    let side = f.device.stream()?;
    let (_, (node, event)) = f
        .stream
        .capture_returning(|s| Ok::<_, gpu_rt::Error>((s.last_node()?, s.record_event()?)))?;
    assert_capture_error(f.stream.node(&[], |_| Ok(())), &["not capturing"]);
    assert_capture_error(f.stream.include_in_capture(&side), &["not capturing"]);
    assert_capture_error(f.stream.wait_event(&event), &["recorded in a capture"]);
    assert_capture_error(event.synchronize(), &["recorded in a capture"]);
    f.stream.capture(|s| {
        assert_capture_error(
            s.node(&[node], |_| Ok(())),
            &["Stream::node", "another capture"],
        );
        side.capture(|side| {
            assert_capture_error(s.include_in_capture(side), &["another capture"]);
            assert_capture_error(side.wait_event(&s.record_event()?), &["another capture"]);
            Ok(())
        })
        .map(drop)
    })?;
    Ok(())
}

fn a_capture_stays_on_one_device(f: &Fixture) -> Outcome {
    let peer = f.peer()?;
    assert_fails(
        f.stream.capture(|s| s.include_in_capture(&peer.stream)),
        WrongDevice,
        &["capture"],
    );
    Ok(())
}

fn many_slices_of_one_buffer_stay_ordered(f: &Fixture) -> Outcome {
    let (side, mut x, mut y) = (
        f.device.stream()?,
        f.stream.zeroed(300)?,
        f.stream.zeroed(300)?,
    );
    let graph = f.stream.capture(|s| {
        s.include_in_capture(&side)?;
        (0..300).try_for_each(|i| s.fill(x.slice_mut(i..=i)?, i))?;
        (0..300).try_for_each(|i| side.copy(x.slice(i..=i)?, y.slice_mut(i..=i)?))?;
        s.node(&[], |s| s.fill(x.slice_mut(5..6)?, 0)).map(drop)
    })?;
    f.stream.replay(&graph)?;
    assert!(f.stream.download(&y)?.into_iter().eq(0..300));
    assert_eq!(f.stream.download(x.slice(4..7)?)?, [4, 0, 6]);
    Ok(())
}

fn a_stream_that_is_dropped_in_a_capture_is_not_handed_out_again(f: &Fixture) -> Outcome {
    f.stream.capture(|s| {
        s.include_in_capture(&f.device.stream()?)?;
        assert_eq!(f.device.stream()?.capture_status()?, CaptureStatus::None);
        Ok(())
    })?;
    Ok(())
}

fn children_and_wide_forks_keep_their_edges(f: &Fixture) -> Outcome {
    let (step, mut x, mut y) = (f.step()?, f.stream.zeroed(MIB)?, f.stream.zeroed(6)?);
    let child = f.stream.capture(|s| step.in_place(s, x.view_mut(), 1))?;
    let mut other = f.stream.zeroed::<u32>(1)?;
    let graph = f.stream.capture(|s| {
        s.node(&[], |s| s.fill(&mut other, 1))?;
        s.node(&[], |s| s.replay(&child))?;
        for i in 0..6 {
            s.node(&[], |s| {
                step.run(s, x.slice(MIB - 1..)?, y.slice_mut(i..=i)?, 0, 1)
            })?;
        }
        Ok(())
    })?;
    for expected in [3, 12, 39] {
        f.stream.replay(&graph)?;
        assert_eq!(f.stream.download(&y)?, [expected; 6]);
    }
    Ok(())
}

/// The ranges of one buffer that a step reads and writes.
type Ranges = [Range<usize>; 2];

fn conflict([read, written]: &Ranges, [other_read, other_written]: &Ranges) -> bool {
    let overlap = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
    overlap(written, other_written) || overlap(written, other_read) || overlap(read, other_written)
}

fn accesses<'a>([read, written]: &'a [View<'a, u32>; 2]) -> [Access<'a>; 2] {
    [Access::read(read), Access::write(written)]
}

fn edges_and_refused_updates_are_exactly_the_conflicts(f: &Fixture) -> Outcome {
    const LEN: usize = 4000;
    const STEPS: usize = 150;
    let (step, x) = (f.step()?, f.stream.zeroed::<u32>(LEN)?);
    let (shape, mut dice) = (Launch::new(1, 1), fastrand::Rng::with_seed(1));
    let arguments = (std::ptr::null::<u32>(), std::ptr::null_mut::<u32>(), 0, 0);
    let mut draw = || -> Ranges {
        [(); 2].map(|()| {
            let scale = dice.u32(..5);
            let len = dice.usize(1..=1 << scale);
            let start = dice.usize(..=LEN - len);
            start..start + len
        })
    };
    let views = |ranges: &Ranges| ranges.clone().map(|range| x.slice(range).unwrap());
    let mut steps: Vec<Ranges> = (0..STEPS).map(|_| draw()).collect();
    let (mut graph, nodes) = f.stream.capture_returning(|s| {
        // SAFETY: the graph never runs.
        let launch = |s: &Stream, ranges: &Ranges| unsafe {
            s.launch_declaring(&step.0, shape, arguments, &accesses(&views(ranges)))
        };
        let node = |ranges: &Ranges| s.node(&[], |s| launch(s, ranges));
        steps.iter().map(node).collect::<Result<Vec<_>>>()
    })?;

    let (mut ancestors, mut expected) = (vec![BTreeSet::new(); STEPS], BTreeSet::new());
    for later in 0..STEPS {
        for earlier in (0..later).rev() {
            if conflict(&steps[earlier], &steps[later]) && ancestors[later].insert(earlier) {
                expected.insert((earlier, later));
                ancestors[later] = &ancestors[later] | &ancestors[earlier];
            }
        }
    }
    assert_eq!(BTreeSet::from_iter(edges(&graph)), expected);

    let mut refusals = 0;
    for own in (0..STEPS).cycle().take(4 * STEPS) {
        let new = draw();
        let is_parallel =
            |other| other != own && !ancestors[own.max(other)].contains(&own.min(other));
        let races = (0..STEPS).any(|other| is_parallel(other) && conflict(&new, &steps[other]));
        // SAFETY: the graph never runs.
        let result = unsafe {
            graph.set_launch(
                nodes[own],
                &step.0,
                shape,
                arguments,
                &accesses(&views(&new)),
            )
        };
        if races {
            assert_capture_error(result, &["in parallel"]);
            refusals += 1;
        } else {
            result?;
            steps[own] = new;
        }
    }
    assert!((STEPS..3 * STEPS).contains(&refusals), "{refusals}");
    Ok(())
}

fn a_graphs_memory_is_in_step_with_its_size(f: &Fixture) -> Outcome {
    type Shape = fn(&Stream, &mut Buffer<u8>) -> Result<()>;
    fn fan_out(s: &Stream, x: &mut Buffer<u8>) -> Result<()> {
        (0..x.len()).try_for_each(|i| s.node(&[], |s| s.fill(x.slice_mut(i..=i)?, 1)).map(drop))
    }
    let shapes: [(&str, Shape); 6] = [
        (
            "parallel nodes, then nodes that their memory chains",
            |s, x| {
                fan_out(s, x)?;
                (0..x.len()).try_for_each(|_| s.node(&[], |s| s.fill(&mut *x, 2)).map(drop))
            },
        ),
        ("parallel readers, then a chain of writers", |s, x| {
            let n = x.len();
            let mut y = s.zeroed(n * n)?;
            for i in 0..n {
                s.node(&[], |s| s.copy(&*x, y.slice_mut(i * n..(i + 1) * n)?))?;
            }
            (0..x.len()).try_for_each(|i| s.fill(x.slice_mut(i..=i)?, 2))
        }),
        (
            "parallel nodes, then nodes that read more and more",
            |s, x| {
                let mut y = s.zeroed(x.len())?;
                fan_out(s, x)?;
                (0..x.len()).try_for_each(|i| {
                    s.node(&[], |s| s.copy(x.slice(..=i)?, y.slice_mut(..=i)?))
                        .map(drop)
                })
            },
        ),
        ("parallel nodes, then a chain", |s, x| {
            // A fill may keep a host copy of its pattern as long as its target, which would grow
            // with the chain. So the chain is made of copies.
            let y = s.zeroed(x.len())?;
            fan_out(s, x)?;
            (0..x.len()).try_for_each(|_| s.copy(&y, &mut *x))
        }),
        (
            "parallel nodes, a step, and parallel nodes again",
            |s, x| {
                fan_out(s, x)?;
                s.fill(&mut *x, 2)?;
                fan_out(s, x)
            },
        ),
        ("parallel nodes, each with a step behind it", |s, x| {
            (0..x.len()).try_for_each(|i| {
                s.node(&[], |s| s.fill(x.slice_mut(i..=i)?, 1))?;
                s.fill(x.slice_mut(i..=i)?, 2)
            })
        }),
    ];
    for (name, shape) in shapes {
        let bytes_for = |len| {
            let mut x = f.stream.zeroed(len)?;
            let (bytes, graph) = bytes_taken_by(|| f.stream.capture(|s| shape(s, &mut x)));
            graph.map(|_| bytes)
        };
        // A `Vec` grows by doubling, so the two sizes differ by a power of two. The bound of 12
        // times, for 8 times the steps, leaves room for deeper trees.
        let (small, large) = (bytes_for(250)?, bytes_for(8 * 250)?);
        assert!(large <= 12 * small, "{name}: {small} bytes, then {large}");
    }
    Ok(())
}
