//! Precompiled CPU code: ABI 1 must run in every release, and code for another machine must not.

use std::env::consts::ARCH;
use std::process::Command;

use super::super::format::{self, Entry};
use super::assert_refused;
use crate::KernelInfo;
use crate::platform::Platform;
use crate::signature::{Class, Passing, Signature, Type};
use gpu_rt::{CompileOptions, Device, Launch, Module, Precompiled, Result};

fn platform() -> Platform {
    Platform {
        system: format!("{ARCH}-linux-gnu"),
        instruction_set: if ARCH == "x86_64" {
            "x86-64"
        } else {
            "armv8-a"
        }
        .into(),
        abi: 1,
        warp_size: 32,
    }
}

fn load(platform: Platform, code: Vec<u8>) -> Result<Module> {
    let unsigned = |passing, size| Type::new(passing, Class::Unsigned, size);
    let signature = Some(Signature {
        spelling: "(unsigned char, unsigned*)".into(),
        parameters: vec![
            unsigned(Passing::Value, 1),
            unsigned(Passing::MutPointer, 4),
        ],
    });
    let file = format::encode(&[Entry {
        target: "cpu".into(),
        compiler: "c++".into(),
        platform: Some(platform),
        warp_size: None,
        kernels: vec![KernelInfo {
            signature,
            ..KernelInfo::from_symbol("tally".into())
        }],
        variable_types: Default::default(),
        code,
    }])?;
    // SAFETY: the code is a compiler's, or is never reached.
    unsafe { Device::open("cpu")?.load_module(file) }
}

#[test]
fn code_of_abi_1_runs() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("m.cpp"), include_str!("abi_1.cpp")).unwrap();
    let mut compiler = Command::new("c++");
    compiler.args(["-shared", "-fPIC", "m.cpp", "-o", "m.so"]);
    assert!(compiler.current_dir(&folder).status().unwrap().success());
    let module = load(
        platform(),
        std::fs::read(folder.path().join("m.so")).unwrap(),
    )?;

    let stream = Device::open("cpu")?.stream()?;
    assert_eq!(stream.download(&module.variable::<u32>("base")?)?, [7]);
    let (tally, mut out) = (
        module.kernel::<(u8, *mut u32)>("tally")?,
        stream.zeroed(3 * 128)?,
    );
    // SAFETY: each of the 128 threads writes three elements.
    unsafe { stream.launch(&tally, Launch::new(2, 64), (5, &mut out))? };
    let expected = (0..128).flat_map(|thread| [9, 5, 100 + ((thread % 64) ^ 1)]);
    assert_eq!(stream.download(&out)?, expected.collect::<Vec<u32>>());
    Ok(())
}

/// Checks the headers against ABI 2. The rest of the suite checks the runtime against the headers.
#[test]
fn new_code_says_which_abi_it_has() -> Result<()> {
    let source = "
        #define AT(type, field) __builtin_offsetof(gpu_rt_##type, field)
        static_assert(AT(block, offered) == 36 && AT(block, present) == 56 && AT(block, suspend) == 104);
        static_assert(gpu_rt_at_grid == 1 && gpu_rt_trapped == 3 && sizeof(gpu_rt_request) == 40);
        static_assert(gpu_rt_paused == 4 && gpu_rt_at_turn == 5 && AT(block, is_lockstep) == 128);
        static_assert(gpu_rt_idle == 1 && gpu_rt_stuck == 2);
        static_assert(gpu_rt_cast_out_of_range == 1 && gpu_rt_shift_out_of_range == 2);
        static_assert(AT(assertion, file) == 8 && AT(assertion, line) == 16);
        static_assert(AT(level, size) == 8 && AT(level, pitch) == 32 && AT(object, level_count) == 720);
        static_assert(AT(object, channels) == 724 && AT(object, addressing) == 732 && AT(object, border) == 744);
        static_assert(AT(object, is_signed) == 764 && AT(object, normalizes_reads) == 765);
        static_assert(AT(object, normalizes_coordinates) == 766 && AT(object, blends_levels) == 768);
        static_assert(gpu_rt_border == 1 && gpu_rt_wrap == 2 && gpu_rt_mirror == 3);
        #if defined(__SSE3__) || defined(__ARM_FEATURE_ATOMICS)
        #error not every processor has these
        #endif";
    let precompiled = Precompiled::compile(source, ["cpu"], &CompileOptions::new())?;
    assert_eq!(
        format::decode(precompiled.as_bytes())?[0].platform,
        Some(Platform {
            abi: 2,
            ..platform()
        })
    );
    Ok(())
}

#[test]
fn code_for_another_machine_or_release_is_refused() {
    let refused = |change: fn(&mut Platform), why| {
        let mut other = platform();
        change(&mut other);
        assert_refused(load(other, Vec::new()), why);
    };
    refused(
        |other| other.system = format!("{ARCH}-linux-musl"),
        "-linux-musl, and this is",
    );
    refused(
        |other| other.abi = 3,
        "has ABI 3, and this release of gpu-rt has 2",
    );
    refused(
        |other| other.instruction_set = "x86-64-v9".into(),
        "instructions of x86-64-v9",
    );
    refused(
        |other| other.warp_size = 64,
        "wavefronts of 64, and the device has wavefronts of 32",
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_higher_instruction_set_is_recorded_and_loads_only_where_the_processor_has_it() -> Result<()> {
    let processor = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    for (set, macro_name, flag) in [
        ("x86-64-v3", "__AVX2__", " avx2"),
        ("x86-64-v4", "__AVX512VL__", " avx512vl"),
    ] {
        let options = CompileOptions::new().option(format!("-march={set}"));
        let source = format!("static_assert({macro_name});");
        let precompiled = Precompiled::compile(&source, ["cpu"], &options)?;
        let recorded = format::decode(precompiled.as_bytes())?
            .remove(0)
            .platform
            .unwrap();
        assert_eq!(recorded.instruction_set, set);
        assert_eq!(load(recorded, Vec::new()).is_ok(), processor.contains(flag));
    }
    Ok(())
}

#[test]
fn calls_from_a_kernel_in_lockstep_do_not_slow_the_others() -> Result<()> {
    let source = "
        #include <algorithm>
        static __device__ __noinline__ int twice(int x) { return 2 * x; }
        __global__ void slow(int *out) { *(volatile int *)out = twice(std::min(out[1], out[2])); }
        __global__ void fast(int *out) { *out = 1; }";
    let precompiled = Precompiled::compile(source, ["cpu"], &CompileOptions::new())?;
    // Only a module of two parts has symbols with this prefix.
    let (prefix, bytes) = (b"lockstep._Z", precompiled.as_bytes());
    assert!(bytes.windows(prefix.len()).any(|part| part == prefix));
    Ok(())
}
