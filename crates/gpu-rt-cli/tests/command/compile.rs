//! `gpu-rt compile`, for the CPU.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::process::Command;

use crate::machine::{Machine, assert_has, finish};

const KERNEL: &str = "#include \"value.h\"\n__global__ void k(int *out) { *out = VALUE; }";

fn with_kernel() -> Machine {
    let machine = Machine::new();
    machine.write("k.cu", KERNEL);
    machine.write("value.h", "#define VALUE 1");
    machine
}

#[test]
fn every_option_reaches_the_file_and_its_kernels_are_listed() {
    let machine = Machine::new();
    machine.write("include/a.h", "#define A 1000");
    let source = "#include <a.h>
        #ifdef GONE
        #error it is still defined
        #endif
        #warning take care
        extern \"C\" __global__ void sum(int *out) { *out = A + B + C + D; }
        template <class T> __global__ void scale(const T *x, T by) {}";
    machine.write("k.cu", source);
    let ended = machine.run(
        "compile k.cu --target cpu -t cpu -o k.gpurt -I include -D B=200 -DC -DGONE -UGONE \
         --option cpu=-DD=30 --option cuda=--use_fast_math --instantiate scale<float>",
    );
    let listed = "\n  sum(int*)\n  scale<float>(float const*, float)\nwrote k.gpurt";
    ended.prints(&["k.cu for cpu: 2 kernels, by ", listed]);
    assert_eq!(ended.stdout.lines().count(), 4);
    assert_has(&ended.stderr, &["k.cu:5", "take care"]);
    assert_eq!(machine.value_of("k.gpurt", "sum"), 1231);
    assert_eq!(machine.files(""), ["include", "k.cu", "k.gpurt"]);
    let mode = |name| machine.path(name).metadata().unwrap().permissions().mode();
    assert_eq!(mode("k.gpurt"), mode("k.cu"));
}

#[test]
fn with_no_output_each_file_is_tried_and_nothing_is_written() {
    let machine = with_kernel();
    machine.write("bad.cu", "\n__global__ void k() { missing(); }");
    let ended = machine.run("compile bad.cu absent.cu k.cu -t cpu");
    ended.fails(1, &["bad.cu:2", "cannot read absent.cu", "2 of 3 files"]);
    assert_has(&ended.stdout, &["k.cu for cpu: 1 kernel,", "k(int*)"]);
    assert_eq!(machine.files(""), ["bad.cu", "k.cu", "value.h"]);
}

#[test]
fn an_output_never_takes_the_place_of_the_users_files() {
    let machine = with_kernel();
    machine.write("k.cu", &format!("#include \"empty.h\"\n{KERNEL}"));
    machine.write("empty.h", "");
    machine.write("notes.txt", "mine");
    let source = machine.read("k.cu");
    symlink("k.cu", machine.path("soft")).unwrap();
    fs::hard_link(machine.path("k.cu"), machine.path("hard")).unwrap();
    assert!(
        Command::new("mkfifo")
            .arg(machine.path("pipe"))
            .status()
            .unwrap()
            .success()
    );
    let before = machine.files("");
    for (output, why) in [
        ("./k.cu", "is an input"),
        ("soft", "is an input"),
        ("empty.h", "is an input"),
        ("hard", "is not a precompiled file"),
        ("notes.txt", "is not a precompiled file"),
        ("pipe", "is not a plain file"),
        (".", "is not a plain file"),
    ] {
        machine
            .run(&format!("compile k.cu -t cpu -o {output}"))
            .fails(2, &[output, why]);
    }
    machine
        .run("compile k.cu -t cpu -o absent/k.gpurt")
        .fails(1, &["cannot write absent/k.gpurt"]);
    assert_eq!(machine.files(""), before);
    let kept = ["k.cu", "hard", "empty.h", "notes.txt"].map(|name| machine.read(name));
    assert_eq!(kept, [&source, &source, "", "mine"]);
    assert!(
        machine
            .path("pipe")
            .metadata()
            .unwrap()
            .file_type()
            .is_fifo()
    );
}

#[test]
fn an_earlier_output_is_replaced_whole_or_left_alone() {
    let machine = with_kernel();
    machine.write("k.gpurt", "");
    symlink("k.gpurt", machine.path("link")).unwrap();
    machine.run("compile k.cu -t cpu -o link").prints(&[]);
    machine.write("value.h", "#define VALUE missing");
    machine
        .run("compile k.cu -t cpu -o link")
        .fails(1, &["missing"]);
    machine.write("value.h", "#define VALUE 2");
    let mut no_compiler = machine.command("compile k.cu -t cpu -o link");
    finish(no_compiler.env("GPU_RT_CXX", "absent")).fails(1, &["needs a C++ compiler"]);
    assert_eq!(machine.value_of("k.gpurt", "k"), 1);

    // Simulate a full disk: once the compiler has finished, its wrapper limits the command's file
    // size.
    let limiting = "#!/bin/sh\nc++ \"$@\" || exit\n\
                    case \"$*\" in *-shared*) prlimit --pid $PPID --fsize=1000;; esac";
    machine.write("limiting", limiting);
    let limited = "chmod +x limiting; cp limiting copy; trap '' XFSZ; \
                   GPU_RT_CXX=./copy \"$0\" compile k.cu -t cpu -o link";
    let mut shell = Command::new("sh");
    shell.args(["-c", limited, env!("CARGO_BIN_EXE_gpu-rt")]);
    finish(shell.current_dir(machine.path(""))).fails(1, &["cannot write link"]);
    assert_eq!(machine.value_of("k.gpurt", "k"), 1);

    machine.run("compile k.cu -t cpu -o link").prints(&[]);
    assert_eq!(machine.value_of("k.gpurt", "k"), 2);
    assert_eq!(
        machine.files(""),
        ["copy", "k.cu", "k.gpurt", "limiting", "link", "value.h"]
    );
}

#[test]
fn paths_need_not_be_utf_8_and_the_same_source_gives_the_same_bytes() {
    let machine = Machine::new();
    let [source, header, first, second] =
        [&b"\xff/\xfe.cu"[..], b"\xff/value.h", b"\xfd1", b"\xfd2"].map(OsStr::from_bytes);
    let compile = |output| finish(machine.command("compile -t cpu -o").arg(output).arg(source));
    compile(first).fails(1, &["cannot read \u{fffd}/\u{fffd}.cu"]);
    machine.write(source, KERNEL);
    machine.write(header, "#define VALUE 3");
    compile(first).prints(&["k(int*)"]);
    compile(second).prints(&[]);
    assert_eq!(machine.value_of(first, "k"), 3);
    assert!(fs::read(machine.path(first)).unwrap() == fs::read(machine.path(second)).unwrap());
}

#[test]
fn the_settings_of_cpu_devices_do_not_reach_the_file() {
    let machine = with_kernel();
    machine.write("value.h", "#define VALUE GPU_RT_HARDWARE_WARP_SIZE");
    let settings = [("GPU_RT_CPU_WARP_SIZE", "64"), ("GPU_RT_CHECK", "1")];
    finish(
        machine
            .command("compile k.cu -t cpu -o k.gpurt")
            .envs(settings),
    )
    .prints(&[]);
    assert_eq!(machine.value_of("k.gpurt", "k"), 32);
}
