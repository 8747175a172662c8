//! Three threads each, doing a few things by chance. The device judges what they queue.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::access::{self, Access, Fallible, Region};
use crate::alloc::{Allocation, AllocationRef, Pool, Residence, Want};
use crate::backend::driver::{Driver, StreamHandle, Supply};
use crate::context::Context;
use crate::device::Touch;
use crate::error::{Error, ErrorKind};
use crate::hot_lock::HotLock;
use crate::order::Timeline;
use crate::outcome::Outcome;
use crate::sync::{Mutex, below, lock, switch};
use crate::thread_pool::{ThreadPool, Waking};

const THREADS: usize = 3;
const BYTES: usize = 512;

fn on_each_thread(steps: usize, step: impl Fn() + Sync) {
    shuttle::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| (0..steps).for_each(|_| step()));
        }
    });
}

fn timelines(context: &'static Context) -> [Arc<Timeline>; 2] {
    [(); 2].map(|()| Timeline::new(context, Default::default()).unwrap())
}

fn touch_of(access: &Access<'_>) -> Touch {
    let address = access.region.address();
    (address..address + access.region.bytes, access.write)
}

/// Mostly all of it, so that work repeats.
fn any_access(allocation: &Arc<Allocation>) -> Access<'_> {
    let region = Region::first(allocation, BYTES >> usize::from(below(4) == 0));
    [region.read(), region.written()][below(2)]
}

