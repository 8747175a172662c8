//! Tests loops, branches and timed events in graphs.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use gpu_rt::{
    BackendKind, CaptureStatus, Feature, GraphUpdate, Kernel, Launch, MemoryMut, Result, Stream,
};

use crate::failed_work::{assert_spoiled, spoil};
use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_capture_error, assert_invalid, stepped};

cases! {
    a_decode_loop_stops_at_its_end_token,
    nested_loops_and_branches_match_rust,
    a_body_is_ordered_with_every_stream_of_the_capture,
    a_loop_keeps_buffers_from_before_it,
    such_a_graph_can_be_a_child_and_be_changed,
    work_that_cuda_refuses_in_a_body_still_runs,
    a_bad_body_fails_the_capture,
    a_failure_passes_through_a_body,
    events_time_pieces_of_each_replay,
    ; alone:
    on_cuda_a_loop_does_not_wait_for_the_host,
}

/// The kernel `*counter += add`.
struct Add(Kernel<(*mut u32, u32)>);

impl Add {
    fn of(f: &Fixture) -> Result<Self> {
        let source = "__global__ void k(unsigned *counter, unsigned add) { *counter += add; }";
        f.kernel(source, "k").map(Self)
    }

    fn run(&self, s: &Stream, counter: impl MemoryMut<Element = u32>, add: i32) -> Result<()> {
        // SAFETY: the cases pass at least one element.
        unsafe { s.launch(&self.0, Launch::new(1, 1), (counter, add as u32)) }
    }
}

fn a_decode_loop_stops_at_its_end_token(f: &Fixture) -> Outcome {
    // The tokens are a Collatz sequence, and the end token is 1. `tokens[0]` counts them.
    let source = "__global__ void k(unsigned *tokens, unsigned *goes_on) {
        cudaGridDependencySynchronize();
        unsigned last = tokens[tokens[0]], next = last % 2 ? 3 * last + 1 : last / 2;
        tokens[++tokens[0]] = next;
        *goes_on = next != 1;
    }";
    let decode = f.kernel::<(*mut u32, *mut u32)>(source, "k")?;
    let (mut tokens, mut flag) = (f.stream.zeroed::<u32>(200)?, f.stream.zeroed(1)?);
    let graph = f.stream.capture(|s| {
        s.fill(&mut flag, 1)?;
        // SAFETY: each sequence below has fewer than 200 tokens.
        s.repeat_while(&mut flag, |s, flag| unsafe {
            s.launch(
                &decode,
                Launch::new(1, 1).programmatic(),
                (&mut tokens, flag),
            )
        })
    })?;
    for (first, count) in [(6, 9), (27, 112), (2, 2)] {
        f.stream.copy(&[1, first], tokens.slice_mut(..2)?)?;
        f.stream.replay(&graph)?;
        let found = f.stream.download(&tokens)?;
        assert_eq!((found[0], found[count]), (count as u32, 1));
    }
    Ok(())
}

fn nested_loops_and_branches_match_rust(f: &Fixture) -> Outcome {
    let (step, add) = (f.step()?, Add::of(f)?);
    let (mut outer, mut x) = (f.stream.zeroed::<u32>(1)?, f.stream.zeroed::<u32>(1)?);
    let work = |s: &Stream, outer: &mut gpu_rt::Buffer<u32>, x: &mut gpu_rt::Buffer<u32>| {
        s.repeat_while(outer, |s, mut outer| {
            add.run(s, &mut outer, -1)?;
            let mut inner = s.clone_buffer(outer.view())?;
            s.run_if(&inner, |s| step.in_place(s, x.view_mut(), 1))?;
            s.run_unless(&inner, |s| step.in_place(s, x.view_mut(), 2))?;
            s.run_if(&inner, |_| Ok(()))?;
            s.repeat_while(&mut inner, |s, inner| {
                step.in_place(s, x.view_mut(), 3)?;
                add.run(s, inner, -1)
            })
        })?;
        step.in_place(s, x.view_mut(), 4)
    };
    let graph = f.stream.capture(|s| work(s, &mut outer, &mut x))?;
    f.stream.upload_graph(&graph)?;
    for (rounds, is_replayed) in [(0, true), (1, true), (4, true), (0, false), (4, false)] {
        f.stream.fill(&mut outer, rounds)?;
        f.stream.fill(&mut x, 1)?;
        match is_replayed {
            true => f.stream.replay(&graph)?,
            false => work(&f.stream, &mut outer, &mut x)?,
        }
        let round =
            |left: u32| [vec![if left > 0 { 1 } else { 2 }], vec![3; left as usize]].concat();
        let adds = (0..rounds).rev().flat_map(round).chain([4]);
        assert_eq!(
            f.stream.download(&x)?,
            adds.fold(vec![1], |x, add| stepped(&x, add))
        );
    }
    Ok(())
}

