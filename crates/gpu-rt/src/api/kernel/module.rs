//! Code that is loaded on a device, and finding its kernels.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use gpu_rt_compiler::signature::{Passing, Signature};
use gpu_rt_compiler::{Compiled, Job, KernelInfo, VariableTypes};
use gpu_rt_hal::backend::{Function, LoadedModule};
use gpu_rt_hal::{Error, ErrorKind, Result, during, image};

use super::instances::Instances;
use super::{Kernel, Parameters, UntypedKernel, precompiled};
use crate::api::device::Device;
use crate::runtime::access::Owner;
use crate::runtime::alloc::Allocation;

/// How many kernels an error lists.
const NAMES_SHOWN: usize = 20;

/// Kernels that are loaded on one device. It may be dropped while they are in use or running.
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
    /// Its variables hold this too.
    pub(super) unload: Owner,
    /// They do not overlap, so each byte has one history, however often and by whatever name it is looked up.
    pub(super) variables: Mutex<Vec<Arc<Allocation>>>,
    pub(super) variable_types: VariableTypes,
    kernels: Vec<(KernelInfo, OnceLock<Arc<LoadedKernel>>)>,
    /// Each name and symbol, without spaces. Overloads share a name.
    by_name: HashMap<String, Vec<usize>>,
    log: String,
    was_cached: bool,
    warp_size: u32,
    /// None for a prebuilt image.
    instances: Option<Instances>,
}

pub(super) struct LoadedKernel {
    pub(super) name: String,
    pub(super) signature: Option<Signature>,
    pub(super) sizes: Vec<usize>,
    /// Which parameters are known to point to `const`.
    /// One for each parameter.
    pub(super) checks: Vec<ParameterCheck>,
    pub(super) function: Function,
    pub(super) max_dynamic_shared_bytes: usize,
}

/// What each launch needs to know of a parameter, in one place.
#[derive(Clone, Copy, Default)]
pub(super) struct ParameterCheck {
    /// The bits that must be clear in its argument.
    pub(super) alignment_mask: u64,
    /// Zero if its type is unknown.
    pub(super) type_key: u64,
    pub(super) is_const: bool,
}

pub(super) fn without_spaces(name: &str) -> String {
    name.split_whitespace().collect()
}

impl Device {
    /// Loads code that was compiled earlier. No compiler is needed, or opened.
    ///
    /// - Of a [`Precompiled`](crate::Precompiled) file, it loads the target that suits this device
    ///   best, on any backend. Signatures are checked as for source.
    /// - It also takes PTX, a cubin or a fatbin on CUDA, and on HIP a code object or a bundle, which may
    ///   be compressed. Their signatures are checked by count and size only. On CUDA that needs a driver
    ///   for 12.4 or later.
    ///
    /// A truncated image, one with no code for this device, or any other kind of file is an error.
    ///
    /// # Safety
    ///
    /// The image has not been altered inside since a compiler made it. Only its outline can be checked
    /// here, with a precompiled file's checksum, which stops accidents and not forgery. The loader trusts
    /// the rest, as with a shared library.
    pub unsafe fn load_module(&self, image: impl AsRef<[u8]>) -> Result<Module> {
        during("Device::load_module", || {
            let image = image.as_ref();
            if gpu_rt_compiler::precompiled::has_magic(image) {
                // SAFETY: the caller's promise is the one needed.
                return unsafe { precompiled::load(self, image) };
            }
            let image = &*image::unpack(image)?;
            let vendor = image::identify(image)?;
            if vendor != self.backend() {
                let message = format!(
                    "the image is {vendor} code, which {self} cannot run; compile the source for it"
                );
                return Err(Error::new(ErrorKind::InvalidImage, message));
            }
            // SAFETY: the image is whole and this backend's, and the caller vouches for its inside.
            let mut module = unsafe { ModuleState::load(self, image)? };
            let symbols = self.0.call_allocating(|_| module.code.symbols())?;
            module.list(symbols.into_iter().map(KernelInfo::from_symbol));
            Ok(Module(Arc::new(module)))
        })
    }
}

