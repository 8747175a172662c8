//! Finds the edges in a picture, on whatever device the machine has.
//!
//! Start with this example. It shows how to compile CUDA source at run time, look up kernels by
//! name and type, upload, launch, time work with events, and download. The result is checked
//! against plain Rust.

mod reference;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use gpu_rt::{CompileOptions, Device, Launch};
use gpu_rt_examples::{command_line, pictures};
use lexopt::prelude::*;

/// The side of a block of threads, in pixels. The kernels get it as a macro.
const TILE: u32 = 16;
const RENDERED_SIZE: (u32, u32) = (1920, 1080);
/// How far a pixel may be from the reference. Devices may fuse a multiplication with an addition,
/// which can change a pixel's rounding.
const TOLERANCE: u8 = 1;

type Colour = [u8; 4];

const HELP: &str = "\
Finds the edges in a picture. Set GPU_RT_DEVICE to choose the device, such as cuda:1 or cpu.

Usage: edges [IMAGE] [--out FILE]

  IMAGE       A PNG or JPEG image. Without one, a kernel renders the input
  --out FILE  Where to write the edges, as a PNG [default: edges.png]";

struct Arguments {
    image: Option<PathBuf>,
    out: PathBuf,
}

fn parse(parser: &mut lexopt::Parser) -> Result<Arguments, lexopt::Error> {
    let mut arguments = Arguments {
        image: None,
        out: "edges.png".into(),
    };
    while let Some(argument) = parser.next()? {
        match argument {
            Value(path) if arguments.image.is_none() => arguments.image = Some(path.into()),
            Long("out") => arguments.out = parser.value()?.into(),
            _ => return Err(argument.unexpected()),
        }
    }
    Ok(arguments)
}

pub(crate) fn main() -> ExitCode {
    command_line::run(HELP, parse, run)
}

fn report(stage: &str, time: Duration) {
    println!("  {stage:<18}{:>10.3} ms", time.as_secs_f64() * 1e3);
}

/// Runs `work`, and prints how long it took on the host's clock.
fn timed<T>(stage: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    report(stage, start.elapsed());
    result
}

fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let image = pictures::read_input(arguments.image.as_deref(), &arguments.out)?;
    let (width, height) = image
        .as_ref()
        .map_or(RENDERED_SIZE, |image| (image.width, image.height));
    let pixels = width as usize * height as usize;
    let (w, h) = (i32::try_from(width)?, i32::try_from(height)?);

    let device = Device::any()?;
    let stream = device.stream()?;
    println!("device: {device} ({})", device.name());
    println!("image: {width} x {height}");

    let options = CompileOptions::new().define("TILE", TILE);
    let module = timed("compile", || {
        device.compile_with(include_str!("kernels.cu"), &options)
    })?;
    // The type argument lists the kernel's parameters. Each launch's arguments must match it.
    let render = module.kernel::<(*mut Colour, i32, i32)>("render")?;
    let grey = module.kernel::<(*const Colour, *mut f32, i32, i32)>("grey")?;
    let blur = module.kernel::<(*const f32, *mut f32, i32, i32)>("blur")?;
    let sobel = module.kernel::<(*const f32, *mut u8, i32, i32)>("sobel")?;
    let histogram = module.kernel::<(*const u8, usize, *mut u32)>("histogram")?;

    // A launch returns before its kernel has run, so kernels are timed on the device, between two
    // events.
    let stage = |name: &str, work: &mut dyn FnMut() -> gpu_rt::Result<()>| {
        let start = stream.record_event()?;
        work()?;
        stream
            .record_event()?
            .elapsed_since(&start)
            .map(|time| report(name, time))
    };
    let tiles = Launch::new((width.div_ceil(TILE), height.div_ceil(TILE)), (TILE, TILE));
    let colours = match &image {
        Some(image) => timed("upload", || stream.upload(&image.pixels))?,
        None => {
            let mut colours = stream.zeroed(pixels)?;
            // SAFETY: the kernel writes only the w x h pixels of its buffer.
            stage("render", &mut || unsafe {
                stream.launch(&render, tiles, (&mut colours, w, h))
            })?;
            colours
        }
    };
    let mut picture = stream.zeroed(pixels)?;
    let mut blurred = stream.zeroed(pixels)?;
    let mut edges = stream.zeroed(pixels)?;
    let mut bins = stream.zeroed(256)?;
    let strided = Launch::new(4 * device.properties().multiprocessor_count, 256);
    // SAFETY: each kernel touches only the w x h pixels of its pictures, and the 256 bins.
    unsafe {
        stage("grey", &mut || {
            stream.launch(&grey, tiles, (&colours, &mut picture, w, h))
        })?;
        stage("blur", &mut || {
            stream.launch(&blur, tiles, (&picture, &mut blurred, w, h))
        })?;
        stage("edges", &mut || {
            stream.launch(&sobel, tiles, (&blurred, &mut edges, w, h))
        })?;
        stage("histogram", &mut || {
            stream.launch(&histogram, strided, (&edges, pixels, &mut bins))
        })?;
    }
    // `download` waits for the kernels that write the buffer.
    let edges = timed("download", || stream.download(&edges))?;
    let bins = stream.download(&bins)?;
    timed("write", || {
        pictures::write(
            &arguments.out,
            &edges,
            width,
            height,
            png::ColorType::Grayscale,
        )
    })?;

    let colours = match &image {
        Some(image) => &image.pixels,
        None => &stream.download(&colours)?,
    };
    let expected = timed("Rust reference", || {
        reference::edges(colours, width as usize, height as usize)
    });
    println!("wrote {}", arguments.out.display());
    compare(&edges, &expected, &bins)
}

/// Prints how the device's results differ from the reference, and fails if rounding does not
/// explain it.
fn compare(edges: &[u8], expected: &[u8], bins: &[u32]) -> Result<(), Box<dyn Error>> {
    let differences = || {
        edges
            .iter()
            .zip(expected)
            .map(|(got, want)| got.abs_diff(*want))
    };
    let (differing, worst) = (
        differences().filter(|&d| d > 0).count(),
        differences().max().unwrap_or(0),
    );
    let strong = f64::from(bins[64..].iter().sum::<u32>()) / edges.len() as f64;
    println!(
        "histogram: {:.1}% of pixels are edges of strength 64 or more",
        100.0 * strong
    );
    println!(
        "reference: {differing} of {} pixels differ, by at most {worst} of 255",
        edges.len()
    );
    if worst > TOLERANCE {
        return Err("the picture differs from the Rust reference by more than rounding".into());
    }
    if bins != reference::histogram(edges) {
        return Err("the histogram differs from the Rust reference".into());
    }
    println!("the picture and the histogram match the Rust reference");
    Ok(())
}
