//! Finds the peaks of a spectrum that stand out from the noise around them.

use std::error::Error;

use gpu_rt::Stream;
use gpu_rt_math::{Argument, Order, argsort, map, max};

use super::analysis::Spectrum;

/// The least power of a tone, relative to the strongest bin. At -80 dB it is above the window's side
/// lobes.
const RANGE: f32 = 1e-8;

/// Sets `level` in decibels if bin `i` is a tone, and `place` to its frequency in bins.
const PEAK: &str = "
    // The window spreads a tone over this many bins on each side, and a DC offset too.
    const int LOBE = 4;
    level = -INFINITY;
    // With very few bins, some would have no neighbours to be compared with.
    if (i < LOBE || i + 1 >= bins || bins < 3 * LOBE) return;
    if (power[i] <= least || power[i] <= power[i - 1] || power[i] < power[i + 1]) return;

    // A tone is 10 dB above the noise. Noise that lasts for only a few frames has a rough spectrum,
    // so the margin grows to 30 dB as one frame's share of the power does.
    float share = peak / power[i], margin = 10 + 1000 * share * share;
    // A quarter of the neighbours must be that much weaker, since other tones may be near. Each side
    // is judged alone, so that the edge of a band of noise is not a tone.
    for (int side = -1; side <= 1; side += 2) {
        int votes = 0;
        for (int distance = LOBE; distance < LOBE + 16; distance++) {
            long long bin = i + side * distance;
            if (bin >= LOBE && bin < bins) votes += power[i] > margin * power[bin] ? 3 : -1;
        }
        if (votes < 0) return;
    }

    // In decibels the top of the lobe is nearly a parabola, whose vertex lies between the bins.
    float left = 10 * log10f(power[i - 1] / power[i]), right = 10 * log10f(power[i + 1] / power[i]);
    // The lowest bins have no neighbours below. There, only a sharp peak tells a tone from rumble.
    if (i < 2 * LOBE && left + right > -4) return;
    float shift = (left - right) / (2 * (left + right));
    place = i + shift;
    level = 10 * log10f(power[i] / frames) - (left - right) * shift / 4";

#[derive(Clone, Copy, Debug)]
pub struct Tone {
    pub hertz: f64,
    /// The level, relative to a sine at full scale.
    pub decibels: f64,
}

impl Tone {
    pub const fn new(hertz: f64, decibels: f64) -> Self {
        Self { hertz, decibels }
    }
}

/// Returns the tones of a spectrum, strongest first.
pub fn find(stream: &Stream, spectrum: &Spectrum) -> Result<Vec<Tone>, Box<dyn Error>> {
    let (bins, frames) = (spectrum.power.len(), spectrum.frames as f32);
    let mut strongest = stream.zeroed(1)?;
    max(stream, &spectrum.power, &mut strongest)?;
    let strongest = stream.download(&strongest)?[0];
    // A NaN in any frame reaches this maximum.
    if !strongest.is_finite() {
        return Err("the sound has samples that are NaN, infinite or far beyond full scale".into());
    }

    let (mut levels, mut places) = (stream.zeroed::<f32>(bins)?, stream.zeroed::<f64>(bins)?);
    let arguments = [
        Argument::output("level", &mut levels),
        Argument::output("place", &mut places),
        Argument::input("peak", &spectrum.peaks),
        Argument::array("power", &spectrum.power),
        Argument::scalar("bins", bins as i64),
        Argument::scalar("frames", frames),
        Argument::scalar("least", strongest * RANGE),
    ];
    // SAFETY: the code compares each index of `power` with `LOBE` and `bins` before it reads there.
    unsafe { map(stream, PEAK, &arguments)? };
    let mut ranking = stream.zeroed::<usize>(bins)?;
    argsort(stream, &levels, &mut ranking, Order::Descending)?;

    let (levels, places) = (stream.download(&levels)?, stream.download(&places)?);
    let ranking = stream.download(&ranking)?.into_iter();
    Ok(ranking
        .take_while(|&bin| levels[bin].is_finite())
        .map(|bin| Tone::new(places[bin] * spectrum.hertz_per_bin, levels[bin].into()))
        .collect())
}
