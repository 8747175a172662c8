//! The table of every allocation of every CPU device.
//!
//! The system overcommits memory and kills the process later. The total is therefore counted here,
//! so that running out is an error.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeMap;
use std::sync::Mutex;

use gpu_rt_hal::backend::Ticket;
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, MemoryKind, Result};

use super::pages::SharedPages;
use super::unwritten;
use crate::device::CpuDevice;
use crate::host::{memory_owner, total_memory};

pub(crate) const ALIGNMENT: usize = 512;

/// Where an allocation's memory came from, which says how it is freed.
pub(crate) enum Source {
    Heap(Layout),
    Shared(SharedPages),
    /// Registered or mapped memory, which its owner frees.
    External,
}

impl Source {
    pub(crate) fn shared(pages: SharedPages) -> (usize, Self) {
        (pages.address(), Self::Shared(pages))
    }
}

struct Entry {
    bytes: usize,
    kind: MemoryKind,
    ordinal: usize,
    is_checked: bool,
    source: Source,
}

struct Table {
    entries: BTreeMap<usize, Entry>,
    bytes: usize,
    /// The bytes that count against each device's limit, by ordinal.
    used: BTreeMap<usize, usize>,
}

impl Table {
    fn left_on(&self, device: &CpuDevice) -> usize {
        device.settings.memory - self.used.get(&device.ordinal).unwrap_or(&0)
    }
}

impl Entry {
    /// Returns the bytes that count against the device's limit, which pinned memory does not.
    fn device_bytes(&self) -> usize {
        match self.kind {
            MemoryKind::Pinned => 0,
            _ => self.bytes,
        }
    }
}

static TABLE: Mutex<Table> = Mutex::new(Table {
    entries: BTreeMap::new(),
    bytes: 0,
    used: BTreeMap::new(),
});

fn out_of_memory() -> Error {
    let (owner, bytes) = (memory_owner(), total_memory());
    let message = format!("out of memory: the {owner} has {bytes} bytes");
    Error::new(ErrorKind::OutOfMemory, message)
}

/// Returns how many more bytes the device can allocate.
pub(crate) fn available(device: &CpuDevice) -> usize {
    let table = lock(&TABLE);
    table.left_on(device).min(total_memory() - table.bytes)
}

/// Gets memory from `obtain`, records it and returns its address. It fails first if the machine or
/// the device has no room.
pub(crate) fn add(
    device: &CpuDevice,
    kind: MemoryKind,
    bytes: usize,
    obtain: impl FnOnce() -> Result<(usize, Source)>,
) -> Result<usize> {
    let mut table = lock(&TABLE);
    if bytes > total_memory() - table.bytes {
        return Err(out_of_memory());
    }
    if kind != MemoryKind::Pinned && bytes > table.left_on(device) {
        let limit = device.settings.memory;
        let message = format!("out of memory: the device is limited to {limit} bytes");
        return Err(Error::new(ErrorKind::OutOfMemory, message));
    }
    let (address, source) = obtain()?;
    let ordinal = device.ordinal;
    let entry = Entry {
        bytes,
        kind,
        ordinal,
        is_checked: device.settings.is_checked,
        source,
    };
    *table.used.entry(ordinal).or_default() += entry.device_bytes();
    table.entries.insert(address, entry);
    table.bytes += bytes;
    Ok(address)
}

/// Allocates uninitialised memory from the heap.
pub(crate) fn allocate(device: &CpuDevice, kind: MemoryKind, bytes: usize) -> Result<usize> {
    add(device, kind, bytes, || {
        let layout =
            Layout::from_size_align(bytes.max(1), ALIGNMENT).map_err(|_| out_of_memory())?;
        // SAFETY: the size is not zero.
        match unsafe { System.alloc(layout) } as usize {
            0 => Err(out_of_memory()),
            address => Ok((address, Source::Heap(layout))),
        }
    })
}

/// Removes the allocation that starts at `address`, and frees it unless it is external.
///
/// # Safety
///
/// Nothing may use the memory afterwards.
pub(crate) unsafe fn free(address: usize) -> Result<()> {
    let mut table = lock(&TABLE);
    let unknown = || Error::invalid(format!("{address:#x} is not the start of an allocation"));
    let entry = table.entries.remove(&address).ok_or_else(unknown)?;
    table.bytes -= entry.bytes;
    *table.used.entry(entry.ordinal).or_default() -= entry.device_bytes();
    drop(table);
    if entry.is_checked {
        unwritten::forget(&(address..address + entry.bytes));
    }
    if let Source::Heap(layout) = entry.source {
        // SAFETY: `allocate` got this address from `System` with this layout. Its entry has been
        // removed, so it is freed only once.
        unsafe { System.dealloc(address as *mut u8, layout) };
    }
    Ok(())
}

/// Returns the kind and the device ordinal of the allocation that holds an address.
pub(crate) fn find(address: usize) -> Option<(MemoryKind, usize)> {
    let table = lock(&TABLE);
    let (start, entry) = table.entries.range(..=address).next_back()?;
    (address - start < entry.bytes).then_some((entry.kind, entry.ordinal))
}

/// Returns what another process needs to import the allocation at `address`, if it is exportable.
pub(crate) fn ticket(address: usize) -> Option<Ticket> {
    match &lock(&TABLE).entries.get(&address)?.source {
        Source::Shared(pages) => Some(pages.ticket()),
        _ => None,
    }
}
