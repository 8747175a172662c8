//! How a texture turns coordinates into values.

use super::{ChannelKind, Format};
use crate::error::{Error, Result};

/// What a texture reads outside its edges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Addressing {
    /// The nearest edge.
    #[default]
    Clamp,
    /// The border colour.
    Border,
    /// The texture repeats. It needs normalised coordinates.
    Wrap,
    /// The texture repeats, flipped each time. It needs normalised coordinates.
    Mirror,
}

/// What a texture reads between elements, or between levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest one.
    #[default]
    Nearest,
    /// A blend of the neighbours, in steps of 1/256. It needs floats, or normalised reads.
    Linear,
}

/// How a `Texture` is read. By default a read returns the nearest element unconverted, and
/// coordinates are clamped to the edges.
///
/// ```
/// # use gpu_rt::{Addressing, Filter, Sampling};
/// let smooth = Sampling::new().filter(Filter::Linear).addressing(Addressing::Border).normalized_reads();
/// assert_eq!(smooth.addressing, [Addressing::Border; 3]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Sampling {
    /// What is read outside the edges, along x, y and z.
    pub addressing: [Addressing; 3],
    /// The border colour, with a value for each channel. It must be zero for integers that are read
    /// unconverted.
    pub border: [f32; 4],
    /// The filter between neighbouring elements.
    pub filter: Filter,
    /// The filter between the levels of a mipmap.
    pub level_filter: Filter,
    /// A number that is added to the mipmap level that a kernel asks for.
    pub level_bias: f32,
    /// Whether coordinates run from 0 to 1, and not from 0 to the size. A mipmap needs this.
    pub normalized_coordinates: bool,
    /// Whether 8- and 16-bit integers are read as floats: from 0 to 1, or from -1 to 1 if signed.
    pub normalized_reads: bool,
}

impl Sampling {
    /// Returns the default sampling.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets [`addressing`](#structfield.addressing) along every axis.
    pub fn addressing(mut self, addressing: Addressing) -> Self {
        self.addressing = [addressing; 3];
        self
    }

    /// Sets [`border`](#structfield.border).
    pub fn border(self, border: [f32; 4]) -> Self {
        Self { border, ..self }
    }

    /// Sets [`filter`](#structfield.filter).
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Sets [`level_filter`](#structfield.level_filter).
    pub fn level_filter(self, level_filter: Filter) -> Self {
        Self {
            level_filter,
            ..self
        }
    }

    /// Sets [`level_bias`](#structfield.level_bias).
    pub fn level_bias(self, level_bias: f32) -> Self {
        Self { level_bias, ..self }
    }

    /// Turns [`normalized_coordinates`](#structfield.normalized_coordinates) on.
    pub fn normalized_coordinates(mut self) -> Self {
        self.normalized_coordinates = true;
        self
    }

    /// Turns [`normalized_reads`](#structfield.normalized_reads) on.
    pub fn normalized_reads(mut self) -> Self {
        self.normalized_reads = true;
        self
    }

    /// Refuses what a vendor would refuse or silently change, and gives what the vendor is told.
    ///
    /// With no `dimensions`, the texture is on a plain buffer.
    pub fn resolve(mut self, format: Format, dimensions: usize, levels: usize) -> Result<Self> {
        let is_integer = format.kind != ChannelKind::Float;
        let reads_integers = is_integer && !self.normalized_reads;
        let repeats = |mode: &Addressing| matches!(mode, Addressing::Wrap | Addressing::Mirror);
        let by_index = Self {
            normalized_reads: self.normalized_reads,
            ..Self::default()
        };
        let problem = if dimensions == 0 && self != by_index {
            "a texture on a plain buffer is read by index, so only normalized_reads can be set"
        } else if self.normalized_reads && (!is_integer || format.bits > 16) {
            "normalized_reads needs 8- or 16-bit integers"
        } else if reads_integers && [self.filter, self.level_filter].contains(&Filter::Linear) {
            "Filter::Linear needs floats, or normalized_reads"
        } else if reads_integers && self.border != [0.0; 4] {
            "a border other than zero needs floats, or normalized_reads"
        } else if !self.normalized_coordinates && self.addressing[..dimensions].iter().any(repeats)
        {
            "Addressing::Wrap and Mirror need normalized_coordinates"
        } else if !self.normalized_coordinates && levels > 1 {
            "a mipmap needs normalized_coordinates"
        } else if !self.level_bias.is_finite() {
            "level_bias must be finite"
        } else {
            // NVIDIA reads a 1D array as a 2D one, and would blend in the border above its one row.
            self.addressing[dimensions..].fill(Addressing::Clamp);
            // With one level a bias means nothing, and AMD refuses it.
            if levels == 1 {
                self.level_bias = 0.0;
            }
            return Ok(self);
        };
        Err(Error::invalid(problem))
    }
}