fn a_body_is_ordered_with_every_stream_of_the_capture(f: &Fixture) -> Outcome {
    let (step, add, other) = (f.step()?, Add::of(f)?, f.device.stream()?);
    let (mut x, mut y) = (f.stream.zeroed::<u32>(1)?, f.stream.zeroed::<u32>(1)?);
    let mut flag = f.device.zeroed_pinned::<u32>(1)?;
    let graph = f.stream.capture(|s| {
        s.include_in_capture(&other)?;
        s.fill(&mut flag, 2)?;
        step.in_place(&other, y.view_mut(), 1)?;
        s.repeat_while(&mut flag, |s, flag| {
            step.in_place(&other, y.view_mut(), 2)?;
            s.node(&[], |s| step.in_place(s, x.view_mut(), 3))?;
            add.run(s, flag, -1)
        })?;
        s.node(&[], |s| step.in_place(s, x.view_mut(), 4))?;
        step.in_place(&other, y.view_mut(), 5)
    })?;
    other.replay(&graph)?;
    let after = |adds: &[u32]| adds.iter().fold(vec![0], |x, &add| stepped(&x, add));
    assert_eq!(f.stream.download(&x)?, after(&[3, 3, 4]));
    assert_eq!(f.stream.download(&y)?, after(&[1, 2, 2, 5]));
    assert_eq!(*flag.read()?, [0]);
    Ok(())
}

/// A buffer that is dropped in the body is still needed by the body's next round.
fn a_loop_keeps_buffers_from_before_it(f: &Fixture) -> Outcome {
    let (add, scratch, mut out) = (Add::of(f)?, f.device.scratch()?, f.stream.zeroed::<u32>(1)?);
    for uses_scratch in [false, true] {
        let graph = f.stream.capture(|s| {
            if uses_scratch {
                s.use_scratch(&scratch)?;
            }
            let mut earlier = Some(s.upload(&[7_u32])?);
            s.repeat_while(&mut s.upload(&[2])?, |s, flag| {
                s.copy(earlier.take().unwrap(), &mut out)?;
                drop(s.upload(&[9_u32])?);
                add.run(s, flag, -1)
            })
        })?;
        f.stream.fill(&mut out, 0)?;
        f.stream.replay(&graph)?;
        assert_eq!(f.stream.download(&out)?, [7]);
    }
    Ok(())
}

fn such_a_graph_can_be_a_child_and_be_changed(f: &Fixture) -> Outcome {
    let (add, mut total) = (Add::of(f)?, f.stream.zeroed::<u32>(1)?);
    let (mut child, node) = f.stream.capture_returning(|s| {
        let mut node = None;
        add.run(s, &mut total, 1000)?;
        s.repeat_while(&mut s.upload(&[3])?, |s, flag| {
            add.run(s, &mut total, 1)?;
            node = Some(s.last_node()?);
            add.run(s, flag, -1)
        })
        .map(|()| node.unwrap())
    })?;
    let parent = f.stream.capture(|s| {
        s.repeat_while(&mut s.upload(&[2])?, |s, flag| {
            s.replay(&child).and_then(|()| add.run(s, flag, -1))
        })?;
        s.replay(&child)
    })?;
    f.stream.replay(&child)?;
    // SAFETY: the kernel touches one element.
    unsafe { child.set_launch(node, &add.0, Launch::new(1, 1), (&mut total, 10), &[])? };
    f.stream.replay(&child)?;
    assert_eq!(f.stream.download(&total)?, [1003 + 1030]);
    let update = f.stream.recapture(&mut child, |s| s.fill(&mut total, 5))?;
    assert_eq!(update, GraphUpdate::Rebuilt);
    f.stream.replay(&child)?;
    drop(child);
    f.stream.replay(&parent)?;
    drop(parent);
    assert_eq!(f.stream.download(&total)?, [5 + 3 * 1003]);
    Ok(())
}

fn work_that_cuda_refuses_in_a_body_still_runs(f: &Fixture) -> Outcome {
    let (add, event) = (Add::of(f)?, f.device.event()?);
    let mut total = f.stream.zeroed::<u32>(1)?;
    let has_arrays = f.device.supports(Feature::Textures);
    let mut array = has_arrays
        .then(|| f.stream.zeroed_array::<u32>(1))
        .transpose()?;
    for has_event in [false, true] {
        let graph = f.stream.capture(|s| {
            s.repeat_while(&mut s.upload(&[3])?, |s, flag| {
                add.run(s, &mut total, 1)?;
                match &mut array {
                    Some(array) if !has_event => s.copy(&total, array)?,
                    _ => s.record(&event)?,
                }
                add.run(s, flag, -1)
            })
        })?;
        assert!(graph.needs_host()?);
        f.stream.replay(&graph)?;
    }
    event.synchronize()?;
    assert_eq!(f.stream.download(&total)?, [6]);
    array
        .iter()
        .for_each(|array| assert_eq!(f.stream.download(array).unwrap(), [3]));
    Ok(())
}

