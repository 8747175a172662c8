//! Files that this crate's writer did not make: those of version 1, damaged ones, and foreign ones.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod cpu;
mod version_1;

use gpu_rt_hal::{ErrorKind, Result};

use super::{format, fuzz};

#[track_caller]
fn assert_refused<T>(result: Result<T>, part: &str) {
    let error = result.map(drop).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidImage, "{error}");
    assert!(error.to_string().contains(part), "no {part:?} in: {error}");
}

#[test]
fn every_truncation_addition_and_flipped_bit_is_refused() {
    let (file, device) = (version_1::file(), gpu_rt::Device::open("cpu").unwrap());
    // SAFETY: none of them is whole.
    let load = |bytes: &[u8]| unsafe { device.load_module(bytes) };
    for length in 0..file.len() {
        let cause = ["truncated", "is not PTX"][usize::from(length < 8)];
        assert_refused(load(&file[..length]), cause);
    }
    assert_refused(load(&[&file[..], b"\n"].concat()), "should have");
    for (place, bit) in (0..file.len()).flat_map(|place| (0..8).map(move |bit| (place, bit))) {
        let mut damaged = file.clone();
        damaged[place] ^= 1 << bit;
        let cause = match place {
            // The PTX inside must not make it pass for PTX.
            0..8 => "is not PTX",
            8..12 => "version",
            _ => "damaged",
        };
        assert_refused(load(&damaged), cause);
    }
}

#[test]
fn a_newer_version_is_refused_whatever_follows_it() {
    let refusal = format::decode(b"\x89GPURT\r\n\x02\0\0\0another layout");
    assert_refused(refusal, "has format version 2, and gpu-rt");
}

#[test]
fn a_malformed_body_with_a_right_checksum_is_refused() {
    let deep = [&b"\x81\xa7targets"[..], &[0x91; 100_000]].concat();
    for body in [
        &b""[..],
        b"\x80",
        b"\x81\xa7targets\x90\xc0",
        b"\x81\xa7targets\x91\x80",
        b"\x81\xa7targets\xdd\xff\xff\xff\xff",
        b"\x81\xa7targets\xc6\xff\xff\xff\xff",
        b"\x81\xa7targets\x91\x84\xa6target\xa3cpu\xa8compiler\xa0\xa7kernels\x90\xa4code\xc4\0",
        &deep,
    ] {
        assert_refused(format::decode(&format::seal(body)), "malformed");
    }
}

#[test]
fn damaged_bodies_never_panic() {
    let (file, mut random) = (version_1::file(), fastrand::Rng::with_seed(1));
    let mut readable = 0;
    for _ in 0..2000 {
        let mut body = file[20..file.len() - 32].to_vec();
        for _ in 0..random.usize(1..4) {
            let place = random.usize(..body.len());
            body[place] = random.u8(..);
        }
        fuzz::check(&body);
        readable += usize::from(format::decode_body(&body).is_ok());
    }
    assert!((50..1950).contains(&readable), "{readable}");
}
