//! The KV cache: the keys and values of every layer, token after token.

use gpu_rt::{Buffer, Feature, GrowableBuffer, Result, Stream, ViewMut};

use crate::kernels::Real;

/// The cache grows by this many tokens at a time.
const STEP: usize = 64;

pub enum Cache<T> {
    /// It keeps its address as it grows, so a graph that uses it stays valid.
    Growing {
        memory: GrowableBuffer<T>,
        per_token: usize,
    },
    /// A device that cannot grow a buffer gets all of it at once.
    Whole(Buffer<T>),
}

impl<T: Real> Cache<T> {
    pub fn new(stream: &Stream, per_token: usize, most_tokens: usize) -> Result<Self> {
        let (device, len) = (stream.device(), per_token.saturating_mul(most_tokens));
        Ok(match device.supports(Feature::GrowableBuffers) {
            true => Self::Growing {
                memory: device.growable(len)?,
                per_token,
            },
            false => Self::Whole(stream.zeroed(len)?),
        })
    }

    /// Makes room for this many tokens in all.
    pub fn reserve(&mut self, stream: &Stream, tokens: usize) -> Result<()> {
        match self {
            Self::Growing { memory, per_token } if memory.len() < tokens * *per_token => {
                let len = (tokens.next_multiple_of(STEP) * *per_token).min(memory.max_len());
                stream.resize(memory, len)
            }
            _ => Ok(()),
        }
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        match self {
            Self::Growing { memory, .. } => memory.view_mut(),
            Self::Whole(memory) => memory.view_mut(),
        }
    }
}
