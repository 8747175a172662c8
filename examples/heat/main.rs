//! Simulates heat spreading through a 3D box.
//!
//! Shows pitched buffers (whose rows are padded for alignment), windows into them, and capturing a
//! run of launches as a graph that is replayed many times.

use std::error::Error;
use std::num::NonZeroU16;
use std::process::ExitCode;
use std::time::Instant;

use gpu_rt::{Device, Launch, PitchedBuffer, Stream};
use gpu_rt_examples::command_line;
use lexopt::prelude::*;

/// The fraction of the temperature difference between two neighbours that flows in one step. Above
/// 1/6 the method is unstable.
const RATE: f32 = 0.125;
const HOT: f32 = 100.0;
const BLOCK: (u32, u32) = (32, 8);
/// The number of steps in the graph. Each step swaps the two buffers, so the number must be even
/// for a replay to end in the buffer that it began with.
const STEPS_PER_GRAPH: u32 = 20;
/// How far a temperature may be from the reference. Devices may fuse a multiplication with an
/// addition, which changes the rounding.
const TOLERANCE: f32 = 1e-3;

type Size = (usize, usize, usize);

const HELP: &str = "\
Spreads heat from a hot block through a box. Set GPU_RT_DEVICE to choose the device.

Usage: heat [--size X Y Z] [--steps N]

  --size X Y Z  The box's width, height and depth, in cells [default: 101 75 51]
  --steps N     How many steps to take [default: 205]";

struct Arguments {
    size: [u16; 3],
    steps: u32,
}

fn parse(parser: &mut lexopt::Parser) -> Result<Arguments, lexopt::Error> {
    let mut arguments = Arguments {
        size: [101, 75, 51],
        steps: 205,
    };
    while let Some(argument) = parser.next()? {
        match argument {
            Long("size") => {
                for side in &mut arguments.size {
                    *side = parser.value()?.parse::<NonZeroU16>()?.get();
                }
            }
            Long("steps") => arguments.steps = parser.value()?.parse()?,
            _ => return Err(argument.unexpected()),
        }
    }
    Ok(arguments)
}

pub(crate) fn main() -> ExitCode {
    command_line::run(HELP, parse, run)
}

fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let [w, h, d] = arguments.size;
    let size: Size = (w.into(), h.into(), d.into());
    let device = Device::any()?;
    let stream = device.stream()?;
    let module = device.compile(include_str!("kernels.cu"))?;
    let diffuse = module.kernel::<(*const f32, *mut f32, usize, i32, i32, i32, f32)>("diffuse")?;

    let (mut field, mut spare) = (
        stream.zeroed_pitched::<f32>(size)?,
        stream.zeroed_pitched(size)?,
    );
    let pitch = field.pitch();
    println!("device: {device} ({})", device.name());
    println!("box: {} cells, with a pitch of {pitch}", field.extent());
    // Heat one block of cells, through a window into the buffer.
    let corner = (size.0 / 4, size.1 / 3, size.2 / 3);
    let block = (size.0.div_ceil(4), size.1.div_ceil(3), size.2.div_ceil(3));
    stream.fill(field.window_mut(corner, block)?, HOT)?;
    let start = stream.download(&field)?;

    let shape = Launch::new(
        (
            u32::from(w).div_ceil(BLOCK.0),
            u32::from(h).div_ceil(BLOCK.1),
            u32::from(d),
        ),
        BLOCK,
    );
    let advance =
        |s: &Stream, field: &mut PitchedBuffer<f32>, spare: &mut PitchedBuffer<f32>, steps| {
            for _ in 0..steps {
                // SAFETY: the kernel touches only the w x h x d cells of each buffer, at the pitch
                // that it is given. Both buffers have that size and that pitch.
                unsafe {
                    s.launch(
                        &diffuse,
                        shape,
                        (
                            &*field,
                            &mut *spare,
                            pitch,
                            i32::from(w),
                            i32::from(h),
                            i32::from(d),
                            RATE,
                        ),
                    )?
                };
                std::mem::swap(field, spare);
            }
            Ok(())
        };
    // Capturing records the launches without running them. Uploading the graph keeps its setup cost
    // out of the first replay.
    let graph = stream.capture(|s| advance(s, &mut field, &mut spare, STEPS_PER_GRAPH))?;
    stream.upload_graph(&graph)?;
    stream.synchronize()?;

    let (steps, replays, began) = (
        arguments.steps,
        arguments.steps / STEPS_PER_GRAPH,
        Instant::now(),
    );
    (0..replays).try_for_each(|_| stream.replay(&graph))?;
    advance(&stream, &mut field, &mut spare, steps % STEPS_PER_GRAPH)?;
    stream.synchronize()?;
    println!(
        "{steps} steps, with {replays} replays of {STEPS_PER_GRAPH}: {:.1?}",
        began.elapsed()
    );

    let row = stream.download(field.window((0, size.1 / 2, size.2 / 2), size.0)?)?;
    let samples: Vec<&f32> = row.iter().step_by(size.0.div_ceil(10)).collect();
    println!("along the middle row: {samples:.1?}");

    let end = stream.download(&field)?;
    let total = |cells: &[f32]| cells.iter().copied().map(f64::from).sum::<f64>();
    println!(
        "total heat: {:.0} before, {:.0} after",
        total(&start),
        total(&end)
    );
    let expected = (0..steps).fold(start, |cells, _| diffused(&cells, size));
    if !end
        .iter()
        .zip(expected)
        .all(|(got, want)| (got - want).abs() <= TOLERANCE)
    {
        return Err("the temperatures differ from the Rust reference by more than rounding".into());
    }
    println!("every temperature matches the Rust reference");
    Ok(())
}

/// Returns the cells after one step, computed in plain Rust.
fn diffused(cells: &[f32], (width, height, depth): Size) -> Vec<f32> {
    let mut next = Vec::with_capacity(cells.len());
    for (row, (y, z)) in (0..depth)
        .flat_map(|z| (0..height).map(move |y| (y, z)))
        .enumerate()
    {
        for x in 0..width {
            let (index, mut flow) = (row * width + x, 0.0);
            for (at, side, stride) in [
                (x, width, 1),
                (y, height, width),
                (z, depth, width * height),
            ] {
                let (before, after) = (
                    usize::from(at > 0) * stride,
                    usize::from(at + 1 < side) * stride,
                );
                flow += cells[index - before] - cells[index];
                flow += cells[index + after] - cells[index];
            }
            next.push(cells[index] + RATE * flow);
        }
    }
    next
}
