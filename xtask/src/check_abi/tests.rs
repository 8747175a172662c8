//! Tests `check-abi` by putting each kind of mistake into correct bindings. The report must name
//! the mistake, with its values in Rust and in C.

use std::fs;
use std::process::Command;

use super::{MAIN_TARGET, TARGETS, check};
use crate::toy::{LIBRARY, Toy};

fn mismatches(toy: &Toy, targets: &[&str]) -> Vec<String> {
    let targets: Vec<_> = targets.iter().map(ToString::to_string).collect();
    check(toy.root(), &LIBRARY, &targets, &[])
        .unwrap()
        .mismatches
}

#[track_caller]
fn assert_caught(file: &str, from: &str, to: &str, expected: &str) {
    let toy = Toy::new();
    toy.edit_rust(file, from, to);
    let found = mismatches(&toy, &[MAIN_TARGET]);
    assert!(
        found.iter().any(|line| line.starts_with(expected)),
        "{found:#?}"
    );
}

#[test]
#[ignore = "needs clang and Rust's other targets"]
fn fresh_bindings_pass_on_every_target_with_everything_counted() {
    let targets = TARGETS.map(String::from);
    let report = check(Toy::new().root(), &LIBRARY, &targets, &[]).unwrap();
    assert_eq!(report.mismatches, [""; 0]);
    assert_eq!(
        report.lines[0],
        "5 structs and unions, 9 fields, 2 bitfields, 1 enums, 3 enum values, \
         4 typedefs and handles, 5 constants, 5 functions, 5 extern declarations"
    );
}

#[test]
#[ignore = "needs clang"]
fn a_swapped_field_fails() {
    assert_caught(
        "types.rs",
        "pub width: usize, pub height: usize,",
        "pub height: usize, pub width: usize,",
        "toyExtent.width: offset: Rust `8`, C `0`",
    );
}

#[test]
#[ignore = "needs clang"]
fn a_narrowed_field_fails_though_the_struct_keeps_its_size() {
    assert_caught(
        "types.rs",
        "pub second: ::core::ffi::c_int",
        "pub second: i16",
        "toyPair.second: size: Rust `2`, C `4`",
    );
}

#[test]
#[ignore = "needs clang"]
fn a_wrong_enum_value_fails() {
    assert_caught(
        "types.rs",
        "toyStatus(7)",
        "toyStatus(8)",
        "toyErrorBusy: value: Rust `8`, C `7`",
    );
}

const C_FILL: &str = "C `toyStatus (void *, struct toyExtent, int)`";

#[test]
#[ignore = "needs clang"]
fn a_struct_passed_by_pointer_in_place_of_by_value_fails() {
    let sides = format!("Rust `fn(*mut c_void, *const toyExtent, c_int) -> toyStatus`, {C_FILL}");
    for (file, start) in [
        ("methods.rs", "toyFill: signature"),
        ("methods.rs", "toyFill_ptds: signature"),
        ("externs.rs", "toyFill: extern signature"),
    ] {
        assert_caught(
            file,
            " toyExtent,",
            " *const toyExtent,",
            &format!("{start}: {sides}"),
        );
    }
}

#[test]
#[ignore = "needs clang"]
fn a_dropped_parameter_fails() {
    let sides = format!("Rust `fn(*mut c_void, toyExtent) -> toyStatus`, {C_FILL}");
    let (method, declaration) = ("toyFill: signature", "toyFill: extern signature");
    assert_caught(
        "methods.rs",
        "toyExtent, ::core::ffi::c_int,",
        "toyExtent,",
        &format!("{method}: {sides}"),
    );
    assert_caught(
        "externs.rs",
        "value: ::core::ffi::c_int,",
        "",
        &format!("{declaration}: {sides}"),
    );
}

