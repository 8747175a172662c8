//! Measures the time that gpu-rt itself adds to each call. It runs on a mock CUDA library, whose
//! calls do nothing and whose work never appears to finish.

use std::cell::RefCell;
use std::hint::black_box;
use std::ptr::null_mut;

use gpu_rt::{Buffer, ErrorKind, Kernel, Launch, Stream, UntypedArgument as Argument};
use idle_cuda::trace::{TRACES, Trace};
use idle_cuda::{Add, IdleCuda};

use crate::allocation::{allocate_and_drop, mixed_sizes};
use crate::apis::SOURCE;
use crate::c_api::{CApi, argument};
use crate::launches::{LEN, N};
use crate::measure::{Target, Unit, compare, interleave, quantile, repeat, report, show};
use crate::{Result, machine};

const CALLS: usize = 20_000;
const ROUNDS: usize = 41;
/// The target: under ten times the load, a call may take at most this many times as long.
const FLAT: f64 = 1.2;

/// Installs the mock library, and runs the measurements.
///
/// # Safety
///
/// The process must have only one thread, since this sets an environment variable. It must not have
/// used CUDA yet, since gpu-rt keeps the libraries that it first loads.
pub unsafe fn run() -> Result<()> {
    // SAFETY: `install` needs a process that has one thread and has not used CUDA, which the caller
    // guarantees.
    let idle = unsafe { IdleCuda::install() }.map_err(|error| error.to_string())?;
    let module = match idle.device.compile(SOURCE) {
        Err(error) if error.kind() == ErrorKind::Unavailable => {
            println!("With no NVRTC, an untyped launch checks only the sizes of its arguments.");
            idle.prebuilt_module()?
        }
        compiled => compiled?,
    };
    idle.stall(true);
    let (add, stream) = (module.kernel::<Add>("add")?, idle.device.stream()?);
    launches(&idle, &stream, &add)?;
    host_memory(&stream, &add)?;
    loads(&idle, &stream, &add)?;
    traces(&stream)
}

/// Prints how the ratio of reserved to used memory varies over 20 seeds. The `allocation` part
/// checks the target, with one seed.
fn traces(stream: &Stream) -> Result<()> {
    let few = Trace {
        name: "256 B to 64 MiB, few at once",
        sizes: 8.0..26.0,
        lifetimes: 0.0..6.0,
    };
    println!("Most reserved over most in use, for 20 seeds: the median and the worst");
    stream.synchronize()?;
    for trace in TRACES.iter().chain([&few]) {
        let ratios = (1..=20).map(|seed| Ok(trace.run(stream, seed)?.reserved_per_used));
        let ratios = ratios.collect::<Result<Vec<_>>>()?;
        let [median, worst] = [0.5, 1.0].map(|at| quantile(ratios.clone(), at));
        println!("  {}: {median:.2}, {worst:.2}", trace.name);
    }
    Ok(())
}

fn operands(stream: &Stream) -> Result<[Buffer<u32>; 3]> {
    Ok([
        stream.zeroed(LEN)?,
        stream.zeroed(LEN)?,
        stream.zeroed(LEN)?,
    ])
}

#[inline]
fn launch(stream: &Stream, add: &Kernel<Add>, [a, b, sums]: &mut [Buffer<u32>; 3]) -> Result<()> {
    // SAFETY: the mock library runs no kernel.
    Ok(unsafe { stream.launch(add, Launch::over(black_box(LEN)), (&*a, &*b, sums, N)) }?)
}