/// By either way. A guard may refuse it.
fn queue(timeline: &Arc<Timeline>, accesses: &[Access<'_>]) {
    let work = |driver: &dyn Driver, stream| {
        driver.enqueue(stream, accesses.iter().map(touch_of).collect(), None);
        Ok(())
    };
    let result = match below(2) {
        0 => access::submit(timeline, accesses, work),
        _ => access::submit_repeated(timeline, accesses, |_, _| false, work),
    };
    assert!(
        result
            .err()
            .is_none_or(|error| error.kind() == ErrorKind::HostAccess)
    );
}

pub fn a_hot_lock_excludes_and_wakes_its_sleepers() {
    // Shuttle's timed waits never time out, so a sleeper that is overlooked is a deadlock.
    let count = HotLock::<usize>::default();
    on_each_thread(2, || {
        let mut count = count.lock();
        let before = *count;
        (0..[1, 120][below(2)]).for_each(|_| switch());
        *count = before + 1;
    });
    assert_eq!(*count.lock(), 2 * THREADS);
}

pub fn conflicting_work_is_ordered_and_never_deadlocks() {
    let context = Context::new();
    let (timelines, device) = (timelines(context), context.driver);
    let memory =
        [1, 2].map(|at| Allocation::releasing(context, Residence::Device, (at << 32, BYTES), drop));
    for allocation in &memory {
        queue(&timelines[0], &[Region::first(allocation, BYTES).written()]);
    }
    on_each_thread(3, || {
        let (timeline, first) = (&timelines[below(3) / 2], below(2));
        let (access, other) = (any_access(&memory[first]), any_access(&memory[1 - first]));
        match below(8) {
            0 => drop(access.perform_on_host(|| {
                device.touch_on_host(touch_of(&access));
                Ok(())
            })),
            1 => {
                let (access, allocation) = (access.region.read(), access.region.allocation);
                access.take_guard(|| ()).unwrap();
                (0..3).for_each(|_| device.touch_on_host(touch_of(&access)));
                allocation.remove_guard(false);
            }
            2 => queue(timeline, &[access]),
            3 => queue(timeline, &[access, other, any_access(&memory[first])]),
            _ => queue(timeline, &[access, other]),
        }
    });
}

pub fn standing_reads_are_ordered_with_writes() {
    let context = Context::new();
    let (timelines, device) = (timelines(context), context.driver);
    let memory =
        [1, 2].map(|at| Allocation::releasing(context, Residence::Device, (at << 32, BYTES), drop));
    let whole = [0, 1].map(|index| Region::first(&memory[index], BYTES));
    queue(&timelines[0], &whole.map(Region::written));
    for round in 1..6 {
        queue(&timelines[round % 2], &whole.map(Region::read));
    }
    let stands = |own: &Arc<Allocation>| timelines.iter().all(|line| own.lock_free.include(line));
    assert!(memory.iter().all(stands));
    on_each_thread(2, || {
        let (timeline, first) = (&timelines[below(2)], below(2));
        let (read, other) = (whole[first].read(), whole[1 - first]);
        match below(6) {
            0 => (other.written())
                .perform_on_host(|| {
                    device.touch_on_host(touch_of(&other.written()));
                    Ok(())
                })
                .unwrap(),
            1 | 2 => queue(timeline, &[read, other.written()]),
            3 => queue(timeline, &[read, read.region.written()]),
            _ => queue(timeline, &[read, other.read()]),
        }
    });
}

pub fn the_host_reads_nothing_that_failed_work_left() {
    let context = Context::new();
    let timelines = timelines(context);
    let memory =
        [1, 2].map(|at| Allocation::releasing(context, Residence::Device, (at << 32, BYTES), drop));
    // The calls that conflict are made in their order, so these follow the memory's contents.
    let is_spoiled = [(); 2].map(|()| AtomicBool::new(false));
    on_each_thread(3, || {
        let (timeline, to) = (&timelines[below(2)], below(2));
        let [target, source] = [to, 1 - to].map(|index| Region::first(&memory[index], BYTES));
        let set = |value: bool| {
            switch();
            is_spoiled[to].store(value, SeqCst);
            Ok(())
        };
        let (written, failure) = ([target.overwritten()], Outcome::new(|| Err("it failed")));
        match below(5) {
            0 => access::submit_general(timeline, Fallible(&written, &failure), |_, _| set(true)),
            1 => access::submit(timeline, &written, |_, _| set(false)),
            2 => access::submit(timeline, &[source.read(), written[0]], |_, _| {
                set(is_spoiled[1 - to].load(SeqCst))
            }),
            3 => access::submit(timeline, &written, |_, _| Err(Error::invalid("refused"))),
            _ => target.read().perform_on_host(|| {
                assert!(!is_spoiled[to].load(SeqCst));
                Ok(())
            }),
        }
        .ok();
    });
    for (memory, is_spoiled) in memory.iter().zip(&is_spoiled) {
        let read = Region::first(memory, BYTES)
            .read()
            .perform_on_host(|| Ok(()));
        assert!(read.is_err() || !is_spoiled.load(SeqCst));
    }
}

pub fn a_tick_is_complete_only_when_its_work_is() {
    let context = Context::new();
    let ([timeline, _], device) = (timelines(context), context.driver);
    on_each_thread(3, || {
        let number = device.enqueue(timeline.stream, Vec::new(), None);
        let work = timeline.at(timeline.advance());
        let is_complete = match below(5) {
            0 => work.wait().map(|()| true),
            1 => timeline.query(work.seq).map(|()| work.is_complete()),
            2 => timeline.synchronize().map(|()| true),
            3 => timeline.poll().map(|()| work.is_complete()),
            _ => Ok(work.is_complete()),
        };
        assert!(!is_complete.unwrap() || device.is_known_complete(timeline.stream, number));
    });
}

pub fn no_marker_keeps_a_synchronized_stream_busy() {
    let context = Context::new();
    let ([timeline, _], device) = (timelines(context), context.driver);
    device.enqueue(timeline.stream, Vec::new(), None);
    let work = timeline.at(timeline.advance());
    shuttle::thread::scope(|scope| {
        scope.spawn(|| timeline.query(work.seq).unwrap());
        timeline.synchronize().unwrap();
    });
    assert!(!device.is_fenced(timeline.stream));
}

pub fn memory_is_reused_and_freed_only_after_its_work() {
    let (context, limit) = (Context::new(), [None, None, Some(0)][below(3)]);
    let pool = &*Box::leak(Box::new(Pool::new(context, Supply::Device, 1 << 40, limit)));
    let timelines = timelines(context);
    let arenas = [0, 1].map(|index| pool.open_arena(Some(&timelines[index])));
    // As a graph on another thread would, so that either may be the last to let go.
    let handed_over = Mutex::new(None);
    on_each_thread(2, || {
        let want = [Want::Any, Want::Idle][below(2)];
        let buffer = AllocationRef::from(arenas[below(2)].allocate(BYTES, want).unwrap());
        queue(
            &timelines[below(2)],
            &[Region::first(&buffer, BYTES).written()],
        );
        let shared = (below(2) == 0).then(|| Arc::clone(&buffer));
        let theirs = std::mem::replace(&mut *lock(&handed_over), shared);
        if let Some(theirs) = theirs {
            queue(&timelines[below(2)], &[any_access(&theirs)]);
        }
        drop(buffer);
        if below(4) == 0 {
            pool.trim();
        }
    });
    drop(handed_over);
    pool.trim();
    assert_eq!(
        (pool.stats().used_bytes, context.driver.live_segments()),
        (0, 0)
    );
}

pub fn thread_pool() -> &'static ThreadPool {
    Box::leak(Box::new(ThreadPool::new(
        "",
        [Waking::InTurn, Waking::AtOnce][below(2)],
    )))
}

pub fn no_helper_outstays_its_caller() {
    let thread_pool = thread_pool();
    on_each_thread(1, || {
        // They outlive the call, so that a helper which is late does no harm here.
        let (inside, is_over) =
            &*Box::leak(Box::new((AtomicUsize::new(0), AtomicBool::new(false))));
        let work = Box::leak(Box::new(move || {
            assert!(!is_over.load(SeqCst));
            inside.fetch_add(1, SeqCst);
            (0..below(8)).for_each(|_| switch());
            inside.fetch_sub(1, SeqCst);
        }));
        thread_pool.run(2, work);
        is_over.store(true, SeqCst);
        assert_eq!(inside.load(SeqCst), 0);
    });
}
