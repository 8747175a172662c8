//! Loading a precompiled file on a device.

use gpu_rt_compiler::precompiled::{Entry, entries_for};
use gpu_rt_hal::{ErrorKind, Result};

use crate::api::device::Device;
use crate::api::kernel::Module;

/// Loads the file's best code for the device, or the next best if the driver refuses that.
///
/// # Safety
///
/// The code in the file is as its compilers made it.
pub(super) unsafe fn load(device: &Device, file: &[u8]) -> Result<Module> {
    device.context().check()?;
    let (best, others) = entries_for(file, &device.0.compile_target(), device)?;
    let load = |entry: Entry| {
        let (compiler, target) = (&entry.compiler, &entry.target);
        let context = format!("cannot load what {compiler} made for {target}");
        let loaded = entry.check_code().and_then(|()| {
            let (kernels, types) = (entry.kernels, entry.variable_types);
            // SAFETY: the entry is for this device, a GPU's image has been found whole, and the
            // caller promises that the code inside is unchanged.
            unsafe {
                Module::from_precompiled(device, &entry.code, kernels, types, entry.warp_size)
            }
        });
        loaded.map_err(|error| match error.kind() {
            ErrorKind::InvalidImage => error.prefixed(context),
            _ => error,
        })
    };
    // Only the driver knows every rule, such as that Tegra's GPUs take no other's code.
    let is_refused = |result: &Result<Module>| matches!(result, Err(error) if error.kind() == ErrorKind::InvalidImage);
    let first = load(best);
    if !is_refused(&first) {
        return first;
    }
    let mut later = others.into_iter().map(load);
    later.find(|result| !is_refused(result)).unwrap_or(first)
}
