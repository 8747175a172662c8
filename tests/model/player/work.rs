//! Plays the operations that queue work without waiting for it. `Op` in `program.rs` describes
//! each.

use std::sync::atomic::Ordering::Relaxed;

use gpu_rt::{Access, BackendKind, Kernel, Launch, Result, Stream};
use vendor_spy::Step;

use super::super::generate::LONGEST_COMPUTED;
use super::super::program::Span;
use super::super::shadow::{self, Effect, Part};
use super::super::slot::Memory;
use super::{Fate, Player, TOTAL_LEN, Verdict, or_skip, past_callback_reports};

/// The delay of a slow kernel: about 0.2 ms on a GPU. The CPU devices add delays of their own.
const DAWDLE: u32 = 10_000;

/// Returns the kernel argument that sets its delay.
pub(super) fn dawdle(stream: &Stream, is_slow: bool) -> u32 {
    u32::from(is_slow && stream.device().backend() != BackendKind::Cpu) * DAWDLE
}

impl Player<'_> {
    /// Returns the stream's device's `step` kernel. With the arguments
    /// `(from, to, times, add, len, dawdle)`, it computes `to = times * from + add` after `dawdle`
    /// turns of a delay loop.
    pub(super) fn kernel(&mut self, stream: &Stream) -> Result<Kernel<Step>> {
        let kernel = &mut self.kernels[usize::from(*stream.device() != self.stage.devices[0])];
        match kernel {
            Some(kernel) => Ok(kernel.clone()),
            None => Ok(kernel
                .insert(vendor_spy::module(stream.device())?.kernel("step")?)
                .clone()),
        }
    }

    /// Returns the model's parts for both spans, cut to the shorter one's length.
    pub(super) fn parts(&self, from: Span, to: Span) -> Option<(Part, Part)> {
        let (source, target) = (
            self.slots[from.slot].as_ref()?,
            self.slots[to.slot].as_ref()?,
        );
        let len = source.part(from).1.len().min(target.part(to).1.len());
        Some((
            source.part(Span { len, ..from }),
            target.part(Span { len, ..to }),
        ))
    }

    pub(super) fn upload(&mut self, stream: &Stream, to: Span, data: usize) -> Verdict<Fate> {
        let slot = or_skip!(&mut self.slots[to.slot]);
        let (part, is_reached) = (slot.part(to), slot.is_reached_by(stream.device()));
        let values = shadow::data(data, part.1.len());
        // The caller may reuse the slice as soon as `copy` returns. So it is overwritten below,
        // which shows if the upload reads it late.
        let mut lent = values.to_vec();
        let result = stream.copy(&lent, slot.view_mut(&part)?);
        bytemuck::cast_slice_mut::<_, u8>(std::hint::black_box(&mut lent)).fill(0xee);
        self.settle(result, is_reached, &[Effect::Set(part, values)])
    }

    pub(super) fn load_file(&mut self, on: usize, to: Span, data: usize) -> Verdict<Fate> {
        let (stream, slot) = (self.stream(on)?, or_skip!(&mut self.slots[to.slot]));
        let (part, is_reached) = (slot.part(to), slot.is_reached_by(stream.device()));
        let (values, offset) = (shadow::data(data, part.1.len()), data * size_of::<u32>());
        let result =
            stream.copy_from_file(shadow::data_file(), offset as u64, slot.view_mut(&part)?);
        self.settle(result, is_reached, &[Effect::Set(part, values)])
    }

    pub(super) fn upload_after_event(
        &mut self,
        on: usize,
        to: Span,
        data: usize,
        reader: usize,
        copy: Span,
    ) -> Verdict<Fate> {
        let (reader, stream) = (self.stream(reader)?, self.stream(on)?);
        let (kernel, (read, written)) = (self.kernel(&reader)?, or_skip!(self.parts(to, copy)));
        let Ok([Some(source), Some(target)]) = self.slots.get_disjoint_mut([to.slot, copy.slot])
        else {
            return Ok(Fate::Skipped);
        };
        let effect = Effect::Step(read.clone(), written.clone(), 1, [false; 2]);
        // The undeclared read bypasses gpu-rt's checks, so skip any case that they would refuse or
        // taint.
        let is_local = [reader.device(), &source.device, &target.device] == [stream.device(); 3];
        if !is_local
            || effect
                .refusal()
                .or(read.refusal(true))
                .or(read.failure())
                .is_some()
        {
            return Ok(Fate::Skipped);
        }
        let (from, len) = (source.view(&read)?, read.1.len());
        // Make `reader` wait for earlier writes to the source.
        reader.declare(&[Access::read(&from)])?;
        // After this wait, gpu-rt knows of no pending work on the memory. The launch below reads it
        // by raw address, so only the event orders the upload after that read.
        past_callback_reports(|| reader.synchronize())?;
        let (from, to_read) = (from.address() as *const u32, target.view_mut(&written)?);
        // SAFETY: the source is next used by the upload, which follows the event.
        unsafe {
            let arguments = (from, to_read, 3, 1, len as u32, dawdle(&reader, true));
            reader.launch(&kernel, Launch::over(len), arguments)?;
        }
        effect.apply();
        stream.wait_event(&reader.record_event()?)?;
        self.upload(&stream, to, data)
    }

    pub(super) fn launch_ahead(&mut self, on: usize, slot: usize, add: u32) -> Verdict<Fate> {
        let stream = self.stream(on)?;
        let (kernel, slot) = (self.kernel(&stream)?, or_skip!(&mut self.slots[slot]));
        let is_reached = slot.is_reached_by(stream.device());
        let (Memory::Growable(buffer), Some(_)) = (&mut slot.memory, &self.capture) else {
            return Ok(Fate::Skipped);
        };
        let (len, both) = (buffer.max_len().min(LONGEST_COMPUTED), buffer.alias());
        // SAFETY: the graph is not replayed before the buffer has that many elements.
        let result = unsafe {
            let arguments = (both, both, 3, add, len as u32, dawdle(&stream, true));
            stream.launch(&kernel, Launch::over(len), arguments)
        };
        let part = Part(slot.shadow.clone(), 0..len);
        self.settle(
            result,
            is_reached,
            &[Effect::Step(part.clone(), part, add, [true; 2])],
        )
    }

    pub(super) fn fill(
        &mut self,
        on: usize,
        mut to: Span,
        value: u32,
        is_wide: bool,
    ) -> Verdict<Fate> {
        let (stream, slot) = (self.stream(on)?, or_skip!(&mut self.slots[to.slot]));
        let pattern = [value, !value, 7][..if is_wide { 3 } else { 1 }].to_vec();
        // Round the span down to a whole number of patterns.
        to.len = slot.part(to).1.len() / pattern.len() * pattern.len();
        let (part, is_reached) = (slot.part(to), slot.is_reached_by(stream.device()));
        let result = match pattern[..] {
            [a, b, c] => stream.fill(slot.view_mut(&part)?.cast_mut()?, [a, b, c]),
            _ => stream.fill(slot.view_mut(&part)?, value),
        };
        self.settle(result, is_reached, &[Effect::Fill(part, pattern)])
    }

    pub(super) fn copy(&mut self, on: usize, from: Span, to: Span) -> Verdict<Fate> {
        let (stream, (read, written)) = (self.stream(on)?, or_skip!(self.parts(from, to)));
        let [source, target] = [from, to].map(|span| self.slots[span.slot].as_ref().unwrap());
        // A copy between peers needs the stream's device to access only one of its sides.
        let reached = [source, target].map(|slot| slot.is_reached_by(stream.device()));
        let is_reached =
            reached.contains(&true) && source.device.backend() == target.device.backend();
        // HIP cannot capture every peer copy.
        if self.capture.is_some() && is_reached && reached.contains(&false) {
            return Ok(Fate::Skipped);
        }
        let result = match self.slots.get_disjoint_mut([from.slot, to.slot]) {
            Ok([Some(source), Some(target)]) => {
                stream.copy(source.view(&read)?, target.view_mut(&written)?)
            }
            // Both spans are in one buffer, which can be split if the source comes first.
            _ if read.1.end <= written.1.start => {
                let slot = or_skip!(&mut self.slots[to.slot]);
                let (from, to) = (slot.range(&read), slot.range(&written));
                let (front, back) = slot.whole_mut().split_at_mut(to.start)?;
                stream.copy(front.view().slice(from)?, back.slice_mut(..to.len())?)
            }
            _ => return Ok(Fate::Skipped),
        };
        self.settle(result, is_reached, &[Effect::Copy(read, written)])
    }

    pub(super) fn launch(
        &mut self,
        on: usize,
        from: Span,
        to: Span,
        add: u32,
        is_slow: bool,
    ) -> Verdict<Fate> {
        let from = if from.slot == to.slot { to } else { from };
        let (stream, (read, written)) = (self.stream(on)?, or_skip!(self.parts(from, to)));
        let (kernel, dawdle) = (self.kernel(&stream)?, dawdle(&stream, is_slow));
        let (shape, len) = (Launch::over(read.1.len()), read.1.len() as u32);
        let shape = [shape, shape.programmatic()][add as usize % 2];
        let slots = [from, to].map(|span| self.slots[span.slot].as_ref().unwrap());
        let is_reached = slots.iter().all(|slot| slot.is_reached_by(stream.device()));
        // For each side, whether replays also count as using elements that the buffer gains later.
        let grow = [(slots[0], &read), (slots[1], &written)]
            .map(|(slot, part)| self.capture.is_some() && slot.grows_with(part));
        // SAFETY: each thread touches only its own element of each view.
        let result = unsafe {
            match self.slots.get_disjoint_mut([from.slot, to.slot]) {
                Ok([Some(source), Some(target)]) => {
                    let (from, to) = (source.view(&read)?, target.view_mut(&written)?);
                    stream.launch(&kernel, shape, (from, to, 3, add, len, dawdle))
                }
                _ => {
                    let both = or_skip!(&mut self.slots[to.slot])
                        .view_mut(&written)?
                        .alias();
                    stream.launch(&kernel, shape, (both, both, 3, add, len, dawdle))
                }
            }
        };
        self.settle(
            result,
            is_reached,
            &[Effect::Step(read, written, add, grow)],
        )
    }

    pub(super) fn reread(&mut self, on: usize, of: Span) -> Verdict<Fate> {
        let (stream, slot) = (self.stream(on)?, or_skip!(&self.slots[of.slot]));
        if slot.is_seen_by_host() || !slot.is_reached_by(stream.device()) {
            return Ok(Fate::Skipped);
        }
        let view = slot.view(&slot.part(of))?;
        // Memory that several streams use counts as constant after 64 reads with no write.
        (0..70).try_for_each(|_| stream.declare(&[Access::read(&view)]))?;
        Ok(Fate::Done)
    }

    /// Adds to the buffer that all threads share. The sum is the same in any order. The additions
    /// are not atomic, so if gpu-rt lets two run at once, one can be lost and the sum is wrong.
    pub(super) fn accumulate(&mut self, on: usize, add: u32) -> Verdict<Fate> {
        let (stream, total) = (self.stream(on)?, &self.stage.total);
        let (kernel, address) = (self.kernel(&stream)?, total.address());
        let arguments = (
            address as *const u32,
            address as *mut u32,
            1,
            add,
            TOTAL_LEN as u32,
            dawdle(&stream, true),
        );
        // SAFETY: each thread touches one element of the buffer that is declared.
        let result = unsafe {
            stream.launch_declaring(
                &kernel,
                Launch::over(TOTAL_LEN),
                arguments,
                &[Access::write(total)],
            )
        };
        let is_reached = stream.device().backend() == self.stage.devices[0].backend();
        self.stage
            .expected_total
            .fetch_add(add * u32::from(is_reached), Relaxed);
        self.settle(result, is_reached, &[])
    }
}
