//! Checks the bindings against the real cuBLAS, cuBLASLt and hipBLAS.

use std::ffi::CStr;
use std::ptr::null_mut;

use crate::checks;

macro_rules! cublas_test {
    ($test:ident, $module:ident, $lt:ident, $other:ident) => {
        #[test]
        #[ignore = "needs cuBLAS of the bindings' release"]
        fn $test() {
            use cublas_sys::$lt::{CublasLt, cublasLtMatrixLayoutAttribute_t, cudaDataType};
            use cublas_sys::$module::{CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, Cublas};

            // cuBLAS comes first, so that it has to find cuBLASLt by itself.
            let cublas = Cublas::load().unwrap();
            let lt = CublasLt::load_near(cublas.path().parent().unwrap()).unwrap();
            checks::all_resolve(Cublas::SYMBOLS, |name| cublas.has(name));
            // The header declares this function, but neither release exports it.
            let absent = "cublasLtDisableCpuInstructionsSetMask";
            checks::all_resolve(CublasLt::SYMBOLS, |name| lt.has(name) || name == absent);
            for version in [cublas.version(), lt.version()] {
                assert_eq!(
                    (version.major, version.minor),
                    (CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR)
                );
            }
            // SAFETY: the file is loaded already.
            assert!(unsafe { cublas_sys::$other::Cublas::load_from(cublas.path()) }.is_err());

            let (mut layout, mut columns, mut written) = (null_mut(), 0_u64, 0);
            let attribute = cublasLtMatrixLayoutAttribute_t::CUBLASLT_MATRIX_LAYOUT_COLS;
            // SAFETY: the outputs are live locals, the attribute is a `u64`, and the layout is used
            // only until it is destroyed.
            unsafe {
                lt.cublasLtMatrixLayoutCreate(&mut layout, cudaDataType::CUDA_R_32F, 3, 5, 3)
                    .unwrap();
                let out = (&raw mut columns).cast();
                lt.cublasLtMatrixLayoutGetAttribute(layout, attribute, out, 8, &mut written)
                    .unwrap();
                lt.cublasLtMatrixLayoutDestroy(layout).unwrap();
            }
            assert_eq!((columns, written), (5, 8));
        }
    };
}
cublas_test!(cublas_12_resolves_and_describes_a_matrix, v12, lt_v12, v13);
cublas_test!(cublas_13_resolves_and_describes_a_matrix, v13, lt_v13, v12);

macro_rules! hipblas_test {
    ($test:ident, $module:ident, $other:ident) => {
        #[test]
        #[ignore = "needs hipBLAS of the bindings' release"]
        fn $test() {
            use hipblas_sys::$module::{Hipblas, hipblasStatus_t, hipblasVersionMajor};

            let hipblas = Hipblas::load().unwrap();
            checks::all_resolve(Hipblas::SYMBOLS, |name| hipblas.has(name));
            assert_eq!(hipblas.version().major, hipblasVersionMajor);
            // The loader tells the major by these exports if the file's name has no version.
            assert_eq!(hipblas.has("hipblasGemmEx_v2"), hipblasVersionMajor == 2);
            assert_eq!(hipblas.has("hipblasSetWorkspace"), hipblasVersionMajor == 3);
            // SAFETY: the file is loaded already.
            assert!(unsafe { hipblas_sys::$other::Hipblas::load_from(hipblas.path()) }.is_err());

            for status in (0..100).map(hipblasStatus_t) {
                let Some(ours) = status.name() else { continue };
                // SAFETY: the function takes any status.
                let text = unsafe { hipblas.hipblasStatusToString(status) }.unwrap();
                // SAFETY: the text is a static C string.
                let theirs = unsafe { CStr::from_ptr(text) };
                assert_eq!(theirs.to_str(), Ok(ours));
            }
        }
    };
}
hipblas_test!(hipblas_6_resolves_and_names_statuses, v6, v7);
hipblas_test!(hipblas_7_resolves_and_names_statuses, v7, v6);