impl Module {
    /// # Safety
    ///
    /// The code came from this device's compiler.
    pub(super) unsafe fn from_compiled(
        device: &Device,
        job: Job,
        compiled: Compiled,
        was_cached: bool,
    ) -> Result<Self> {
        // SAFETY: the caller's promise is the one needed.
        let mut module = unsafe { ModuleState::load(device, &compiled.image)? };
        (module.log, module.was_cached) = (compiled.log, was_cached);
        module.warp_size = compiled.warp_size;
        module.instances = Some(Instances::new(job, compiled.has_variables));
        Ok(module.with_compiled(compiled.kernels, compiled.variable_types))
    }

    /// # Safety
    ///
    /// The code is whole, and came from a compiler for this device, with these kernels.
    pub(super) unsafe fn from_precompiled(
        device: &Device,
        code: &[u8],
        kernels: Vec<KernelInfo>,
        variable_types: VariableTypes,
        warp_size: Option<u32>,
    ) -> Result<Self> {
        // SAFETY: the caller's promise is the one needed.
        let mut module = unsafe { ModuleState::load(device, code)? };
        module.warp_size = warp_size.unwrap_or(module.warp_size);
        Ok(module.with_compiled(kernels, variable_types))
    }

    /// Looks a kernel up, and checks it against the Rust signature `P`, a tuple of
    /// [`Parameter`](crate::Parameter)s.
    ///
    /// The name is the one in the source, such as `saxpy`, `blur::rows` or `scale<float>`, or else
    /// the mangled symbol. Types and constness are checked for a module that was compiled from
    /// source, now or ahead of time, and the count and sizes for any.
    ///
    /// An instance of a template that the module lacks is compiled now, and kept. That is refused if the
    /// module has `__device__` or `__constant__` variables, which the instance could not share,
    /// or came from [`Device::load_module`].
    pub fn kernel<P: Parameters>(&self, name: &str) -> Result<Kernel<P>> {
        during("Module::kernel", || self.untyped_kernel(name)?.typed())
    }

    /// Looks a kernel up, for [`Stream::launch_untyped`](crate::Stream::launch_untyped).
    pub fn untyped_kernel(&self, name: &str) -> Result<UntypedKernel> {
        during("Module::untyped_kernel", || {
            self.0.device.context().check()?;
            let (info, slot) = match (self.find(name), &self.0.instances) {
                (Ok(index), _) => &self.0.kernels[index],
                (Err(missing), Some(instances))
                    if name.trim_end().ends_with('>') && !self.has(name) =>
                {
                    return instances.kernel(&self.0.device, name, missing);
                }
                (Err(missing), _) => return Err(missing),
            };
            let loaded = match slot.get() {
                Some(loaded) => loaded,
                None => {
                    let loaded = self.0.load_kernel(info)?;
                    slot.get_or_init(|| Arc::new(loaded))
                }
            };
            Ok(UntypedKernel {
                module: Arc::clone(&self.0),
                loaded: Arc::clone(loaded),
            })
        })
    }

