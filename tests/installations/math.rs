//! Tests the search for the vendors' BLAS and FFT libraries.

use crate::fakes::cases;
use crate::machine::Machine;

cases! {
    math_wheels_are_found_beside_the_runtimes: Nothing,
    rocms_math_wheel_is_found_beside_its_core: Nothing,
    pytorchs_unversioned_files_tell_their_rocm: Nothing,
    a_missing_math_library_names_its_package: NoRealLibraries,
}

/// Returns C source of one of NVIDIA's libraries, of minor version 4.
fn nvidia(prefix: &str, major: u32) -> String {
    format!("int {prefix}GetProperty(int which, int *v) {{ *v = which ? 4 : {major}; return 0; }}")
}

/// Returns C source of a hipBLAS with one more export.
fn hipblas(export: &str) -> String {
    format!("void hipblasCreate(void) {{}} void {export}(void) {{}}")
}

/// Returns C source of a hipFFT. It also stands in for the HIP that the real one is linked to.
fn hipfft(rocm: u32) -> String {
    format!(
        "void hipfftGetVersion(void) {{}}
         int hipRuntimeGetVersion(int *v) {{ *v = {rocm} * 10000000; return 0; }}"
    )
}

fn math_wheels_are_found_beside_the_runtimes() {
    Machine::new()
        .library("nvidia/cublas/lib/libcublas.so.12", &nvidia("cublas", 12))
        .library(
            "nvidia/cublas/lib/libcublasLt.so.12",
            &nvidia("cublasLt", 12),
        )
        .library("nvidia/cufft/lib/libcufft.so.11", &nvidia("cufft", 11))
        .library("nvidia/cu13/lib/libcublas.so.13", &nvidia("cublas", 13))
        .library("nvidia/cu13/lib/libcufft.so.12", &nvidia("cufft", 12))
        .check(|root| {
            let near = &root.join("nvidia/cuda_runtime/lib");
            let versions = [
                cublas_sys::v12::Cublas::load_near(near).unwrap().version(),
                cublas_sys::lt_v12::CublasLt::load_near(near)
                    .unwrap()
                    .version(),
                cufft_sys::v12::Cufft::load_near(near).unwrap().version(),
                cublas_sys::v13::Cublas::load_near(near).unwrap().version(),
                cufft_sys::v13::Cufft::load_near(near).unwrap().version(),
            ];
            assert_eq!(
                versions.map(|v| v.to_string()),
                ["12.4", "12.4", "11.4", "13.4", "12.4"]
            );
        });
}

fn rocms_math_wheel_is_found_beside_its_core() {
    let folder = "_rocm_sdk_libraries_gfx1151/lib";
    Machine::new()
        .library(&format!("{folder}/libhipblas.so.3"), &hipblas("other"))
        .library(&format!("{folder}/libhipfft.so.0"), &hipfft(7))
        .check(|root| {
            let near = &root.join("_rocm_sdk_core/lib");
            let blas = hipblas_sys::v7::Hipblas::load_near(near).unwrap();
            let fft = hipfft_sys::v7::Hipfft::load_near(near).unwrap();
            assert!(blas.path().starts_with(root) && fft.path().starts_with(root));
        });
}

fn pytorchs_unversioned_files_tell_their_rocm() {
    Machine::new()
        .library("6/libhipblas.so", &hipblas("hipblasGemmEx_v2"))
        .library("6/libhipfft.so", &hipfft(6))
        .library("7/libhipblas.so", &hipblas("hipblasSetWorkspace"))
        .library("7/libhipfft.so", &hipfft(7))
        .library("5/libhipblas.so", &hipblas("other"))
        .check(|root| {
            let [five, six, seven] = ["5", "6", "7"].map(|name| root.join(name));
            let majors = [
                hipblas_sys::v6::Hipblas::load_near(&six)
                    .unwrap()
                    .version()
                    .major,
                hipblas_sys::v7::Hipblas::load_near(&seven)
                    .unwrap()
                    .version()
                    .major,
                hipfft_sys::v6::Hipfft::load_near(&six)
                    .unwrap()
                    .version()
                    .major,
                hipfft_sys::v7::Hipfft::load_near(&seven)
                    .unwrap()
                    .version()
                    .major,
            ];
            assert_eq!(majors, [2, 3, 6, 7]);
            // SAFETY: the files are this test's own.
            unsafe {
                assert!(hipblas_sys::v6::Hipblas::load_from(five).is_err());
                assert!(hipblas_sys::v6::Hipblas::load_from(seven).is_err());
                assert!(hipblas_sys::v7::Hipblas::load_from(&six).is_err());
                assert!(hipfft_sys::v7::Hipfft::load_from(&six).is_err());
            }
        });
}

fn a_missing_math_library_names_its_package() {
    Machine::new().check(|_| {
        for (error, package) in [
            (
                cublas_sys::lt_v12::CublasLt::load().unwrap_err(),
                "nvidia-cublas-cu12,",
            ),
            (cufft_sys::v13::Cufft::load().unwrap_err(), "nvidia-cufft,"),
            (
                hipblas_sys::v6::Hipblas::load().unwrap_err(),
                "ROCm 6's package hipblas",
            ),
            (
                hipfft_sys::v7::Hipfft::load().unwrap_err(),
                "ROCm 7's package hipfft",
            ),
        ] {
            assert!(error.found_nothing(), "{error}");
            assert!(error.to_string().contains(package), "{error}");
        }
    });
}
