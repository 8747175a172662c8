//! A backend that runs no kernels. It keeps vector clocks, and panics if two conflicting uses of
//! memory are not ordered. Another thread may run before each of its calls.

use std::ffi::c_void;
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use gpu_rt_hal::backend::*;
use gpu_rt_hal::*;

use super::{below, switch};
use crate::runtime::context::Context;

const STREAMS: usize = 4;

/// A vector clock: for each stream, how many of its pieces of work come earlier.
type Clock = [usize; STREAMS];
/// Addresses, and whether they are written.
pub(super) type Touch = (Range<usize>, bool);

struct Work {
    stream: usize,
    number: usize,
    touches: Vec<Touch>,
    /// Runs as late as possible, when the host learns that the work is complete.
    effect: Option<Box<dyn FnOnce() + Send>>,
}

#[derive(Default)]
struct State {
    streams: Vec<Clock>,
    events: Vec<Clock>,
    /// What the host has seen to be complete.
    known: Clock,
    work: Vec<Work>,
    /// For each stream, whether an event was recorded since the last wait for the stream.
    is_fenced: [bool; STREAMS],
    /// The allocated memory. A freed segment leaves `None`.
    segments: Vec<Option<Range<usize>>>,
}

fn join(clock: &mut Clock, other: Clock) {
    *clock = std::array::from_fn(|stream| clock[stream].max(other[stream]));
}

impl State {
    /// Panics if a use of memory at `clock` conflicts with work that is not ordered before it.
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

    /// Tells the host that the work up to `clock` is complete, and runs that work's effects.
    fn complete(&mut self, clock: Clock) {
        join(&mut self.known, clock);
        let done = self
            .work
            .iter_mut()
            .filter(|work| work.number <= clock[work.stream]);
        done.filter_map(|work| work.effect.take())
            .for_each(|effect| effect());
    }

    /// Returns whether the work up to `clock` is complete. Pending work completes at random.
    fn query(&mut self, clock: Clock) -> bool {
        let is_complete =
            (0..STREAMS).all(|stream| clock[stream] <= self.known[stream]) || below(2) == 0;
        if is_complete {
            self.complete(clock);
        }
        is_complete
    }
}

pub(crate) struct Simulator {
    state: Mutex<State>,
    quirks: Quirks,
}

impl Simulator {
    /// Creates a device. It waits for events as CUDA does or as HIP does, at random.
    pub(crate) fn open() -> (&'static Context, &'static Self) {
        let quirks = Quirks {
            polls_events: below(2) == 0,
            ..Quirks::default()
        };
        let state = Mutex::default();
        let device = &*Box::leak(Box::new(Self { state, quirks }));
        (Box::leak(Box::new(Context::new(device, 0))), device)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        switch();
        self.state.lock().unwrap()
    }

    /// Queues work, and returns its number on its stream.
    pub(super) fn enqueue(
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

    pub(super) fn touch_on_host(&self, touch: Touch) {
        self.state().check(Clock::default(), &touch);
    }

    pub(super) fn is_known_complete(&self, stream: StreamHandle, number: usize) -> bool {
        self.state().known[stream.0] >= number
    }

    pub(super) fn is_fenced(&self, stream: StreamHandle) -> bool {
        self.state().is_fenced[stream.0]
    }

    pub(super) fn live_segments(&self) -> usize {
        self.state().segments.iter().flatten().count()
    }
}

/// Implements methods that no test calls. Each is given without `&self` and parameter names.
macro_rules! unused {
    ($($($word:ident)+ ($($parameter:ty),*) -> $result:ty;)*) => {$(
        $($word)+ (&self, $(_: $parameter),*) -> $result {
            unimplemented!()
        }
    )*};
}

impl Backend for Simulator {
    fn kind(&self) -> BackendKind {
        BackendKind::Cpu
    }

    fn runs_on_host(&self) -> bool {
        true
    }

    fn quirks(&self) -> Quirks {
        self.quirks
    }

    fn library(&self) -> Option<(PathBuf, (u32, u32))> {
        None
    }
}

impl DeviceCalls for Simulator {
    fn has_feature(&self, _: usize, _: Feature) -> Result<bool> {
        Ok(false)
    }