#[test]
#[ignore = "needs clang"]
fn other_faults_in_functions_fail() {
    for (file, from, to, expected) in [
        (
            "externs.rs",
            r#""C""#,
            r#""win64""#,
            "toyFill: calling convention",
        ),
        (
            "methods.rs",
            r#""C""#,
            r#""win64""#,
            "toyFill: calling convention",
        ),
        (
            "methods.rs",
            "(pointer, extent, value)",
            "(value as _, extent, pointer as _)",
            "toyFill: arguments",
        ),
        (
            "symbols.rs",
            r#", "toyDescribe_v2")"#,
            r#", "toyReset")"#,
            "toyDescribe: symbol for has(): Rust `toyReset`",
        ),
        (
            "externs.rs",
            "value: ::core::ffi::c_int",
            "value: i64",
            "toyFill: extern signature",
        ),
        (
            "externs.rs",
            "toyReset()",
            "toyReset(extra: i32)",
            "toyReset: extern signature",
        ),
        (
            "externs.rs",
            "pub fn toyReset() -> toyStatus;",
            "",
            "toyReset: declaration: Rust `absent`",
        ),
        (
            "externs.rs",
            r#"#[link_name = "toyDescribe_v2"]"#,
            "",
            "toyDescribe: symbol: Rust `toyDescribe`, C `toyDescribe_v2`",
        ),
        (
            "methods.rs",
            "function(3)",
            "function(1)",
            "toyReset: symbol: Rust `toyFill`, C `toyReset`",
        ),
    ] {
        assert_caught(file, from, to, expected);
    }
}

#[test]
#[ignore = "needs clang"]
fn other_faults_in_types_and_constants_fail() {
    for (from, to, expected) in [
        (
            "pub first: f64",
            "pub first: u64",
            "toyPair.first: type: Rust `u64`, C `double`",
        ),
        (
            "pub struct toyPair",
            "#[repr(align(16))] pub struct toyPair",
            "toyPair: alignment: Rust `16`, C `8`",
        ),
        (
            "pub tag: ::core::ffi::c_char,",
            "",
            "toyResource.tag: declaration: Rust `absent`",
        ),
        (
            "pub type_: ::core::ffi::c_int",
            "pub type_: u8",
            "toyResource.linear.type: size",
        ),
        (
            ".get_const::<1usize, 3u8>",
            ".get_const::<2usize, 3u8>",
            "toyBits.high: bits read: Rust `3 from bit 2`, C `3 from bit 1`",
        ),
        (
            ".set_const::<1usize, 3u8>",
            ".set_const::<1usize, 2u8>",
            "toyBits.high: bits written",
        ),
        (
            "TOY_ANY: u32 = !0",
            "TOY_ANY: i32 = -1",
            "TOY_ANY: value: Rust `-1`, C `4294967295`",
        ),
        (
            "0x1 as toyStream",
            "0x2 as toyStream",
            "TOY_STREAM_LEGACY: value: Rust `2`, C `1`",
        ),
        (r#"c"toy""#, r#"c"joy""#, "TOY_NAME: value"),
        (
            "pub const TOY_VERSION",
            "pub const TOY_RELEASE",
            "TOY_VERSION: declaration: Rust `absent`",
        ),
        (
            "pub const TOY_VERSION",
            "pub const TOY_RELEASE",
            "TOY_RELEASE: declaration: Rust `present`",
        ),
        ("#[repr(C)]", "", "toyExtent: layout"),
    ] {
        assert_caught("types.rs", from, to, expected);
    }
}

#[test]
#[ignore = "needs clang and Rust's other targets"]
fn a_fault_of_one_target_is_named_with_it() {
    let toy = Toy::new();
    toy.edit_rust(
        "types.rs",
        "pub count: ::core::ffi::c_long",
        "pub count: i64",
    );
    let found = mismatches(&toy, &TARGETS);
    assert_eq!(
        found[0],
        "toyResource.count: size: Rust `8`, C `4` on x86_64-pc-windows-msvc"
    );
    assert!(
        found.iter().all(|line| line.ends_with("msvc")),
        "{found:#?}"
    );
}

#[test]
#[ignore = "needs clang"]
fn functions_that_a_real_library_lacks_are_listed() {
    let toy = Toy::new();
    fs::write(
        toy.root().join("toy.c"),
        "void toyFill() {} void toyDescribe() {}",
    )
    .unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-shared", "toy.c", "-o", "crates/libtoy.so.1"]);
    assert!(cc.current_dir(toy.root()).status().unwrap().success());
    let report = check(toy.root(), &LIBRARY, &[], &[toy.root().into()]).unwrap();
    let expected = "libtoy.so.1 lacks 3 of 4 symbols: toyDescribe_v2 toyFill_ptds toyReset";
    assert!(report.lines[1].ends_with(expected), "{:?}", report.lines);
}
