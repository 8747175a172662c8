//! Arrays, stored as packed rows, and the descriptors through which kernels sample them.

use gpu_rt_hal::backend::{Cuboid, Start};
use gpu_rt_hal::{
    Addressing, ArrayShape, ChannelKind, Error, Filter, Format, MemoryKind, Result, Sampling,
};

use super::allocations;
use crate::device::CpuDevice;
use crate::limits::{MAX_LAYERS, MAX_TEXTURE_WIDTH};

const MAX_LEVELS: usize = MAX_TEXTURE_WIDTH.ilog2() as usize + 1;

/// One level of an array, which owns the smaller mipmap levels.
pub(crate) struct Array {
    pub(crate) level: Level,
    pub(crate) format: Format,
    smaller: Option<Box<Array>>,
}

impl Array {
    /// Allocates every level. Kernels index by the stored sizes, so a shape whose size overflows,
    /// is empty, or has more levels than a descriptor holds is refused.
    pub(crate) fn new(device: &CpuDevice, shape: ArrayShape, format: Format) -> Result<Self> {
        if let Some(layers) = shape.layer_count().filter(|&layers| layers > MAX_LAYERS) {
            let message = format!("{layers} layers are past the limit of {MAX_LAYERS}");
            return Err(Error::invalid(message));
        }
        let mut factors = shape.extent().0.into_iter().chain([format.channels]);
        let bytes = factors.try_fold(format.bits / 8, usize::checked_mul);
        if matches!(bytes, None | Some(0)) || !(1..=MAX_LEVELS).contains(&shape.level_count()) {
            return Err(Error::invalid(format!(
                "no array can have {shape:?} and {format:?}"
            )));
        }
        let level = |level, smaller: Option<Self>| -> Result<Self> {
            let size = shape.extent_of_level(level).0;
            let pitch = size[0] * format.bytes();
            let address =
                allocations::allocate(device, MemoryKind::Device, pitch * size[1] * size[2])?;
            Ok(Self {
                level: Level {
                    address,
                    size,
                    pitch,
                },
                format,
                smaller: smaller.map(Box::new),
            })
        };
        let mut smallest_first = (1..shape.level_count()).rev();
        level(
            0,
            smallest_first.try_fold(None, |smaller, index| level(index, smaller).map(Some))?,
        )
    }

    /// Returns this level, followed by each smaller one.
    pub(crate) fn levels(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |array| array.smaller.as_deref())
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        // SAFETY: `destroy_array` requires that no work uses the array, and one that is dropped
        // while it is being built was never handed out.
        let _ = unsafe { allocations::free(self.level.address) };
    }
}

/// Converts a cuboid in an array to the same bytes in plain memory. Any other cuboid is returned as
/// it is.
///
/// # Safety
///
/// If the cuboid is in an array, that array must be a live one of this backend.
pub(crate) unsafe fn in_host_memory(cuboid: Cuboid) -> Cuboid {
    let Start::Array {
        array,
        texel_bytes,
        origin: [x, y, z],
        ..
    } = cuboid.start
    else {
        return cuboid;
    };
    // SAFETY: a live array handle of this backend points to an `Array`.
    let level = unsafe { (*array.as_ptr::<Array>()).level };
    let size = [level.pitch, level.size[1], level.size[2]];
    Cuboid::packed(cuboid.home, level.address, size).part([x * texel_bytes, y, z], cuboid.size)
}

/// Where one level's texels are. It mirrors `gpu_rt_level` in the compiler's `textures.h`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Level {
    pub(crate) address: usize,
    pub(crate) size: [usize; 3],
    pub(crate) pitch: usize,
}

/// What a texture or surface handle points to. It mirrors `gpu_rt_object` in the compiler's
/// `textures.h`.
#[repr(C)]
pub(crate) struct Object {
    levels: [Level; MAX_LEVELS],
    level_count: u32,
    channels: u32,
    channel_bytes: u32,
    addressing: [u32; 3],
    border: [f32; 4],
    level_bias: f32,
    is_signed: bool,
    normalizes_reads: bool,
    normalizes_coordinates: bool,
    blends_texels: bool,
    blends_levels: bool,
    is_half: bool,
}

impl Object {
    pub(crate) fn new(levels: &[Level], format: Format, sampling: &Sampling) -> Self {
        let is_signed = format.kind == ChannelKind::Signed;
        let is_half = (format.kind, format.bits) == (ChannelKind::Float, 16);
        // A GPU stores the border colour in the texture's own format, so round it in the same way.
        let as_stored = |value: f32| {
            let (least, steps) = if is_signed {
                (-1.0, (1_u64 << (format.bits - 1)) - 1)
            } else {
                (0.0, (1 << format.bits) - 1)
            };
            (value.clamp(least, 1.0) * steps as f32).round() / steps as f32
        };
        Self {
            levels: std::array::from_fn(|index| levels.get(index).copied().unwrap_or_default()),
            level_count: levels.len() as u32,
            channels: format.channels as u32,
            channel_bytes: format.bits as u32 / 8,
            addressing: sampling.addressing.map(|addressing| match addressing {
                Addressing::Border => 1,
                Addressing::Wrap => 2,
                Addressing::Mirror => 3,
                // Clamping, the default.
                _ => 0,
            }),
            border: match sampling.normalized_reads {
                true => sampling.border.map(as_stored),
                #[cfg(feature = "half")]
                false if is_half => sampling
                    .border
                    .map(|value| half::f16::from_f32(value).to_f32()),
                false => sampling.border,
            },
            level_bias: sampling.level_bias,
            is_signed,
            normalizes_reads: sampling.normalized_reads,
            normalizes_coordinates: sampling.normalized_coordinates,
            blends_texels: sampling.filter == Filter::Linear,
            blends_levels: sampling.level_filter == Filter::Linear,
            is_half,
        }
    }
}
