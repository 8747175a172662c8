//! What each call costs, in vendor calls and heap allocations, over a CUDA that does nothing.
//!
//! It needs no GPU and no clock. A count that changes is a change in speed, so each is exact where it can be.

#[path = "../conformance/heap_counter.rs"]
mod heap_counter;
mod meter;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use gpu_rt::{Buffer, Kernel, Launch, Result, Stream, UntypedArgument as Argument};
use idle_cuda::trace::TRACES;
use idle_cuda::{Add, IdleCuda};
use libtest_mimic::{Arguments, Trial};

use meter::{Cost, TIMES};

const MIB: usize = 1 << 20;
const LAUNCH: (&str, usize) = ("cuLaunchKernel", 1);
const COPY: (&str, usize) = ("cudaMemcpyAsync", 1);
const UPLOAD: (&str, usize) = ("cuMemcpyHtoDAsync_v2", 1);
const WAIT: (&str, usize) = ("cudaStreamSynchronize", 1);
/// It costs nanoseconds, and precedes nearly every other call.
const WHICH_DEVICE: &str = "cuCtxGetCurrent";

struct Fixture {
    idle: &'static IdleCuda,
    stream: Stream,
    add: Kernel<Add>,
    buffers: [Buffer<u32>; 3],
}

impl Fixture {
    /// The device has finished nothing that was not waited for.
    fn new(idle: &'static IdleCuda, add: Kernel<Add>) -> Result<Self> {
        idle.stall(false);
        idle.device.trim()?;
        idle.stall(true);
        idle.set_current(true);
        idle.demand_context(false);
        idle.device.set_cache_limit(None)?;
        let stream = idle.device.stream()?;
        let buffers = [stream.zeroed(64)?, stream.zeroed(64)?, stream.zeroed(64)?];
        Ok(Self {
            idle,
            stream,
            add,
            buffers,
        })
    }

    fn launch_on(&mut self, other: Option<&Stream>) -> Result<()> {
        let ([a, b, sums], stream) = (&mut self.buffers, other.unwrap_or(&self.stream));
        // SAFETY: no kernel runs.
        unsafe { stream.launch(&self.add, Launch::over(64), (&*a, &*b, sums, 64)) }
    }

    fn uninit(&self, bytes: usize) -> Result<Buffer<u8>> {
        // SAFETY: it is never read.
        unsafe { self.stream.uninit(bytes) }
    }
}

macro_rules! cases {
    ($($case:ident),* $(,)?) => {
        const CASES: &[(&str, fn(&mut Fixture) -> Result<()>)] = &[$((stringify!($case), $case)),*];
    };
}

cases! {
    a_launch_is_one_call_among_any_streams_and_on_any_context,
    a_launch_that_needs_the_context_is_made_again_with_it,
    an_untyped_launch_is_one_call,
    a_launch_on_other_views_only_asks_for_the_context_too,
    a_launch_that_crosses_streams_adds_one_wait_and_one_event,
    a_replay_over_many_buffers_is_one_call,
    a_copy_between_buffers_is_one_call,
    a_small_upload_is_one_copy_and_no_wait,
    a_small_download_is_one_copy_and_one_wait,
    a_middling_upload_is_left_to_the_vendor,
    a_large_transfer_is_an_event_for_each_copy_and_allocates_nothing,
    an_allocation_is_no_call,
    a_small_operation_never_waits,
    an_await_makes_no_new_event,
    streams_that_allocate_in_turn_stop_calling_the_vendor,
    a_loop_over_unlike_sizes_stops_calling_the_vendor,
    a_small_buffer_never_pins_a_large_part_of_the_device,
    a_large_pool_does_not_give_each_stream_a_large_segment,
    a_limit_leaves_room_for_a_small_segment,
    a_trace_reserves_little_more_than_it_uses,
}

fn main() {
    // SAFETY: this is the only thread, and it has not used CUDA.
    let idle = unsafe {
        let idle = &*Box::leak(Box::new(IdleCuda::install().unwrap()));
        idle.observe(meter::note);
        idle
    };
    let add: Kernel<Add> = idle.prebuilt_module().unwrap().kernel("add").unwrap();
    let trial = |&(name, case): &(&str, fn(&mut Fixture) -> Result<()>)| {
        let add = add.clone();
        Trial::test(name, move || Ok(case(&mut Fixture::new(idle, add)?)?))
    };
    let mut arguments = Arguments::from_args();
    // All cases share one device, and one count.
    arguments.test_threads = Some(1);
    let conclusion = libtest_mimic::run(&arguments, CASES.iter().map(trial).collect());
    idle.remove_files();
    conclusion.exit();
}

