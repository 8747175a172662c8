//! Checks the bindings against AMD's real runtimes and compiler.

use hip_runtime_sys::CallError;
use hip_runtime_sys::hiprtc::Hiprtc;

use crate::checks;

/// Parts of the names of exports that have no bindings: ROCm 5's forms of two functions, hipRTC,
/// symbol versions, and hooks for AMD's own profiler.
const UNBOUND: [&str; 6] = [
    "hipChooseDevice",
    "hipGetDeviceProperties",
    "hiprtc",
    "hip_",
    "hipGetCmdName",
    "hipRegisterTracerCallback",
];

/// Checks the `Runtime` in scope and hipRTC against the real libraries: their exports, the status
/// names, and a few calls that need no GPU.
macro_rules! check_rocm {
    ($sys:ident, $major:literal) => {{
        use hip_runtime_sys::$sys::{Runtime, hipChannelFormatKind, hipError_t};

        let hip = Runtime::load().unwrap();
        checks::exports_of!(hip: Runtime, "hip", &UNBOUND);
        let hiprtc = Hiprtc::load_major($major, hip.path().parent()).unwrap();
        checks::exports_of!(hiprtc: Hiprtc, "hiprtc", &[]);

        let (mut version, mut count, mut properties) = (0, 0, Default::default());
        let float = hipChannelFormatKind::hipChannelFormatKindFloat;
        // SAFETY: the outputs are live locals, and the names are static C strings.
        let (channel, counted, described) = unsafe {
            let name = |number| hip.hipGetErrorName(hipError_t(number)).unwrap();
            checks::status_names(|number| hipError_t(number).name(), name);
            hip.hipRuntimeGetVersion(&mut version).unwrap();
            (
                hip.hipCreateChannelDesc(1, 2, 3, 4, float).unwrap(),
                hip.hipGetDeviceCount(&mut count),
                hip.hipGetDeviceProperties(&mut properties, 0),
            )
        };
        assert_eq!(version / 10_000_000, $major);
        assert_eq!(
            (channel.x, channel.y, channel.z, channel.w, channel.f),
            (1, 2, 3, 4, float)
        );
        for outcome in [counted, described] {
            match outcome {
                Ok(()) => assert!(count > 0 && properties.warpSize >= 32),
                Err(CallError::Failed { status, .. }) => {
                    assert_eq!(status, hipError_t::hipErrorNoDevice);
                }
                Err(other) => panic!("{other}"),
            }
        }
    }};
}

#[test]
#[ignore = "needs ROCm 6"]
fn rocm_6_resolves_and_answers() {
    check_rocm!(v6, 6);
}

#[test]
#[ignore = "needs ROCm 7"]
fn rocm_7_resolves_and_answers() {
    check_rocm!(v7, 7);
}
