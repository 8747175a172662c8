//! What precompiled CPU code needs of the machine and the device that load it.

use std::env::consts::{ARCH, OS};

use gpu_rt_hal::{Error, ErrorKind, Result};
use object::{Architecture, Object};

/// The version of the interface between a CPU module and `gpu-rt-cpu`, which precompiled files
/// record.
///
/// It covers the types of `block.h` and `textures.h`, how arguments are packed, and the names of a
/// module's symbols. A change to any of these needs a new version, and modules of older versions
/// must still run.
///
/// Version 2 added the wait reasons `gpu_rt_paused` and `gpu_rt_at_turn`, the fields of
/// `gpu_rt_block` from `is_lockstep` on, and ending an entry point with a null request.
const ABI_VERSION: u32 = 2;

/// The wavefront size that CPU code is precompiled for.
pub(super) const WARP_SIZE: u32 = 32;

/// The values of `-march` that can be checked at load. Every processor supports the first value.
const INSTRUCTION_SETS: &[&str] = if cfg!(target_arch = "x86_64") {
    &["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"]
} else if cfg!(target_arch = "aarch64") {
    &["armv8-a"]
} else {
    &[]
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Platform {
    /// The architecture, the operating system and the C library, as in `x86_64-linux-gnu`.
    pub(crate) system: String,
    pub(crate) instruction_set: String,
    pub(crate) abi: u32,
    /// The wavefront size of the device, which may differ from the warp size that kernels see.
    pub(crate) warp_size: u32,
}

fn this_system() -> String {
    let library = match () {
        () if cfg!(target_env = "gnu") => "gnu",
        () if cfg!(target_env = "musl") => "musl",
        () => "other",
    };
    format!("{ARCH}-{OS}-{library}")
}

#[cfg(target_arch = "x86_64")]
fn instruction_sets_here() -> &'static [&'static str] {
    macro_rules! has {
        ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
    }
    let levels = [
        has!("cmpxchg16b" "popcnt" "sse3" "ssse3" "sse4.1" "sse4.2"),
        has!("avx" "avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe" "xsave"),
        has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl"),
    ];
    &INSTRUCTION_SETS[..=levels.into_iter().take_while(|&has| has).count()]
}

#[cfg(not(target_arch = "x86_64"))]
fn instruction_sets_here() -> &'static [&'static str] {
    INSTRUCTION_SETS
}

fn unsupported(message: String) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

/// Fails in a cross build. Cargo sets these variables for a build script, and so for any program
/// that the script runs.
fn refuse_cross_build() -> Result<()> {
    match ["CARGO_CFG_TARGET_ARCH", "HOST", "TARGET"].map(std::env::var) {
        [Ok(_), Ok(host), Ok(target)] if host != target => Err(unsupported(format!(
            "cpu code cannot be compiled on {host} for {target}; leave the target cpu out of a cross \
             build, or run `gpu-rt compile` on such a machine"
        ))),
        _ => Ok(()),
    }
}

/// Checks that the image is for this machine's architecture, since `GPU_RT_CXX` may name a cross
/// compiler.
pub(crate) fn check_machine(image: &[u8], compiler: &str) -> Result<()> {
    match object::File::parse(image).map_or(Architecture::Unknown, |file| file.architecture()) {
        Architecture::X86_64 if ARCH == "x86_64" => Ok(()),
        Architecture::Aarch64 if ARCH == "aarch64" => Ok(()),
        other => Err(unsupported(format!(
            "{compiler} made code for {other:?}, and cpu code can be compiled only for this machine's {ARCH}"
        ))),
    }
}

impl Platform {
    /// Adds an explicit `-march` to the options, and returns the platform that the code will need.
    ///
    /// The compiler's default may use instructions that some processors lack.
    pub(crate) fn pin(options: &mut Vec<String>) -> Result<Self> {
        refuse_cross_build()?;
        let mut instruction_set = *(INSTRUCTION_SETS.first())
            .ok_or_else(|| unsupported(format!("cpu code cannot be precompiled on {ARCH}")))?;
        let may_add_instructions = |option: &&String| {
            let adds_none = option.starts_with("-mno-") || option.starts_with("-mtune=");
            // `@file` reads more options from a file.
            let starts = ["-m", "--machine", "@"];
            !adds_none && starts.iter().any(|start| option.starts_with(start))
        };
        for option in options.iter().filter(may_add_instructions) {
            let named = option.strip_prefix("-march=");
            let known = INSTRUCTION_SETS.iter().find(|&&set| named == Some(set));
            instruction_set = known.ok_or_else(|| {
                Error::invalid(format!(
                    "with {option}, the code may not run on another machine; use -march= with one of {}",
                    INSTRUCTION_SETS.join(", ")
                ))
            })?;
        }
        options.insert(0, format!("-march={instruction_set}"));
        Ok(Self {
            system: this_system(),
            instruction_set: instruction_set.into(),
            abi: ABI_VERSION,
            warp_size: WARP_SIZE,
        })
    }

    /// Returns why a CPU device on this machine cannot run the code, or `None` if it can.
    pub(crate) fn incompatibility(&self, warp_size: u32, is_checked: bool) -> Option<String> {
        let (here, set) = (this_system(), &self.instruction_set[..]);
        Some(match () {
            () if self.system != here => format!("is for {}, and this is {here}", self.system),
            () if !(1..=ABI_VERSION).contains(&self.abi) => format!(
                "has ABI {}, and this release of gpu-rt has {}",
                self.abi, ABI_VERSION
            ),
            () if !instruction_sets_here().contains(&set) => {
                format!("needs the instructions of {set}, which this processor lacks")
            }
            () if self.warp_size != warp_size => format!(
                "is for wavefronts of {}, and the device has wavefronts of {warp_size}",
                self.warp_size
            ),
            () if is_checked => "is not checked, and a checked device needs the source".into(),
            () => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cross_compilers_output_is_refused() {
        let mut header = b"\x7fELF\x02\x01\x01".to_vec();
        header.resize(64, 0);
        header[18] = object::elf::EM_RISCV as u8;
        let message = super::check_machine(&header, "cross-g++")
            .unwrap_err()
            .to_string();
        assert!(
            message.starts_with("cross-g++ made code for Riscv64"),
            "{message}"
        );
    }
}
