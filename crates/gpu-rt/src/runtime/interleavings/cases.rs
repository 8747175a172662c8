//! In most of these tests three threads each do a few random things, and the simulator checks that
//! what they queue is ordered.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use gpu_rt_hal::backend::Backend;
use gpu_rt_hal::sync::{Mutex, lock};
use gpu_rt_hal::{Error, ErrorKind, MemoryKind};

use super::simulator::{Simulator, Touch};
use super::{below, explore, switch, thread_pool};
use crate::runtime::access::{self, Access, Fallible, Region};
use crate::runtime::alloc::{Allocation, AllocationRef, CacheSetting, Pool, Want};
use crate::runtime::context::Context;
use crate::runtime::hot_lock::HotLock;
use crate::runtime::order::Timeline;
use crate::runtime::outcome::Outcome;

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

fn allocations(context: &'static Context) -> [Arc<Allocation>; 2] {
    [1, 2]
        .map(|at| Allocation::new(context, MemoryKind::Device, (at << 32, BYTES)).released_by(drop))
}

fn touch_of(access: &Access<'_>) -> Touch {
    let address = access.region.address();
    (address..address + access.region.bytes, access.write)
}

/// Returns a read or a write. Most cover the whole allocation, so that the fast path is taken.
fn any_access(allocation: &Arc<Allocation>) -> Access<'_> {
    let region = Region::first(allocation, BYTES >> usize::from(below(4) == 0));
    [region.read(), region.written()][below(2)]
}

/// Queues work by the general or the fast path, at random. Only a guard may refuse it.
fn queue(device: &Simulator, timeline: &Arc<Timeline>, accesses: &[Access<'_>]) {
    let work = |_: &dyn Backend, stream| {
        device.enqueue(stream, accesses.iter().map(touch_of).collect(), None);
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

#[test]
fn a_hot_lock_excludes_and_wakes_its_sleepers() {
    explore(|| {
        // Shuttle's timed waits never time out, so a missed wake-up is a deadlock.
        let count = HotLock::<usize>::default();
        on_each_thread(2, || {
            let mut count = count.lock();
            let before = *count;
            (0..[1, 120][below(2)]).for_each(|_| switch());
            *count = before + 1;
        });
        assert_eq!(*count.lock(), 2 * THREADS);
    });
}

#[test]
fn conflicting_work_is_ordered_and_never_deadlocks() {
    explore(|| {
        let (context, device) = Simulator::open();
        let timelines = timelines(context);
        let memory = allocations(context);
        for allocation in &memory {
            queue(
                device,
                &timelines[0],
                &[Region::first(allocation, BYTES).written()],
            );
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
                2 => queue(device, timeline, &[access]),
                3 => queue(
                    device,
                    timeline,
                    &[access, other, any_access(&memory[first])],
                ),
                _ => queue(device, timeline, &[access, other]),
            }
        });
    });
}

#[test]
fn lock_free_reads_are_ordered_with_writes() {
    explore(|| {
        let (context, device) = Simulator::open();
        let timelines = timelines(context);
        let memory = allocations(context);
        let whole = [0, 1].map(|index| Region::first(&memory[index], BYTES));
        queue(device, &timelines[0], &whole.map(Region::written));
        for round in 1..6 {
            queue(device, &timelines[round % 2], &whole.map(Region::read));
        }
        let is_lock_free =
            |own: &Arc<Allocation>| timelines.iter().all(|t| own.lock_free.contains(t));
        assert!(memory.iter().all(is_lock_free));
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
                1 | 2 => queue(device, timeline, &[read, other.written()]),
                3 => queue(device, timeline, &[read, read.region.written()]),
                _ => queue(device, timeline, &[read, other.read()]),
            }
        });
    });
}

#[test]
fn the_host_reads_nothing_that_failed_work_left() {
    explore(|| {
        let (context, _) = Simulator::open();
        let timelines = timelines(context);
        let memory = allocations(context);
        // Conflicting work is queued in the order in which it runs, so these flags track whether
        // each allocation holds what failed work left.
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
                0 => {
                    access::submit_general(timeline, Fallible(&written, &failure), |_, _| set(true))
                }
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
    });
}

#[test]
fn a_sequence_number_is_complete_only_when_its_work_is() {
    explore(|| {
        let (context, device) = Simulator::open();
        let [timeline, _] = timelines(context);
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
    });
}

#[test]
fn no_fence_keeps_a_synchronized_stream_busy() {
    explore(|| {
        let (context, device) = Simulator::open();
        let [timeline, _] = timelines(context);
        device.enqueue(timeline.stream, Vec::new(), None);
        let work = timeline.at(timeline.advance());
        shuttle::thread::scope(|scope| {
            scope.spawn(|| timeline.query(work.seq).unwrap());
            timeline.synchronize().unwrap();
        });
        assert!(!device.is_fenced(timeline.stream));
    });
}

#[test]
fn memory_is_reused_and_freed_only_after_its_work() {
    explore(|| {
        let ((context, device), limit) = (Simulator::open(), [None, None, Some(0)][below(3)]);
        let pool = &*Box::leak(Box::new(Pool::new(
            context,
            MemoryKind::Device,
            1 << 40,
            CacheSetting {
                limit,
                may_map: true,
            },
        )));
        let timelines = timelines(context);
        let arenas = [0, 1].map(|index| pool.open_arena(Some(&timelines[index])));
        // Another thread shares the allocation, as a graph does, so either may drop it last.
        let handed_over = Mutex::new(None);
        on_each_thread(2, || {
            let want = [Want::Any, Want::Idle][below(2)];
            let buffer = AllocationRef::from(arenas[below(2)].allocate(BYTES, want).unwrap());
            queue(
                device,
                &timelines[below(2)],
                &[Region::first(&buffer, BYTES).written()],
            );
            let shared = (below(2) == 0).then(|| Arc::clone(&buffer));
            let theirs = std::mem::replace(&mut *lock(&handed_over), shared);
            if let Some(theirs) = theirs {
                queue(device, &timelines[below(2)], &[any_access(&theirs)]);
            }
            drop(buffer);
            if below(4) == 0 {
                pool.trim();
            }
        });
        drop(handed_over);
        pool.trim();
        assert_eq!((pool.stats().used_bytes, device.live_segments()), (0, 0));
    });
}

#[test]
fn no_helper_outstays_its_caller() {
    explore(|| {
        let thread_pool = thread_pool();
        on_each_thread(1, || {
            // These are leaked, so that a late helper fails an assertion and reads no freed memory.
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
    });
}
