//! Tracks which vendor handles are live, by watching the calls that create and release them.

use std::collections::BTreeSet;

use crate::Failure;
use crate::thunks::Arguments;

/// A kind of handle that must be released. Pools are left out, since gpu-rt keeps them for reuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs)]
pub enum Handle {
    Memory,
    PooledMemory,
    PinnedMemory,
    Registration,
    Addresses,
    PhysicalMemory,
    Mapping,
    Array,
    Texture,
    Surface,
    Stream,
    Event,
    Module,
    Capture,
    Graph,
    RunnableGraph,
}

/// Returns the function's name without its prefix `cuda`, `cu` or `hip`.
fn stem(function: &str) -> &str {
    let mut prefixes = ["cuda", "cu", "hip"].into_iter();
    let stem = prefixes.find_map(|prefix| function.strip_prefix(prefix));
    stem.unwrap_or(function)
}

/// Returns the handle that a call created, if any.
///
/// # Safety
///
/// `function` must have just succeeded with these arguments, since this reads its output pointer.
unsafe fn made_by(function: &str, arguments: &Arguments) -> Option<(Handle, usize)> {
    let (kind, output) = match stem(function) {
        "HostRegister" => return Some((Handle::Registration, arguments.0[0])),
        "MemMap" => return Some((Handle::Mapping, arguments.0[0])),
        "StreamBeginCapture" => return Some((Handle::Capture, arguments.0[0])),
        "Malloc" | "MallocManaged" => (Handle::Memory, 0),
        "MallocFromPoolAsync" => (Handle::PooledMemory, 0),
        "HostAlloc" | "HostMalloc" => (Handle::PinnedMemory, 0),
        "MemAddressReserve" => (Handle::Addresses, 0),
        "MemCreate" => (Handle::PhysicalMemory, 0),
        "Malloc3DArray" | "MallocMipmappedArray" => (Handle::Array, 0),
        "CreateTextureObject" => (Handle::Texture, 0),
        "CreateSurfaceObject" => (Handle::Surface, 0),
        "StreamCreateWithPriority" => (Handle::Stream, 0),
        "EventCreateWithFlags" => (Handle::Event, 0),
        "ModuleLoadData" | "ModuleLoadDataEx" => (Handle::Module, 0),
        "StreamEndCapture" => (Handle::Graph, 1),
        "GraphCreate" => (Handle::Graph, 0),
        "GraphInstantiateWithFlags" => (Handle::RunnableGraph, 0),
        _ => return None,
    };
    // SAFETY: the call succeeded, so it wrote a handle through this output pointer.
    Some((kind, unsafe { *arguments.output(output) }))
}

/// Returns the handle that a call releases, if any.
fn released_by(function: &str, arguments: &Arguments) -> Option<(Handle, usize)> {
    let kind = match stem(function) {
        "Free" => Handle::Memory,
        "FreeAsync" => Handle::PooledMemory,
        "FreeHost" | "HostFree" => Handle::PinnedMemory,
        "HostUnregister" => Handle::Registration,
        "MemAddressFree" => Handle::Addresses,
        "MemRelease" => Handle::PhysicalMemory,
        "MemUnmap" => Handle::Mapping,
        "FreeArray" | "FreeMipmappedArray" => Handle::Array,
        "DestroyTextureObject" => Handle::Texture,
        "DestroySurfaceObject" => Handle::Surface,
        "StreamDestroy" => Handle::Stream,
        "EventDestroy" => Handle::Event,
        "ModuleUnload" => Handle::Module,
        "StreamEndCapture" => Handle::Capture,
        "GraphDestroy" => Handle::Graph,
        "GraphExecDestroy" => Handle::RunnableGraph,
        _ => return None,
    };
    Some((kind, arguments.0[0]))
}

#[derive(Default)]
pub(crate) struct Ledger {
    live: BTreeSet<(Handle, usize)>,
    /// Handles that are live but do not count as leaks: an error was injected into their release,
    /// or they were live at a call of `ignore_live`.
    ignored: BTreeSet<(Handle, usize)>,
    /// A description of each misuse found, such as a double free.
    pub(crate) complaints: Vec<String>,
}

impl Ledger {
    /// Records a release before the call is made. Once the call returns, the vendor may already
    /// have given the same handle to another thread.
    pub(crate) fn before(&mut self, function: &str, arguments: &Arguments, will_fail: bool) {
        let Some(handle) = released_by(function, arguments) else {
            return;
        };
        if !self.live.remove(&handle) && !self.ignored.remove(&handle) {
            self.complaints.push(format!(
                "{function} was given {handle:x?}, which is not live"
            ));
        }
        self.ignored.extend(will_fail.then_some(handle));
    }

    /// Records the handle that a call created. A release that the library rejected is a misuse,
    /// unless a kernel fault caused that.
    ///
    /// # Safety
    ///
    /// `function` must have just returned `status` for these arguments.
    pub(crate) unsafe fn after(&mut self, function: &str, arguments: &Arguments, status: u32) {
        if status == 0 {
            // SAFETY: the status is 0, so the call has just succeeded.
            self.live.extend(unsafe { made_by(function, arguments) });
        } else if status != Failure::Fault as u32 && released_by(function, arguments).is_some() {
            self.complaints
                .push(format!("{function} failed with {status}"));
        }
    }

    pub(crate) fn live(&self) -> Vec<(Handle, usize)> {
        self.live.iter().copied().collect()
    }

    pub(crate) fn ignore_live(&mut self) {
        self.ignored.append(&mut self.live);
    }
}
