//! Loading prebuilt code on a device: a precompiled file, or a vendor's image.

use gpu_rt_compiler::precompiled::{Entry, entries_for, has_magic};
use gpu_rt_hal::{Error, ErrorKind, Result, during, image};

use super::Module;
use crate::api::device::Device;

impl Device {
    /// Loads code that was compiled earlier. No compiler is needed, or opened.
    ///
    /// - From a [`Precompiled`](crate::Precompiled) file, it loads the target that suits this
    ///   device best, on any backend. Signatures are checked as for source.
    /// - CUDA also takes PTX, a cubin or a fatbin. HIP takes a code object or a bundle, which may
    ///   be compressed. Only the number and sizes of their kernels' parameters are checked. On
    ///   CUDA, that check needs a driver for 12.4 or later.
    ///
    /// A truncated image, one with no code for this device, or any other kind of file is an error.
    ///
    /// # Safety
    ///
    /// The image must be unaltered since a compiler made it. This function checks only the image's
    /// headers and a precompiled file's checksum, which catches accidents but not forgery. The
    /// loader trusts the rest, as it would a shared library.
    pub unsafe fn load_module(&self, image: impl AsRef<[u8]>) -> Result<Module> {
        during("Device::load_module", || {
            let image = image.as_ref();
            if has_magic(image) {
                // SAFETY: the caller guarantees that the file is unaltered, so the code in it is
                // too.
                return unsafe { load_precompiled(self, image) };
            }
            let image = &*image::unpack(image)?;
            let vendor = image::identify(image)?;
            if vendor != self.backend() {
                let message = format!(
                    "the image is {vendor} code, which {self} cannot run; compile the source for it"
                );
                return Err(Error::new(ErrorKind::InvalidImage, message));
            }
            // SAFETY: the image passed `identify` as this backend's code, and the caller guarantees
            // that its contents are unaltered.
            unsafe { Module::from_image(self, image) }
        })
    }
}

/// Loads the file's best code for the device, or the next best if the driver refuses that.
///
/// # Safety
///
/// The code in the file must be unaltered since it was compiled.
unsafe fn load_precompiled(device: &Device, file: &[u8]) -> Result<Module> {
    device.context().check()?;
    let (best, others) = entries_for(file, &device.0.compile_target(), device)?;
    let load = |entry: Entry| {
        let (compiler, target) = (&entry.compiler, &entry.target);
        let context = format!("cannot load what {compiler} made for {target}");
        let loaded = entry.check_code().and_then(|()| {
            let (kernels, types) = (entry.kernels, entry.variable_types);
            // SAFETY: the entry is for this device, `check_code` has found a GPU's image to be
            // complete, and the caller promises that the code inside is unchanged.
            unsafe {
                Module::from_precompiled(device, &entry.code, kernels, types, entry.warp_size)
            }
        });
        loaded.map_err(|error| match error.kind() {
            ErrorKind::InvalidImage => error.prefixed(context),
            _ => error,
        })
    };
    // Only the driver knows every rule. For example, Tegra GPUs refuse other GPUs' code.
    let is_refused = |result: &Result<Module>| matches!(result, Err(error) if error.kind() == ErrorKind::InvalidImage);
    let first = load(best);
    if !is_refused(&first) {
        return first;
    }
    let mut later = others.into_iter().map(load);
    later.find(|result| !is_refused(result)).unwrap_or(first)
}
