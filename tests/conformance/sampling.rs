//! Tests every mode of texture sampling, against exact arithmetic and against the CPU backend.

use gpu_rt::{
    Addressing, ArrayShape, BackendKind, Device, Feature, Filter, Launch, Module, Result, Sampling,
    Texel, Texture,
};

use crate::harness::{Outcome, cases, skip};
use crate::support::Fixture;

cases! {
    arrays_and_pitched_buffers_give_what_arithmetic_does,
    mipmaps_give_what_arithmetic_does,
    the_cpu_agrees_with_this_gpu,
}

const PLACES: usize = 200;
/// A GPU's interpolation weights are multiples of this.
const WEIGHT_STEP: f32 = 1.0 / 256.0;
/// The border colour. Every format represents each channel exactly.
const BORDER: [f32; 4] = [1.0, 0.0, 1.0, 1.0];

/// A texel type. `read` returns the channels that a normalised texture read should give.
trait Readable: Texel {
    fn random(random: &mut fastrand::Rng) -> Self;
    fn read(self) -> Vec<f32>;
}

macro_rules! readable {
    ($($texel:ty, $channel:ty, |$random:ident| $make:expr, $one:expr;)*) => {$(
        impl Readable for $texel {
            fn random($random: &mut fastrand::Rng) -> Self {
                let channels: Vec<$channel> = (0..Self::FORMAT.channels).map(|_| $make).collect();
                bytemuck::pod_read_unaligned(bytemuck::cast_slice(&channels))
            }

            fn read(self) -> Vec<f32> {
                let channels: &[$channel] = bytemuck::cast_slice(std::slice::from_ref(&self));
                channels.iter().map(|&channel| (f32::from(channel) / $one).max(-1.0)).collect()
            }
        }
    )*};
}
readable! {
    f32, f32, |random| random.f32(), 1.0;
    [u8; 4], u8, |random| random.u8(..), 255.0;
    [u16; 2], u16, |random| random.u16(..), 65535.0;
    [i8; 2], i8, |random| random.i8(..), 127.0;
    [half::f16; 2], half::f16, |random| half::f16::from_f32(f32::from(random.u8(..)) / 256.0), 1.0;
    i16, i16, |random| random.i16(..), 32767.0;
}

/// A texture to test: its shape, sampling mode and texels, and the coordinates (`places`) to
/// sample.
struct Trial<T> {
    shape: ArrayShape,
    is_pitched: bool,
    sampling: Sampling,
    levels: Vec<Vec<T>>,
    places: Vec<[f32; 4]>,
}

fn sides(shape: ArrayShape, level: usize) -> [usize; 3] {
    let extent = shape.extent_of_level(level);
    [extent.width(), extent.height(), extent.depth()]
}

