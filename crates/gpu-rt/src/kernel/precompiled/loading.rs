//! Choosing among a file's targets, and loading the one that suits a device best.

use std::cmp::Reverse;

use super::format::{self, Entry};
use crate::backend::target::{self, Fit};
use crate::backend::{BackendKind, image};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::Module;

/// # Safety
///
/// As for [`Device::load_module`].
pub(in crate::kernel) unsafe fn load(device: &Device, file: &[u8]) -> Result<Module> {
    device.context().check()?;
    let entries = format::decode(file)?;
    let mut usable: Vec<(Fit, &Entry)> = (entries.iter())
        .filter_map(|entry| Some((fit(device, entry)?, entry)))
        .collect();
    usable.sort_by_key(|&(fit, _)| Reverse(fit));
    let mut first_refusal = None;
    for (_, entry) in usable {
        // SAFETY: the entry suits the device, and the caller vouches for its inside.
        match unsafe { load_entry(device, entry) } {
            // Only the driver knows every rule, such as that Tegra's GPUs take no other's code.
            Err(error) if error.kind() == ErrorKind::InvalidImage => {
                let (compiler, target) = (&entry.compiler, &entry.target);
                let context = format!("cannot load what {compiler} made for {target}");
                first_refusal.get_or_insert(error.prefixed(context));
            }
            result => return result,
        }
    }
    Err(first_refusal.unwrap_or_else(|| nothing_suits(device, &entries)))
}

/// # Safety
///
/// The entry is for this device, and as its compiler made it.
unsafe fn load_entry(device: &Device, entry: &Entry) -> Result<Module> {
    let backend = device.backend();
    if backend != BackendKind::Cpu && image::identify(&entry.code)? != backend {
        return Err(image::invalid(format!("it is not {backend} code")));
    }
    let (kernels, variable_types) = (entry.kernels.clone(), entry.variable_types.clone());
    // SAFETY: a GPU's image is whole and this backend's, and the caller vouches for the rest.
    unsafe {
        Module::from_precompiled(
            device,
            &entry.code,
            kernels,
            variable_types,
            entry.warp_size,
        )
    }
}

fn fit(device: &Device, entry: &Entry) -> Option<Fit> {
    match device.backend() {
        BackendKind::Cpu => {
            (entry.target == "cpu" && obstacle(device, entry).is_none()).then(Fit::default)
        }
        _ => target::fit(&entry.target, &device.properties().architecture),
    }
}

fn obstacle(cpu: &Device, entry: &Entry) -> Option<String> {
    let is_checked = cpu.context().driver.is_checked(cpu.ordinal());
    (entry.platform.as_ref()?).obstacle(cpu.properties().hardware_warp_size, is_checked)
}

fn nothing_suits(device: &Device, entries: &[Entry]) -> Error {
    let (needed, obstacle) = match device.backend() {
        BackendKind::Cpu => (
            "cpu",
            entries.iter().find_map(|entry| obstacle(device, entry)),
        ),
        _ => (&device.properties().architecture[..], None),
    };
    let targets: Vec<&str> = entries.iter().map(|entry| &entry.target[..]).collect();
    let why = match obstacle {
        Some(obstacle) => format!("but its cpu code {obstacle}"),
        None => format!("and {device} needs {needed}; compile the source for that target too"),
    };
    let message = format!(
        "the precompiled file has code for [{}], {why}",
        targets.join(", ")
    );
    Error::new(ErrorKind::InvalidImage, message)
}
