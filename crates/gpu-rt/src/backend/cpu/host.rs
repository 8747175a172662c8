//! The machine's processor and memory, as a device has them.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;

const ALIGNMENT: usize = 256;

struct Ledger {
    layouts: BTreeMap<usize, Layout>,
    bytes: usize,
}

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger {
    layouts: BTreeMap::new(),
    bytes: 0,
});

/// The value on the first line of a `/proc` file that starts with `key`.
fn proc_value(file: &str, key: &str) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    let line = text.lines().find(|line| line.starts_with(key))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}

pub(super) fn name() -> String {
    proc_value("/proc/cpuinfo", "model name")
        .unwrap_or_else(|| format!("{} processor", std::env::consts::ARCH))
}

/// The machine's memory, or no bound where the system does not tell.
pub(super) fn total_memory() -> usize {
    static TOTAL: LazyLock<Option<usize>> = LazyLock::new(|| {
        proc_value("/proc/meminfo", "MemTotal")?
            .strip_suffix(" kB")?
            .parse::<usize>()
            .ok()?
            .checked_mul(1024)
    });
    TOTAL.unwrap_or(isize::MAX as usize)
}

/// The system would promise more than it has, and end the process later, so the total is kept here.
pub(super) fn allocate(bytes: usize) -> Result<usize> {
    let total = total_memory();
    let out_of_memory = || {
        Error::new(
            ErrorKind::OutOfMemory,
            format!("out of memory: the machine has {total} bytes"),
        )
    };
    let mut ledger = lock(&LEDGER);
    let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).ok();
    let layout = layout
        .filter(|layout| layout.size() <= total - ledger.bytes)
        .ok_or_else(out_of_memory)?;
    // SAFETY: the size is not zero.
    let address = unsafe { System.alloc(layout) } as usize;
    if address == 0 {
        return Err(out_of_memory());
    }
    ledger.layouts.insert(address, layout);
    ledger.bytes += layout.size();
    Ok(address)
}

/// # Safety
///
/// Nothing uses the memory any more.
pub(super) unsafe fn free(address: usize) -> Result<()> {
    let mut ledger = lock(&LEDGER);
    let unknown = || Error::invalid(format!("{address:#x} is not the start of an allocation"));
    let layout = ledger.layouts.remove(&address).ok_or_else(unknown)?;
    ledger.bytes -= layout.size();
    drop(ledger);
    // SAFETY: `allocate` returned this address for this layout.
    unsafe { System.dealloc(address as *mut u8, layout) };
    Ok(())
}