impl<T: Readable> Trial<T> {
    fn new(shape: ArrayShape, is_pitched: bool, sampling: Sampling) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let levels = (0..shape.level_count()).map(|level| {
            (0..sides(shape, level).iter().product())
                .map(|_| T::random(&mut random))
                .collect()
        });
        let levels = levels.collect();
        // Right on an edge, which element or level is nearest depends on rounding.
        let is_clear = |x: f32| (x - x.round()).abs() > 0.02;
        let place = |_| {
            let mut place = [0.0, 0.0, random.usize(..shape.extent().depth()) as f32, 0.0];
            for (axis, coordinate) in place.iter_mut().enumerate().take(shape.dimensions()) {
                let is_clear = |x: &f32| {
                    (0..shape.level_count())
                        .all(|level| is_clear(x * sides(shape, level)[axis] as f32))
                };
                let x = std::iter::repeat_with(|| random.f32() * 3.5 - 1.25)
                    .find(is_clear)
                    .unwrap();
                *coordinate = if sampling.normalized_coordinates {
                    x
                } else {
                    x * sides(shape, 0)[axis] as f32
                };
            }
            let level = std::iter::repeat_with(|| random.f32() * 5.0 - 1.0)
                .find(|level| is_clear(level + sampling.level_bias + 0.5));
            [place[0], place[1], place[2], level.unwrap()]
        };
        Self {
            shape,
            is_pitched,
            sampling,
            levels,
            places: (0..PLACES).map(place).collect(),
        }
    }

    fn run(&self, f: &Fixture, module: &Module) -> Result<Vec<[f32; 4]>> {
        let (shape, stream) = (self.shape, &f.stream);
        let texture = if self.is_pitched {
            let mut pitched = stream.zeroed_pitched(shape.extent())?;
            stream.copy(&self.levels[0], &mut pitched)?;
            pitched.texture(self.sampling)?
        } else {
            let mut array = stream.zeroed_array(shape)?;
            (0..)
                .zip(&self.levels)
                .try_for_each(|(level, values)| stream.copy(values, array.level_mut(level)?))?;
            array.texture(self.sampling)?
        };
        let (layered, levels) = (
            shape.layer_count().map_or("", |_| "_layered"),
            if shape.level_count() > 1 {
                "_levels"
            } else {
                ""
            },
        );
        let name = format!("sample_{}{layered}{levels}", shape.dimensions());
        let kernel = module.kernel::<(Texture, *const [f32; 4], *mut [f32; 4], u32)>(&name)?;
        let (places, mut values) = (stream.upload(&self.places)?, stream.zeroed(PLACES)?);
        // SAFETY: the kernel suits the texture, and both buffers have `PLACES` elements.
        unsafe {
            stream.launch(
                &kernel,
                Launch::over(PLACES),
                (&texture, &places, &mut values, PLACES as u32),
            )?
        };
        stream.download(&values)
    }

    /// The elements that a coordinate blends, where None is the border, with their weights.
    fn taps(&self, x: f32, side: usize, addressing: Addressing) -> Vec<(Option<usize>, f32)> {
        let (x, side) = (
            if self.sampling.normalized_coordinates {
                x * side as f32
            } else {
                x
            },
            side as i64,
        );
        let element = |index: i64| match addressing {
            Addressing::Wrap => Some(index.rem_euclid(side)),
            Addressing::Mirror if index.div_euclid(side) % 2 != 0 => {
                Some(side - 1 - index.rem_euclid(side))
            }
            Addressing::Mirror => Some(index.rem_euclid(side)),
            Addressing::Border => (0..side).contains(&index).then_some(index),
            _ => Some(index.clamp(0, side - 1)),
        };
        let taps = blend(x - 0.5, self.sampling.filter);
        taps.into_iter()
            .map(|(index, weight)| (element(index).map(|index| index as usize), weight))
            .collect()
    }

    fn exact(&self, place: [f32; 4]) -> [f32; 4] {
        let (sampling, last) = (self.sampling, self.levels.len() - 1);
        let mut sum = [0.0; 4];
        for (level, level_weight) in blend(
            (place[3] + sampling.level_bias).clamp(0.0, last as f32),
            sampling.level_filter,
        ) {
            let level = last.min(level as usize);
            let sides = sides(self.shape, level);
            let mut taps = vec![(Some(0), level_weight)];
            for axis in (0..3).rev() {
                let own = match axis < self.shape.dimensions() {
                    true => self.taps(place[axis], sides[axis], sampling.addressing[axis]),
                    false => vec![(Some(place[axis] as usize), 1.0)],
                };
                let combine = |&(outer, weight): &(Option<usize>, f32)| {
                    own.iter().map(move |&(inner, own)| {
                        (
                            outer
                                .zip(inner)
                                .map(|(outer, inner)| outer * sides[axis] + inner),
                            weight * own,
                        )
                    })
                };
                taps = taps.iter().flat_map(combine).collect();
            }
            for (index, weight) in taps {
                let channels = index.map_or(sampling.border.to_vec(), |index| {
                    self.levels[level][index].read()
                });
                sum.iter_mut()
                    .zip(channels)
                    .for_each(|(sum, channel)| *sum += weight * channel);
            }
        }
        sum
    }

    /// Each axis that blends may be off by one step of its weight, across the range of the values.
    fn check(&self, found: &[[f32; 4]], expected: &[[f32; 4]]) {
        let blends = |filter, axes| if filter == Filter::Linear { axes } else { 0 };
        let axes = blends(self.sampling.filter, self.shape.dimensions())
            + blends(self.sampling.level_filter, 1);
        let range = if T::FORMAT.kind == gpu_rt::ChannelKind::Signed {
            2.0
        } else {
            1.0
        };
        let tolerance = range * axes as f32 * WEIGHT_STEP + 1e-6;
        for ((place, found), expected) in self.places.iter().zip(found).zip(expected) {
            let is_close = (0..T::FORMAT.channels)
                .all(|channel| (found[channel] - expected[channel]).abs() <= tolerance);
            assert!(
                is_close,
                "{found:?} is not {expected:?} at {place:?} of {:?} {:?} {:?}",
                T::FORMAT,
                self.shape,
                self.sampling
            );
        }
    }
}

