//! Plain values that the public API and the backends both speak of.

mod array;
mod backend;
mod cpu;
mod device;
mod extent;
mod memory;
mod sampling;
mod warp;

pub use array::{ArrayShape, ChannelKind, Format};
pub use backend::BackendKind;
pub use cpu::CpuOptions;
pub use device::{Attribute, Feature, Limit, Uuid};
pub use extent::{Extent, Origin};
pub use memory::{MemoryKind, PoolAttribute};
pub use sampling::{Addressing, Filter, Sampling};
pub(crate) use warp::CUDA_WARP_SIZE;
pub use warp::WarpSize;
