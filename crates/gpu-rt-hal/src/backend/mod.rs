//! The [`Backend`] trait, which is all that `gpu-rt` asks of CUDA, HIP or the CPU.
//!
//! A backend only translates calls. It does not check input, order work, cache memory or switch
//! devices: `gpu-rt` does those once, for all backends.
//!
//! The trait is divided by topic into supertraits such as [`MemoryCalls`], so that an
//! implementation can have a file for each. To write a backend, implement each topic and then
//! [`Backend`]. The crate `gpu-rt-cpu` does that using only what is public here.

mod array;
mod copy;
mod cuboid;
mod definition;
mod device;
mod graph;
mod kernel;
mod memory;
mod pool;
mod quirks;
mod stream;
mod tensor_map;

pub use array::{ArrayCalls, RawArray, TextureStorage};
pub use copy::{CopyCalls, CopyDirection, Pattern};
pub use cuboid::{Cuboid, Home, Start};
pub use definition::Backend;
pub use device::{DeviceCalls, Identity};
pub use graph::{Condition, Frontier, GraphCalls, RawSection};
pub use kernel::{
    Function, Geometry, KernelCalls, LaunchMode, LoadedModule, RawArguments, RawLaunch, Reach,
};
pub use memory::{Hint, MemoryCalls, RawPointer};
pub use pool::PoolCalls;
pub use quirks::Quirks;
pub use stream::{EventFlags, HostFunction, HostTask, StreamCalls, StreamFlags};
pub use tensor_map::{RawTensorMap, TensorElement};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(pub usize);

        impl $name {
            /// Wraps the vendor's handle.
            pub fn from_ptr<T>(pointer: *const T) -> Self {
                Self(pointer as usize)
            }

            /// Returns the vendor's handle.
            pub fn as_ptr<T>(self) -> *mut T {
                self.0 as *mut T
            }
        }
    )*};
}

handles! {
    /// The value that makes a device current on a thread: a CUDA context, or a device's ordinal.
    Binding,
    /// A stream. Zero is the backend's default stream.
    StreamHandle,
    /// An event.
    EventHandle,
    /// A kernel in a loaded module.
    FunctionHandle,
    /// An array with one level, or one level of a mipmap.
    ArrayHandle,
    /// An array with several levels.
    MipmapHandle,
    /// A texture object or a surface object, in the form that a kernel takes.
    ObjectHandle,
    /// A memory pool of the vendor's stream-ordered allocator.
    PoolHandle,
    /// A graph's nodes and edges, like `cudaGraph_t`.
    GraphHandle,
    /// A node of a graph.
    NodeHandle,
    /// An instantiated graph that can be launched, like `cudaGraphExec_t`.
    RunnableHandle,
}

/// Physical memory that is mapped into a reserved range of addresses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PhysicalHandle(pub usize);

/// The bytes that another process needs to open a buffer or an event, like `cudaIpcMemHandle_t`.
pub type Ticket = [u8; 64];
