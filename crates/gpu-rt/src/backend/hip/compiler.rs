//! hipRTC.

// Each unsafe method makes C calls whose requirements are those of the trait's contract.
#![expect(unsafe_op_in_unsafe_fn)]

use std::ffi::{CStr, c_char, c_int};
use std::path::Path;

use hip_runtime_sys::hiprtc::{Hiprtc, hiprtcProgram, hiprtcResult};

use super::replaced;
use crate::backend::image::amd;
use crate::backend::rtc::{Rtc, RtcCompiler};
use crate::backend::status::{Status, check, output, unavailable};
use crate::error::{ErrorKind, Result};
use crate::source::dialect::Target;
use crate::source::{Compiler, file_identity};

const OPTIONS: [&str; 4] = [
    // The guard of the built-in half floats, and the switch of the masked warp functions. Ours follow CUDA's rules.
    "-DHIP_INCLUDE_HIP_AMD_DETAIL_HIP_FP16_H",
    "-DHIP_DISABLE_WARP_SYNC_BUILTINS",
    // CUDA's compilers accept these.
    "-Wno-c++11-narrowing",
    "-Wno-register",
];

struct HipRtc {
    hiprtc: Hiprtc,
    architecture: String,
}

pub(in crate::backend) fn open(
    major: u32,
    near: Option<&Path>,
    architecture: &str,
) -> Result<Box<dyn Compiler>> {
    let hiprtc = Hiprtc::load_major(major, near).map_err(|cause| {
        unavailable(format!("{cause}\n  or install the hipRTC of ROCm {major}"))
    })?;
    Ok(Box::new(RtcCompiler(HipRtc {
        hiprtc,
        architecture: architecture.to_owned(),
    })))
}

impl Status for hiprtcResult {
    fn code(self) -> i64 {
        self.0.into()
    }

    fn kind(self) -> ErrorKind {
        ErrorKind::Compile
    }
}

impl Rtc for HipRtc {
    type Program = hiprtcProgram;

    fn title(&self) -> String {
        format!("hipRTC {} for {}", self.hiprtc.version(), self.architecture)
    }

    fn identity(&self) -> String {
        format!("{} {}", self.title(), file_identity(self.hiprtc.path()))
    }

    // hipRTC reads lowered names from the finished code, so there is no cheaper pass to ask for.
    fn options(&self, _names_only: bool) -> Vec<String> {
        let mut options = vec![format!("--offload-arch={}", self.architecture)];
        options.extend(OPTIONS.map(String::from));
        options.extend(replaced::names().map(|name| format!("-D{name}=gpu_rt_native_{name}")));
        options
    }

    fn target(&self) -> Target<'_> {
        Target::Hip
    }

    fn preamble(&self) -> String {
        replaced::names()
            .map(|name| format!("#undef {name}\n"))
            .collect()
    }

    fn kernels_in(&self, image: &[u8]) -> Result<Vec<String>> {
        Ok(amd::kernels(image)?.into_keys().collect())
    }

    unsafe fn create(
        &self,
        source: &CStr,
        name: &CStr,
        header_count: c_int,
        header_texts: &[*const c_char],
        header_names: &[*const c_char],
    ) -> Result<hiprtcProgram> {
        let (texts, names) = (header_texts.as_ptr(), header_names.as_ptr());
        output(|program| {
            check(self.hiprtc.hiprtcCreateProgram(
                program,
                source.as_ptr(),
                name.as_ptr(),
                header_count,
                texts,
                names,
            ))
        })
    }

    unsafe fn destroy(&self, mut program: hiprtcProgram) {
        let _ = self.hiprtc.hiprtcDestroyProgram(&mut program);
    }

    unsafe fn add_name(&self, program: hiprtcProgram, name: &CStr) -> Result<()> {
        check(self.hiprtc.hiprtcAddNameExpression(program, name.as_ptr()))
    }

    unsafe fn compile(&self, program: hiprtcProgram, options: &[*const c_char]) -> Result<()> {
        check(
            self.hiprtc
                .hiprtcCompileProgram(program, options.len() as c_int, options.as_ptr()),
        )
    }

    unsafe fn lowered_name(&self, program: hiprtcProgram, name: &CStr) -> Result<*const c_char> {
        output(|lowered| {
            check(
                self.hiprtc
                    .hiprtcGetLoweredName(program, name.as_ptr(), lowered),
            )
        })
    }

    unsafe fn log(&self, program: hiprtcProgram) -> Result<Vec<c_char>> {
        let mut log =
            vec![0; output(|size| check(self.hiprtc.hiprtcGetProgramLogSize(program, size)))? + 1];
        check(self.hiprtc.hiprtcGetProgramLog(program, log.as_mut_ptr()))?;
        Ok(log)
    }

    unsafe fn image(&self, program: hiprtcProgram) -> Result<Vec<u8>> {
        let mut image =
            vec![0_u8; output(|size| check(self.hiprtc.hiprtcGetCodeSize(program, size)))?];
        check(
            self.hiprtc
                .hiprtcGetCode(program, image.as_mut_ptr().cast()),
        )?;
        Ok(image)
    }
}
