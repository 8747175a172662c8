//! The libFuzzer entry point for gpu-rt's parsers.

#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| gpu_rt::fuzz(bytes));

#[cfg(not(fuzzing))]
fn main() -> Result<(), &'static str> {
    Err("this build has no fuzzer; run .ci/fuzz")
}
