//! Unusable libraries are errors that name the cause, and never hide a usable one.

use std::fs;

use crate::fake::{self, Loaded, STUB, release, version};
use crate::machine::Machine;

#[track_caller]
fn assert_unusable(loaded: Loaded, cause: &str) {
    let error = loaded.unwrap_err();
    assert!(!error.found_nothing(), "{error}");
    assert!(error.to_string().contains(cause), "{error}");
}

#[test]
fn no_library_lists_the_places_tried() {
    Machine::new()
        .env("GPU_RT_LIBRARY_PATH", "@/absent")
        .check(|root| {
            let error = fake::load().unwrap_err();
            assert!(error.found_nothing());
            let absent = root.join("absent");
            for part in [
                "libfake.so.3 or libfake.so.2",
                absent.to_str().unwrap(),
                "system's search path",
            ] {
                assert!(error.to_string().contains(part), "{error}");
            }
            assert!(fake::load_from(absent).unwrap_err().found_nothing());
        });
}

#[test]
fn each_fault_is_named() {
    Machine::new()
        .library("wrong-major", &release(1, 0))
        .library("stub", STUB)
        .library("silent", "int fakeVersion(int *version) { return 0; }")
        .library("unrelated", "int other(void) { return 0; }")
        .library(
            "unresolved",
            "int absent(void); int fakeVersion(int *v) { return absent(); }",
        )
        .library("whole", &release(3, 0))
        .file("empty", "")
        .check(|root| {
            fs::write("half", &fs::read("whole").unwrap()[..2000]).unwrap();
            assert_unusable(
                fake::load_from("wrong-major"),
                "major version is 1, not 3 or 2",
            );
            assert_unusable(fake::load_from("stub"), "fakeVersion returned 34");
            assert_unusable(fake::load_from("silent"), "fakeVersion gave no version");
            assert_unusable(fake::load_from("unrelated"), "no function fakeVersion");
            assert_unusable(fake::load_from("unresolved"), "absent");
            assert_unusable(fake::load_from("half"), "truncated");
            assert_unusable(
                fake::load_from("empty"),
                root.join("empty").to_str().unwrap(),
            );
        });
}

#[test]
fn the_search_passes_unusable_candidates() {
    Machine::new()
        .file("empty/libfake.so.3", "")
        .library("mislabelled/libfake.so.3", &release(4, 0))
        .library("good/libfake.so.3", &release(3, 7))
        .env("GPU_RT_LIBRARY_PATH", "@/empty:@/mislabelled:@/good")
        .check(|_| assert_eq!(version(fake::load()), "3.7"));
}

#[test]
fn a_stub_on_the_system_path_is_closed_and_passed() {
    Machine::new()
        .library("stubs/libfake.so.3", STUB)
        .library("good/libfake.so.3", &release(3, 7))
        .env("LD_LIBRARY_PATH", "@/stubs:@/good")
        .check(|_| {
            assert_eq!(version(fake::load()), "3.7");
            assert!(
                !fs::read_to_string("/proc/self/maps")
                    .unwrap()
                    .contains("stubs/")
            );
        });
}

#[test]
fn an_empty_file_on_the_system_path_counts_as_found() {
    Machine::new()
        .file("system/libfake.so.3", "")
        .env("LD_LIBRARY_PATH", "@/system")
        .check(|_| assert_unusable(fake::load(), "system/libfake.so.3"));
}

#[test]
fn an_unknown_major_is_refused_by_name_without_running() {
    Machine::new()
        .library(
            "a/libfake.so.4",
            "__attribute__((constructor)) void die(void) { __builtin_trap(); }",
        )
        .env("GPU_RT_LIBRARY_PATH", "@/a")
        .check(|_| assert_unusable(fake::load(), "libfake.so.4: its major version is 4"));
}

#[test]
fn another_tables_major_is_no_candidate() {
    Machine::new()
        .library("a/libfake.so.1", &release(1, 0))
        .env("GPU_RT_LIBRARY_PATH", "@/a")
        .check(|root| {
            std::os::unix::fs::symlink("libfake.so.1", root.join("a/libfake.so")).unwrap();
            assert!(fake::load().unwrap_err().found_nothing());
        });
}

#[test]
fn asking_for_a_major_without_bindings_is_an_error() {
    let error = fake::search(Some(9), None).unwrap_err().to_string();
    assert!(
        error.contains("runtime 9: these bindings suit only 3 or 2"),
        "{error}"
    );
}
