//! Rotates a picture by any angle.
//!
//! Shows how to copy a picture into an array and sample it through a texture. Linear filtering
//! blends neighbouring pixels, and border addressing makes everything outside the picture
//! transparent.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use gpu_rt::{Addressing, Device, Filter, Launch, Sampling, Texture};
use gpu_rt_examples::command_line;
use gpu_rt_examples::pictures::{self, Picture};
use lexopt::prelude::*;

const TILE: u32 = 16;
/// How far a channel, from 0 to 255, may be from the reference. The texture's blending weight along
/// each axis may be off by 1/256, and the result is rounded.
const TOLERANCE: f32 = 3.0;

type Colour = [u8; 4];

const HELP: &str = "\
Turns a picture clockwise. Set GPU_RT_DEVICE to choose the device, such as cuda:1 or cpu.

Usage: rotate [IMAGE] [--degrees N] [--out FILE]

  IMAGE        A PNG or JPEG image. Without one, a chessboard is turned
  --degrees N  The angle [default: 30]
  --out FILE   Where to write the result, as a PNG with transparent corners [default: rotated.png]";

struct Arguments {
    image: Option<PathBuf>,
    degrees: f64,
    out: PathBuf,
}

fn parse(parser: &mut lexopt::Parser) -> Result<Arguments, lexopt::Error> {
    let mut arguments = Arguments {
        image: None,
        degrees: 30.0,
        out: "rotated.png".into(),
    };
    while let Some(argument) = parser.next()? {
        match argument {
            Value(path) if arguments.image.is_none() => arguments.image = Some(path.into()),
            Long("out") => arguments.out = parser.value()?.into(),
            Long("degrees") => arguments.degrees = parser.value()?.parse()?,
            _ => return Err(argument.unexpected()),
        }
    }
    Ok(arguments)
}

pub(crate) fn main() -> ExitCode {
    command_line::run(HELP, parse, run)
}

fn chessboard() -> Picture {
    Picture::from_fn(801, 601, |x, y| match (x / 50 + y / 50) % 2 {
        0 => [(x / 4) as u8, (y / 3) as u8, 40, 255],
        _ => [255; 4],
    })
}

fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    if !arguments.degrees.is_finite() {
        return Err(format!("{} is not an angle", arguments.degrees).into());
    }
    let picture = pictures::read_input(arguments.image.as_deref(), &arguments.out)?
        .unwrap_or_else(chessboard);
    let (sine, cosine) = arguments.degrees.to_radians().sin_cos();
    let (old_width, old_height) = (picture.width, picture.height);
    // The result is the bounding box of the rotated picture. Subtracting 1e-6 keeps the rounding
    // error of a right angle's sine or cosine from adding a row or column.
    let side = |along: u32, across: u32| {
        (f64::from(along) * cosine.abs() + f64::from(across) * sine.abs() - 1e-6).ceil() as u32
    };
    let (width, height) = (side(old_width, old_height), side(old_height, old_width));
    let (sine, cosine, centre) = (
        sine as f32,
        cosine as f32,
        (old_width as f32 / 2.0, old_height as f32 / 2.0),
    );

    let device = Device::any()?;
    let stream = device.stream()?;
    println!("device: {device} ({})", device.name());
    println!("image: {old_width} x {old_height}, turned to {width} x {height}");

    let mut array = stream.zeroed_array::<Colour>((old_width as usize, old_height as usize))?;
    stream.copy(&picture.pixels[..], &mut array)?;
    let texture = array.texture(
        Sampling::new()
            .filter(Filter::Linear)
            .addressing(Addressing::Border)
            .normalized_reads(),
    )?;

    let module = device.compile(include_str!("kernels.cu"))?;
    let rotate =
        module.kernel::<(Texture, f32, f32, f32, f32, *mut Colour, usize, i32, i32)>("rotate")?;
    let mut result = stream.zeroed_pitched::<Colour>((width as usize, height as usize))?;
    let (shape, pitch) = (
        Launch::new((width.div_ceil(TILE), height.div_ceil(TILE)), (TILE, TILE)),
        result.pitch(),
    );
    let (w, h, start) = (
        i32::try_from(width)?,
        i32::try_from(height)?,
        stream.record_event()?,
    );
    // SAFETY: the kernel samples a 2D texture as floats, which matches the 2D array and
    // `normalized_reads`. It writes only the w x h pixels of `result`, at that buffer's pitch.
    unsafe {
        stream.launch(
            &rotate,
            shape,
            (
                &texture,
                centre.0,
                centre.1,
                cosine,
                sine,
                &mut result,
                pitch,
                w,
                h,
            ),
        )?
    };
    println!(
        "kernel: {:.1?}",
        stream.record_event()?.elapsed_since(&start)?
    );

    let turned = stream.download(&result)?;
    pictures::write(
        &arguments.out,
        turned.as_flattened(),
        width,
        height,
        png::ColorType::Rgba,
    )?;
    println!("wrote {}", arguments.out.display());

    let mut worst = 0.0_f32;
    for ((y, x), got) in (0..height)
        .flat_map(|y| (0..width).map(move |x| (y, x)))
        .zip(&turned)
    {
        let (u, v) = (
            x as f32 + 0.5 - 0.5 * width as f32,
            y as f32 + 0.5 - 0.5 * height as f32,
        );
        let want = blended(
            &picture,
            centre.0 + u * cosine + v * sine,
            centre.1 - u * sine + v * cosine,
        );
        worst = got.iter().zip(want).fold(worst, |worst, (&got, want)| {
            worst.max((f32::from(got) - want).abs())
        });
    }
    println!("reference: channels differ by at most {worst:.2} of 255");
    // The tolerance grows with the picture, because the rounding error of a large `f32` coordinate
    // exceeds that of a blending weight.
    if worst > TOLERANCE + 2.0 * 255.0 * f32::EPSILON * width.max(height) as f32 {
        return Err("the picture differs from the Rust reference by more than rounding".into());
    }
    println!("the picture matches the Rust reference");
    Ok(())
}

/// Returns what the texture gives at `(x, y)`, computed in plain Rust, with channels from 0 to 255.
fn blended(picture: &Picture, x: f32, y: f32) -> [f32; 4] {
    let neighbours = |at: f32| {
        [0.0, 1.0]
            .map(|side| (at - 0.5).floor() + side)
            .map(|index| (index as i32, 1.0 - (at - 0.5 - index).abs()))
    };
    let mut sum = [0.0; 4];
    for (y, down) in neighbours(y) {
        for (x, across) in neighbours(x) {
            let pixel = picture.get(x as u32, y as u32).unwrap_or([0; 4]);
            sum = std::array::from_fn(|channel| {
                sum[channel] + down * across * f32::from(pixel[channel])
            });
        }
    }
    sum
}
