//! Tests the parts of `regen`, and the whole of it on the toy library.

use std::fs;
use std::path::Path;

use quote::quote;

use super::api::Api;
use super::changes;
use super::output::Output;
use crate::bindings::Bindings;
use crate::libraries::LIBRARIES;
use crate::toy::{LIBRARY, Toy};

#[test]
fn check_names_every_outdated_file_and_write_fixes_them() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    let in_toy = |file| {
        Path::new("crates")
            .join("toy-sys")
            .join("src")
            .join("generated")
            .join(file)
    };
    let mut output = Output::default();
    for file in ["current.rs", "edited.rs", "deleted.rs"] {
        output
            .add("toy-sys", file, quote! { pub const ANSWER: u32 = 42; })
            .unwrap();
    }
    fs::create_dir_all(root.join("crates/gone-sys/src/generated/v1")).unwrap();
    output.write(root).unwrap();
    output.check(root).unwrap();

    fs::write(root.join(in_toy("edited.rs")), "").unwrap();
    fs::remove_file(root.join(in_toy("deleted.rs"))).unwrap();
    fs::write(root.join(in_toy("extra.rs")), "").unwrap();
    fs::write(root.join("crates/gone-sys/src/generated/v1/left.rs"), "").unwrap();
    let error = output.check(root).unwrap_err().to_string();
    for (problem, file) in [
        ("stale", "edited.rs"),
        ("missing", "deleted.rs"),
        ("stray", "extra.rs"),
    ] {
        assert!(
            error.contains(&format!("{problem}: {}", in_toy(file).display())),
            "{error}"
        );
    }
    assert!(
        error.contains("left.rs") && !error.contains("current.rs"),
        "{error}"
    );
    assert!(error.contains("run `cargo xtask regen`"), "{error}");

    output.write(root).unwrap();
    output.check(root).unwrap();
}

#[test]
fn what_a_table_cannot_hold_is_refused_by_name() {
    for item in [
        "pub fn odd(x: i32, ...);",
        "pub static odd: i32;",
        "#[link_name = \"x\"] pub fn odd();",
    ] {
        let error = Api::parse(&format!("unsafe extern \"C\" {{ {item} }}"), &[])
            .err()
            .unwrap();
        assert!(error.to_string().contains("odd"), "{error}");
    }
}

#[test]
fn a_status_is_known_by_all_its_typedefs() {
    let api = Api::parse(
        "pub use self::a as b; pub type c = b; pub type d = *mut a;",
        &[],
    )
    .unwrap();
    assert_eq!(Vec::from_iter(api.names_of("a")), ["a", "b", "c"]);
}

#[test]
fn every_library_has_a_pin_and_a_wrapper() {
    let root = crate::workspace_root();
    let pins = crate::pins::read(root).unwrap();
    for library in LIBRARIES {
        for release in library.other_releases.iter().chain([&library.release]) {
            let is_pinned = pins.iter().any(|package| package.release == *release);
            assert!(is_pinned, "{release}");
        }
        assert!(
            root.join("headers/wrappers")
                .join(library.wrapper)
                .is_file(),
            "{}",
            library.wrapper
        );
    }
}

#[test]
#[ignore = "needs clang"]
fn what_a_new_release_adds_removes_and_changes_is_listed() {
    let toy = Toy::new();
    let read = || Bindings::read(toy.root(), &LIBRARY).unwrap();
    let old = read();
    assert_eq!(changes::between(&old, &read()), [""; 0]);

    toy.edit_header("toyStatus toyReset();", "struct toyNew { int a; };");
    toy.edit_header("toyErrorBusy = 7", "toyErrorBusy = 8, toyErrorLate");
    toy.edit_header("double first; int second;", "int second; float first;");
    toy.edit_header("toyResource *resource", "toyResource *renamed");
    toy.edit_header("int value", "char value");
    toy.edit_header(
        "union { struct",
        "union { struct { int a; } earlier; struct",
    );
    toy.generate().unwrap();
    let fill = |name| {
        let with = |value| format!("{name} fn(*mut c_void, toyExtent, {value}) -> toyStatus");
        format!(
            "changed  {name}(): {}  =>  {}",
            with("c_int"),
            with("c_char")
        )
    };
    assert_eq!(
        changes::between(&old, &read()),
        [
            "added    toyNew",
            "added    toyResource_anonymous1.earlier",
            "added    toyResource_anonymous1_earlier",
            "added    toyStatus::toyErrorLate",
            &fill("toyFill"),
            &fill("toyFill_ptds"),
            "changed  toyPair.first: f64 (first)  =>  f32 (after second)",
            "changed  toyPair.second: c_int (after first)  =>  c_int (first)",
            "changed  toyStatus::toyErrorBusy: toyStatus(7)  =>  toyStatus(8)",
            "removed  toyReset()",
        ]
    );
}

#[test]
#[ignore = "needs clang"]
fn a_macro_with_no_translation_is_an_error_and_never_dropped() {
    let toy = Toy::new();
    toy.edit_header(
        "#define TOY_NAME",
        "#define TOY_EMPTY { 0, 0 }\n#define TOY_NAME",
    );
    let error = format!("{:#}", toy.generate().unwrap_err());
    assert!(
        error.contains("TOY_EMPTY, which expands to `{ 0, 0 }`"),
        "{error}"
    );
}