fn a_bad_body_fails_the_capture(f: &Fixture) -> Outcome {
    let (flag, two) = (f.stream.upload(&[1])?, f.stream.upload(&[1, 1])?);
    assert_invalid(f.stream.run_if(&two, |_| Ok(())), &["one element", "has 2"]);
    assert_invalid(f.stream.run_if(two.slice(..0)?, |_| Ok(())), &["has 0"]);
    let mut kept = None;
    type Body<'a> = &'a mut dyn FnMut(&Stream) -> Result<()>;
    let bodies: [(Body<'_>, &str); 4] = [
        (
            &mut |s| s.callback(|| ()),
            "a callback cannot be in the body",
        ),
        (&mut |s| s.synchronize(), "waiting for the stream"),
        (&mut |_| resume_unwind(Box::new(())), "panicked"),
        (
            &mut |s| {
                kept = Some(s.zeroed::<u32>(2)?.into_split_at(1)?.1);
                Ok(())
            },
            "must be dropped there",
        ),
    ];
    for (body, cause) in bodies {
        let captured = f.stream.capture(|s| {
            let result = catch_unwind(AssertUnwindSafe(|| {
                s.run_if(&flag, |s| s.run_if(&flag, body))
            }));
            assert!(!matches!(result, Ok(Ok(()))));
            assert_eq!(s.capture_status()?, CaptureStatus::Invalidated);
            Ok(())
        });
        assert_capture_error(captured, &["invalidated", cause]);
    }
    assert_eq!(f.stream.download(kept.unwrap())?, [0]);
    Ok(())
}

fn a_failure_passes_through_a_body(f: &Fixture) -> Outcome {
    let add = Add::of(f)?;
    let (mut bad, zero) = (f.device.zeroed_pinned::<u32>(1)?, f.stream.upload(&[0])?);
    let [mut first, mut second, mut third, mut beside] =
        [(); 4].map(|()| f.stream.zeroed::<u32>(1).unwrap());
    let graph = f.stream.capture(|s| {
        // The failure reaches `second` only in the second round.
        s.repeat_while(&mut s.upload(&[2])?, |s, flag| {
            s.copy(&first, &mut second)?;
            s.copy(&bad, &mut first)?;
            add.run(s, flag, -1)
        })?;
        s.run_if(&zero, |s| {
            s.fill(&mut first, 1).and_then(|()| s.fill(&mut beside, 5))
        })?;
        let earlier = s.clone_buffer(&bad)?;
        s.run_unless(&zero, |s| {
            s.copy(earlier, &mut third)?;
            s.zeroed::<u32>(1).map(drop)
        })?;
        add.run(s, &mut beside, 1)
    })?;
    spoil(&f.stream, &mut bad)?;
    f.stream.replay(&graph)?;
    assert_spoiled(f.stream.download(&first));
    assert_spoiled(f.stream.download(&second));
    assert_spoiled(f.stream.download(&third));
    assert_eq!(f.stream.download(&beside)?, [1]);
    Ok(())
}

fn events_time_pieces_of_each_replay(f: &Fixture) -> Outcome {
    let nap = std::time::Duration::from_millis(20);
    let [start, middle, end] = [(); 3].map(|()| f.device.event().unwrap());
    let (other, mut x) = (f.device.stream()?, f.stream.zeroed::<u32>(1)?);
    let graph = f.stream.capture(|s| {
        s.record(&start)?;
        s.callback(move || std::thread::sleep(nap))?;
        s.record(&middle)?;
        assert_capture_error(other.record(&middle), &["not in that capture"]);
        other.wait_event(&middle)?;
        other.fill(&mut x, 7)?;
        other.callback(move || std::thread::sleep(2 * nap))?;
        s.record(&end)
    })?;
    assert!(!graph.needs_host()?);
    assert_invalid(end.elapsed_since(&start), &["have been recorded"]);
    assert_eq!(f.stream.download(&x)?, [0]);
    for _ in 0..2 {
        let before = f.stream.record_event()?;
        f.stream.replay(&graph)?;
        pollster::block_on(&end)?;
        start.elapsed_since(&before)?;
        // The device's clock is not the host's, so allow it to be slower.
        assert!(middle.elapsed_since(&start)? > nap / 2);
        assert!(end.elapsed_since(&middle)? > nap);
    }
    drop((start, middle, end));
    f.stream.replay(&graph)?;
    drop(graph);
    assert_eq!(f.stream.download(&x)?, [7]);
    Ok(())
}

fn on_cuda_a_loop_does_not_wait_for_the_host(f: &Fixture) -> Outcome {
    f.need_backend(BackendKind::Cuda, "only CUDA has conditional nodes")?;
    let (add, mut total) = (Add::of(f)?, f.stream.zeroed::<u32>(1)?);
    let (start, end) = (f.device.event()?, f.device.event()?);
    let graph = f.stream.capture(|s| {
        s.record(&start)?;
        s.repeat_while(&mut s.upload(&[5])?, |s, flag| {
            s.run_if(flag.view(), |s| add.run(s, &mut total, 2))?;
            add.run(s, flag, -1)
        })?;
        s.record(&end)
    })?;
    assert!(!graph.needs_host()?);
    let gate = f.gate(&f.stream)?;
    (0..2).try_for_each(|_| f.stream.replay(&graph))?;
    assert!(!end.is_complete()?);
    drop(graph);
    gate.open();
    end.elapsed_since(&start)?;
    assert_eq!(f.stream.download(&total)?, [20]);
    Ok(())
}
