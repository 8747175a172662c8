//! [`Driver`] for the CPU.

// Each unsafe method turns handles back into the `Arc`s that they were made from, and queues work
// on memory that the trait's contract vouches for.
#![expect(unsafe_op_in_unsafe_fn)]

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::Arc;

use super::queue::{Event, Place, Queue};
use super::work::{Recording, Work, check_fault};
use super::{MAX_THREADS_PER_BLOCK, SHARED_BYTES_PER_BLOCK, WARP_SIZE, compiler, host, module};
use crate::backend::driver::{
    Binding, Driver, EventHandle, FunctionHandle, Geometry, GraphHandle, HostTask, Identity,
    LoadedModule, MemoryKind, Pattern, RawArguments, StreamHandle,
};
use crate::backend::{Attribute, BackendKind, CopyDirection};
use crate::crew;
use crate::error::{Error, Result};
use crate::source::Compiler;
use crate::sync::lock;

pub(in crate::backend) struct Cpu;

unsafe fn borrow<T>(pointer: *mut T) -> ManuallyDrop<Arc<T>> {
    ManuallyDrop::new(Arc::from_raw(pointer))
}

/// Work on the default stream is done at once.
unsafe fn enqueue(stream: StreamHandle, work: Work) -> Result<()> {
    if stream.0 == 0 {
        work.run(&[]);
        return Ok(());
    }
    borrow::<Queue>(stream.as_ptr()).push_work(work, std::iter::empty())
}

unsafe fn end_of(stream: StreamHandle) -> Option<Place> {
    (stream.0 != 0).then(|| borrow::<Queue>(stream.as_ptr()).end())
}

unsafe fn place_of(event: EventHandle) -> Option<Place> {
    lock(&borrow::<Event>(event.as_ptr()).place).clone()
}

fn wait_for(place: Option<Place>) -> Result<()> {
    place.inspect(Place::wait);
    check_fault()
}

fn is_reached(place: Option<Place>) -> Result<bool> {
    let is_reached = place.is_none_or(|place| place.is_reached());
    check_fault().map(|()| is_reached)
}

impl Driver for Cpu {
    fn backend_kind(&self) -> BackendKind {
        BackendKind::Cpu
    }

    fn library(&self) -> Option<(PathBuf, (u32, u32))> {
        None
    }

    fn count_devices(&self) -> Result<usize> {
        Ok(1)
    }

    fn identify(&self, _ordinal: usize) -> Result<Identity> {
        Ok(Identity {
            name: host::name(),
            architecture: std::env::consts::ARCH.into(),
            total_memory: host::total_memory(),
        })
    }

    fn query(&self, _ordinal: usize, attribute: Attribute) -> Result<u32> {
        Ok(match attribute {
            Attribute::MaxGridX => i32::MAX as u32,
            Attribute::MaxGridY | Attribute::MaxGridZ => u16::MAX.into(),
            Attribute::MaxBlockX
            | Attribute::MaxBlockY
            | Attribute::MaxThreadsPerBlock
            | Attribute::MaxThreadsPerMultiprocessor => MAX_THREADS_PER_BLOCK,
            Attribute::MaxBlockZ => 64,
            Attribute::MultiprocessorCount => crew::cores() as u32,
            Attribute::MaxBlocksPerMultiprocessor => 1,
            Attribute::WarpSize => WARP_SIZE,
            Attribute::SharedMemoryPerBlock => SHARED_BYTES_PER_BLOCK,
        })
    }

    fn compiler(&self, _architecture: &str) -> Result<Box<dyn Compiler>> {
        compiler::open()
    }

    // There is one device, so it is always current.
    fn select_device(&self, _ordinal: usize) -> Result<()> {
        Ok(())
    }

    fn selected_device(&self) -> Result<usize> {
        Ok(0)
    }

    fn binding_of(&self, ordinal: usize) -> Result<Binding> {
        Ok(Binding(ordinal))
    }

    fn current_binding(&self) -> Result<Binding> {
        self.selected_device().map(Binding)
    }

    unsafe fn bind(&self, binding: Binding) -> Result<()> {
        self.select_device(binding.0)
    }

    fn wait_for_device(&self) -> Result<()> {
        Queue::wait_for_all();
        check_fault()
    }

    fn allocate_memory(&self, _kind: MemoryKind, bytes: usize) -> Result<usize> {
        host::allocate(bytes)
    }