/// Prints the nanoseconds that gpu-rt adds to `cuLaunchKernel`: for typed and untyped launches, and
/// when the device's context is not current.
fn launches(idle: &IdleCuda, stream: &Stream, add: &Kernel<Add>) -> Result<()> {
    let _others = [idle.device.stream()?, idle.device.stream()?];
    let (c, buffers) = (CApi::load()?, RefCell::new(operands(stream)?));
    let typed = |is_current| {
        idle.set_current(is_current);
        let buffers = &mut buffers.borrow_mut();
        repeat(CALLS, || launch(stream, add, buffers))
    };
    let [typed, untyped, switching, bare] = compare(
        "A launch with three buffers",
        Unit::Each(CALLS),
        ROUNDS,
        [
            ("typed", &mut || typed(true)),
            ("untyped", &mut || {
                idle.set_current(true);
                let [a, b, sums] = &*buffers.borrow();
                repeat(CALLS, || {
                    let arguments = [
                        Argument::buffer(a),
                        Argument::buffer(b),
                        Argument::buffer(sums),
                        N.into(),
                    ];
                    // SAFETY: the mock library runs no kernel.
                    Ok(unsafe {
                        stream.launch_untyped(add, Launch::over(black_box(LEN)), &arguments, &[])
                    }?)
                })
            }),
            ("typed, not current", &mut || typed(false)),
            ("cuLaunchKernel", &mut || {
                // SAFETY: the mock library runs no kernel.
                repeat(CALLS, || unsafe {
                    c.launch(null_mut(), null_mut(), N, &mut [argument(&N); 4])
                })
            }),
        ],
    )?;
    for times in [typed, untyped, switching] {
        let share = (times.median() - bare.median()) * 1e9 / CALLS as f64;
        report(
            &format!("ns of our own, {}", times.name),
            share,
            Target::AtMost(100.0),
        );
    }
    idle.set_current(true);
    Ok(())
}

/// Checks that resident memory stays flat over ten million launches that are never waited for.
fn host_memory(stream: &Stream, add: &Kernel<Add>) -> Result<()> {
    println!("Ten million launches with no wait");
    let mut buffers = operands(stream)?;
    repeat(CALLS, || launch(stream, add, &mut buffers))?;
    let before = machine::resident_bytes()?;
    repeat(10_000_000, || launch(stream, add, &mut buffers))?;
    let grown = machine::resident_bytes()?.saturating_sub(before) as f64;
    report(
        "KiB of host memory gained",
        grown / 1024.0,
        Target::AtMost(64.0),
    );
    Ok(())
}

/// Times a launch and an allocation under a load, and under ten times that load.
fn loads(idle: &IdleCuda, stream: &Stream, add: &Kernel<Add>) -> Result<()> {
    let (mut buffers, mut sizes) = (operands(stream)?, mixed_sizes());
    let kinds = [
        ("live buffers", 10_000),
        ("queued operations", 10_000),
        ("streams in use", 20),
    ];
    for (kind, (name, count)) in kinds.into_iter().enumerate() {
        let stages = interleave(11, &["ten times as many", "that many"], |index| {
            stream.synchronize()?;
            idle.device.trim()?;
            let (mut live, mut streams) = (Vec::new(), Vec::new());
            for _ in 0..[10 * count, count][index] {
                match kind {
                    0 => live.push(stream.zeroed::<u8>(fastrand::usize(1..1 << 16))?),
                    1 => launch(stream, add, &mut buffers)?,
                    _ => {
                        let other = idle.device.stream()?;
                        live.push(other.zeroed(LEN)?);
                        streams.push(other);
                    }
                }
            }
            if kind == 0 {
                // Dropping half of the buffers fragments the free memory.
                live.retain(|_| fastrand::bool());
                stream.synchronize()?;
                // glibc sorts freed chunks during later allocations, 10,000 at a time. That is a
                // cost of the drops, so it must not fall on the calls that are timed.
                (0..100).for_each(|_| drop(black_box(vec![1_u8; 1 << 16])));
            }
            let times = [
                repeat(CALLS, || launch(stream, add, &mut buffers))?,
                repeat(CALLS, || allocate_and_drop(stream, sizes()))?,
            ];
            streams.iter().try_for_each(Stream::synchronize)?;
            Ok(times)
        })?;
        for (times, call) in stages.into_iter().zip(["A launch", "An allocation"]) {
            let [many, few] = show(
                &format!("{call}, with {count} {name}"),
                Unit::Each(CALLS),
                times,
            );
            many.time_over(&few, FLAT);
        }
    }
    Ok(())
}
