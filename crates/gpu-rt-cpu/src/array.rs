//! Arrays, which here are packed rows, and what a kernel is given to sample them.

use gpu_rt_hal::backend::{Cuboid, Start};
use gpu_rt_hal::{
    Addressing, ArrayShape, ChannelKind, Filter, Format, MemoryKind, Result, Sampling,
};

use super::device::CpuDevice;
use super::{MAX_TEXTURE_WIDTH, ledger};

const MAX_LEVELS: usize = MAX_TEXTURE_WIDTH.ilog2() as usize + 1;

/// One level, which owns the smaller ones.
pub(super) struct Array {
    pub(super) level: Level,
    pub(super) format: Format,
    smaller: Option<Box<Array>>,
}

impl Array {
    pub(super) fn new(device: &CpuDevice, shape: ArrayShape, format: Format) -> Result<Self> {
        let level = |level, smaller: Option<Self>| -> Result<Self> {
            let size = shape.extent_of_level(level).0;
            let pitch = size[0] * format.bytes();
            let address = ledger::allocate(device, MemoryKind::Device, pitch * size[1] * size[2])?;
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

    pub(super) fn and_smaller(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |array| array.smaller.as_deref())
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        // SAFETY: an array is destroyed only once nothing uses it.
        let _ = unsafe { ledger::free(self.level.address) };
    }
}

/// The same bytes, by their addresses.
///
/// # Safety
///
/// If it is in an array, that is live.
pub(super) unsafe fn in_host_memory(cuboid: Cuboid) -> Cuboid {
    let Start::Array {
        array,
        texel_bytes,
        origin: [x, y, z],
        ..
    } = cuboid.start
    else {
        return cuboid;
    };
    // SAFETY: the caller vouches for the handle.
    let Level {
        address,
        size,
        pitch,
    } = unsafe { (*array.as_ptr::<Array>()).level };
    Cuboid::packed(cuboid.home, address, [pitch, size[1], size[2]])
        .part([x * texel_bytes, y, z], cuboid.size)
}

// These two mirror their namesakes in textures.h.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Level {
    pub(super) address: usize,
    pub(super) size: [usize; 3],
    pub(super) pitch: usize,
}

/// A texture or a surface.
#[repr(C)]
pub(super) struct Object {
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
    pub(super) fn new(levels: &[Level], format: Format, sampling: &Sampling) -> Self {
        let is_signed = format.kind == ChannelKind::Signed;
        let is_half = (format.kind, format.bits) == (ChannelKind::Float, 16);
        // A GPU keeps the border in the texture's own format.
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
