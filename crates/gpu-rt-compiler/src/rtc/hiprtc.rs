//! hipRTC, AMD's run-time compiler.

use std::ffi::{CStr, c_char, c_int};
use std::path::Path;
use std::sync::OnceLock;

use gpu_rt_hal::exit::{self, Step};
use gpu_rt_hal::image::amd;
use gpu_rt_hal::status::{Outcome, c_string, call_error, output, text_in, unavailable};
use gpu_rt_hal::{BackendKind, Error, ErrorKind, Result};
use hip_runtime_sys::hiprtc::{Hiprtc, hiprtcProgram, hiprtcResult};

use crate::dialect::headers::{Headers, Target};
use crate::files::file_identity;
use crate::options::HIPRTC_OPTIONS as MORE_OPTIONS;
use crate::rtc::{Rtc, RtcCompiler, elf};
use crate::{Compiler, CompilerInfo};

const OPTIONS: [&str; 6] = [
    // Kernels shuffle variables that only one lane has set. Without this, clang treats that as
    // unreachable code.
    "-Xclang",
    "-no-enable-noundef-analysis",
    // Fusing operations across statements would change the results of intrinsics with an explicit
    // rounding mode.
    "-ffp-contract=on",
    // CUDA's compilers accept these.
    "-Wno-c++11-narrowing",
    "-Wno-register",
    "-Wno-invalid-constexpr",
];

/// Options that replace hipRTC's built-in header by the dialect's prelude. The built-in header's
/// names and meanings differ from CUDA's, and change with each release.
///
/// `--hiprtc-no-builtin-header` also drops the next two options, so they are given again.
const WITHOUT_BUILT_IN_HEADER: [&str; 5] = [
    "--hiprtc-no-builtin-header",
    "-D__HIPCC_RTC__",
    "-nogpuinc",
    "-include",
    PRELUDE,
];
const PRELUDE: &str = "gpu_rt/prelude.h";
/// The name of the built-in header. ROCm 6.2 and earlier cannot leave it out, but a header of the
/// same name replaces it.
const BUILT_IN_HEADER: &str = "hiprtc_runtime.h";

/// hipRTC adds options from these variables, and clang looks for headers and device libraries
/// through them.
const ENVIRONMENT: [&str; 8] = [
    MORE_OPTIONS,
    "HIPRTC_LINK_OPTIONS_APPEND",
    "GPU_ENABLE_WGP_MODE",
    "AMD_COMGR_DRIVER_OPTIONS_APPEND",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "ROCM_PATH",
    "HIP_DEVICE_LIB_PATH",
];

struct HipRtc {
    hiprtc: Hiprtc,
    architecture: String,
    /// Whether hipRTC supports the target. It is asked at the first compile, which never happens if
    /// every kernel is cached.
    knows_target: OnceLock<bool>,
}

impl HipRtc {
    fn can_leave_header_out(&self) -> bool {
        self.hiprtc.version().major >= 7
    }

    /// Returns whether hipRTC supports the target, by reading the log of a compile that is made to
    /// fail.
    ///
    /// ROCm 6 crashes if it does not know a job's first target, but hands later targets straight to
    /// clang. So the real target goes second, and an invalid one last. ROCm 6's clang then names
    /// every unknown target, and ROCm 7's stops at the first.
    fn ask_about_target(&self) -> Result<bool> {
        const NO_TARGET: &str = "no-such-target";
        let target = &self.architecture;
        let is_valid = |c: char| c.is_ascii_alphanumeric() || ":+-".contains(c);
        // Clang accepts a trailing colon and a generic target, but hipRTC then ends the process.
        let is_fatal = target.ends_with(':') || target.contains("generic");
        if !target.starts_with("gfx") || !target.chars().all(is_valid) || is_fatal {
            return Ok(false);
        }
        let options =
            ["gfx900", target, NO_TARGET].map(|name| c_string(format!("--offload-arch={name}")));
        let options = options.into_iter().collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        // `set_up` tracks each step's first run. This compile stops early, so it must not count as
        // the first real compile.
        //
        // SAFETY: no headers are passed. The program is live from `create` until `destroy`, its
        // last use. The options point to C strings that outlive the call.
        let log = exit::set_up(Self::BACKEND, Step::CheckTarget, || unsafe {
            let program = self.create(c"\n", c"target.cu", 0, &[], &[])?;
            let _always_fails = self.compile(program, &options);
            let log = self.log(program);
            self.destroy(program);
            Ok(text_in(&log?))
        })?;
        let processor = target.split(':').next().unwrap_or_default();
        let is_named = log.contains(&format!("ID '{target}'"));
        let stopped_at_it = !log.contains(NO_TARGET) && log.contains(processor);
        Ok(!is_named && !stopped_at_it)
    }
}

pub(crate) fn open(
    major: u32,
    near: Option<&Path>,
    architecture: &str,
) -> Result<Box<dyn Compiler>> {
    let missing = |cause| unavailable(format!("{cause}\n  or install the hipRTC of ROCm {major}"));
    let hiprtc = exit::load_library(BackendKind::Hip, Step::LoadCompiler, || {
        Hiprtc::load_major(major, near).map_err(missing)
    })?;
    Ok(compiler_for(hiprtc, architecture))
}