fn a_launch_is_one_call_among_any_streams_and_on_any_context(f: &mut Fixture) -> Result<()> {
    let others = [f.idle.device.stream()?, f.idle.device.stream()?];
    let _theirs = [others[0].zeroed::<u8>(1)?, others[1].zeroed(1)?];
    for is_current in [true, false] {
        f.idle.set_current(is_current);
        Cost::of_repeating(|| f.launch_on(None)).assert_each(&[LAUNCH], 0);
    }
    Ok(())
}

fn a_launch_that_needs_the_context_is_made_again_with_it(f: &mut Fixture) -> Result<()> {
    f.idle.set_current(false);
    f.idle.demand_context(true);
    let calls = [
        ("cuLaunchKernel", 2),
        (WHICH_DEVICE, 1),
        ("cuCtxSetCurrent", 2),
    ];
    Cost::of_repeating(|| f.launch_on(None)).assert_each(&calls, 0);
    Ok(())
}

fn an_untyped_launch_is_one_call(f: &mut Fixture) -> Result<()> {
    let [a, b, sums] = f.buffers.each_ref().map(Argument::buffer);
    let arguments = [a, b, sums, 64_u32.into()];
    // SAFETY: no kernel runs.
    let launch = || unsafe {
        f.stream
            .launch_untyped(&f.add, Launch::over(64), &arguments, &[])
    };
    Cost::of_repeating(launch).assert_each(&[LAUNCH], 0);
    Ok(())
}

fn a_launch_on_other_views_only_asks_for_the_context_too(f: &mut Fixture) -> Result<()> {
    let ([a, _, sums], mut starts) = (&mut f.buffers, (0..32).cycle());
    let cost = Cost::of_repeating(|| {
        let start = starts.next().unwrap();
        let sums = sums.slice_mut(start..=start)?;
        // SAFETY: no kernel runs.
        unsafe {
            f.stream
                .launch(&f.add, Launch::over(1), (&*a, &*a, sums, 1))
        }
    });
    cost.assert_each(&[(WHICH_DEVICE, 1), LAUNCH], 0);
    Ok(())
}

fn a_launch_that_crosses_streams_adds_one_wait_and_one_event(f: &mut Fixture) -> Result<()> {
    let other = f.idle.device.stream()?;
    let mut turns = [None, Some(&other)].into_iter().cycle();
    let cost = Cost::of_repeating(|| f.launch_on(turns.next().unwrap()));
    cost.assert_each(
        &[
            (WHICH_DEVICE, 3),
            ("cudaStreamWaitEvent", 1),
            LAUNCH,
            ("cudaEventRecord", 1),
        ],
        0,
    );
    Ok(())
}

fn a_replay_over_many_buffers_is_one_call(f: &mut Fixture) -> Result<()> {
    let mut buffers = (0..100)
        .map(|_| f.stream.zeroed(64))
        .collect::<Result<Vec<_>>>()?;
    // Each is written, and then read by the next kernel.
    let graph = f.stream.capture(|stream| {
        let mut earlier = &f.buffers[0];
        for sums in &mut buffers {
            // SAFETY: no kernel runs.
            unsafe {
                stream.launch(
                    &f.add,
                    Launch::over(64),
                    (earlier, &f.buffers[1], &mut *sums, 64),
                )?
            };
            earlier = sums;
        }
        Ok(())
    })?;
    f.idle.device.trim()?;
    let cost = Cost::of_repeating(|| f.stream.replay(&graph));
    cost.assert_each(&[(WHICH_DEVICE, 1), ("cudaGraphLaunch", 1)], 0);
    Ok(())
}

fn a_copy_between_buffers_is_one_call(f: &mut Fixture) -> Result<()> {
    let [from, to, _] = &mut f.buffers;
    Cost::of_repeating(|| f.stream.copy(&*from, &mut *to))
        .assert_each(&[(WHICH_DEVICE, 1), COPY], 0);
    Ok(())
}

/// Takes out the calls with which a full page of snapshots is replaced.
fn without_page_turns(mut cost: Cost) -> Cost {
    let turns = cost.take("cudaEventRecord");
    assert!(turns <= TIMES / 500, "{turns} events");
    assert!(cost.take("cudaEventCreateWithFlags") <= turns);
    *cost.calls.entry(WHICH_DEVICE).or_default() -= turns;
    assert!(std::mem::take(&mut cost.heap_allocations) <= 2 * turns);
    cost
}

