//! Times two whole jobs: one from a `Vec` to a `Vec`, and a pipeline over three streams.

use std::ffi::c_void;

use cudarc::driver::PushKernelArg;
use gpu_rt::Launch;

use crate::apis::{Apis, are_equal, cudarc_shape, random, scrambled};
use crate::c_api::argument;
use crate::measure::{Unit, compare, repeat, seconds, verify};
use crate::{MIB, Result};

const LEN: usize = 256 * MIB / size_of::<u32>();

type Scramble = (*const u32, *mut u32, u32, u32);

/// Returns the arguments of the kernel `scramble`, in the form that `cuLaunchKernel` takes.
fn scramble_arguments(from: &u64, to: &u64, rounds: &u32, n: &u32) -> [*mut c_void; 4] {
    [argument(from), argument(to), argument(rounds), argument(n)]
}

pub fn run(apis: &Apis) -> Result<()> {
    let input = random(LEN);
    whole_job(apis, &input)?;
    pipeline(apis, &input)
}

/// Times an upload, three kernels and a download. The time includes allocating every buffer, and
/// freeing all but the result.
fn whole_job(apis: &Apis, input: &[u32]) -> Result<()> {
    const PASSES: [u32; 3] = [1, 2, 3];
    const N: u32 = LEN as u32;
    let (stream, c, c_stream, cudarc) = apis.streams();
    let (module, c_module, cudarc_module) = apis.modules()?;
    let scramble = module.kernel::<Scramble>("scramble")?;
    let (c_scramble, cudarc_scramble) = (
        c.function(c_module, c"scramble")?,
        cudarc_module.load_function("scramble")?,
    );
    let expected = PASSES
        .iter()
        .fold(input.to_vec(), |values, &rounds| scrambled(&values, rounds));
    let timed = |job: &dyn Fn() -> Result<Vec<u32>>| {
        let (time, result) = seconds(job)?;
        verify(are_equal(&result, &expected), "a job's result").map(|()| time)
    };

    // SAFETY: each kernel reads all `N` elements of one buffer, and writes all of another's.
    let ours = || unsafe {
        let mut values = stream.upload(input)?;
        for rounds in PASSES {
            let mut next = stream.uninit(LEN)?;
            stream.launch(
                &scramble,
                Launch::over(LEN),
                (&values, &mut next, rounds, N),
            )?;
            values = next;
        }
        Ok(stream.download(&values)?)
    };
    // SAFETY: each kernel reads `N` elements of one buffer and writes `N` of another, and every
    // buffer has `N`. Each is freed after its last use.
    let bare = || unsafe {
        let mut values = c.allocate_on(c_stream, size_of_val(input))?;
        c.upload(c_stream, input, values)?;
        for rounds in PASSES {
            let next = c.allocate_on(c_stream, size_of_val(input))?;
            let mut arguments = scramble_arguments(&values, &next, &rounds, &N);
            c.launch(c_stream, c_scramble, N, &mut arguments)?;
            c.free_on(c_stream, std::mem::replace(&mut values, next))?;
        }
        let result = c.to_vec(c_stream, values, LEN)?;
        c.free_on(c_stream, values).map(|()| result)
    };
    // SAFETY: each kernel reads all `N` elements of one buffer, and writes all `N` of a new one
    // before anything reads it.
    let other = || unsafe {
        let mut values = cudarc.clone_htod(input)?;
        for rounds in PASSES {
            let mut next = cudarc.alloc::<u32>(LEN)?;
            let mut launch = cudarc.launch_builder(&cudarc_scramble);
            launch
                .arg(&values)
                .arg(&mut next)
                .arg(&rounds)
                .arg(&N)
                .launch(cudarc_shape(N))?;
            values = next;
        }
        Ok(cudarc.clone_dtoh(&values)?)
    };
    let [ours, bare, other] = compare(
        "256 MiB from a Vec, through three kernels, to a new Vec",
        Unit::Each(1),
        7,
        [
            ("gpu-rt", &mut || timed(&ours)),
            ("C", &mut || timed(&bare)),
            ("cudarc", &mut || timed(&other)),
        ],
    )?;
    ours.speed_over(&other, 5.0);
    ours.speed_over(&bare, None);
    Ok(())
}

