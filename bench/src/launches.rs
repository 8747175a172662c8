//! Launches, a tensor library's small operation, and graphs.

use std::sync::Arc;
use std::time::Duration;

use cuda_runtime_sys::driver::CUmodule;
use cudarc::driver::{CudaModule, PushKernelArg};
use gpu_rt::{Buffer, Launch, Module, Stream, UntypedArgument as Argument};
use idle_cuda::Add;

use crate::Result;
use crate::c_api::argument;
use crate::measure::{Target, Unit, compare, repeat, report, seconds, verify};
use crate::rivals::{Rivals, cudarc_shape, random};

pub const LEN: usize = 256;
pub const N: u32 = LEN as u32;
/// Few enough that the vendor's queue never fills.
const CALLS: usize = 200;
const ROUNDS: usize = 401;

type Modules = (Module, CUmodule, Arc<CudaModule>);

pub fn run(rivals: &Rivals) -> Result<()> {
    let modules = rivals.modules()?;
    // A library that tracks order may take a short cut while there is one stream.
    let mut others = Vec::new();
    for _ in 0..3 {
        let stream = rivals.device.stream()?;
        others.push((stream.upload(&[1_u32])?, stream, rivals.cudarc.fork()?));
    }
    launch(rivals, &modules)?;
    small_operations(rivals, &modules)?;
    graph(rivals, &modules)
}

/// `start`, with `step` added `times` times.
pub fn advanced(start: &[u32], step: &[u32], times: usize) -> Vec<u32> {
    let pairs = start.iter().zip(step.iter().cycle());
    pairs
        .map(|(start, step)| start.wrapping_add(step.wrapping_mul(times as u32)))
        .collect()
}

/// Only the calls are timed, and not the wait for their kernels.
fn launch(rivals: &Rivals, (module, c_module, cudarc_module): &Modules) -> Result<()> {
    let Rivals {
        stream,
        c,
        c_stream,
        cudarc,
        ..
    } = rivals;
    let values: [Vec<u32>; 3] = [random(LEN), random(LEN), random(LEN)];
    let add = module.kernel::<Add>("add")?;
    let (a, b) = (stream.upload(&values[0])?, stream.upload(&values[1])?);
    let (mut typed_sums, untyped_sums) = (stream.upload(&values[2])?, stream.upload(&values[2])?);
    let c_add = c.function(*c_module, c"add")?;
    let c_buffers: Vec<u64> = values
        .iter()
        .map(|values| c.buffer(*c_stream, values))
        .collect::<Result<_>>()?;
    let cudarc_add = cudarc_module.load_function("add")?;
    let (cudarc_a, cudarc_b) = (
        cudarc.clone_htod(&values[0])?,
        cudarc.clone_htod(&values[1])?,
    );
    let mut cudarc_sums = cudarc.clone_htod(&values[2])?;

    let [typed, untyped, bare, other] = compare(
        "A launch with three buffers",
        Unit::Each(CALLS),
        ROUNDS,
        [
            ("gpu-rt, typed", &mut || {
                let time = repeat(CALLS, || {
                    // SAFETY: each buffer has `N` elements.
                    Ok(unsafe {
                        stream.launch(&add, Launch::over(LEN), (&a, &b, &mut typed_sums, N))
                    }?)
                })?;
                Ok(stream.synchronize().map(|()| time)?)
            }),
            ("gpu-rt, untyped", &mut || {
                let time = repeat(CALLS, || {
                    let arguments = [
                        Argument::buffer(&a),
                        Argument::buffer(&b),
                        Argument::buffer(&untyped_sums),
                        N.into(),
                    ];
                    // SAFETY: each buffer has `N` elements.
                    Ok(unsafe { stream.launch_untyped(&add, Launch::over(LEN), &arguments, &[]) }?)
                })?;
                Ok(stream.synchronize().map(|()| time)?)
            }),
            ("cuLaunchKernel", &mut || {
                let time = repeat(CALLS, || {
                    let [a, b, sums] = [0, 1, 2].map(|index| argument(&c_buffers[index]));
                    // SAFETY: each buffer has `N` elements.
                    unsafe { c.launch(*c_stream, c_add, N, &mut [a, b, sums, argument(&N)]) }
                })?;
                c.synchronize(*c_stream).map(|()| time)
            }),
            ("cudarc", &mut || {
                let time = repeat(CALLS, || {
                    let mut launch = cudarc.launch_builder(&cudarc_add);
                    launch
                        .arg(&cudarc_a)
                        .arg(&cudarc_b)
                        .arg(&mut cudarc_sums)
                        .arg(&N);
                    // SAFETY: each buffer has `N` elements.
                    Ok(unsafe { launch.launch(cudarc_shape(N)) }.map(drop)?)
                })?;
                Ok(cudarc.synchronize().map(|()| time)?)
            }),
        ],
    )?;
    typed.time_over(&bare, 1.03);
    untyped.time_over(&bare, 1.03);
    typed.speed_over(&other, None);

    let results = [
        stream.download(&typed_sums)?,
        stream.download(&untyped_sums)?,
        // SAFETY: it has `LEN` elements.
        unsafe { c.to_vec(*c_stream, c_buffers[2], LEN)? },
        cudarc.clone_dtoh(&cudarc_sums)?,
    ];
    let expected = advanced(
        &values[2],
        &advanced(&values[0], &values[1], 1),
        CALLS * (ROUNDS + 1),
    );
    verify(
        results.iter().all(|sums| *sums == expected),
        "a sum of launches",
    )
}

