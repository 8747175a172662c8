//! How a texture turns coordinates into values.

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
}
