//! Plain values that the public API and the backends share.

mod array;
mod backend;
mod device;
mod extent;
mod memory;
mod sampling;
mod target;
mod warp;

pub use array::{ArrayShape, ChannelKind, Format};
pub use backend::BackendKind;
pub use device::{Attribute, Feature, Limit, Uuid};
pub use extent::{Extent, Origin};
pub use memory::{MemoryKind, PoolAttribute};
pub use sampling::{Addressing, Filter, Sampling};
pub use target::{CompileTarget, CpuTarget, GpuTarget};
pub use warp::CUDA_WARP_SIZE;
pub use warp::WarpSize;