/// Allocates the output, uploads a shape, finds the kernel, launches it, and drops the input.
fn small_operation(
    stream: &Stream,
    module: &Module,
    tensor: &mut Buffer<u32>,
    shape: &[u32],
) -> Result<()> {
    // SAFETY: the kernel writes all `N` elements of the output, and reads the input's and 16 of the shape.
    unsafe {
        let (output, shape) = (stream.uninit::<u32>(LEN)?, stream.upload(shape)?);
        let kernel = module.untyped_kernel("offset")?;
        let arguments = [
            Argument::buffer(&*tensor),
            Argument::buffer(&shape),
            Argument::buffer(&output),
            N.into(),
        ];
        stream.launch_untyped(&kernel, Launch::over(LEN), &arguments, &[])?;
        *tensor = output;
    }
    Ok(())
}

/// The rate is of whole chains of operations, to completion.
fn small_operations(rivals: &Rivals, (module, c_module, cudarc_module): &Modules) -> Result<()> {
    const ROUNDS: usize = 51;
    const CALLS: usize = 1000;
    const BEHIND: usize = 100;
    const RUNNING: Duration = Duration::from_millis(200);
    let Rivals {
        stream,
        c,
        c_stream,
        cudarc,
        ..
    } = rivals;
    let (start, shape) = (random::<u32>(LEN), random::<u32>(16));
    let (mut tensor, mut cudarc_tensor) = (stream.upload(&start)?, cudarc.clone_htod(&start)?);
    let mut c_tensor = c.allocate_on(*c_stream, 4 * LEN)?;
    // SAFETY: it has room for the values, which are not pinned.
    unsafe { c.upload(*c_stream, &start, c_tensor)? };

    let [ours, bare, other] = compare(
        "A tensor library's small operation",
        Unit::Each(CALLS),
        ROUNDS,
        [
            ("gpu-rt", &mut || {
                let queued = repeat(CALLS, || {
                    small_operation(stream, module, &mut tensor, &shape)
                })?;
                Ok(queued + repeat(1, || Ok(stream.synchronize()?))?)
            }),
            ("C", &mut || {
                // SAFETY: as in `small_operation`, and each buffer is freed after its last use.
                let queued = repeat(CALLS, || unsafe {
                    let (output, on_device) = (
                        c.allocate_on(*c_stream, 4 * LEN)?,
                        c.allocate_on(*c_stream, 64)?,
                    );
                    c.upload(*c_stream, &shape, on_device)?;
                    let arguments = &mut [
                        argument(&c_tensor),
                        argument(&on_device),
                        argument(&output),
                        argument(&N),
                    ];
                    c.launch(*c_stream, c.function(*c_module, c"offset")?, N, arguments)?;
                    c.free_on(*c_stream, on_device)?;
                    c.free_on(*c_stream, std::mem::replace(&mut c_tensor, output))
                })?;
                Ok(queued + repeat(1, || c.synchronize(*c_stream))?)
            }),
            ("cudarc", &mut || {
                // SAFETY: as in `small_operation`.
                let queued = repeat(CALLS, || unsafe {
                    let (mut output, shape) =
                        (cudarc.alloc::<u32>(LEN)?, cudarc.clone_htod(&shape)?);
                    let kernel = cudarc_module.load_function("offset")?;
                    let mut launch = cudarc.launch_builder(&kernel);
                    launch
                        .arg(&cudarc_tensor)
                        .arg(&shape)
                        .arg(&mut output)
                        .arg(&N)
                        .launch(cudarc_shape(N))?;
                    cudarc_tensor = output;
                    Ok(())
                })?;
                Ok(queued + repeat(1, || Ok(cudarc.synchronize()?))?)
            }),
        ],
    )?;
    ours.speed_over(&other, 1.5);
    ours.speed_over(&bare, None);
    // SAFETY: it has `LEN` elements.
    let c_result = unsafe { c.to_vec(*c_stream, c_tensor, LEN)? };
    let results = [
        stream.download(&tensor)?,
        c_result,
        cudarc.clone_dtoh(&cudarc_tensor)?,
    ];
    let expected = advanced(&start, &shape, CALLS * (ROUNDS + 1));
    verify(
        results.iter().all(|result| *result == expected),
        "a chain of operations",
    )?;

    let spin = module.kernel::<(u64,)>("spin")?;
    // SAFETY: the kernel touches no memory.
    unsafe { stream.launch(&spin, Launch::new(1, 1), (RUNNING.as_nanos() as u64,))? };
    let queued = repeat(BEHIND, || {
        small_operation(stream, module, &mut tensor, &shape)
    })?;
    let what = format!("time to queue {BEHIND} behind a kernel, over its {RUNNING:?}");
    report(&what, queued / RUNNING.as_secs_f64(), Target::AtMost(0.05));
    verify(
        stream.download(&tensor)? == advanced(&expected, &shape, BEHIND),
        "a chain behind a kernel",
    )
}

