//! Tests a build that has no device to fall back to. Run it with `--no-default-features`.

#![cfg(not(any(feature = "cuda", feature = "hip", feature = "cpu")))]

use gpu_rt::{Device, ErrorKind};

#[test]
fn asking_for_a_device_is_an_error_that_names_the_feature() {
    assert!(Device::all().unwrap().is_empty());
    for error in [Device::any(), Device::for_worker(1)].map(Result::unwrap_err) {
        assert_eq!(error.kind(), ErrorKind::NoDevice);
        let message = error.to_string();
        assert!(message.contains("no GPU was found") && message.contains("feature `cpu`"));
    }
}