/// Times a pipeline in which batches go from pinned memory, through one of two pairs of device
/// buffers, and back to pinned memory.
fn pipeline(apis: &Apis, input: &[u32]) -> Result<()> {
    const BATCH: usize = 4 * MIB / size_of::<u32>();
    const N: u32 = BATCH as u32;
    /// The rounds of `scramble`. On an H200, this makes the kernel take about as long as either
    /// copy.
    const WORK: u32 = 400;
    let Apis { device, c, .. } = apis;
    let (module, c_module, _) = apis.modules()?;
    let expected = scrambled(input, WORK);
    let batches = || {
        (0..LEN)
            .step_by(BATCH)
            .map(|start| start..start + BATCH)
            .zip([0, 1].into_iter().cycle())
    };

    let scramble = module.kernel::<Scramble>("scramble")?;
    let [up, compute, down] = [device.stream()?, device.stream()?, device.stream()?];
    let (source, mut target) = (
        device.pinned_from(input)?,
        device.zeroed_pinned::<u32>(LEN)?,
    );
    let mut inputs = [up.zeroed(BATCH)?, up.zeroed(BATCH)?];
    let mut outputs = [compute.zeroed(BATCH)?, compute.zeroed(BATCH)?];
    let mut ours = || {
        target.write()?.fill(0);
        let time = repeat(1, || {
            for (batch, turn) in batches() {
                up.copy(source.slice(batch.clone())?, &mut inputs[turn])?;
                // SAFETY: both buffers have `N` elements.
                unsafe {
                    compute.launch(
                        &scramble,
                        Launch::over(BATCH),
                        (&inputs[turn], &mut outputs[turn], WORK, N),
                    )?
                };
                down.copy(&outputs[turn], target.slice_mut(batch)?)?;
            }
            Ok(down.synchronize()?)
        })?;
        verify(are_equal(&target.read()?, &expected), "a pipeline's result").map(|()| time)
    };

    let scramble = c.function(c_module, c"scramble")?;
    let [up, compute, down] = [c.stream()?, c.stream()?, c.stream()?];
    let (source, target) = (c.zeroed_pinned(LEN)?, c.zeroed_pinned(LEN)?);
    source.copy_from_slice(input);
    let slot = || -> Result<_> {
        Ok((
            [c.allocate(4 * BATCH)?, c.allocate(4 * BATCH)?],
            [c.event()?, c.event()?, c.event()?],
        ))
    };
    let slots = [slot()?, slot()?];
    let mut bare = || {
        target.fill(0);
        // SAFETY: the buffers have `N` elements, events order the uses of each buffer, and the
        // round waits for the last copy.
        let time = repeat(1, || unsafe {
            for (batch, turn) in batches() {
                let ([input, output], [uploaded, computed, downloaded]) = slots[turn];
                c.wait(up, computed)?;
                c.upload(up, &source[batch.clone()], input)?;
                c.record(up, uploaded)?;
                c.wait(compute, uploaded)?;
                c.wait(compute, downloaded)?;
                let mut arguments = scramble_arguments(&input, &output, &WORK, &N);
                c.launch(compute, scramble, N, &mut arguments)?;
                c.record(compute, computed)?;
                c.wait(down, computed)?;
                c.download(down, output, &mut target[batch])?;
                c.record(down, downloaded)?;
            }
            c.synchronize(down)
        })?;
        verify(are_equal(target, &expected), "a pipeline's result").map(|()| time)
    };

    let [ours, bare] = compare(
        "256 MiB up, through a kernel and down, in batches of 4 MiB on three streams",
        Unit::Rate(size_of_val(input)),
        21,
        [
            ("gpu-rt, no events", &mut ours),
            ("C, with events", &mut bare),
        ],
    )?;
    ours.speed_over(&bare, 0.95);
    Ok(())
}
