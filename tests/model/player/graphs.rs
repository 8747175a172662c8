//! Plays captures and replays.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use gpu_rt::Stream;

use super::super::program::{Ending, Op};
use super::super::shadow::Effect;
use super::{Fate, Player, Verdict, or_skip};

const ON_PURPOSE: &str = "the capture was abandoned";

impl Player<'_> {
    /// Captures `ops`, and ends the capture as `ending` says. A graph is stored with its effects on
    /// the model, which each replay applies.
    pub(super) fn record(
        &mut self,
        on: usize,
        ops: &[Op],
        are_branches: bool,
        ending: Ending,
    ) -> Verdict<Fate> {
        let stream = self.stream(on)?;
        self.capture = Some((stream.clone(), Vec::new()));
        let mut record = |stream: &Stream| -> Verdict {
            for op in ops {
                let mut verdict = Ok(());
                if are_branches {
                    // A node with no explicit edges, so only memory conflicts order it.
                    stream.node(&[], |_| {
                        verdict = self.play(op);
                        Ok(())
                    })?;
                } else {
                    verdict = self.play(op);
                }
                verdict.map_err(|error| format!("at {op:?}: {error}"))?;
            }
            match ending {
                Ending::Graph(_) => Ok(()),
                Ending::Error => Err(ON_PURPOSE.into()),
                // Unlike `panic!`, this prints nothing.
                Ending::Panic => resume_unwind(Box::new(Ending::Panic)),
            }
        };
        let captured = catch_unwind(AssertUnwindSafe(|| stream.capture_returning(&mut record)));
        let (_, effects) = self.capture.take().unwrap();
        self.device = stream.device().clone();
        // The capture must end as planned. Any other error or panic is a real failure.
        match (captured, ending) {
            (Ok(Ok((graph, ()))), Ending::Graph(slot)) => {
                self.graphs[slot] = Some((graph, effects))
            }
            (Ok(Ok(_)), _) => return Err("an abandoned capture gave a graph".into()),
            (Ok(Err(error)), _) if error.to_string() != ON_PURPOSE => return Err(error),
            (Err(panic), _) if !panic.is::<Ending>() => resume_unwind(panic),
            _ => {}
        }
        Ok(Fate::Done)
    }

    /// Replays the graph in a slot. During a capture, this adds it as a child graph.
    pub(super) fn replay(&mut self, on: usize, graph: usize) -> Verdict<Fate> {
        // Graphs that keep taking each other as children would grow without bound.
        const MOST_IN_A_CHILD: usize = 20;
        let (stream, (graph, effects)) = (self.stream(on)?, or_skip!(&self.graphs[graph]));
        if self.capture.is_some() && effects.len().max(graph.step_count()) > MOST_IN_A_CHILD {
            return Ok(Fate::Skipped);
        }
        // An `Op::LaunchAhead` would run out of bounds until its buffer has grown.
        if effects.iter().any(Effect::is_premature) {
            return Ok(Fate::Skipped);
        }
        let (result, is_reached) = (stream.replay(graph), graph.device() == stream.device());
        self.settle(result, is_reached, &effects.clone())
    }
}
