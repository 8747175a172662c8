//! What must hold of the reader of precompiled files for any bytes. The property tests and the fuzzer both use it.

use gpu_rt_hal::ErrorKind;

use super::format;
use crate::target;

pub fn check(bytes: &[u8]) {
    // No fuzzer finds a checksum, so the bytes are also taken for a body.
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
    let name = String::from_utf8_lossy(bytes);
    for device in ["sm_90", "gfx90a:sramecc+:xnack-"] {
        assert!(target::fit(&name, device).is_none() || target::backend_of(&name).is_ok());
    }
}
