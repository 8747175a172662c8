//! The private half of a backend: what the layers above need, translated and nothing more.
//!
//! Nothing here checks, orders, caches or switches devices. Each topic is a trait, and has a file of
//! the same name in each backend's `calls` folder.

mod array;
mod copy;
mod cuboid;
mod device;
mod graph;
mod kernel;
mod memory;
mod pool;
mod quirks;
mod stream;

use std::path::PathBuf;

pub(crate) use array::{ArrayCalls, RawArray, TextureStorage};
pub(crate) use copy::{CopyCalls, Pattern};
pub(crate) use cuboid::{Cuboid, Home, Start};
pub(crate) use device::{DeviceCalls, Identity};
pub(crate) use graph::{Frontier, GraphCalls};
pub(crate) use kernel::{
    Function, Geometry, KernelCalls, LaunchMode, LoadedModule, RawArguments, RawLaunch, Reach,
};
pub(crate) use memory::{Hint, MemoryCalls, RawPointer, Supply};
pub(crate) use pool::PoolCalls;
pub(crate) use quirks::Quirks;
pub(crate) use stream::{EventFlags, HostFunction, HostTask, StreamCalls, StreamFlags};

use super::{Backend, BackendKind};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) struct $name(pub(crate) usize);

        impl $name {
            pub(crate) fn from_ptr<T>(pointer: *const T) -> Self {
                Self(pointer as usize)
            }

            pub(crate) fn as_ptr<T>(self) -> *mut T {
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
pub(crate) struct PhysicalHandle(pub(crate) usize);

/// What another process needs to open a buffer or an event.
pub(crate) type Ticket = [u8; 64];

/// Methods that take no ordinal act on the calling thread's current device, which has any
/// [`Feature`](crate::Feature) that they need.
///
/// For the unsafe methods, a live handle is one that came from this driver and has not been destroyed,
/// and each range of addresses lies in memory that the device can reach.
pub(crate) trait Driver:
    Backend
    + DeviceCalls
    + MemoryCalls
    + CopyCalls
    + PoolCalls
    + ArrayCalls
    + StreamCalls
    + KernelCalls
    + GraphCalls
{
    fn backend_kind(&self) -> BackendKind;
    /// The runtime library in use, and its version.
    fn library(&self) -> Option<(PathBuf, (u32, u32))>;
    fn quirks(&self) -> Quirks {
        Quirks::default()
    }
}