    unsafe fn free_memory(&self, _kind: MemoryKind, address: usize) -> Result<()> {
        host::free(address)
    }

    unsafe fn enqueue_copy(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
        _direction: CopyDirection,
    ) -> Result<()> {
        enqueue(stream, Work::Copy { from, to, bytes })
    }

    unsafe fn enqueue_fill(
        &self,
        stream: StreamHandle,
        address: usize,
        bytes: usize,
        pattern: Pattern,
    ) -> Result<()> {
        enqueue(
            stream,
            Work::Fill {
                address,
                bytes,
                pattern,
            },
        )
    }

    fn create_stream(&self) -> Result<StreamHandle> {
        Ok(StreamHandle::from_ptr(Arc::into_raw(Queue::new())))
    }

    unsafe fn destroy_stream(&self, stream: StreamHandle) -> Result<()> {
        Arc::<Queue>::from_raw(stream.as_ptr()).close();
        Ok(())
    }

    unsafe fn wait_for_stream(&self, stream: StreamHandle) -> Result<()> {
        wait_for(end_of(stream))
    }

    unsafe fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool> {
        is_reached(end_of(stream))
    }

    unsafe fn enqueue_wait(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        place_of(event).map_or(Ok(()), |place| {
            borrow::<Queue>(stream.as_ptr()).push_wait(place)
        })
    }

    unsafe fn enqueue_host_task(&self, stream: StreamHandle, task: HostTask) -> Result<()> {
        enqueue(stream, Work::Host(task))
    }

    fn create_event(&self, has_timing: bool) -> Result<EventHandle> {
        let event = Arc::new(Event {
            has_timing,
            ..Event::default()
        });
        Ok(EventHandle::from_ptr(Arc::into_raw(event)))
    }

    unsafe fn destroy_event(&self, event: EventHandle) -> Result<()> {
        drop(Arc::<Event>::from_raw(event.as_ptr()));
        Ok(())
    }

    unsafe fn record_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        borrow::<Queue>(stream.as_ptr()).record(&borrow(event.as_ptr()))
    }

    unsafe fn wait_for_event(&self, event: EventHandle) -> Result<()> {
        wait_for(place_of(event))
    }

    unsafe fn is_event_complete(&self, event: EventHandle) -> Result<bool> {
        is_reached(place_of(event))
    }

    unsafe fn seconds_between(&self, start: EventHandle, end: EventHandle) -> Result<f64> {
        let time_of = |event: EventHandle| {
            let reached_at = *lock(&borrow::<Event>(event.as_ptr()).reached_at);
            reached_at.ok_or_else(|| Error::invalid("the event has no time"))
        };
        let (start, end) = (time_of(start)?, time_of(end)?);
        // One of the two differences saturates to zero.
        Ok((end - start).as_secs_f64() - (start - end).as_secs_f64())
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<Box<dyn LoadedModule>> {
        Ok(Box::new(module::Module::new(image)))
    }

    unsafe fn enqueue_kernel(
        &self,
        stream: StreamHandle,
        function: FunctionHandle,
        geometry: Geometry,
        arguments: RawArguments<'_>,
    ) -> Result<()> {
        let entry = (*function.as_ptr::<module::Kernel>()).entry()?;
        let arguments = arguments.pointers.iter().zip(arguments.sizes);
        let arguments =
            arguments.map(|(&pointer, &size)| std::slice::from_raw_parts(pointer.cast(), size));
        borrow::<Queue>(stream.as_ptr()).push_work(Work::Kernel { entry, geometry }, arguments)
    }

    // Captures here never affect each other.
    fn ignore_other_captures(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn begin_capture(&self, stream: StreamHandle) -> Result<()> {
        borrow::<Queue>(stream.as_ptr()).begin_capture();
        Ok(())
    }

    unsafe fn end_capture(&self, stream: StreamHandle) -> Result<GraphHandle> {
        let recording = borrow::<Queue>(stream.as_ptr()).end_capture();
        Ok(GraphHandle::from_ptr(Arc::into_raw(Arc::new(recording))))
    }

    unsafe fn enqueue_graph(&self, stream: StreamHandle, graph: GraphHandle) -> Result<()> {
        enqueue(stream, Work::Graph(Arc::clone(&borrow(graph.as_ptr()))))
    }

    unsafe fn destroy_graph(&self, graph: GraphHandle) -> Result<()> {
        drop(Arc::<Recording>::from_raw(graph.as_ptr()));
        Ok(())
    }
}
