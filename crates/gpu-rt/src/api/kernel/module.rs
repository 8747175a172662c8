//! Modules: code that is loaded on a device.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use gpu_rt_compiler::{Compiled, Job, KernelInfo, VariableTypes};
use gpu_rt_hal::Result;
use gpu_rt_hal::backend::LoadedModule;

use super::loaded::LoadedKernel;
use crate::api::device::Device;
use crate::runtime::access::Owner;
use crate::runtime::alloc::Allocation;

/// Kernels that are loaded on one device. A module may be dropped while its kernels are in use or
/// running.
///
/// ```
/// let module = gpu_rt::Device::any()?.compile("__global__ void scale(float *x, float by) { *x *= by; }")?;
/// let scale = module.kernel::<(*mut f32, f32)>("scale")?;
/// assert!(module.kernel::<(*mut f32, f64)>("scale").is_err());
/// # Ok::<(), gpu_rt::Error>(())
/// ```
#[derive(Clone)]
pub struct Module(pub(super) Arc<ModuleState>);

pub(super) struct ModuleState {
    pub(super) device: Device,
    pub(super) code: Arc<dyn LoadedModule>,
    /// Unloads the code when its last reference is dropped. The module's variables hold references
    /// too.
    pub(super) unload: Owner,
    /// The variables that have been looked up. They never overlap, so all accesses to a byte are
    /// ordered through one allocation, whatever name was used to find it.
    pub(super) variables: Mutex<Vec<Arc<Allocation>>>,
    pub(super) variable_types: VariableTypes,
    pub(super) kernels: Vec<(KernelInfo, OnceLock<Arc<LoadedKernel>>)>,
    /// The indices in `kernels` for each name and symbol, with spaces removed. Overloads share a
    /// name.
    pub(super) by_name: HashMap<String, Vec<usize>>,
    log: String,
    was_cached: bool,
    warp_size: u32,
    /// `None` for prebuilt code, which has no source to compile instances from.
    pub(super) instances: Option<Instances>,
}

/// The template instances that are looked up after their source was compiled.
pub(super) struct Instances {
    pub(super) job: Job,
    /// Whether this module is itself an instance that uses another module's variables.
    pub(super) uses_table: bool,
    /// Keeps that other module loaded.
    pub(super) lender: OnceLock<Owner>,
    /// A module for each instance, by its name without spaces.
    pub(super) modules: Mutex<HashMap<String, Module>>,
}

pub(super) fn without_spaces(name: &str) -> String {
    name.split_whitespace().collect()
}

impl Module {
    /// Loads a vendor's image, which does not describe its kernels' types.
    ///
    /// # Safety
    ///
    /// The image must have passed `image::identify` as this backend's code, and be unaltered.
    pub(super) unsafe fn from_image(device: &Device, image: &[u8]) -> Result<Self> {
        // SAFETY: `load` accepts an identified and unaltered image, which the caller guarantees.
        let mut module = unsafe { ModuleState::load(device, image)? };
        let symbols = device.0.call_allocating(|_| module.code.symbols())?;
        module.add_kernels(symbols.into_iter().map(KernelInfo::from_symbol));
        Ok(Self(Arc::new(module)))
    }

    /// Loads code that was just compiled, or read from the cache.
    ///
    /// # Safety
    ///
    /// The code must have come from this device's compiler.
    pub(super) unsafe fn from_compiled(
        device: &Device,
        job: Job,
        compiled: Compiled,
        was_cached: bool,
    ) -> Result<Self> {
        // SAFETY: `load` accepts code from this device's compiler, which the caller guarantees.
        let mut module = unsafe { ModuleState::load(device, &compiled.image)? };
        (module.log, module.was_cached) = (compiled.log, was_cached);
        module.warp_size = compiled.warp_size;
        module.instances = Some(Instances {
            job,
            uses_table: compiled.uses_table,
            lender: OnceLock::new(),
            modules: Mutex::default(),
        });
        Ok(module.with_compiled(compiled.kernels, compiled.variable_types))
    }

