//! Checks the bindings against the real cuFFT and hipFFT.

use std::alloc::Layout;

use crate::checks;

macro_rules! cufft_test {
    ($test:ident, $module:ident, $other:ident) => {
        #[test]
        #[ignore = "needs cuFFT of the bindings' release"]
        fn $test() {
            use cufft_sys::$module::{CUFFT_VER_MAJOR, CUFFT_VER_MINOR, CUFFT_VERSION, Cufft};

            let cufft = Cufft::load().unwrap();
            checks::all_resolve(Cufft::SYMBOLS, |name| cufft.has(name));
            let version = cufft.version();
            assert_eq!(
                (version.major, version.minor),
                (CUFFT_VER_MAJOR, CUFFT_VER_MINOR)
            );

            let mut release = 0;
            // SAFETY: the pointer is to a live integer, and the file is loaded already.
            unsafe {
                cufft.cufftGetVersion(&mut release).unwrap();
                assert!(cufft_sys::$other::Cufft::load_from(cufft.path()).is_err());
            }
            assert_eq!(release.cast_unsigned(), CUFFT_VERSION);
        }
    };
}
cufft_test!(cufft_of_cuda_12_resolves_and_tells_its_release, v12, v13);
cufft_test!(cufft_of_cuda_13_resolves_and_tells_its_release, v13, v12);

macro_rules! hipfft_test {
    ($test:ident, $major:literal, $module:ident, $other:ident) => {
        #[test]
        #[ignore = "needs hipFFT of the bindings' release"]
        fn $test() {
            use hipfft_sys::$module::Hipfft;

            let hipfft = Hipfft::load().unwrap();
            checks::all_resolve(Hipfft::SYMBOLS, |name| hipfft.has(name));
            assert_eq!(hipfft.version().major, $major);
            // SAFETY: the file is loaded already.
            let other = unsafe { hipfft_sys::$other::Hipfft::load_from(hipfft.path()) };
            let error = other.unwrap_err().to_string();
            assert!(
                error.contains(concat!("its major version is ", $major)),
                "{error}"
            );
        }
    };
}
hipfft_test!(hipfft_6_resolves_and_tells_its_hip, 6, v6, v7);
hipfft_test!(hipfft_7_resolves_and_tells_its_hip, 7, v7, v6);

/// Our wrapper headers declare these types, so `check-abi` cannot compare them with the vendors'.
#[test]
fn complex_numbers_are_laid_out_as_the_runtimes_pairs() {
    use {cuda_runtime_sys::v13 as cuda, cufft_sys::v13 as cufft};
    use {hip_runtime_sys::v7 as hip, hipfft_sys::v7 as hipfft};

    assert_eq!(
        Layout::new::<cufft::cuComplex>(),
        Layout::new::<cuda::float2>()
    );
    assert_eq!(
        Layout::new::<cufft::cuDoubleComplex>(),
        Layout::new::<cuda::double2>()
    );
    assert_eq!(
        Layout::new::<hipfft::hipComplex>(),
        Layout::new::<hip::float2>()
    );
    assert_eq!(
        Layout::new::<hipfft::hipDoubleComplex>(),
        Layout::new::<hip::double2>()
    );
}