    fn binding_of(&self, _: usize) -> Result<Binding> {
        Ok(Binding(0))
    }

    fn current_binding(&self) -> Result<Binding> {
        Ok(Binding(0))
    }

    unused! {
        fn driver_version() -> Result<Option<(u32, u32)>>;
        fn count_devices() -> Result<usize>;
        fn identify(usize) -> Result<Identity>;
        fn query(usize, Attribute) -> Result<u32>;
        fn uuid(usize) -> Result<[u8; 16]>;
        fn pci_bus_id(usize) -> Result<String>;
        fn can_access_peer(usize, usize) -> Result<bool>;
        fn compile_target(usize, &str) -> CompileTarget;
        fn select_device(usize) -> Result<()>;
        fn selected_device() -> Result<usize>;
        unsafe fn bind(Binding) -> Result<()>;
        fn wait_for_device() -> Result<()>;
        fn available_memory() -> Result<usize>;
        fn limit(Limit) -> Result<usize>;
        fn set_limit(Limit, usize) -> Result<()>;
        fn stream_priorities() -> Result<RangeInclusive<i32>>;
        fn enable_peer_access(usize) -> Result<()>;
    }
}

impl MemoryCalls for Simulator {
    fn allocate_memory(&self, _: MemoryKind, bytes: usize) -> Result<usize> {
        let mut state = self.state();
        let address = (state.segments.len() + 1) << 32;
        state.segments.push(Some(address..address + bytes));
        Ok(address)
    }

    unsafe fn free_memory(&self, _: MemoryKind, address: usize) -> Result<()> {
        let mut state = self.state();
        let segment = state.segments[(address >> 32) - 1].take();
        state.check(
            Clock::default(),
            &(segment.expect("it is freed once"), true),
        );
        Ok(())
    }

    unused! {
        fn describe_pointer(usize) -> Result<RawPointer>;
        unsafe fn register_memory(usize, usize, bool) -> Result<()>;
        unsafe fn mapped_address(usize) -> Result<usize>;
        unsafe fn unregister_memory(usize) -> Result<()>;
        unsafe fn advise(usize, usize, Hint, bool, Home) -> Result<()>;
        unsafe fn enqueue_prefetch(StreamHandle, usize, usize, Home) -> Result<()>;
        unsafe fn export_memory(usize) -> Result<Ticket>;
        unsafe fn import_memory(&Ticket) -> Result<usize>;
        unsafe fn close_import(usize) -> Result<()>;
        fn mapping_granularity(usize) -> Result<usize>;
        fn reserve_addresses(usize) -> Result<usize>;
        unsafe fn free_addresses(usize, usize) -> Result<()>;
        unsafe fn map_new_memory(usize, usize, usize) -> Result<PhysicalHandle>;
        unsafe fn unmap_memory(PhysicalHandle, usize, usize) -> Result<()>;
    }
}

impl StreamCalls for Simulator {
    fn create_stream(&self, _: StreamFlags) -> Result<StreamHandle> {
        let mut state = self.state();
        state.streams.push(Clock::default());
        Ok(StreamHandle(state.streams.len() - 1))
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

    unused! {
        fn legacy_stream() -> StreamHandle;
        unsafe fn describe_stream(StreamHandle) -> Result<Option<(StreamFlags, Binding)>>;
        unsafe fn enqueue_callback(StreamHandle, HostFunction, *mut c_void) -> Result<()>;
        unsafe fn seconds_between(EventHandle, EventHandle) -> Result<f64>;
        unsafe fn export_event(EventHandle) -> Result<Ticket>;
        unsafe fn import_event(&Ticket) -> Result<EventHandle>;
    }
}

impl CopyCalls for Simulator {
    unsafe fn enqueue_copy(
        &self,
        stream: StreamHandle,
        from: usize,
        to: usize,
        bytes: usize,
        _: CopyDirection,
    ) -> Result<()> {
        // SAFETY: the tests copy only host memory, and the trait's contract keeps both ranges valid
        // until the copy is complete, which is when this closure runs.
        let copy = move || unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes) };
        self.enqueue(stream, Vec::new(), Some(Box::new(copy)));
        Ok(())
    }

