//! A CPU device's settings, from its options and the environment.

use std::str::FromStr;

use gpu_rt_hal::{CpuTarget, Error, Result};

use super::host;
use crate::options::CpuOptions;

const MAX_LISTED_DEVICES: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub(super) is_checked: bool,
    pub(super) wavefront_size: u32,
    pub(super) memory: usize,
    pub(super) seed: Option<u64>,
}

/// A variable's value, if it is set. `wanted` says which values `read` accepts.
fn variable<T>(
    name: &str,
    wanted: &str,
    read: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>> {
    let setting = std::env::var_os(name).unwrap_or_default();
    match setting.to_string_lossy().trim() {
        "" => Ok(None),
        text => read(text)
            .map(Some)
            .ok_or_else(|| Error::invalid(format!("{name} is {text:?}; use {wanted}"))),
    }
}

fn number<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

fn is_warp_size(threads: &u32) -> bool {
    matches!(threads, 32 | 64)
}

pub(super) fn listed_devices() -> Result<usize> {
    let read = |text: &str| number(text).filter(|count| (1..=MAX_LISTED_DEVICES).contains(count));
    let wanted = format!("a number from 1 to {MAX_LISTED_DEVICES}");
    Ok(variable("GPU_RT_CPU_DEVICES", &wanted, read)?.unwrap_or(1))
}

impl Settings {
    pub(super) fn resolve(options: CpuOptions) -> Result<Self> {
        if let Some(threads) = options.warp_size.filter(|threads| !is_warp_size(threads)) {
            return Err(Error::invalid(format!(
                "a warp cannot have {threads} threads; use 32 or 64"
            )));
        }
        let is_checked = variable("GPU_RT_CHECK", "1 or 0", |text| match text {
            "1" | "on" | "true" => Some(true),
            "0" | "off" | "false" => Some(false),
            _ => None,
        })?;
        let warp_size = variable("GPU_RT_CPU_WARP_SIZE", "32 or 64", |text| {
            number(text).filter(is_warp_size)
        })?;
        let memory = variable("GPU_RT_CPU_MEMORY", "a number of bytes", number)?;
        let seed = variable("GPU_RT_CPU_SEED", "a whole number", number)?;
        Ok(Self {
            is_checked: options.is_checked.or(is_checked).unwrap_or(false),
            wavefront_size: options.warp_size.or(warp_size).unwrap_or(32),
            memory: options
                .memory_limit
                .or(memory)
                .unwrap_or(usize::MAX)
                .min(host::total_memory()),
            seed: options.schedule_seed.or(seed),
        })
    }

    pub(super) fn target(&self) -> CpuTarget {
        CpuTarget {
            is_checked: self.is_checked,
            wavefront_size: self.wavefront_size,
        }
    }
}

/// Only the tests set it, to take on the CPU the routes that go round a vendor's faults.
pub(super) fn has_quirks() -> Result<bool> {
    let read = |text: &str| (text == "1").then_some(());
    Ok(variable("GPU_RT_TEST_QUIRKS", "1", read)?.is_some())
}
