//! Tests NVIDIA's real cuDLA library, on a machine with no driver for it.

use cudla_sys::CallError;
use cudla_sys::v1::{Cudla, cudlaStatus};

#[test]
#[ignore = "needs aarch64, libcudla.so.1 and no driver"]
fn cudla_resolves_and_reports_that_there_is_no_driver() {
    let cudla = Cudla::load().unwrap();
    assert_eq!(cudla.version().major, 1);
    for symbol in Cudla::SYMBOLS {
        assert!(cudla.has(symbol), "{symbol}");
    }
    let expected = CallError::Failed {
        function: "cudlaDeviceGetCount",
        status: cudlaStatus::cudlaErrorDriverNotFound,
    };
    // SAFETY: the pointer is to a live integer.
    assert_eq!(unsafe { cudla.cudlaDeviceGetCount(&mut 0) }, Err(expected));
}