    unused! {
        unsafe fn enqueue_peer_copy(StreamHandle, (usize, usize), (usize, usize), usize) -> Result<()>;
        unsafe fn enqueue_fill(StreamHandle, usize, usize, Pattern) -> Result<()>;
        unsafe fn enqueue_cuboid_copy(StreamHandle, &Cuboid, &Cuboid) -> Result<()>;
        unsafe fn enqueue_cuboid_fill(StreamHandle, &Cuboid, u8) -> Result<()>;
    }
}

impl GraphCalls for Simulator {
    fn ignore_other_captures(&self) -> Result<()> {
        Ok(())
    }

    unused! {
        unsafe fn begin_capture(StreamHandle) -> Result<()>;
        unsafe fn frontier(StreamHandle) -> Result<Option<Frontier>>;
        unsafe fn set_frontier(StreamHandle, &[NodeHandle]) -> Result<()>;
        unsafe fn add_child(&Frontier, GraphHandle) -> Result<NodeHandle>;
        unsafe fn end_capture(StreamHandle) -> Result<GraphHandle>;
        fn can_resume_captures() -> bool;
        unsafe fn resume_capture(StreamHandle, &Frontier) -> Result<()>;
        unsafe fn destroy_graph(GraphHandle) -> Result<()>;
        unsafe fn set_launch(GraphHandle, NodeHandle, &RawLaunch<'_>) -> Result<()>;
        unsafe fn instantiate(GraphHandle) -> Result<RunnableHandle>;
        unsafe fn destroy_runnable(RunnableHandle) -> Result<()>;
        unsafe fn enqueue_graph(StreamHandle, RunnableHandle) -> Result<()>;
        unsafe fn enqueue_graph_upload(StreamHandle, RunnableHandle) -> Result<()>;
        unsafe fn update_runnable(RunnableHandle, GraphHandle) -> Result<()>;
        unsafe fn update_launch(RunnableHandle, NodeHandle, &RawLaunch<'_>) -> Result<()>;
    }
}

impl ArrayCalls for Simulator {
    unused! {
        fn create_array(ArrayShape, Format, bool) -> Result<RawArray>;
        unsafe fn destroy_array(RawArray) -> Result<()>;
        unsafe fn mipmap_level(MipmapHandle, usize) -> Result<ArrayHandle>;
        unsafe fn create_texture(TextureStorage, Format, &Sampling) -> Result<ObjectHandle>;
        unsafe fn destroy_texture(ObjectHandle) -> Result<()>;
        unsafe fn create_surface(ArrayHandle) -> Result<ObjectHandle>;
        unsafe fn destroy_surface(ObjectHandle) -> Result<()>;
    }
}

impl KernelCalls for Simulator {
    unused! {
        unsafe fn load_module(&[u8]) -> Result<Box<dyn LoadedModule>>;
        unsafe fn enqueue_kernel(StreamHandle, &RawLaunch<'_>) -> Result<()>;
        unsafe fn allow_shared_bytes(FunctionHandle, usize) -> Result<()>;
        unsafe fn prefer_shared_memory(FunctionHandle, u32) -> Result<()>;
        unsafe fn blocks_per_multiprocessor(FunctionHandle, u32, usize) -> Result<u32>;
        unsafe fn best_block_size(FunctionHandle, usize, u32) -> Result<u32>;
    }
}

impl PoolCalls for Simulator {
    unused! {
        fn create_pool(usize) -> Result<PoolHandle>;
        fn default_pool(usize) -> Result<PoolHandle>;
        fn current_pool(usize) -> Result<PoolHandle>;
        unsafe fn set_current_pool(usize, PoolHandle) -> Result<()>;
        unsafe fn pool_attribute(PoolHandle, PoolAttribute) -> Result<u64>;
        unsafe fn set_pool_attribute(PoolHandle, PoolAttribute, u64) -> Result<()>;
        unsafe fn trim_pool(PoolHandle, usize) -> Result<()>;
        unsafe fn enqueue_allocation(StreamHandle, PoolHandle, usize) -> Result<usize>;
        unsafe fn enqueue_free(StreamHandle, PoolHandle, usize) -> Result<()>;
    }
}