    /// Loads the code of one entry of a precompiled file.
    ///
    /// # Safety
    ///
    /// The code must be complete and unaltered, from a compiler for this device's target, and
    /// `kernels` must describe it.
    pub(super) unsafe fn from_precompiled(
        device: &Device,
        code: &[u8],
        kernels: Vec<KernelInfo>,
        variable_types: VariableTypes,
        warp_size: Option<u32>,
    ) -> Result<Self> {
        // SAFETY: `load` accepts complete code for this device, which the caller guarantees.
        let mut module = unsafe { ModuleState::load(device, code)? };
        module.warp_size = warp_size.unwrap_or(module.warp_size);
        Ok(module.with_compiled(kernels, variable_types))
    }

    /// Returns the device that the module is loaded on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Returns the name of each kernel in the module.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.0
            .kernels
            .iter()
            .map(|(info, _)| info.names[0].as_str())
    }

    /// Returns the warp size that the module's kernels see as `warpSize`.
    ///
    /// It is 32 for CUDA source. It is the device's
    /// [`hardware_warp_size`](crate::DeviceProperties::hardware_warp_size) for source that was
    /// written for HIP. [`CompileOptions::warp_size`](crate::CompileOptions::warp_size) overrides
    /// that choice. A vendor's prebuilt image has the warp size that it was built for.
    pub fn warp_size(&self) -> u32 {
        self.0.warp_size
    }

    /// Returns the compiler's warnings.
    pub fn log(&self) -> &str {
        &self.0.log
    }

    /// Returns whether the code came from the compile cache.
    pub fn was_cached(&self) -> bool {
        self.0.was_cached
    }
}

impl ModuleState {
    /// # Safety
    ///
    /// The image must have come from a compiler for this device, or have passed `image::identify`
    /// as this backend's code and be unaltered.
    unsafe fn load(device: &Device, image: &[u8]) -> Result<Self> {
        // SAFETY: the backend needs an image from its compiler, or one that passed `identify`. The
        // caller guarantees one or the other.
        let code: Arc<dyn LoadedModule> = device
            .0
            .call_allocating(|driver| unsafe { driver.load_module(image) })?
            .into();
        let loaded = Arc::clone(&code);
        // SAFETY: this runs once the last reference to `unload` is dropped, so no kernel or
        // variable can use the module again. It also waits for the device's pending work, which
        // includes every launch.
        let unload = device
            .0
            .release_on_drop(move |_| unsafe { loaded.unload() });
        Ok(Self {
            device: device.clone(),
            warp_size: (code.hardware_warp_size())
                .unwrap_or(device.properties().hardware_warp_size),
            code,
            unload: Arc::new(unload),
            variables: Mutex::default(),
            variable_types: VariableTypes::new(),
            kernels: Vec::new(),
            by_name: HashMap::new(),
            log: String::new(),
            was_cached: false,
            instances: None,
        })
    }

    fn with_compiled(mut self, kernels: Vec<KernelInfo>, variable_types: VariableTypes) -> Module {
        self.variable_types = variable_types;
        self.log
            .extend(kernels.iter().filter_map(KernelInfo::warning));
        self.add_kernels(kernels);
        Module(Arc::new(self))
    }

    /// Stores the module's kernels, and indexes them by name and by symbol.
    fn add_kernels(&mut self, kernels: impl IntoIterator<Item = KernelInfo>) {
        for (index, info) in kernels.into_iter().enumerate() {
            for name in &info.names {
                let found = self.by_name.entry(without_spaces(name)).or_default();
                found.extend((found.last() != Some(&index)).then_some(index));
            }
            self.kernels.push((info, OnceLock::new()));
        }
        // A symbol is never ambiguous, though an `extern "C"` kernel may share its name.
        for (index, (info, _)) in self.kernels.iter().enumerate() {
            self.by_name.insert(info.symbol.clone(), vec![index]);
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Module({} kernels on {})",
            self.0.kernels.len(),
            self.0.device
        )
    }
}
