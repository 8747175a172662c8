//! Plays the operations that create, drop and forget objects.
//!
//! Each returns a [`Verdict`]: an error if the devices and the model differ, and otherwise a
//! [`Fate`], which says whether the operation ran, was rightly refused or was skipped.

use std::pin::Pin;
use std::task::{Context, Waker};

use gpu_rt::{Feature, StreamOptions};

use super::super::program::{Contents, Kind, Span, StreamKind, Thing};
use super::super::shadow::{self, Effect, Part, Shadow};
use super::super::slot::{Memory, Slot};
use super::{Fate, Player, Verdict, device_of, or_skip};

impl Player<'_> {
    /// Replaces the buffer in `slot`. A growable buffer becomes an ordinary one during a capture,
    /// or on a device that lacks the feature.
    pub(super) fn allocate(
        &mut self,
        on: usize,
        slot: usize,
        kind: Kind,
        len: usize,
        contents: Contents,
    ) -> Verdict<Fate> {
        // Drop the old buffer first, so that the new one may reuse its memory.
        self.slots[slot] = None;
        let stream = self.stream(on)?;
        if kind == Kind::Growable {
            if self.capture.is_some() || !stream.device().supports(Feature::GrowableBuffers) {
                return self.allocate(on, slot, Kind::Device, len, contents);
            }
            let (device, shadow) = (stream.device().clone(), Shadow::new(len));
            let mut buffer = device.growable(len)?;
            stream.resize(&mut buffer, len / 2)?;
            // The model's `values` always has the maximum length. `is_tainted` has one flag for
            // each current element, so its length is the model's record of the buffer's length.
            shadow.state().is_tainted.truncate(len / 2);
            self.slots[slot] = Some(Slot {
                memory: Memory::Growable(buffer),
                device,
                shadow,
                start: 0,
            });
            return Ok(Fate::Done);
        }
        let (device, whole) = (stream.device(), Part(Shadow::new(len), 0..len));
        let pool = &self.stage.pools[usize::from(*device != self.stage.devices[0])];
        // The initial contents, as an effect on the model and as values for the device.
        let (first, values) = match contents {
            Contents::Data(start) if kind != Kind::Pooled => (
                Effect::Set(whole.clone(), shadow::data(start, len)),
                shadow::data(start, len).to_vec(),
            ),
            _ => (Effect::Fill(whole.clone(), vec![0]), vec![0; len]),
        };
        // The stream that fills an uninitialised buffer, if it is on the same device and no capture
        // is in progress. Otherwise the buffer just starts as zeros.
        let filler = match contents {
            Contents::FilledOn(other)
                if self.capture.is_none() && device_of(other) == device_of(on) =>
            {
                Some(other)
            }
            _ => None,
        };
        let memory = match (kind, contents, filler) {
            // SAFETY: the buffer is filled below, before anything reads it.
            (Kind::Device, _, Some(_)) => Memory::Device(unsafe { stream.uninit(len)? }),
            // SAFETY: the buffer is filled below, before anything reads it.
            (Kind::Pooled, _, Some(_)) => Memory::Pooled(unsafe { stream.uninit_in(pool, len)? }),
            (Kind::Device, Contents::Data(_), _) => Memory::Device(stream.upload(&values)?),
            (Kind::Device | Kind::Growable, ..) => Memory::Device(stream.zeroed(len)?),
            (Kind::Pooled, ..) => Memory::Pooled(stream.zeroed_in(pool, len)?),
            (Kind::Pinned, ..) => Memory::Pinned(device.pinned_from(&values)?),
            (Kind::Managed, ..) => Memory::Managed(device.managed_from(&values)?),
            (Kind::Registered, ..) => Memory::Registered(device.register(values)?),
        };
        let (device, shadow) = (device.clone(), whole.0);
        let made = self.slots[slot].insert(Slot {
            memory,
            device,
            shadow,
            start: 0,
        });
        // A buffer that a stream creates in a capture is initialised now, and again at each replay.
        first.apply();
        if let (Some((_, recorded)), false) = (&mut self.capture, made.is_seen_by_host()) {
            recorded.push(first);
        }
        match filler {
            // The length is just a convenient non-zero fill value. `false` asks for a fill of one
            // element, and not of a wide pattern.
            Some(other) => self.fill(
                other,
                Span {
                    slot,
                    start: 0,
                    len,
                },
                len as u32,
                false,
            ),
            None => Ok(Fate::Done),
        }
    }

    pub(super) fn clone_buffer(&mut self, on: usize, from: Span, slot: usize) -> Verdict<Fate> {
        let (stream, source) = (self.stream(on)?, or_skip!(&self.slots[from.slot]));
        let (device, read) = (stream.device().clone(), source.part(from));
        let is_reached = source.device.backend() == device.backend();
        // HIP cannot capture every peer copy.
        if self.capture.is_some() && !source.is_reached_by(&device) {
            return Ok(Fate::Skipped);
        }
        // A new shadow holds zeros, as a clone in a capture does until the first replay.
        let whole = Part(Shadow::new(read.1.len()), 0..read.1.len());
        let result = stream.clone_buffer(source.view(&read)?).map(|clone| {
            self.slots[slot] = Some(Slot {
                memory: Memory::Device(clone),
                device,
                shadow: whole.0.clone(),
                start: 0,
            });
        });
        self.settle(result, is_reached, &[Effect::Copy(read, whole)])
    }

    pub(super) fn divide(&mut self, slot: usize, at: usize, rest: usize) -> Verdict<Fate> {
        let whole = or_skip!(self.slots[slot].take());
        let (buffer, wrap): (_, fn(_) -> _) = match whole.memory {
            Memory::Device(buffer) => (buffer, Memory::Device),
            Memory::Pooled(buffer) => (buffer, Memory::Pooled),
            _ => {
                self.slots[slot] = Some(whole);
                return Ok(Fate::Skipped);
            }
        };
        let at = at.min(buffer.len());
        let (front, back) = buffer.into_split_at(at)?;
        for (slot, part, start) in [(slot, front, 0), (rest, back, at)] {
            self.slots[slot] = Some(Slot {
                memory: wrap(part),
                device: whole.device.clone(),
                shadow: whole.shadow.clone(),
                start: whole.start + start,
            });
        }
        self.device = whole.device;
        Ok(Fate::Done)
    }

    pub(super) fn grow(&mut self, on: usize, slot: usize) -> Verdict<Fate> {
        let (stream, slot) = (self.stream(on)?, or_skip!(&mut self.slots[slot]));
        let (Memory::Growable(buffer), true) = (&mut slot.memory, slot.device == *stream.device())
        else {
            return Ok(Fate::Skipped);
        };
        stream.resize(buffer, buffer.max_len())?;
        // Record the new length. `values` already has zeros for the added elements.
        slot.shadow.state().is_tainted.resize(buffer.len(), false);
        Ok(Fate::Done)
    }

    pub(super) fn replace_stream(&mut self, on: usize, kind: StreamKind) -> Verdict<Fate> {
        // `play` counts the operation by this device. `self.stream` usually sets it.
        self.device = self.stage.devices[device_of(on)].clone();
        let stream = match kind {
            StreamKind::Ordinary => self.device.stream(),
            StreamKind::Blocking => self.device.stream_with(StreamOptions::new().blocking()),
            StreamKind::Legacy => self.device.legacy_stream(),
            StreamKind::OfThread => self.device.thread_stream(),
        }?;
        *self.stage.streams[on].lock().unwrap() = stream;
        Ok(Fate::Done)
    }

    /// Drops an object, or leaks it if `forgets`. Sets `self.device` to the object's device, by
    /// which `play` counts the operation.
    pub(super) fn let_go(&mut self, thing: Thing, forgets: bool) -> Verdict<Fate> {
        let thing: Box<dyn Send> = match thing {
            Thing::Memory(slot) => {
                let slot = or_skip!(self.slots[slot].take());
                self.device = slot.device;
                Box::new(slot.memory)
            }
            Thing::Graph(slot) => {
                let (graph, _) = or_skip!(self.graphs[slot].take());
                self.device = graph.device().clone();
                Box::new(graph)
            }
            Thing::Future(slot) => {
                let (mut download, ..) = or_skip!(self.futures[slot].take());
                // One poll registers a waker, so that the drop has a pending wait to cancel.
                let _ = Pin::new(&mut download).poll(&mut Context::from_waker(Waker::noop()));
                Box::new(download)
            }
            Thing::Stream(on) => {
                let old = self.stage.streams[on].lock().unwrap().clone();
                self.replace_stream(on, StreamKind::Ordinary)?;
                Box::new(old)
            }
            Thing::Kernels => Box::new(std::mem::take(&mut self.kernels)),
        };
        if forgets {
            std::mem::forget(thing);
        }
        Ok(Fate::Done)
    }
}
