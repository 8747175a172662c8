//! All memory that CPU devices know of.
//!
//! The system would promise more than it has, and end the process later, so the total is kept here.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeMap;
use std::sync::Mutex;

use gpu_rt_hal::backend::Ticket;
use gpu_rt_hal::sync::lock;
use gpu_rt_hal::{Error, ErrorKind, MemoryKind, Result};

use super::check::unwritten;
use super::device::CpuDevice;
use super::host::{memory_owner, total_memory};
use super::pages::SharedPages;

pub(super) const ALIGNMENT: usize = 512;

pub(super) enum Source {
    Heap(Layout),
    Shared(SharedPages),
    /// Its owner frees it.
    Lent,
}

impl Source {
    pub(super) fn shared(pages: SharedPages) -> (usize, Self) {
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

struct Ledger {
    entries: BTreeMap<usize, Entry>,
    bytes: usize,
    /// By ordinal, the bytes that count against each device's own size.
    used: BTreeMap<usize, usize>,
}

impl Ledger {
    fn left_on(&self, device: &CpuDevice) -> usize {
        device.settings.memory - self.used.get(&device.ordinal).unwrap_or(&0)
    }
}

impl Entry {
    fn device_bytes(&self) -> usize {
        if self.kind == MemoryKind::Pinned {
            0
        } else {
            self.bytes
        }
    }
}

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger {
    entries: BTreeMap::new(),
    bytes: 0,
    used: BTreeMap::new(),
});

fn out_of_memory() -> Error {
    let message = format!(
        "out of memory: the {} has {} bytes",
        memory_owner(),
        total_memory()
    );
    Error::new(ErrorKind::OutOfMemory, message)
}

pub(super) fn available(device: &CpuDevice) -> usize {
    let ledger = lock(&LEDGER);
    ledger.left_on(device).min(total_memory() - ledger.bytes)
}

/// Gets memory from `obtain`, if the machine and the device have room for it, and returns its address.
pub(super) fn enter(
    device: &CpuDevice,
    kind: MemoryKind,
    bytes: usize,
    obtain: impl FnOnce() -> Result<(usize, Source)>,
) -> Result<usize> {
    let mut ledger = lock(&LEDGER);
    if bytes > total_memory() - ledger.bytes {
        return Err(out_of_memory());
    }
    if kind != MemoryKind::Pinned && bytes > ledger.left_on(device) {
        let message = format!(
            "out of memory: the device is limited to {} bytes",
            device.settings.memory
        );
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
    *ledger.used.entry(ordinal).or_default() += entry.device_bytes();
    ledger.entries.insert(address, entry);
    ledger.bytes += bytes;
    Ok(address)
}

pub(super) fn allocate(device: &CpuDevice, kind: MemoryKind, bytes: usize) -> Result<usize> {
    enter(device, kind, bytes, || {
        let layout =
            Layout::from_size_align(bytes.max(1), ALIGNMENT).map_err(|_| out_of_memory())?;
        // SAFETY: the size is not zero.
        match unsafe { System.alloc(layout) } as usize {
            0 => Err(out_of_memory()),
            address => Ok((address, Source::Heap(layout))),
        }
    })
}

/// # Safety
///
/// Nothing uses the memory any more.
pub(super) unsafe fn free(address: usize) -> Result<()> {
    let mut ledger = lock(&LEDGER);
    let unknown = || Error::invalid(format!("{address:#x} is not the start of an allocation"));
    let entry = ledger.entries.remove(&address).ok_or_else(unknown)?;
    ledger.bytes -= entry.bytes;
    *ledger.used.entry(entry.ordinal).or_default() -= entry.device_bytes();
    drop(ledger);
    if entry.is_checked {
        unwritten::forget(&(address..address + entry.bytes));
    }
    if let Source::Heap(layout) = entry.source {
        // SAFETY: `allocate` returned this address for this layout.
        unsafe { System.dealloc(address as *mut u8, layout) };
    }
    Ok(())
}

/// The kind of the memory that holds an address, and its device.
pub(super) fn find(address: usize) -> Option<(MemoryKind, usize)> {
    let ledger = lock(&LEDGER);
    let (start, entry) = ledger.entries.range(..=address).next_back()?;
    (address - start < entry.bytes).then_some((entry.kind, entry.ordinal))
}

pub(super) fn ticket(address: usize) -> Option<Ticket> {
    match &lock(&LEDGER).entries.get(&address)?.source {
        Source::Shared(pages) => Some(pages.ticket()),
        _ => None,
    }
}
