//! Compares the kernels of the `edges` example, on the CPU backend, with the example's
//! single-threaded Rust reference.

#[path = "../../examples/edges/reference.rs"]
mod reference;

use gpu_rt::{Buffer, CompileOptions, Device, Launch, Module, Stream};

use crate::Result;
use crate::cpu::compare_runs;
use crate::measure::{repeat, verify};

const SOURCE: &str = include_str!("../../examples/edges/kernels.cu");
const TILE: u32 = 16;
const WIDTH: i32 = 1920;
const HEIGHT: i32 = 1080;
const PIXELS: usize = (WIDTH * HEIGHT) as usize;
/// How far a pixel may be from the reference, which adds in another order and so may round
/// differently.
const TOLERANCE: u8 = 1;
/// The target: the kernels may take at most this many times as long as the Rust reference.
const MOST_TIME_OVER_RUST: f64 = 1.0;

type Colour = [u8; 4];

pub fn run(device: &Device) -> Result<()> {
    let module = device.compile_with(SOURCE, &CompileOptions::new().define("TILE", TILE))?;
    let stream = device.stream()?;
    let colours = render(&stream, &module)?;
    find_edges(&stream, &module, &colours)
}

fn tiles() -> Launch {
    let [across, down] = [WIDTH, HEIGHT].map(|side| (side as u32).div_ceil(TILE));
    Launch::new((across, down), (TILE, TILE))
}

/// Times the `render` kernel, and returns its picture. The reference has no such stage to compare
/// with.
fn render(stream: &Stream, module: &Module) -> Result<Buffer<Colour>> {
    let render = module.kernel::<(*mut Colour, i32, i32)>("render")?;
    let mut colours = stream.zeroed(PIXELS)?;
    let mut ours = || {
        repeat(1, || {
            // SAFETY: the kernel writes only the picture's pixels.
            unsafe { stream.launch(&render, tiles(), (&mut colours, WIDTH, HEIGHT))? };
            Ok(stream.synchronize()?)
        })
    };
    compare_runs("edges: render", [("gpu-rt", &mut ours)])?;
    Ok(colours)
}

fn find_edges(stream: &Stream, module: &Module, colours: &Buffer<Colour>) -> Result<()> {
    let grey = module.kernel::<(*const Colour, *mut f32, i32, i32)>("grey")?;
    let blur = module.kernel::<(*const f32, *mut f32, i32, i32)>("blur")?;
    let sobel = module.kernel::<(*const f32, *mut u8, i32, i32)>("sobel")?;
    let histogram = module.kernel::<(*const u8, usize, *mut u32)>("histogram")?;
    let strided = Launch::new(4 * module.device().properties().multiprocessor_count, 256);
    let (mut picture, mut blurred) = (stream.zeroed(PIXELS)?, stream.zeroed(PIXELS)?);
    let (mut edges, mut bins) = (stream.zeroed(PIXELS)?, stream.zeroed(256)?);
    let mut ours = || {
        bins = stream.zeroed(256)?;
        repeat(1, || {
            // SAFETY: each kernel touches only its pictures' pixels, and the 256 bins.
            unsafe {
                stream.launch(&grey, tiles(), (colours, &mut picture, WIDTH, HEIGHT))?;
                stream.launch(&blur, tiles(), (&picture, &mut blurred, WIDTH, HEIGHT))?;
                stream.launch(&sobel, tiles(), (&blurred, &mut edges, WIDTH, HEIGHT))?;
                stream.launch(&histogram, strided, (&edges, PIXELS, &mut bins))?;
            }
            Ok(stream.synchronize()?)
        })
    };
    let (host_colours, mut expected) = (stream.download(colours)?, Vec::new());
    let mut theirs = || {
        repeat(1, || {
            expected = reference::edges(&host_colours, WIDTH as usize, HEIGHT as usize);
            std::hint::black_box(reference::histogram(&expected));
            Ok(())
        })
    };
    let [ours, theirs] = compare_runs(
        "edges: grey, blur, sobel and histogram",
        [("gpu-rt", &mut ours), ("one thread of Rust", &mut theirs)],
    )?;
    ours.time_over(&theirs, MOST_TIME_OVER_RUST);

    let (edges, bins) = (stream.download(&edges)?, stream.download(&bins)?);
    verify(
        expected.iter().any(|&edge| edge > 64),
        "the rendered picture",
    )?;
    let mut pairs = edges.iter().zip(&expected);
    verify(
        pairs.all(|(ours, theirs)| ours.abs_diff(*theirs) <= TOLERANCE),
        "an edge",
    )?;
    verify(bins == reference::histogram(&edges), "the histogram")
}
