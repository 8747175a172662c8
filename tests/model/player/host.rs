//! Plays the operations in which the host accesses memory or waits.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use super::super::program::{Span, Waiting};
use super::super::shadow::{self, Effect, Part, Sightings};
use super::{
    Fate, Player, Verdict, compare, expect, is_callback_report, or_skip, past_callback_reports,
    unless,
};

impl Player<'_> {
    pub(super) fn download(&mut self, on: usize, from: Span) -> Verdict<Fate> {
        let (stream, slot) = (self.stream(on)?, or_skip!(&self.slots[from.slot]));
        let part = slot.part(from);
        let refusal = unless(slot.is_reached_by(stream.device())).or(part.refusal(false));
        let view = slot.view(&part)?;
        match expect(
            past_callback_reports(|| stream.download(view)),
            refusal.or(part.failure()),
        )? {
            Some(values) => compare("the download", &values, &part.values()).map(|()| Fate::Done),
            None => Ok(Fate::Refused),
        }
    }

    pub(super) fn start_download(&mut self, on: usize, from: Span, future: usize) -> Verdict<Fate> {
        let (stream, slot) = (self.stream(on)?, or_skip!(&self.slots[from.slot]));
        let part = slot.part(from);
        let download = stream.download_async(slot.view(&part)?);
        // The download is a copy to the stream's own pinned memory, so its source may be in a
        // peer's pool.
        match unless(slot.device.backend() == stream.device().backend()).or(part.refusal(false)) {
            None => self.futures[future] = Some((download, part.values(), part.failure())),
            refusal => return expect(pollster::block_on(download), refusal).map(|_| Fate::Refused),
        }
        Ok(Fate::Done)
    }

    pub(super) fn await_download(&mut self, future: usize) -> Verdict<Fate> {
        let (download, expected, failure) = or_skip!(self.futures[future].take());
        match pollster::block_on(download) {
            // The future received the report of some callback's panic, and cannot be awaited again.
            Err(error) if is_callback_report(&error) => Ok(Fate::Skipped),
            result => match expect(result, failure)? {
                Some(values) => compare("the future", &values, &expected).map(|()| Fate::Done),
                None => Ok(Fate::Refused),
            },
        }
    }

    /// Takes a read or write guard on memory that the host can access, and compares the span with
    /// the model. `replay` is a stream and a graph to replay while the guard is held. With
    /// `forgets`, the guard is leaked.
    pub(super) fn guard(
        &mut self,
        of: Span,
        writes: bool,
        replay: Option<(usize, usize)>,
        forgets: bool,
    ) -> Verdict<Fate> {
        let mut slot = or_skip!(self.slots[of.slot].take_if(|slot| slot.is_seen_by_host()));
        let part = slot.part(of);
        // Note the guard in the model. `earlier` is the state to restore when it is dropped: a
        // forgotten read guard goes on refusing writes, until a write guard is taken.
        let earlier = part
            .0
            .state()
            .guard
            .replace(writes)
            .filter(|write| !write && !writes);
        // A guard is for the whole buffer, so a taint anywhere in the buffer makes it fail.
        if let Some(failure) = Part(part.0.clone(), 0..slot.len()).failure() {
            let guard = match writes {
                true => slot.write().unwrap().map(drop),
                false => slot.read().unwrap().map(drop),
            };
            part.0.state().guard = earlier;
            self.slots[of.slot] = Some(slot);
            return expect(guard, Some(failure)).map(|_| Fate::Refused);
        }
        let (mut reading, mut writing) = (None, None);
        if writes {
            let values = &mut writing.insert(slot.write().unwrap()?)[part.1.clone()];
            compare("the guard", values, &part.values())?;
            shadow::stir(values);
            Effect::Stir(part.clone()).apply();
        } else {
            let values = &reading.insert(slot.read().unwrap()?)[part.1.clone()];
            compare("the guard", values, &part.values())?;
        }
        if let Some((on, graph)) = replay {
            self.replay(on, graph)?;
        }
        if forgets {
            std::mem::forget((reading, writing));
        } else {
            drop((reading, writing));
            part.0.state().guard = earlier;
        }
        self.device = slot.device.clone();
        self.slots[of.slot] = Some(slot);
        Ok(Fate::Done)
    }

    /// Queues a callback that changes the span, or one that records what it reads for `check_all`
    /// to compare.
    pub(super) fn callback(&mut self, on: usize, of: Span, writes: bool) -> Verdict<Fate> {
        let stream = self.stream(on)?;
        let slot = or_skip!(
            self.slots[of.slot]
                .as_mut()
                .filter(|slot| slot.is_seen_by_host())
        );
        let (part, is_reached) = (slot.part(of), slot.is_reached_by(stream.device()));
        if writes {
            let result = stream.callback_writing(slot.view_mut(&part)?, shadow::stir);
            return self.settle(result, is_reached, &[Effect::Stir(part)]);
        }
        let [found, expected]: [Sightings; 2] = Default::default();
        self.sightings.push([found.clone(), expected.clone()]);
        let look = move |values: &[u32]| found.lock().unwrap().push(values.to_vec());
        let result = stream.callback_reading(slot.view(&part)?, look);
        self.settle(result, is_reached, &[Effect::Look(part, expected)])
    }

    pub(super) fn failing_callback(&mut self, on: usize, of: Span) -> Verdict<Fate> {
        let stream = self.stream(on)?;
        let slot = or_skip!((self.slots[of.slot].as_mut()).filter(|slot| slot.is_seen_by_host()));
        let (part, is_reached) = (slot.part(of), slot.is_reached_by(stream.device()));
        let result = stream.callback_writing(slot.view_mut(&part)?, |values| {
            let half = values.len() / 2;
            values[..half].fill(0xbad);
            // Unlike `panic!`, this prints nothing.
            resume_unwind(Box::new("on purpose"))
        });
        self.settle(result, is_reached, &[Effect::Fail(part)])
    }

    /// Queues a slow callback, waits in the way that `how` says, and checks that the callback has
    /// run.
    pub(super) fn wait(&mut self, on: usize, how: Waiting) -> Verdict<Fate> {
        let (stream, has_run) = (self.stream(on)?, Arc::new(AtomicBool::new(false)));
        let flag = Arc::clone(&has_run);
        stream.callback_once(move || {
            std::thread::sleep(Duration::from_micros(100));
            flag.store(true, SeqCst);
        })?;
        match how {
            Waiting::Stream => past_callback_reports(|| stream.synchronize())?,
            Waiting::Future => past_callback_reports(|| pollster::block_on(stream.completion()))?,
            Waiting::Event => stream.record_event()?.synchronize()?,
            Waiting::Device => past_callback_reports(|| stream.device().synchronize())?,
            Waiting::Through(other) => {
                let other = self.stream(other)?;
                let refusal = unless(other.device().backend() == stream.device().backend());
                if expect(other.wait_event(&stream.record_event()?), refusal)?.is_none() {
                    return Ok(Fate::Refused);
                }
                past_callback_reports(|| other.synchronize())?;
            }
        }
        match has_run.load(SeqCst) {
            true => Ok(Fate::Done),
            false => Err("the wait ended before the work did".into()),
        }
    }
}