fn a_small_upload_is_one_copy_and_no_wait(f: &mut Fixture) -> Result<()> {
    let mut upload = || f.stream.copy(&[1; 16], f.buffers[0].slice_mut(..16)?);
    without_page_turns(Cost::of_repeating(&mut upload))
        .assert_each(&[(WHICH_DEVICE, 1), UPLOAD], 0);
    let cost = Cost::of_repeating(|| upload().and_then(|()| f.stream.synchronize()));
    cost.assert_each(&[(WHICH_DEVICE, 2), UPLOAD, WAIT], 0);
    Ok(())
}

fn a_small_download_is_one_copy_and_one_wait(f: &mut Fixture) -> Result<()> {
    let calls = [(WHICH_DEVICE, 2), COPY, WAIT];
    Cost::of_repeating(|| f.stream.copy(&f.buffers[0], &mut [0; 64])).assert_each(&calls, 0);
    Cost::of_repeating(|| f.stream.download(&f.buffers[0])).assert_each(&calls, 1);
    let pinned = f.idle.device.pinned_stats()?;
    assert_eq!((pinned.used_bytes, pinned.reserved_bytes), (0, 2 * MIB));
    Ok(())
}

fn a_middling_upload_is_left_to_the_vendor(f: &mut Fixture) -> Result<()> {
    for bytes in [MIB, 2 * MIB] {
        let (values, mut buffer) = (vec![1; bytes], f.uninit(bytes)?);
        f.stream.synchronize()?;
        let cost = Cost::of_repeating(|| f.stream.copy(&values, &mut buffer));
        cost.assert_each(&[(WHICH_DEVICE, 1), UPLOAD, WAIT], 0);
    }
    assert_eq!(f.idle.device.pinned_stats()?.reserved_bytes, 0);

    // Behind pending work, the smaller one must be queued instead.
    let (values, mut buffer) = (vec![1; MIB], f.stream.zeroed::<u8>(MIB)?);
    let mut cost = Cost::of(|| f.stream.copy(&values, &mut buffer).unwrap());
    assert_eq!(cost.take(UPLOAD.0), 4);
    assert!(
        !cost.calls.keys().any(|name| name.contains("Synchronize")),
        "{cost:?}"
    );
    Ok(())
}

fn a_large_transfer_is_an_event_for_each_copy_and_allocates_nothing(f: &mut Fixture) -> Result<()> {
    const BYTES: usize = 64 * MIB;
    f.idle.stall(false);
    let (mut values, mut buffer) = (vec![1; BYTES], f.uninit(BYTES)?);
    f.stream.copy(&buffer, &mut values)?;
    let up = Cost::of(|| f.stream.copy(&values, &mut buffer).unwrap());
    let down = Cost::of(|| f.stream.copy(&buffer, &mut values).unwrap());
    // How many chunks share a copy depends on the threads' timing, but none is under 256 KiB here.
    for (mut cost, (copy, _)) in [(up, UPLOAD), (down, COPY)] {
        let copies = cost.take(copy);
        assert!(
            (8..=BYTES / (256 << 10) + 1).contains(&copies),
            "{copies} copies"
        );
        assert_eq!(cost.take("cudaEventRecord"), copies);
        assert!(cost.take("cudaEventCreateWithFlags") <= 4);
        for query in [
            WHICH_DEVICE,
            "cuCtxSetCurrent",
            "cudaEventQuery",
            "cudaStreamSynchronize",
        ] {
            cost.take(query);
        }
        cost.assert_each(&[], 0);
    }
    assert!(f.idle.device.pinned_stats()?.reserved_bytes <= 48 * MIB);
    Ok(())
}

fn an_allocation_is_no_call(f: &mut Fixture) -> Result<()> {
    let mut sizes = (8..25).map(|power| (1 << power) + 1).cycle();
    Cost::of_repeating(|| f.uninit(sizes.next().unwrap())).assert_each(&[], 0);
    let cost = Cost::of_repeating(|| f.stream.zeroed::<u8>(sizes.next().unwrap()));
    cost.assert_each(&[(WHICH_DEVICE, 1), ("cudaMemsetAsync", 1)], 0);
    // SAFETY: it is never read.
    Cost::of_repeating(|| unsafe { f.idle.device.pinned_uninit::<u8>(4 * MIB) })
        .assert_each(&[], 0);
    Ok(())
}

