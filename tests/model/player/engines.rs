//! Plays loans, loops, timed events and scratch memory. `Op` in `program.rs` describes each.

use gpu_rt::Launch;

use super::super::program::Span;
use super::super::shadow::{Effect, Part, Shadow};
use super::work::dawdle;
use super::{Fate, Player, Verdict, or_skip};

impl Player<'_> {
    pub(super) fn lent_launch(
        &mut self,
        on: usize,
        from: Span,
        to: Span,
        add: u32,
    ) -> Verdict<Fate> {
        let (stream, (read, written)) = (self.stream(on)?, or_skip!(self.parts(from, to)));
        let (kernel, len) = (self.kernel(&stream)?, read.1.len());
        let Ok([Some(source), Some(target)]) = self.slots.get_disjoint_mut([from.slot, to.slot])
        else {
            return Ok(Fate::Skipped);
        };
        let is_reached = [&source, &target].map(|slot| slot.is_reached_by(stream.device()));
        let memory = (source.view(&read)?, target.view_mut(&written)?);
        // SAFETY: the launch is on the loan's stream, and each thread touches only its own element
        // of each view. Only this thread has the buffers, and the graphs that use them.
        let result = unsafe {
            stream.lend(memory).and_then(|loan| {
                let (from, to) = loan.pointers();
                let arguments = (from, to, 3, add, len as u32, dawdle(&stream, true));
                stream.launch(&kernel, Launch::over(len), arguments)
            })
        };
        let effect = Effect::Step(read, written, add, [false; 2]);
        self.settle(result, is_reached == [true; 2], &[effect])
    }

    pub(super) fn repeat(
        &mut self,
        on: usize,
        (from, to, add): (Span, Span, u32),
        rounds: u32,
    ) -> Verdict<Fate> {
        let (stream, before) = (self.stream(on)?, or_skip!(&self.capture).1.len());
        let (kernel, mut fate) = (self.kernel(&stream)?, Ok(Fate::Skipped));
        stream.repeat_while(&mut stream.upload(&[rounds])?, |s, left| {
            fate = self.launch(on, from, to, add, true);
            let left = left.alias();
            // SAFETY: the one thread subtracts one from the one element.
            unsafe { s.launch(&kernel, Launch::over(1), (left, left, 1, u32::MAX, 1, 0)) }
        })?;
        let effects = &mut or_skip!(&mut self.capture).1;
        let body = before..effects.len();
        (1..rounds).for_each(|_| effects.extend_from_within(body.clone()));
        fate
    }

    pub(super) fn capture_in_scratch(
        &mut self,
        on: usize,
        (from, to, add): (Span, Span, u32),
        graph: usize,
    ) -> Verdict<Fate> {
        let (stream, (read, written)) = (self.stream(on)?, or_skip!(self.parts(from, to)));
        let (kernel, len) = (self.kernel(&stream)?, read.1.len());
        let scratch = &self.stage.scratch[usize::from(*stream.device() != self.stage.devices[0])];
        let Ok([Some(source), Some(target)]) = self.slots.get_disjoint_mut([from.slot, to.slot])
        else {
            return Ok(Fate::Skipped);
        };
        if [&source.device, &target.device] != [stream.device(); 2] {
            return Ok(Fate::Skipped);
        }
        let grows = [source.grows_with(&read), false];
        let (from, to) = (source.view(&read)?, target.view_mut(&written)?);
        let captured = stream.capture(|s| {
            s.use_scratch(scratch)?;
            let mut temporary = s.zeroed(len)?;
            let arguments = (from, &mut temporary, 3, add, len as u32, dawdle(s, true));
            // SAFETY: each thread touches only its own element of each side.
            unsafe { s.launch(&kernel, Launch::over(len), arguments)? };
            s.copy(&temporary, to)
        })?;
        let temporary = Part(Shadow::new(len), 0..len);
        let effects = vec![
            Effect::Fill(temporary.clone(), vec![0]),
            Effect::Step(read, temporary.clone(), add, grows),
            Effect::Copy(temporary, written),
        ];
        self.graphs[graph] = Some((captured, effects));
        Ok(Fate::Done)
    }

    pub(super) fn mark(&mut self, on: usize) -> Verdict<Fate> {
        let stream = self.stream(on)?;
        stream.record(&stream.device().event()?)?;
        Ok(Fate::Done)
    }
}
