//! What a CPU device supports. The limits are those of recent NVIDIA GPUs, so that a block or array
//! size that works on the CPU also works on those GPUs.

use gpu_rt_hal::{Error, ErrorKind};

pub(crate) const MAX_THREADS_PER_BLOCK: u32 = 1024;
pub(crate) const MAX_TEXTURE_WIDTH: u32 = 1 << 17;
pub(crate) const MAX_LAYERS: usize = 2048;

/// Returns the error for a feature that the backend does not have.
pub(crate) fn lacks(what: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("the cpu backend lacks {what}"),
    )
}
