//! A device that keeps vector clocks, and panics at any two conflicting uses that are not ordered.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use crate::backend::driver::{EventFlags, EventHandle, StreamFlags, StreamHandle, Supply};
use crate::error::Result;
use crate::sync::{below, switch};

const STREAMS: usize = 4;

/// For each stream, how much of its work comes before.
type Clock = [usize; STREAMS];
/// Addresses, and whether they are written.
pub type Touch = (Range<usize>, bool);

struct Work {
    stream: usize,
    number: usize,
    touches: Vec<Touch>,
    /// It happens when the host learns that it has.
    effect: Option<Box<dyn FnOnce() + Send>>,
}

#[derive(Default)]
pub struct State {
    streams: Vec<Clock>,
    events: Vec<Clock>,
    /// What the host has seen to be complete.
    known: Clock,
    work: Vec<Work>,
    /// Whether an event was recorded since the last wait for the stream.
    is_fenced: [bool; STREAMS],
    /// None where one was freed.
    segments: Vec<Option<Range<usize>>>,
}

fn join(clock: &mut Clock, other: Clock) {
    *clock = std::array::from_fn(|stream| clock[stream].max(other[stream]));
}

impl State {
    fn check(&self, mut clock: Clock, (range, writes): &Touch) {
        join(&mut clock, self.known);
        for work in self
            .work
            .iter()
            .filter(|work| work.number > clock[work.stream])
        {
            for (other, wrote) in &work.touches {
                let overlaps = other.start < range.end && range.start < other.end;
                assert!(!overlaps || !(*writes || *wrote), "{range:x?} is raced for");
            }
        }
    }

    fn complete(&mut self, clock: Clock) {
        join(&mut self.known, clock);
        let done = self
            .work
            .iter_mut()
            .filter(|work| work.number <= clock[work.stream]);
        done.filter_map(|work| work.effect.take())
            .for_each(|effect| effect());
    }

    fn query(&mut self, clock: Clock) -> bool {
        let is_complete =
            (0..STREAMS).all(|stream| clock[stream] <= self.known[stream]) || below(2) == 0;
        if is_complete {
            self.complete(clock);
        }
        is_complete
    }
}

#[derive(Default)]
pub struct Device(Mutex<State>);

impl Driver for Device {
    fn state(&self) -> MutexGuard<'_, State> {
        switch();
        self.0.lock().unwrap()
    }
}

/// The calls that the explored files make. Another thread may run before each.
#[expect(
    clippy::missing_safety_doc,
    reason = "they are unsafe only to match the library's"
)]
pub trait Driver: Sync {
    fn state(&self) -> MutexGuard<'_, State>;

    /// Returns the work's number on its stream.
    fn enqueue(
        &self,
        stream: StreamHandle,
        touches: Vec<Touch>,
        effect: Option<Box<dyn FnOnce() + Send>>,
    ) -> usize {
        let (mut state, stream) = (self.state(), stream.0);
        touches
            .iter()
            .for_each(|touch| state.check(state.streams[stream], touch));
        state.streams[stream][stream] += 1;
        let number = state.streams[stream][stream];
        state.work.push(Work {
            stream,
            number,
            touches,
            effect,
        });
        number
    }

    fn touch_on_host(&self, touch: Touch) {
        self.state().check(Clock::default(), &touch);
    }

    fn is_known_complete(&self, stream: StreamHandle, number: usize) -> bool {
        self.state().known[stream.0] >= number
    }

    fn is_fenced(&self, stream: StreamHandle) -> bool {
        self.state().is_fenced[stream.0]
    }

    fn live_segments(&self) -> usize {
        self.state().segments.iter().flatten().count()
    }

    fn allocate_memory(&self, _: Supply, bytes: usize) -> Result<usize> {
        let mut state = self.state();
        let address = (state.segments.len() + 1) << 32;
        state.segments.push(Some(address..address + bytes));
        Ok(address)
    }

    unsafe fn free_memory(&self, _: Supply, address: usize) -> Result<()> {
        let mut state = self.state();
        let segment = state.segments[(address >> 32) - 1].take();
        state.check(
            Clock::default(),
            &(segment.expect("it is freed once"), true),
        );
        Ok(())
    }

    fn create_stream(&self, _: StreamFlags) -> Result<StreamHandle> {
        let mut state = self.state();
        state.streams.push(Clock::default());
        Ok(StreamHandle(state.streams.len() - 1))
    }

    fn legacy_stream(&self) -> StreamHandle {
        self.create_stream(StreamFlags {}).unwrap()
    }

    fn create_event(&self, _: EventFlags) -> Result<EventHandle> {
        let mut state = self.state();
        state.events.push(Clock::default());
        Ok(EventHandle(state.events.len() - 1))
    }

    unsafe fn record_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        let mut state = self.state();
        state.events[event.0] = state.streams[stream.0];
        state.is_fenced[stream.0] = true;
        Ok(())
    }

    unsafe fn enqueue_wait(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        let state = &mut *self.state();
        join(&mut state.streams[stream.0], state.events[event.0]);
        Ok(())
    }

    unsafe fn wait_for_event(&self, event: EventHandle) -> Result<()> {
        let state = &mut *self.state();
        state.complete(state.events[event.0]);
        Ok(())
    }

    unsafe fn wait_for_stream(&self, stream: StreamHandle) -> Result<()> {
        let state = &mut *self.state();
        state.complete(state.streams[stream.0]);
        state.is_fenced[stream.0] = false;
        Ok(())
    }

    unsafe fn is_event_complete(&self, event: EventHandle) -> Result<bool> {
        let state = &mut *self.state();
        Ok(state.query(state.events[event.0]))
    }

    unsafe fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool> {
        let state = &mut *self.state();
        Ok(state.query(state.streams[stream.0]))
    }

    unsafe fn destroy_event(&self, _: EventHandle) -> Result<()> {
        Ok(())
    }

    unsafe fn destroy_stream(&self, _: StreamHandle) -> Result<()> {
        Ok(())
    }

    fn ignore_other_captures(&self) -> Result<()> {
        Ok(())
    }
}
