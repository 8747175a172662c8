//! The private half of a backend: what the layers above need, translated and nothing more.
//!
//! Nothing here checks, orders, caches or switches devices. Each topic is a trait, and has a file of
//! the same name in each backend's `calls` folder.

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

pub use array::{ArrayCalls, RawArray, TextureStorage};
pub use copy::{CopyCalls, CopyDirection, Pattern};
pub use cuboid::{Cuboid, Home, Start};
pub use definition::Backend;
pub use device::{DeviceCalls, Identity};
pub use graph::{Frontier, GraphCalls};
pub use kernel::{
    Function, Geometry, KernelCalls, LaunchMode, LoadedModule, RawArguments, RawLaunch, Reach,
};
pub use memory::{Hint, MemoryCalls, RawPointer};
pub use pool::PoolCalls;
pub use quirks::Quirks;
pub use stream::{EventFlags, HostFunction, HostTask, StreamCalls, StreamFlags};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub usize);

        impl $name {
            pub fn from_ptr<T>(pointer: *const T) -> Self {
                Self(pointer as usize)
            }

            pub fn as_ptr<T>(self) -> *mut T {
                self.0 as *mut T
            }
        }
    )*};
}

handles! {
    /// What makes a device current on a thread: a CUDA context, or an ordinal.
    Binding,
    /// Zero is the backend's default stream.
    StreamHandle,
    EventHandle,
    FunctionHandle,
    /// One level of an array.
    ArrayHandle,
    MipmapHandle,
    /// A texture or a surface, as a kernel takes it.
    ObjectHandle,
    PoolHandle,
    /// A graph's nodes and edges.
    GraphHandle,
    NodeHandle,
    /// A graph that is ready to run.
    RunnableHandle,
}

/// The memory behind a part of a reserved range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PhysicalHandle(pub usize);

/// What another process needs to open a buffer or an event.
pub type Ticket = [u8; 64];
