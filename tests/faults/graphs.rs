//! Fault-injection scenarios for capturing, replaying and updating graphs.

use gpu_rt::{Error, Launch};

use super::rig::{Outcome, Rig, numbers, step, stepped, twice};
use super::scenarios;

scenarios! {
    captures_and_replays,
    child_graphs_and_branches,
    abandoned_captures,
    recaptures,
    changed_launches,
    loops_events_and_scratch,
}

fn captures_and_replays(rig: &Rig) -> Outcome {
    let ([a, b], kernel, values) = (rig.streams()?, rig.kernel()?, numbers(100, 1));
    let mut result = twice!(rig, a.zeroed(100));
    let graph = twice!(
        rig,
        a.capture(|s| step(s, &kernel, s.upload(&values)?, &mut result, 100))
    );
    twice!(rig, b.upload_graph(&graph));
    twice!(rig, b.replay(&graph));
    drop((graph, kernel));
    assert_eq!(twice!(rig, a.download(&result)), stepped(&values));
    Ok(())
}

/// The capture's closure continues after an error, so a step may be half recorded.
fn child_graphs_and_branches(rig: &Rig) -> Outcome {
    let [a, b] = rig.streams()?;
    let mut pinned = twice!(rig, rig.device.pinned_from(&[1_u32, 2]));
    let mut copy = twice!(rig, a.zeroed(2));
    let child = twice!(
        rig,
        a.capture(|s| s.callback_writing(&mut pinned, |values| values[0] += 10))
    );
    let parent = twice!(
        rig,
        a.capture(|s| {
            s.include_in_capture(&b)?;
            twice!(rig, b.fill(&mut copy, 0));
            twice!(rig, s.replay(&child));
            twice!(rig, b.copy(&pinned, &mut copy));
            Ok(())
        })
    );
    twice!(rig, a.replay(&parent));
    assert_eq!(twice!(rig, b.download(&copy)), [11, 2]);
    assert_eq!(*twice!(rig, pinned.read()), [11, 2]);
    Ok(())
}

/// The closure returns `Err(None)` to abandon the capture. The buffer that it made must stay
/// usable.
fn abandoned_captures(rig: &Rig) -> Outcome {
    let (stream, mut made) = (twice!(rig, rig.device.stream()), None);
    let mut abandon = || {
        let captured = stream.capture_returning::<(), Option<Error>>(|s| {
            made = Some(s.upload(&[1_u32, 2])?);
            Err(None)
        });
        captured
            .map(drop)
            .or_else(|error| error.map_or(Ok(()), Err))
    };
    twice!(rig, abandon());
    assert_eq!(twice!(rig, stream.download(made.as_ref().unwrap())), [1, 2]);
    Ok(())
}

fn recaptures(rig: &Rig) -> Outcome {
    let stream = twice!(rig, rig.device.stream());
    let mut x = twice!(rig, stream.zeroed::<u32>(2));
    let mut graph = twice!(rig, stream.capture(|s| s.fill(x.slice_mut(..1)?, 1)));
    twice!(rig, stream.replay(&graph));
    twice!(
        rig,
        stream.recapture(&mut graph, |s| s.fill(x.slice_mut(1..)?, 2))
    );
    twice!(rig, stream.replay(&graph));
    assert_eq!(twice!(rig, stream.download(&x)), [1, 2]);
    Ok(())
}

fn changed_launches(rig: &Rig) -> Outcome {
    let (stream, kernel) = (twice!(rig, rig.device.stream()), rig.kernel()?);
    let (old, new) = (
        twice!(rig, stream.upload(&[1])),
        twice!(rig, stream.upload(&[2])),
    );
    let mut result = twice!(rig, stream.zeroed(1));
    let (mut graph, node) = twice!(
        rig,
        stream.capture_returning(|s| s.node(&[], |s| step(s, &kernel, &old, &mut result, 1)))
    );
    // SAFETY: the kernel touches one element of each buffer.
    twice!(rig, unsafe {
        graph.set_launch(
            node,
            &kernel,
            Launch::over(1),
            (&new, &mut result, 5, 1, 1, 0),
            &[],
        )
    });
    drop(old);
    twice!(rig, stream.replay(&graph));
    assert_eq!(twice!(rig, stream.download(&result)), [11]);
    Ok(())
}

/// Each replay starts from the same values, since one that fails may have run some of its sections.
fn loops_events_and_scratch(rig: &Rig) -> Outcome {
    let (stream, kernel) = (twice!(rig, rig.device.stream()), rig.kernel()?);
    let (scratch, event) = (
        twice!(rig, rig.device.scratch()),
        twice!(rig, rig.device.event()),
    );
    let mut result = twice!(rig, stream.zeroed(1));
    let graph = twice!(
        rig,
        stream.capture(|s| {
            s.use_scratch(&scratch)?;
            s.repeat_while(&mut s.upload(&[1])?, |s, flag| {
                step(s, &kernel, s.upload_once(&[2])?, &mut result, 1)?;
                s.fill(flag, 0)
            })?;
            s.record(&event)
        })
    );
    let parent = twice!(rig, stream.capture(|s| s.replay(&graph)));
    drop((graph, scratch, event));
    twice!(rig, stream.replay(&parent));
    assert_eq!(twice!(rig, stream.download(&result)), stepped(&[2]));
    Ok(())
}