fn graph(rivals: &Rivals, (module, c_module, _): &Modules) -> Result<()> {
    const KERNELS: usize = 100;
    const ROUNDS: usize = 1001;
    let Rivals {
        stream,
        c,
        c_stream,
        ..
    } = rivals;
    let start = random::<u32>(LEN);
    let increment = module.kernel::<(*mut u32, u32)>("increment")?;
    let c_increment = c.function(*c_module, c"increment")?;
    let (mut buffers, mut c_buffers) = (Vec::new(), Vec::new());
    for _ in 0..KERNELS {
        buffers.push(stream.upload(&start)?);
        c_buffers.push(c.buffer(*c_stream, &start)?);
    }
    let graph = stream.capture(|stream| {
        // SAFETY: each buffer has `N` elements.
        let launch = |buffer: &mut Buffer<u32>| unsafe {
            stream.launch(&increment, Launch::over(LEN), (buffer, N))
        };
        buffers.iter_mut().try_for_each(launch)
    })?;
    let c_graph = c.capture(*c_stream, || {
        // SAFETY: each buffer has `N` elements.
        let launch = |buffer| unsafe {
            c.launch(
                *c_stream,
                c_increment,
                N,
                &mut [argument(buffer), argument(&N)],
            )
        };
        c_buffers.iter().try_for_each(launch)
    })?;

    let [ours, bare] = compare(
        "A graph of 100 kernels over 100 buffers, to completion",
        Unit::Each(1),
        ROUNDS,
        [
            ("gpu-rt", &mut || {
                Ok(seconds(|| Ok(stream.replay(&graph).and_then(|()| stream.synchronize())?))?.0)
            }),
            ("C", &mut || {
                // SAFETY: its buffers are never freed.
                repeat(1, || unsafe {
                    c.replay(*c_stream, c_graph)
                        .and_then(|()| c.synchronize(*c_stream))
                })
            }),
        ],
    )?;
    ours.time_over(&bare, 1.03);
    let expected = advanced(&start, &[1], ROUNDS + 1);
    for (buffer, &c_buffer) in buffers.iter().zip(&c_buffers) {
        // SAFETY: it has `LEN` elements.
        let results = [stream.download(buffer)?, unsafe {
            c.to_vec(*c_stream, c_buffer, LEN)?
        }];
        verify(
            results.iter().all(|result| *result == expected),
            "a graph's result",
        )?;
    }
    Ok(())
}
