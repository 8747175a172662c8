//! Welch's method: cuts a sound into overlapping frames, and averages the power of their FFTs.

use std::error::Error;
use std::f64::consts::TAU;

use gpu_rt::{Buffer, Stream};
use gpu_rt_math::{Argument, Complex, Fft, Matrix, map, max, sum};

use super::Sound;
use super::spectrogram::{HEIGHT, Spectrogram};

/// About how many samples go to the device at once. This bounds the memory for a long sound.
const CHUNK: usize = 1 << 18;
/// A sound with fewer samples than this is padded with silence.
const SHORTEST_FRAME: usize = 8;
/// The terms of the Blackman-Harris window, whose side lobes are 92 dB below its main lobe.
const WINDOW: [f64; 4] = [0.35875, -0.48829, 0.14128, -0.01168];

/// The power of a whole sound at each frequency.
pub struct Spectrum {
    /// For each bin, the sum over all frames in the loudest channel. A sine at full scale adds 1 in
    /// each frame.
    pub power: Buffer<f32>,
    /// For each bin, the greatest power in one frame.
    pub peaks: Buffer<f32>,
    pub frames: usize,
    pub hertz_per_bin: f64,
    pub seconds: f64,
}

/// Reads all of a sound, a chunk at a time.
pub fn analyse(stream: &Stream, sound: Sound) -> Result<(Spectrum, Spectrogram), Box<dyn Error>> {
    let (rate, channels, mut pieces) = (sound.rate, sound.channels, sound.pieces.fuse());
    // A frame of an eighth of a second or more gives bins that are at most 8 Hz apart.
    let frame = (rate as usize / 8).clamp(1024, 65536).next_power_of_two();
    let mut total_samples = 0;
    let mut refill = |samples: &mut Vec<f32>| {
        while samples.len() < CHUNK.max(2 * frame * channels)
            && let Some(piece) = pieces.next().transpose()?
        {
            total_samples += piece.len();
            samples.extend_from_slice(&piece);
        }
        Ok::<_, String>(())
    };
    let mut samples = Vec::new();
    refill(&mut samples)?;
    samples.resize(samples.len().max(SHORTEST_FRAME * channels), 0.0);
    // An FFT can have any length, so a short sound becomes a single frame.
    let frame = frame.min(samples.len() / channels);
    let (hop, bins) = (frame / 2, frame / 2);
    let window = stream.upload(&window(frame))?;
    let bins_per_pixel = bins.div_ceil(HEIGHT);
    let height = bins / bins_per_pixel;

    let (mut spectrogram, mut total_frames) = (Spectrogram::new(), 0);
    let per_bin = || stream.zeroed::<f32>(bins * channels);
    let (mut totals, mut peaks) = (per_bin()?, per_bin()?);
    let (mut chunk_totals, mut chunk_peaks) = (per_bin()?, per_bin()?);
    while samples.len() >= frame * channels {
        let frames = (samples.len() / channels - frame) / hop + 1;
        let power = frame_powers(stream, &samples, channels, &window, hop, frames)?;

        // A reduction gives a result for each row, so a transposed matrix sums over the frames.
        let by_bin = Matrix::new(&power, frames, bins * channels).transposed();
        sum(stream, by_bin, &mut chunk_totals)?;
        max(stream, by_bin, &mut chunk_peaks)?;
        let arguments = [
            Argument::in_place("total", &mut totals),
            Argument::in_place("peak", &mut peaks),
            Argument::input("chunk_total", &chunk_totals),
            Argument::input("chunk_peak", &chunk_peaks),
        ];
        let code = "total += chunk_total; peak = fmaxf(peak, chunk_peak)";
        // SAFETY: the code uses only its variables.
        unsafe { map(stream, code, &arguments)? };

        // A pixel shows the greatest power in a few bins of all channels.
        let by_pixel = Matrix::new(&power, height, bins_per_pixel * channels);
        let by_pixel = by_pixel.batched(frames, bins * channels);
        let mut pixels = stream.zeroed(frames * height)?;
        max(stream, by_pixel, &mut pixels)?;
        for column in stream.download(&pixels)?.chunks(height) {
            spectrogram.push(column);
        }

        total_frames += frames;
        samples.drain(..frames * hop * channels);
        refill(&mut samples)?;
    }
    // The channels stay apart until here, since mixing them would cancel tones in opposite phase.
    let loudest_channel = |values: &Buffer<f32>| {
        let mut loudest = stream.zeroed(bins)?;
        max(stream, Matrix::new(values, bins, channels), &mut loudest).map(|()| loudest)
    };
    let spectrum = Spectrum {
        power: loudest_channel(&totals)?,
        peaks: loudest_channel(&peaks)?,
        frames: total_frames,
        hertz_per_bin: f64::from(rate) / frame as f64,
        seconds: (total_samples / channels) as f64 / f64::from(rate),
    };
    Ok((spectrum, spectrogram))
}

/// Returns a window that is scaled so that the FFT of a sine peaks at the sine's amplitude.
fn window(len: usize) -> Vec<f32> {
    let weight = |index| {
        let angle = TAU * index as f64 / len as f64;
        let terms = (0..)
            .zip(WINDOW)
            .map(|(k, a)| a * (f64::from(k) * angle).cos());
        (terms.sum::<f64>() * 2.0 / (WINDOW[0] * len as f64)) as f32
    };
    (0..len).map(weight).collect()
}

/// Returns the power of frames that start `hop` apart, indexed by frame, then bin, then channel.
fn frame_powers(
    stream: &Stream,
    samples: &[f32],
    channels: usize,
    window: &Buffer<f32>,
    hop: usize,
    frames: usize,
) -> gpu_rt::Result<Buffer<f32>> {
    let (len, bins) = (window.len(), window.len() / 2);
    let samples = stream.upload(&samples[..((frames - 1) * hop + len) * channels])?;

    let mut windowed = stream.zeroed::<f32>(frames * channels * len)?;
    let arguments = [
        Argument::output("windowed", &mut windowed),
        Argument::array("samples", &samples),
        Argument::array("window", window),
        Argument::scalar("len", len),
        Argument::scalar("hop", hop),
        Argument::scalar("channels", channels),
    ];
    let code = "
        auto frame = i / len / channels, channel = i / len % channels, offset = i % len;
        windowed = window[offset] * samples[(frame * hop + offset) * channels + channel]";
    // SAFETY: `offset` is within the window, and `samples` reaches the end of the last frame.
    unsafe { map(stream, code, &arguments)? };

    // The buffers' lengths say how many transforms the batch has.
    let mut spectra = stream.zeroed::<Complex<f32>>(frames * channels * (bins + 1))?;
    Fft::new([len]).forward_real(stream, &windowed, &mut spectra)?;

    let mut power = stream.zeroed(frames * bins * channels)?;
    let arguments = [
        Argument::output("power", &mut power),
        Argument::array("spectra", &spectra),
        Argument::scalar("bins", bins),
        Argument::scalar("channels", channels),
    ];
    let code = "
        auto frame = i / channels / bins, bin = i / channels % bins, channel = i % channels;
        power = norm(spectra[(frame * channels + channel) * (bins + 1) + bin])";
    // SAFETY: `spectra` has `bins + 1` elements for each channel of each frame.
    unsafe { map(stream, code, &arguments)? };
    Ok(power)
}