fn a_small_operation_never_waits(f: &mut Fixture) -> Result<()> {
    let module = f.idle.prebuilt_module()?;
    // SAFETY: no kernel runs, and nothing is read.
    let cost = Cost::of_repeating(|| unsafe {
        let (output, shape) = (f.stream.uninit::<u32>(64)?, f.stream.upload(&[1_u32; 16])?);
        let [a, b, sums] = [&f.buffers[0], &shape, &output].map(Argument::buffer);
        let kernel = module.untyped_kernel("add")?;
        f.stream
            .launch_untyped(&kernel, Launch::over(64), &[a, b, sums, 64_u32.into()], &[])
    });
    without_page_turns(cost).assert_each(&[(WHICH_DEVICE, 2), UPLOAD, LAUNCH], 0);
    Ok(())
}

fn an_await_makes_no_new_event(f: &mut Fixture) -> Result<()> {
    f.idle.stall(false);
    let mut task = Context::from_waker(Waker::noop());
    let cost = Cost::of_repeating(|| match pin!(f.stream.completion()).poll(&mut task) {
        Poll::Ready(result) => result,
        Poll::Pending => panic!("the device is idle"),
    });
    cost.assert_each(
        &[
            (WHICH_DEVICE, 2),
            ("cudaEventRecord", 1),
            ("cudaEventQuery", 1),
        ],
        2,
    );
    Ok(())
}

fn streams_that_allocate_in_turn_stop_calling_the_vendor(f: &mut Fixture) -> Result<()> {
    let streams = (0..8)
        .map(|_| f.idle.device.stream())
        .collect::<Result<Vec<_>>>()?;
    let mut random = fastrand::Rng::with_seed(1);
    let cost = Cost::of_repeating(|| {
        // SAFETY: it is never read.
        let allocate =
            |stream: &Stream| unsafe { stream.uninit::<u8>(256 << random.usize(..=16)) }.map(drop);
        streams.iter().try_for_each(allocate)
    });
    // Taking a segment from another stream would show on the heap.
    cost.assert_each(&[], 0);
    Ok(())
}

fn a_loop_over_unlike_sizes_stops_calling_the_vendor(f: &mut Fixture) -> Result<()> {
    let _weights = f.uninit(2048 * MIB)?;
    let mut small = Vec::with_capacity(100);
    let cost = Cost::of_repeating(|| {
        drop(f.uninit(1000 * MIB)?);
        for _ in 0..100 {
            small.push(f.uninit(10 * MIB)?);
        }
        small.clear();
        Ok(())
    });
    cost.assert_each(&[], 0);
    assert!(f.idle.device.memory_stats()?.reserved_bytes <= 3048 * MIB / 4 * 5);
    Ok(())
}

fn a_small_buffer_never_pins_a_large_part_of_the_device(f: &mut Fixture) -> Result<()> {
    let percent = f.idle.device.properties().total_memory / 100;
    for bytes in [55 * percent, 10 * percent, 3 * MIB].repeat(3) {
        drop(f.uninit(bytes)?);
    }
    let _kept = f.uninit(3 * MIB)?;
    f.idle.device.trim()?;
    assert_eq!(f.idle.device.memory_stats()?.reserved_bytes, 6 * MIB);
    Ok(())
}

fn a_large_pool_does_not_give_each_stream_a_large_segment(f: &mut Fixture) -> Result<()> {
    let _weights = f.uninit(2048 * MIB)?;
    let streams = (0..16)
        .map(|_| f.idle.device.stream())
        .collect::<Result<Vec<_>>>()?;
    let _small = streams
        .iter()
        .map(|stream| stream.zeroed::<u8>(4))
        .collect::<Result<Vec<_>>>()?;
    assert_eq!(
        f.idle.device.memory_stats()?.reserved_bytes,
        (2048 + 17 * 2) * MIB
    );
    Ok(())
}

fn a_limit_leaves_room_for_a_small_segment(f: &mut Fixture) -> Result<()> {
    let _weights = f.uninit(2048 * MIB)?;
    f.idle.device.set_cache_limit(Some(16 * MIB))?;
    assert_eq!(Cost::of_repeating(|| f.uninit(2 * MIB)).calls, [].into());
    Ok(())
}

fn a_trace_reserves_little_more_than_it_uses(f: &mut Fixture) -> Result<()> {
    for trace in TRACES {
        let outcome = trace.run(&f.stream, 1)?;
        assert!(
            outcome.reserved_per_used <= 1.25 && outcome.vendor_share <= 0.02,
            "{}: {outcome:?}",
            trace.name
        );
    }
    Ok(())
}
