//! The report of `gpu-rt info`. Each field is a key of its JSON, so none may be renamed, retyped or
//! removed.

use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    pub version: &'static str,
    pub backends: Vec<Backend>,
    pub default_device: DefaultDevice,
    pub cache: Cache,
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Usable,
    /// The machine has no such GPU.
    Absent,
    Unusable,
}

#[derive(Default, Serialize)]
pub struct Backend {
    pub name: &'static str,
    pub status: Status,
    pub error: Option<String>,
    pub library_path: Option<String>,
    pub library_version: Option<String>,
    pub driver_version: Option<String>,
    pub compiler: Compiler,
    pub devices: Vec<Device>,
}

#[derive(Default, Serialize)]
pub struct Compiler {
    pub error: Option<String>,
    pub name: Option<String>,
    pub version: Option<String>,
    pub path: Option<String>,
}

#[derive(Serialize)]
pub struct Device {
    pub address: String,
    pub error: Option<String>,
    pub properties: Option<Properties>,
}

#[derive(Serialize)]
pub struct Properties {
    pub name: String,
    pub architecture: String,
    /// The value of `compile --target` for this device.
    pub target: String,
    pub total_memory: usize,
    pub multiprocessor_count: u32,
    pub warp_size: u32,
    pub hardware_warp_size: u32,
    pub max_threads_per_block: u32,
    pub max_shared_memory_per_block: usize,
    pub pci_bus_id: Option<String>,
    /// The names of the features that the device does not support.
    pub lacks: Vec<String>,
}

#[derive(Serialize)]
pub struct DefaultDevice {
    pub error: Option<String>,
    pub address: Option<String>,
    pub reason: Option<Reason>,
}

/// Why a device is the default one.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// `GPU_RT_DEVICE` names it.
    Setting,
    FirstGpu,
    NoGpu,
}

#[derive(Default, Serialize)]
pub struct Cache {
    pub error: Option<String>,
    pub path: Option<String>,
    pub limit: Option<u64>,
    pub entries: Option<usize>,
    pub bytes: Option<u64>,
    /// Whether the error is a wrong setting, which fails every compilation. An unusable folder only
    /// makes compiling slower.
    #[serde(skip)]
    pub stops_compiling: bool,
}

impl Report {
    /// Returns the names of the broken parts. A missing compiler does not count, since precompiled
    /// code needs none.
    pub fn unusable(&self) -> Vec<&str> {
        let mut parts = Vec::new();
        for backend in &self.backends {
            let broken = backend.devices.iter().filter(|d| d.error.is_some());
            match backend.status {
                Status::Unusable => parts.push(backend.name),
                _ => parts.extend(broken.map(|device| &device.address[..])),
            }
        }
        parts.extend((self.default_device.error.as_ref()).map(|_| "the default device"));
        parts.extend(self.cache.stops_compiling.then_some("the cache's setting"));
        parts
    }
}
