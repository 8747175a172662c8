//! Streams and events in the mock CUDA. See `mod.rs`.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::Arc;

use cuda_runtime_sys::v13::cudaStreamLegacy;

use super::{Functions, Machine, NOT_READY, Status, Work, devices};

/// Of every this many polls of a stream's pending work, only the last runs the work. The earlier
/// ones return "not ready".
const QUERIES_BEFORE_WORK: usize = 4;

/// A position on a stream: its handle, and how much of its work must have run to get there.
pub(super) type Place = (usize, usize);

#[derive(Default)]
pub(super) struct Stream {
    context: usize,
    flags: u32,
    priority: u32,
    queue: VecDeque<Work>,
    /// How many operations have been taken off the queue to run.
    done: usize,
    queries: usize,
    is_destroyed: bool,
    /// During a capture: the graph, and the nodes on which the next node will depend.
    pub(super) capture: Option<(usize, Vec<usize>)>,
}

impl Stream {
    /// Discards the queued work.
    pub(super) fn halt(&mut self) {
        self.queue.clear();
    }
}

impl Machine {
    /// Returns the stream, or fails if it is not live or its device is lost.
    pub(super) fn stream(&mut self, handle: usize) -> Result<&mut Stream, u32> {
        if handle == cudaStreamLegacy as usize {
            return Ok(self.streams.entry(handle).or_default());
        }
        match self
            .streams
            .get(&handle)
            .filter(|found| !found.is_destroyed)
        {
            Some(stream) => self.check_context(stream.context)?,
            None => return Err(self.refuse("the stream", handle)),
        }
        Ok(self.streams.get_mut(&handle).unwrap())
    }

    fn event(&mut self, handle: usize) -> Result<Option<Place>, u32> {
        let event = self.events.get(&handle).copied();
        event.ok_or_else(|| self.refuse("the event", handle))
    }

    fn end_of(&mut self, handle: usize) -> Result<Place, u32> {
        let stream = self.stream(handle)?;
        Ok((handle, stream.done + stream.queue.len()))
    }

    /// Queues `work`, or adds it to the graph if the stream is capturing.
    pub(super) fn enqueue(
        &mut self,
        handle: usize,
        work: impl Fn(&mut Self) + Send + Sync + 'static,
    ) -> Status {
        let stream = self.stream(handle)?;
        let Some((graph, after)) = stream.capture.take() else {
            stream.queue.push_back(Arc::new(work));
            return Ok(());
        };
        let node = self.add_node(graph, Arc::new(work), after)?;
        self.stream(handle)?.capture = Some((graph, vec![node]));
        Ok(())
    }

    /// Runs a stream's queued work up to this position.
    fn run_to(&mut self, (handle, count): Place) {
        while let Some(stream) = self.streams.get_mut(&handle)
            && stream.done < count
            && let Some(work) = stream.queue.pop_front()
        {
            stream.done += 1;
            if stream.is_destroyed && stream.queue.is_empty() {
                self.streams.remove(&handle);
            }
            work(self);
        }
    }

    /// Polls whether a stream has reached this position. See [`QUERIES_BEFORE_WORK`].
    fn query(&mut self, (handle, count): Place) -> Status {
        let Some(stream) = self.streams.get_mut(&handle).filter(|s| s.done < count) else {
            return Ok(());
        };
        stream.queries += 1;
        if !stream.queries.is_multiple_of(QUERIES_BEFORE_WORK) {
            return Err(NOT_READY);
        }
        self.run_to((handle, count));
        Ok(())
    }

    pub(super) fn finish_all(&mut self) {
        let busy = self.streams.iter().filter(|(_, s)| !s.queue.is_empty());
        for handle in busy.map(|(&handle, _)| handle).collect::<Vec<_>>() {
            self.run_to((handle, usize::MAX));
        }
    }
}

pub(super) const FUNCTIONS: Functions = &[
    ("cudaStreamCreateWithPriority", |machine, given| {
        let (handle, context) = (machine.new_handle(), devices::current());
        let stream = machine.streams.entry(handle).or_default();
        (stream.context, stream.flags, stream.priority) = (context, given.int(1), given.int(2));
        given.give(0, handle)
    }),
    ("cuStreamGetCtx", |machine, given| {
        given.give(1, machine.stream(given.word(0))?.context)
    }),
    ("cudaStreamGetFlags", |machine, given| {
        given.give(1, machine.stream(given.word(0))?.flags)
    }),
    ("cudaStreamGetPriority", |machine, given| {
        given.give(1, machine.stream(given.word(0))?.priority)
    }),
    ("cudaStreamDestroy", |machine, given| {
        let stream = machine.stream(given.word(0))?;
        stream.is_destroyed = true;
        if stream.queue.is_empty() {
            machine.streams.remove(&given.word(0));
        }
        Ok(())
    }),
    ("cudaStreamSynchronize", |machine, given| {
        let end = machine.end_of(given.word(0))?;
        machine.run_to(end);
        Ok(())
    }),
    ("cudaStreamQuery", |machine, given| {
        let end = machine.end_of(given.word(0))?;
        machine.query(end)
    }),
    ("cudaStreamWaitEvent", |machine, given| {
        let place = machine.event(given.word(1))?;
        machine.enqueue(given.word(0), move |machine| {
            place.into_iter().for_each(|place| machine.run_to(place))
        })
    }),
    ("cudaLaunchHostFunc", |machine, given| {
        let (function, data) = (given.word(1), given.word(2));
        // SAFETY: the CUDA call requires a host function of this type, and data that is valid for
        // it.
        machine.enqueue(given.word(0), move |_| unsafe {
            std::mem::transmute::<usize, unsafe extern "C" fn(*mut c_void)>(function)(data as _)
        })
    }),
    ("cudaEventCreateWithFlags", |machine, given| {
        let handle = machine.new_handle();
        machine.events.insert(handle, None);
        given.give(0, handle)
    }),
    ("cudaEventDestroy", |machine, given| {
        machine.events.remove(&given.word(0));
        Ok(())
    }),
    ("cudaEventRecord", |machine, given| {
        machine.event(given.word(0))?;
        let end = machine.end_of(given.word(1))?;
        machine.events.insert(given.word(0), Some(end));
        Ok(())
    }),
    ("cudaEventSynchronize", |machine, given| {
        let place = machine.event(given.word(0))?;
        place.into_iter().for_each(|place| machine.run_to(place));
        Ok(())
    }),
    ("cudaEventQuery", |machine, given| {
        let place = machine.event(given.word(0))?;
        place.map_or(Ok(()), |place| machine.query(place))
    }),
    ("cudaEventElapsedTime", |_, given| given.give(0, 0_f32)),
];
