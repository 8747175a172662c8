//! Checking a texture's [`Sampling`] against its format and shape.

use gpu_rt_hal::{Addressing, ChannelKind, Error, Filter, Format, Result, Sampling};

/// Returns the sampling to give the backend, or an error for settings that a vendor would refuse or
/// silently change. `dimensions` is 0 for a texture on a plain buffer.
pub(super) fn resolve(
    mut sampling: Sampling,
    format: Format,
    dimensions: usize,
    levels: usize,
) -> Result<Sampling> {
    let is_integer = format.kind != ChannelKind::Float;
    let reads_integers = is_integer && !sampling.normalized_reads;
    let repeats = |mode: &Addressing| matches!(mode, Addressing::Wrap | Addressing::Mirror);
    let mut by_index = Sampling::new();
    by_index.normalized_reads = sampling.normalized_reads;
    let problem = if dimensions == 0 && sampling != by_index {
        "a texture on a plain buffer is read by index, so only normalized_reads can be set"
    } else if sampling.normalized_reads && (!is_integer || format.bits > 16) {
        "normalized_reads needs 8- or 16-bit integers"
    } else if reads_integers && [sampling.filter, sampling.level_filter].contains(&Filter::Linear) {
        "Filter::Linear needs floats, or normalized_reads"
    } else if reads_integers && sampling.border != [0.0; 4] {
        "a border other than zero needs floats, or normalized_reads"
    } else if !sampling.normalized_coordinates
        && sampling.addressing[..dimensions].iter().any(repeats)
    {
        "Addressing::Wrap and Mirror need normalized_coordinates"
    } else if !sampling.normalized_coordinates && levels > 1 {
        "a mipmap needs normalized_coordinates"
    } else if !sampling.level_bias.is_finite() {
        "level_bias must be finite"
    } else {
        // NVIDIA reads a 1D array as a 2D one, and would blend in the border above its one row.
        sampling.addressing[dimensions..].fill(Addressing::Clamp);
        // With one level a bias means nothing, and AMD refuses it.
        if levels == 1 {
            sampling.level_bias = 0.0;
        }
        return Ok(sampling);
    };
    Err(Error::invalid(problem))
}