/// Opens the first hipRTC that is found. No device is opened.
pub(crate) fn open_any(architecture: &str) -> Result<Box<dyn Compiler>> {
    let missing = |cause| unavailable(format!("{cause}\n  or install the hipRTC of ROCm 6 or 7"));
    let hiprtc = exit::load_library(BackendKind::Hip, Step::LoadCompiler, || {
        Hiprtc::load().map_err(missing)
    })?;
    Ok(compiler_for(hiprtc, architecture))
}

fn compiler_for(hiprtc: Hiprtc, architecture: &str) -> Box<dyn Compiler> {
    Box::new(RtcCompiler(HipRtc {
        hiprtc,
        architecture: architecture.to_owned(),
        knows_target: OnceLock::new(),
    }))
}

fn check(outcome: Outcome<hiprtcResult>) -> Result<()> {
    outcome.map_err(|failure| call_error(failure, |status| (ErrorKind::Compile, status.0.into())))
}

impl Rtc for HipRtc {
    type Program = hiprtcProgram;

    const BACKEND: BackendKind = BackendKind::Hip;

    fn title(&self) -> String {
        format!("hipRTC {} for {}", self.hiprtc.version(), self.architecture)
    }

    fn info(&self) -> CompilerInfo {
        CompilerInfo {
            name: "hipRTC".into(),
            version: self.hiprtc.version().to_string(),
            path: self.hiprtc.path().to_owned(),
        }
    }

    fn identity(&self) -> String {
        let file = file_identity(self.hiprtc.path());
        let environment = ENVIRONMENT.map(std::env::var_os);
        format!(
            "{:?}",
            (self.title(), file, self.options(false), environment)
        )
    }

    // hipRTC reads lowered names from the finished code, so there is no cheaper pass to ask for.
    fn options(&self, _names_only: bool) -> Vec<String> {
        let mut options = vec![format!("--offload-arch={}", self.architecture)];
        options.extend(OPTIONS.map(String::from));
        if self.can_leave_header_out() {
            options.extend(WITHOUT_BUILT_IN_HEADER.map(String::from));
        }
        options
    }

    fn check_target(&self) -> Result<()> {
        let is_known = match self.knows_target.get() {
            Some(&is_known) => is_known,
            None => self.ask_about_target()?,
        };
        if *self.knows_target.get_or_init(|| is_known) {
            return Ok(());
        }
        let (version, target) = (self.hiprtc.version(), &self.architecture);
        let message = format!(
            "hipRTC {version} does not know the target {target:?}; check its name and features, or install a newer ROCm"
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    fn target(&self) -> Target<'_> {
        Target::Hip
    }

    // GCN and Instinct GPUs have three characters after `gfx`, and 64 lanes. Later GPUs have four
    // characters, and 32 lanes unless an option asks for 64.
    fn hardware_warp_size(&self, options: &[String]) -> u32 {
        let processor = self.architecture.split(':').next().unwrap_or_default();
        let more = std::env::var(MORE_OPTIONS).unwrap_or_default();
        let options = (more.split_whitespace()).chain(options.iter().map(String::as_str));
        let asked = options
            .rev()
            .find(|option| option.ends_with("wavefrontsize64"));
        match processor.len() == "gfx90a".len() || asked == Some("-mwavefrontsize64") {
            true => 64,
            false => 32,
        }
    }

    // The prelude becomes a header, so that it precedes any that the user's options include.
    fn adapt(&self, headers: &mut Headers) {
        let name = match self.can_leave_header_out() {
            true => PRELUDE,
            false => BUILT_IN_HEADER,
        };
        // hipRTC refuses an empty header.
        let prelude = std::mem::take(&mut headers.prelude) + "\n";
        headers.files.push((name.into(), prelude));
    }

    fn kernels_in(&self, image: &[u8]) -> Result<Vec<String>> {
        Ok(amd::kernels(image)?.into_keys().collect())
    }

    fn variables_in(&self, image: &[u8]) -> Result<Vec<String>> {
        elf::variables(image)
    }

    program_calls! {
        hiprtc:
        hiprtcCreateProgram,
        hiprtcDestroyProgram,
        hiprtcAddNameExpression,
        hiprtcCompileProgram,
        hiprtcGetLoweredName,
        hiprtcGetProgramLogSize,
        hiprtcGetProgramLog,
    }

    unsafe fn image(&self, program: hiprtcProgram) -> Result<Vec<u8>> {
        // SAFETY: the caller guarantees that the program is live. The buffer has the size that the
        // library has just reported for the code.
        unsafe {
            let size = output(|size| check(self.hiprtc.hiprtcGetCodeSize(program, size)))?;
            let mut image = vec![0_u8; size];
            check(
                self.hiprtc
                    .hiprtcGetCode(program, image.as_mut_ptr().cast()),
            )?;
            Ok(image)
        }
    }
}
