//! Which library wins. Minor versions tell the copies apart.

use std::fs;

use crate::fake::{self, release, version};
use crate::machine::Machine;

/// Puts a copy in the place of index `first` and in each later one, and checks that the first copy
/// is loaded. A copy's minor version is its place's index.
fn place_wins_over_later_ones(first: u32) {
    let places = [
        ("GPU_RT_LIBRARY_PATH", "@/override", "override"),
        ("FAKE_HOME", "@/sdk", "sdk/lib64"),
        ("LD_LIBRARY_PATH", "@/system", "system"),
        ("CONDA_PREFIX", "@/conda", "conda/lib"),
        (
            "VIRTUAL_ENV",
            "@/venv",
            "venv/lib/python3.12/site-packages/fake/runtime/lib",
        ),
    ];
    let mut machine = Machine::new();
    for (rank, (variable, value, folder)) in (0..).zip(places).skip(first as usize) {
        machine = machine
            .env(variable, value)
            .library(&format!("{folder}/libfake.so.3"), &release(3, rank));
    }
    machine.check(|root| {
        let table = fake::load().unwrap();
        assert_eq!(table.version().minor, first);
        assert_eq!(
            table.path(),
            root.join(places[first as usize].2).join("libfake.so.3")
        );
    });
}

#[test]
fn the_override_comes_first() {
    place_wins_over_later_ones(0);
}

#[test]
fn vendor_variables_beat_the_system_path() {
    place_wins_over_later_ones(1);
}

#[test]
fn the_system_path_beats_environments_and_reports_its_file() {
    place_wins_over_later_ones(2);
}

#[test]
fn a_conda_environment_is_searched() {
    place_wins_over_later_ones(3);
}

#[test]
fn a_pip_environment_is_searched() {
    place_wins_over_later_ones(4);
}

#[test]
fn a_loaded_copy_beats_vendor_variables() {
    Machine::new()
        .library("hidden/libfake.so.3", &release(3, 1))
        .library("sdk/lib/libfake.so.3", &release(3, 2))
        .env("FAKE_HOME", "@/sdk")
        .check(|root| {
            fake::load_from("hidden").unwrap();
            assert_eq!(
                fake::load().unwrap().path(),
                root.join("hidden/libfake.so.3")
            );
        });
}

#[test]
fn a_loaded_copy_beats_one_nearby() {
    Machine::new()
        .library("hidden/libfake.so.3", &release(3, 1))
        .library("near/libfake.so.3", &release(3, 2))
        .check(|root| {
            fake::load_from("hidden").unwrap();
            assert_eq!(version(fake::search(None, Some(&root.join("near")))), "3.1");
        });
}

#[test]
fn the_python_on_the_path_is_searched_without_activating_it() {
    let library = "venv/lib/python3.12/site-packages/fake/runtime/lib/libfake.so.3";
    Machine::new()
        .file("venv/bin/python3", "")
        .library(library, &release(3, 4))
        .env("PATH", "@/absent:@/venv/bin")
        .check(|_| assert_eq!(version(fake::load()), "3.4"));
}

#[test]
fn a_toolkit_gives_the_library_of_this_architecture() {
    let own = format!(
        "sdk/targets/{}-linux/lib/libfake.so.3",
        std::env::consts::ARCH
    );
    Machine::new()
        .library("sdk/targets/another-linux/lib/libfake.so.3", &release(3, 1))
        .library(&own, &release(3, 2))
        .env("FAKE_HOME", "@/sdk")
        .check(|_| assert_eq!(version(fake::load()), "3.2"));
}

#[test]
fn an_override_file_beats_a_loaded_copy_and_other_files_stay_closed() {
    Machine::new()
        .library("hidden/libfake.so.3", &release(3, 1))
        .library("a/libother.so.3", &release(3, 2))
        .library("a/libfake.so.2.5.1", &release(2, 5))
        .env(
            "GPU_RT_LIBRARY_PATH",
            "@/a/libother.so.3:@/a/libfake.so.2.5.1",
        )
        .check(|_| {
            fake::load_from("hidden").unwrap();
            assert_eq!(version(fake::load()), "2.5");
        });
}

#[test]
fn near_follows_the_override_and_covers_neighbouring_wheels() {
    Machine::new()
        .library("override/libfake.so.3", &release(3, 0))
        .library("site/fake/compiler/lib/libfake.so.3", &release(3, 1))
        .library("site/fake/compiler/lib/libfake.so.2", &release(2, 1))
        .library("sdk/lib/libfake.so.2", &release(2, 2))
        .env("GPU_RT_LIBRARY_PATH", "@/override")
        .env("FAKE_HOME", "@/sdk")
        .check(|root| {
            let near = root.join("site/fake/runtime/lib");
            assert_eq!(version(fake::search(Some(3), Some(&near))), "3.0");
            assert_eq!(version(fake::search(Some(2), Some(&near))), "2.1");
        });
}

#[test]
fn a_wheel_with_a_cards_name_is_found() {
    Machine::new()
        .library("site/fake_for_gfx94X/lib/libfake.so.3", &release(3, 1))
        .check(|root| {
            let near = root.join("site/fake/runtime/lib");
            assert_eq!(version(fake::search(None, Some(&near))), "3.1");
        });
}

#[test]
fn the_best_major_in_a_folder_wins() {
    Machine::new()
        .library("a/libfake.so.2", &release(2, 9))
        .library("a/libfake.so.3.1.7", &release(3, 1))
        .library("a/libfake.so.4", &release(4, 0))
        .check(|_| assert_eq!(version(fake::load_from("a")), "3.1"));
}

#[test]
fn the_newest_installation_wins() {
    Machine::new()
        .library("fake-3.9/lib/libfake.so.3", &release(3, 9))
        .library("fake-3.10/lib/libfake.so.3", &release(3, 10))
        .check(|root| {
            let pattern: &str = format!("{}/fake-*", root.display()).leak();
            assert_eq!(version(fake::load_installed(vec![pattern].leak())), "3.10");
        });
}

#[test]
fn the_current_directory_is_never_searched() {
    Machine::new()
        .library("libfake.so.3", &release(3, 0))
        .library("lib/libfake.so.3", &release(3, 0))
        .env("GPU_RT_LIBRARY_PATH", ":.:lib:libfake.so.3")
        .env("LD_LIBRARY_PATH", "@/absent:")
        .env("FAKE_HOME", "")
        .env("CONDA_PREFIX", ".")
        .check(|_| {
            let error = fake::search(None, Some(".".as_ref())).unwrap_err();
            assert!(error.found_nothing(), "{error}");
            assert!(
                error
                    .to_string()
                    .contains("ignored `lib` in GPU_RT_LIBRARY_PATH"),
                "{error}"
            );
            assert!(
                !fs::read_to_string("/proc/self/maps")
                    .unwrap()
                    .contains("libfake")
            );
        });
}

#[test]
fn a_library_is_located_without_loading_it_unless_the_system_would_choose() {
    Machine::new()
        .env("LD_LIBRARY_PATH", "@/system")
        .library("system/libfake.so.3", &release(3, 1))
        .library("near/libfake.so.2", &release(2, 2))
        .library("near/libfake.so.3", &release(3, 2))
        .check(|root| {
            let near = root.join("near");
            assert_eq!(fake::locate(Some(&near)), Some(near.join("libfake.so.3")));
            assert_eq!(fake::locate(None), None);
            // If `locate` had loaded the nearby copy, that copy would win here.
            assert_eq!(version(fake::load()), "3.1");
            assert_eq!(fake::locate(Some(&near)), None);
        });
}
