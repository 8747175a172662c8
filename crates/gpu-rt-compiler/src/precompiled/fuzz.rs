//! Properties that the readers of precompiled files and of GPU code must have for any input. The
//! property tests and the fuzzer both check them.

use gpu_rt_hal::ErrorKind;

use super::format;
use crate::target;

/// Gives any bytes to each reader of binary input, and panics if one misbehaves.
pub fn check(bytes: &[u8]) {
    // A fuzzer cannot guess a checksum, so the bytes are also decoded as a bare body.
    for decoded in [format::decode(bytes), format::decode_body(bytes)] {
        match decoded {
            Err(error) => assert_eq!(error.kind(), ErrorKind::InvalidImage, "{error}"),
            Ok(entries) => {
                let again = format::decode(&format::encode(&entries).unwrap());
                assert_eq!(again.unwrap(), entries);
                let mut kernels = entries.iter().flat_map(|entry| &entry.kernels);
                assert!(kernels.all(|kernel| !kernel.names.is_empty()));
            }
        }
    }
    #[cfg(any(feature = "cuda", feature = "hip"))]
    {
        use crate::rtc::{elf, ptx};
        let names = [ptx::kernels(bytes), ptx::variables(bytes)].concat();
        assert!(names.iter().all(|name| !name.is_empty()));
        if gpu_rt_hal::image::identify(bytes).is_ok() {
            let results = [elf::cubin_kernels(bytes), elf::variables(bytes)];
            for error in results.into_iter().filter_map(Result::err) {
                assert_eq!(error.kind(), ErrorKind::InvalidImage, "{error}");
            }
        }
    }
    let name = String::from_utf8_lossy(bytes);
    for device in ["sm_90", "gfx90a:sramecc+:xnack-"] {
        assert!(target::fit(&name, device).is_none() || target::backend_of(&name).is_ok());
    }
}
