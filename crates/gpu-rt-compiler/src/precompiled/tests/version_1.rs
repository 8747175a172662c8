//! A file of format version 1, spelled out from its description. It must open in every release.

use super::super::format::{self, Entry};
use super::assert_refused;
use crate::KernelInfo;
use crate::number::Number;
use crate::platform::Platform;
use crate::signature::{Class, Passing, Signature, Type};

/// Never change these bytes. Anything named `later` stands for what a later release may add.
const FILE: &[&[u8]] = &[
    b"\x89GPURT\r\n\x01\x00\x00\x00\x18\x02\x00\x00\x00\x00\x00\x00",
    b"\x82\xa5later\xc3\xa7targets\x93",
    b"\x84\xa6target\xaacompute_70\xa8compiler\xaaNVRTC 12.9",
    b"\xa4code\xc4\x2c.version 7.0\n.target sm_70\n.address_size 64\n",
    b"\xa7kernels\x92",
    b"\x82\xa6symbol\xa4bare\xa5names\x91\xa4bare",
    b"\x83\xa6symbol\xa4_Z1k\xa5names\x92\xa4k<1>\xa7k<true>",
    b"\xa9signature\x82\xa8spelling\xab(as it was)\xa5types\x97",
    b"\x93\xa3mut\xa7unknown\x00\x93\xa5value\xa4bool\x01\x93\xa5value\xa6signed\x02",
    b"\x93\xa5const\xa8unsigned\x08\x93\xa3mut\xa5float\x04\x93\xa5const\xa4char\x01",
    b"\x93\xa5value\xa6opaque\xcd\x01\x00",
    b"\x85\xa6target\xa3cpu\xa8compiler\xaaGCC 12.2.0\xa4code\xc4\x02\x01\x02",
    b"\xa8platform\x84\xa6system\xb1riscv64-linux-gnu\xafinstruction_set\xa6rv64gc",
    b"\xa3abi\x01\xa9warp_size\x20",
    b"\xa7kernels\x91\x85\xa6symbol\xa1k\xa5names\x91\xa1k\xa5later\x90",
    b"\xabmax_threads\xcc\x80\xacshared_bytes\xcd\x02\x00",
    b"\x84\xa6target\xa7later_1\xa8compiler\xa0\xa7kernels\x90\xa4code\xc4\x00",
    b"\xa0\x68\x34\x7a\xf1\x60\x45\x9b\x67\x96\x99\x30\x8b\x35\x95\xaf",
    b"\xf2\x03\x3d\xa5\xc8\x94\x71\xea\x30\xc7\x32\x17\x23\xc4\xf2\xbd",
];

pub(super) fn file() -> Vec<u8> {
    FILE.concat()
}

fn kernel(symbol: &str, names: &[&str]) -> KernelInfo {
    KernelInfo {
        names: names.iter().map(|&name| name.into()).collect(),
        ..KernelInfo::from_symbol(symbol.into())
    }
}

#[test]
fn every_field_reads_as_it_was_meant() {
    use {Class::*, Passing::*};
    #[rustfmt::skip]
    let types = [
        (MutPointer, Unknown, 0), (Value, Bool, 1), (Value, Signed, 2), (ConstPointer, Unsigned, 8),
        (MutPointer, Float, 4), (ConstPointer, Char, 1), (Value, Opaque, 256),
    ];
    let types = types.map(|(passing, class, size)| Type::new(passing, class, size));
    let typed = KernelInfo {
        signature: Some(Signature {
            spelling: "(as it was)".into(),
            parameters: types.into(),
        }),
        ..kernel("_Z1k", &["k<1>", "k<true>"])
    };
    let bounded = KernelInfo {
        max_threads: Some(128),
        shared_bytes: Some(512),
        ..kernel("k", &["k"])
    };
    let entry = |target: &str, compiler: &str, kernels, code: &[u8]| Entry {
        target: target.into(),
        compiler: compiler.into(),
        platform: None,
        warp_size: None,
        kernels,
        variable_types: Default::default(),
        code: code.into(),
    };
    let ptx = b".version 7.0\n.target sm_70\n.address_size 64\n";
    let expected = [
        entry(
            "compute_70",
            "NVRTC 12.9",
            vec![kernel("bare", &["bare"]), typed],
            ptx,
        ),
        Entry {
            platform: Some(Platform {
                system: "riscv64-linux-gnu".into(),
                instruction_set: "rv64gc".into(),
                abi: 1,
                warp_size: 32,
            }),
            ..entry("cpu", "GCC 12.2.0", vec![bounded], &[1, 2])
        },
        entry("later_1", "", Vec::new(), &[]),
    ];
    assert_eq!(format::decode(&file()).unwrap(), expected);
}

#[test]
fn a_signature_without_numbers_matches_arrays_and_small_floats_by_size() {
    let entries = format::decode(&file()).unwrap();
    let types = &entries[0].kernels[1].signature.as_ref().unwrap().parameters;
    let made_of = |number, size| Type {
        number: Some(number),
        ..Type::new(Passing::Value, Class::Opaque, size)
    };
    assert!(types[2].accepts(&made_of(Number(Class::BrainFloat, 2), 2)));
    assert!(types[6].accepts(&made_of(Number(Class::Signed, 4), 256)));
    assert!(!types[6].accepts(&made_of(Number(Class::Signed, 4), 252)));
}

#[test]
fn a_device_that_nothing_suits_is_told_what_the_file_has() {
    // SAFETY: nothing in it is for this device.
    let refusal = unsafe { gpu_rt::Device::open("cpu").unwrap().load_module(file()) };
    let why = "[compute_70, cpu, later_1], but its cpu code is for riscv64-linux-gnu, and this is";
    assert_refused(refusal, why);
}

#[test]
fn a_later_releases_target_may_have_any_fields() {
    let body = b"\x81\xa7targets\x91\x82\xa6target\xa5later\xa8platform\x81\xa2os\xa1x";
    assert_eq!(
        format::decode(&format::seal(body)).unwrap()[0].target,
        "later"
    );
}
