//! Lending a buffer to another library.

use std::sync::Arc;

use gpu_rt_hal::{Error, Result, during, process};

use super::abi::Description;
use super::{Element, Layout, RawTensor, data_type, device_numbers};
use crate::api::memory::{KeptMemory, Memory, MemoryMut};
use crate::api::stream::Stream;
use crate::runtime::access::Access;
use crate::runtime::graph;
use crate::runtime::order::{SubmitLock, Uses, release_after, release_on_stream};
use crate::runtime::reaper::Kind;

/// Memory that a consumer uses on a stream. After the drop, the memory stays alive until the work
/// that is then on the stream is complete. It holds `None` if the stream may be gone by the drop.
struct Loan(Option<(Stream, KeptMemory)>);

impl Drop for Loan {
    fn drop(&mut self) {
        let Some((stream, memory)) = self.0.take() else {
            return;
        };
        if process::is_forked() {
            return std::mem::forget((stream, memory));
        }
        let timeline = Arc::clone(stream.timeline());
        let release = move |mut submit_lock: SubmitLock<'_>| {
            let work = stream.timeline().at(submit_lock.reserve());
            release_after(stream.context(), Kind::Memory, [work], |_| {
                drop(memory);
                Ok(())
            });
        };
        // A deleter may run where device calls are not allowed, and must not wait for a busy
        // stream. In either case, the release is left to the device's background thread.
        if let Some(submit_lock) = timeline
            .context
            .check()
            .ok()
            .and_then(|()| timeline.try_submit_lock())
        {
            return release(submit_lock);
        }
        release_on_stream(timeline, Uses::new(), |_, submit_lock| {
            release(submit_lock);
            Ok(())
        });
    }
}

impl Stream {
    /// Lends memory to a library that works on this stream, with no copy. The buffer may be dropped
    /// afterwards.
    ///
    /// The stream waits for earlier work on the memory. This call waits for that work too if the
    /// work [can fail](crate::Outcome), or if the host can see the memory, as it always can on the
    /// CPU.
    ///
    /// After the consumer calls the deleter, the memory stays alive until the work that is then on
    /// this stream is complete. A [borrowed](crate::Ownership::Borrowed) stream may be destroyed by
    /// then, so on such a stream the consumer must finish its work before it calls the deleter.
    ///
    /// This crate's other streams do not know about the consumer's work. To use the buffer on them
    /// after that work, first [declare](Self::declare) the access on this stream.
    pub fn export_dlpack(
        &self,
        memory: impl MemoryMut<Element: Element>,
        layout: &Layout,
    ) -> Result<RawTensor> {
        during("Stream::export_dlpack", || {
            self.export_tensor(&memory, Access::write(&memory), layout)
        })
    }

    /// Like [`export_dlpack`](Self::export_dlpack), for a consumer that may only read.
    pub fn export_dlpack_read_only(
        &self,
        memory: impl Memory<Element: Element>,
        layout: &Layout,
    ) -> Result<RawTensor> {
        during("Stream::export_dlpack_read_only", || {
            self.export_tensor(&memory, Access::read(&memory), layout)
        })
    }

    /// Checks the layout, orders this stream after conflicting work, and builds a tensor that keeps
    /// the memory alive.
    fn export_tensor<M: Memory<Element: Element>>(
        &self,
        memory: &M,
        access: Access<'_>,
        layout: &Layout,
    ) -> Result<RawTensor> {
        self.context().check()?;
        self.device().0.run_deferred_drops();
        graph::refuse_in_capture(self.timeline(), "exporting a tensor")?;
        let (data_type, (region, len)) = (data_type::checked::<M::Element>()?, memory.extent());
        if layout.end() > len {
            let needed = layout.end();
            return Err(Error::invalid(format!(
                "the layout needs {needed} elements, and there are {len}"
            )));
        }
        let rank = i32::try_from(layout.shape().len())
            .map_err(|_| Error::invalid("the layout has too many dimensions"))?;
        access.check_reachable(self.context())?;
        // Wait here if the consumer may read the memory on the host, or if the work that wrote it
        // may yet fail.
        if self.context().driver.runs_on_host()
            || region.allocation.is_tainted()
            || region.allocation.is_host_visible()
        {
            graph::check_host_access(&access)?;
            access.perform_on_host(|| Ok(()))?;
        }
        self.declare(&[access])?;

        let shape: Vec<i64> = layout.shape().iter().map(|&size| size as i64).collect();
        let strides: Vec<i64> = layout
            .strides()
            .iter()
            .map(|&stride| stride as i64)
            .collect();
        // Some consumers ignore `byte_offset`, so the offset goes into the pointer.
        let first =
            region.allocation.place().1 + region.offset + layout.offset() * size_of::<M::Element>();
        let description = Description {
            data: if layout.is_empty() { 0 } else { first } as _,
            device: device_numbers(memory).into(),
            rank,
            data_type,
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
            byte_offset: 0,
        };
        let (kept, keeps_stream) = (KeptMemory::new(memory)?, self.timeline().keeps_stream());
        let loan = Loan(keeps_stream.then(|| (self.clone(), kept.clone())));
        Ok(RawTensor::new(
            description,
            !access.write,
            (loan, kept, shape, strides),
        ))
    }
}
