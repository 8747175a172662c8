//! A kernel that has been looked up in its module, with what each launch checks.

use gpu_rt_compiler::KernelInfo;
use gpu_rt_compiler::signature::{Passing, Signature};
use gpu_rt_hal::backend::{Function, LoadedModule};
use gpu_rt_hal::{Error, Result};

use crate::api::device::Device;

pub(super) struct LoadedKernel {
    pub(super) name: String,
    pub(super) signature: Option<Signature>,
    pub(super) sizes: Vec<usize>,
    /// One check for each parameter.
    pub(super) checks: Vec<ParameterCheck>,
    pub(super) function: Function,
    pub(super) max_dynamic_shared_bytes: usize,
}

/// What every launch checks of one parameter, precomputed.
#[derive(Clone, Copy, Default)]
pub(super) struct ParameterCheck {
    /// The bits that must be zero in the argument.
    pub(super) alignment_mask: u64,
    /// The `Type::key` of the parameter, or zero if its type is unknown.
    pub(super) type_key: u64,
    /// Whether the parameter is known to point to `const`.
    pub(super) is_const: bool,
}

impl LoadedKernel {
    /// Looks the kernel up in `code`, which must be loaded on the device.
    pub(super) fn new(device: &Device, code: &dyn LoadedModule, info: &KernelInfo) -> Result<Self> {
        // CUDA loads a kernel's code on first use, so this can run out of device memory.
        device.0.call_allocating(|driver| {
            let sizes: Vec<usize> = match &info.signature {
                Some(signature) => signature
                    .parameters
                    .iter()
                    .map(|p| p.passed_size())
                    .collect(),
                None => code.parameter_sizes(&info.symbol)?,
            };
            let mut function = code.function(&info.symbol)?;
            function.max_threads_per_block = function
                .max_threads_per_block
                .min(info.max_threads.unwrap_or(u32::MAX));
            function.static_shared_bytes =
                info.shared_bytes.unwrap_or(function.static_shared_bytes);
            let limit = device.properties().max_shared_memory_per_block;
            let max_dynamic_shared_bytes =
                limit.saturating_sub(function.static_shared_bytes as usize);
            // Always allow the maximum, so that users need not opt in. Launches that use less are
            // not slowed.
            //
            // SAFETY: the function belongs to `code`, which is loaded, since it has just been
            // looked up there.
            unsafe { driver.allow_shared_bytes(function.handle, max_dynamic_shared_bytes)? };
            let check = |index: usize| {
                let declared = info.signature.as_ref()?.parameters[index];
                Some(ParameterCheck {
                    alignment_mask: declared.alignment_mask(),
                    type_key: declared.key(),
                    is_const: declared.passing == Passing::ConstPointer,
                })
            };
            Ok(Self {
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
