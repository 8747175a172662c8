//! Finds the tones in a sound and draws its spectrogram, with `gpu-rt-math`.
//!
//! `analysis.rs` turns the sound into a spectrum, and `tones.rs` finds the peaks in that. Those two
//! run on the device. `wav.rs` and `spectrogram.rs` read and write the files.

mod analysis;
mod spectrogram;
mod tones;
mod wav;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use gpu_rt::{Device, Stream};
use gpu_rt_examples::{command_line, pictures};
use gpu_rt_math::{Argument, Generator, map};
use lexopt::prelude::*;
use tones::Tone;

/// The tones of the made-up sound, strongest first. The last is weaker than the noise.
const KNOWN_TONES: [Tone; 4] = [
    Tone::new(440.0, -10.0),
    Tone::new(1318.51, -20.0),
    Tone::new(3000.25, -30.0),
    Tone::new(6543.21, -40.0),
];
const MOST_PRINTED: usize = 20;

const HELP: &str = "\
Finds the tones in a sound, and draws its spectrogram. Set GPU_RT_DEVICE to choose the device, such
as cuda:1 or cpu.

Usage: spectrum [SOUND] [--out FILE]

  SOUND       A WAV file. Without one, the device makes known tones in noise
  --out FILE  Where to write the spectrogram, as a PNG [default: spectrum.png]

A level is the average over the whole sound in the loudest channel. A sine at full scale has 0 dB.";

struct Arguments {
    sound: Option<PathBuf>,
    out: PathBuf,
}

/// A sound that arrives a piece at a time, so that its length does not matter.
struct Sound {
    /// Samples per second in each channel.
    rate: u32,
    channels: usize,
    /// Runs of samples, in which the channels take turns.
    pieces: Box<dyn Iterator<Item = Result<Vec<f32>, String>>>,
}

fn parse(parser: &mut lexopt::Parser) -> Result<Arguments, lexopt::Error> {
    let mut arguments = Arguments {
        sound: None,
        out: "spectrum.png".into(),
    };
    while let Some(argument) = parser.next()? {
        match argument {
            Value(path) if arguments.sound.is_none() => arguments.sound = Some(path.into()),
            Long("out") => arguments.out = parser.value()?.into(),
            _ => return Err(argument.unexpected()),
        }
    }
    Ok(arguments)
}

pub(crate) fn main() -> ExitCode {
    command_line::run(HELP, parse, run)
}

fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    pictures::check_out(arguments.sound.as_deref(), &arguments.out)?;
    let file = arguments.sound.as_deref().map(wav::open).transpose()?;
    let device = Device::any()?;
    let stream = device.stream()?;
    println!("device: {device} ({})", device.name());

    let sound = file.map_or_else(|| make_sound(&stream), Ok)?;
    let (rate, channels) = (sound.rate, sound.channels);
    let (spectrum, spectrogram) = analysis::analyse(&stream, sound)?;
    let tones = tones::find(&stream, &spectrum)?;

    let (seconds, plural) = (spectrum.seconds, if channels == 1 { "" } else { "s" });
    println!("sound: {seconds:.3} s, {rate} samples a second, {channels} channel{plural}");
    println!("tones: {}", tones.len());
    for Tone { hertz, decibels } in tones.iter().take(MOST_PRINTED) {
        println!("{hertz:>12.2} Hz {decibels:>7.1} dB");
    }
    if tones.len() > MOST_PRINTED {
        println!("  and {} weaker", tones.len() - MOST_PRINTED);
    }
    spectrogram.write(&arguments.out)?;
    let (out, top) = (arguments.out.display(), rate / 2);
    println!("wrote {out}: time runs to the right, and frequency up from 0 to {top} Hz");

    if arguments.sound.is_none() {
        let is_found = |(found, known): (&Tone, Tone)| {
            (found.hertz - known.hertz).abs() < 0.5 && (found.decibels - known.decibels).abs() < 0.5
        };
        if tones.len() != KNOWN_TONES.len() || !tones.iter().zip(KNOWN_TONES).all(is_found) {
            return Err(format!("the sound was made of {KNOWN_TONES:?}").into());
        }
        println!("these are the tones that the sound was made of");
    }
    Ok(())
}

/// Makes ten seconds of the known tones in noise.
fn make_sound(stream: &Stream) -> gpu_rt::Result<Sound> {
    const RATE: u32 = 16_000;
    let mut samples = stream.zeroed::<f32>(10 * RATE as usize)?;
    Generator::new(stream.device(), 1)?.normal(stream, &mut samples, 0.0, 0.02)?;
    for Tone { hertz, decibels } in KNOWN_TONES {
        let arguments = [
            Argument::in_place("sample", &mut samples),
            Argument::scalar("amplitude", 10_f64.powf(decibels / 20.0)),
            Argument::scalar("step", hertz / f64::from(RATE)),
        ];
        let code = "sample += amplitude * sinpi(2 * step * i)";
        // SAFETY: the code uses only its variables.
        unsafe { map(stream, code, &arguments)? };
    }
    Ok(Sound {
        rate: RATE,
        channels: 1,
        pieces: Box::new([Ok(stream.download(&samples)?)].into_iter()),
    })
}