    /// The device that it is loaded on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The name of each of its kernels.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.0
            .kernels
            .iter()
            .map(|(info, _)| info.names[0].as_str())
    }

    /// The threads in a warp, as its kernels see it: their `warpSize`.
    ///
    /// It is 32 for CUDA source. It is the device's [`hardware_warp_size`](crate::DeviceProperties::hardware_warp_size)
    /// for source that was written for HIP. [`CompileOptions::warp_size`](crate::CompileOptions::warp_size)
    /// chooses either. A vendor's prebuilt image has the width that it was built for.
    pub fn warp_size(&self) -> u32 {
        self.0.warp_size
    }

    /// The compiler's warnings.
    pub fn log(&self) -> &str {
        &self.0.log
    }

    /// Whether its code came from the compile cache.
    pub fn was_cached(&self) -> bool {
        self.0.was_cached
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.by_name.contains_key(&without_spaces(name))
    }

    fn find(&self, name: &str) -> Result<usize> {
        let by_name = &self.0.by_name;
        let message = match by_name
            .get(name)
            .or_else(|| by_name.get(&without_spaces(name)))
        {
            Some(found) if found.len() == 1 => return Ok(found[0]),
            Some(overloads) => {
                let symbols: Vec<&str> = overloads
                    .iter()
                    .map(|&i| &self.0.kernels[i].0.symbol[..])
                    .collect();
                format!(
                    "{name} is overloaded; ask for one of {}",
                    symbols.join(", ")
                )
            }
            None => {
                let mut names: Vec<&str> = self.kernel_names().take(NAMES_SHOWN).collect();
                names.extend((self.0.kernels.len() > NAMES_SHOWN).then_some("..."));
                format!("there is no kernel {name:?} among [{}]", names.join(", "))
            }
        };
        Err(Error::new(ErrorKind::KernelNotFound, message))
    }
}

impl ModuleState {
    /// # Safety
    ///
    /// As for [`Backend::load_module`](gpu_rt_hal::backend::Backend::load_module).
    unsafe fn load(device: &Device, image: &[u8]) -> Result<Self> {
        // SAFETY: the caller's promise is the one needed.
        let code: Arc<dyn LoadedModule> = device
            .0
            .call_allocating(|driver| unsafe { driver.load_module(image) })?
            .into();
        let loaded = Arc::clone(&code);
        // SAFETY: by then nothing holds the module, and every launch was among the pending work.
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
        self.list(kernels);
        Module(Arc::new(self))
    }

    fn list(&mut self, kernels: impl IntoIterator<Item = KernelInfo>) {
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

    fn load_kernel(&self, info: &KernelInfo) -> Result<LoadedKernel> {
        // CUDA puts a kernel's code on the device only now.
        self.device.0.call_allocating(|driver| {
            let sizes: Vec<usize> = match &info.signature {
                Some(signature) => signature
                    .parameters
                    .iter()
                    .map(|p| p.passed_size())
                    .collect(),
                None => self.code.parameter_sizes(&info.symbol)?,
            };
            let mut function = self.code.function(&info.symbol)?;
            function.max_threads_per_block = function
                .max_threads_per_block
                .min(info.max_threads.unwrap_or(u32::MAX));
            function.static_shared_bytes =
                info.shared_bytes.unwrap_or(function.static_shared_bytes);
            let most = self.device.properties().max_shared_memory_per_block;
            let max_dynamic_shared_bytes =
                most.saturating_sub(function.static_shared_bytes as usize);
            // Allowing it costs a launch that asks for less nothing, so no user has to opt in.
            // SAFETY: the module is loaded.
            unsafe { driver.allow_shared_bytes(function.handle, max_dynamic_shared_bytes)? };
            let check = |index: usize| {
                let declared = info.signature.as_ref()?.parameters[index];
                Some(ParameterCheck {
                    alignment_mask: declared.alignment_mask(),
                    type_key: declared.key(),
                    is_const: declared.passing == Passing::ConstPointer,
                })
            };
            Ok(LoadedKernel {
                checks: (0..sizes.len())
                    .map(|index| check(index).unwrap_or_default())
                    .collect(),
                max_dynamic_shared_bytes,
                name: info.names[0].clone(),
                signature: info.signature.clone(),
                sizes,
                function,
            })
        })
    }
}

impl LoadedKernel {
    #[inline]
    pub(super) fn check_shared_bytes(&self, bytes: usize) -> Result<()> {
        #[cold]
        fn refusal(bytes: usize, room: usize) -> Error {
            Error::invalid(format!(
                "{bytes} bytes of shared memory is past the {room} that this kernel can have"
            ))
        }
        match self.max_dynamic_shared_bytes {
            room if bytes > room => Err(refusal(bytes, room)),
            _ => Ok(()),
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