/// The whole numbers around `x`, with their weights.
fn blend(x: f32, filter: Filter) -> Vec<(i64, f32)> {
    match filter {
        Filter::Linear => vec![
            (x.floor() as i64, 1.0 - (x - x.floor())),
            (x.floor() as i64 + 1, x - x.floor()),
        ],
        _ => vec![(x.round() as i64, 1.0)],
    }
}

/// Returns the combinations of shape and sampling mode to test on this device.
fn trials<T: Readable>(f: &Fixture, with_levels: bool) -> Vec<Trial<T>> {
    use Addressing::*;
    let (line, plane) = (ArrayShape::from(13), ArrayShape::from((13, 7)));
    let shapes = [
        line,
        plane,
        (13, 7, 5).into(),
        line.layers(3),
        plane.layers(3),
    ];
    let mut plain = Sampling::new();
    if f.device.supports(Feature::BorderColors) {
        plain.border = BORDER;
    }
    plain.normalized_reads = T::FORMAT.kind != gpu_rt::ChannelKind::Float;
    let mut mixed = plain.normalized_coordinates();
    mixed.addressing = [Mirror, Border, Wrap];
    let normalized =
        [Clamp, Border, Wrap, Mirror].map(|mode| plain.addressing(mode).normalized_coordinates());

    let mut trials = Vec::new();
    for filter in [Filter::Nearest, Filter::Linear] {
        for sampling in normalized
            .into_iter()
            .chain([mixed, plain, plain.addressing(Border)])
            .map(|sampling| sampling.filter(filter))
        {
            if !with_levels {
                trials.extend(shapes.map(|shape| Trial::new(shape, false, sampling)));
                trials.push(Trial::new(plane, true, sampling));
            } else if sampling.addressing == [Clamp; 3] && sampling.normalized_coordinates
                || sampling.addressing == mixed.addressing
            {
                for sampling in [
                    sampling,
                    sampling.level_filter(Filter::Linear),
                    sampling.level_bias(0.75),
                ] {
                    trials.extend(shapes.map(|shape| Trial::new(shape.levels(3), false, sampling)));
                }
            }
        }
    }
    trials.retain(
        |Trial {
             shape, sampling, ..
         }| {
            let is_mixed = sampling.addressing == mixed.addressing && shape.dimensions() > 1;
            let is_volume = shape.dimensions() == 3 || shape.layer_count().is_some();
            let is_blended = is_volume && sampling.filter == Filter::Linear;
            (!is_mixed || f.device.supports(Feature::MixedAddressing))
                && (!is_blended || f.device.supports(Feature::VolumeFiltering))
        },
    );
    trials
}

/// Checks every trial against the device `judge`, or against exact arithmetic if there is none.
fn compare(f: &Fixture, with_levels: bool, judge: Option<&Fixture>) -> Outcome {
    fn each<T: Readable>(
        (f, module): (&Fixture, &Module),
        with_levels: bool,
        judge: Option<(&Fixture, &Module)>,
    ) -> Outcome {
        for trial in trials::<T>(f, with_levels) {
            let expected = match judge {
                Some((judge, module)) => trial.run(judge, module)?,
                None => trial
                    .places
                    .iter()
                    .map(|&place| trial.exact(place))
                    .collect(),
            };
            trial.check(&trial.run(f, module)?, &expected);
        }
        Ok(())
    }
    f.need(if with_levels {
        Feature::Mipmaps
    } else {
        Feature::Textures
    })?;
    let compile = |f: &Fixture| f.device.compile(include_str!("textures.cu"));
    let (ours, theirs) = (compile(f)?, judge.map(compile).transpose()?);
    let formats = [
        each::<f32>,
        each::<[u8; 4]>,
        each::<[u16; 2]>,
        each::<[i8; 2]>,
        each::<i16>,
        each::<[half::f16; 2]>,
    ];
    formats
        .iter()
        .try_for_each(|each| each((f, &ours), with_levels, judge.zip(theirs.as_ref())))
}

fn arrays_and_pitched_buffers_give_what_arithmetic_does(f: &Fixture) -> Outcome {
    compare(f, false, None)
}

fn mipmaps_give_what_arithmetic_does(f: &Fixture) -> Outcome {
    compare(f, true, None)
}

fn the_cpu_agrees_with_this_gpu(f: &Fixture) -> Outcome {
    if f.is(BackendKind::Cpu) {
        return skip("it is not a GPU");
    }
    let cpu = Fixture::new(Device::open("cpu")?, "")?;
    compare(f, false, Some(&cpu))?;
    if f.device.supports(Feature::Mipmaps) {
        compare(f, true, Some(&cpu))?;
    }
    Ok(())
}
