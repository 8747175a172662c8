//! Tests kernel files that state their own launch and result: whole programs with host code, and
//! uses of CUB, Thrust, cuRAND, cooperative groups, `wmma` and inline PTX.
//!
//! On NVIDIA they run with the toolkit's real headers and instructions, where those are installed.
//! So the same values check our versions on the other backends.
//!
//! A file's `// launch:` line gives blocks, threads and dynamic shared bytes. Its `// right:` line
//! gives what the kernel `k` leaves in a zeroed buffer, where `7*32` is 32 sevens.

use gpu_rt::{BackendKind, CpuOptions, Launch};

use crate::harness::{Case, Outcome};
use crate::support::Fixture;

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!($name))),*]
    };
}

#[rustfmt::skip]
const HEADERS: &[(&str, &str)] = files![
    "check.cuh", "cub/items.cuh", "programs/file_prototype.h", "programs/host_header_a.h",
    "programs/host_reference.h", "programs/host_throw.h", "ptx/edges.cuh",
];

/// Makes a case of each file.
macro_rules! file_cases {
    ($($name:literal),* $(,)?) => {
        &[$(Case {
            name: concat!(module_path!(), "::", $name),
            run: |f| gives_its_result(f, $name, include_str!(concat!($name, ".cu"))),
            is_alone: false,
        }),*]
    };
}

#[rustfmt::skip]
pub const CASES: &[Case] = file_cases![
    "cub/hipcub", "cub/load_store", "cub/neighbours", "cub/reduce_scan", "cub/sort", "cub/warps",
    "groups/atomics", "groups/barriers", "groups/large_tiles", "groups/pipelines", "groups/updates",
    "programs/constexpr_math", "programs/cub_block", "programs/dependent_launch",
    "programs/designated", "programs/file_prototype", "programs/fp4_header", "programs/hip_abort",
    "programs/hip_abort_ptx", "programs/host_header_a", "programs/host_launch_api",
    "programs/host_no_launch", "programs/host_reference", "programs/host_semicolon",
    "programs/host_throw", "programs/library_header_a", "programs/pipeline", "programs/ptx_laneid",
    "programs/ptx_unused_helper", "programs/spaced_chevrons", "programs/system_header_a",
    "programs/template_from_launcher", "programs/thrust_host_only", "programs/tile_memory",
    "programs/type_trait", "ptx/approximations", "ptx/conversions", "ptx/floats", "ptx/integers",
    "ptx/memory", "ptx/statements", "ptx/volatile", "ptx/warps", "std/algorithms", "std/complex",
    "std/containers", "std/thrust", "std/traits", "toolkit/curand", "toolkit/host_types",
    "toolkit/minifloats", "toolkit/wmma",
];

fn gives_its_result(f: &Fixture, name: &str, text: &str) -> Outcome {
    let root = tempfile::tempdir()?;
    let path = root.path().join(name).with_extension("cu");
    for (name, text) in HEADERS {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap())?;
        std::fs::write(path, text)?;
    }
    std::fs::create_dir_all(path.parent().unwrap())?;
    std::fs::write(&path, text)?;

    let field =
        |name: &str| (text.lines()).find_map(|line| line.strip_prefix(&format!("// {name}: ")));
    let launch = Vec::from_iter(
        field("launch")
            .unwrap()
            .split(' ')
            .map(|n| n.parse::<u32>().unwrap()),
    );
    let mut right = Vec::new();
    for word in field("right").unwrap().split_whitespace() {
        let (value, count) = word.split_once('*').unwrap_or((word, "1"));
        right.extend(vec![value.parse::<i64>()? as i32; count.parse()?]);
    }
    let check = |f: &Fixture| -> Outcome {
        let module = f.device.compile_file(&path)?;
        let shape = Launch::new(launch[0], launch[1]).shared_bytes(launch[2] as _);
        let got = f.output::<i32>(&module, field("kernel").unwrap_or("k"), shape, right.len())?;
        assert_eq!(got, right, "{}", module.log());
        Ok(())
    };
    let has_warps = ["cub/", "groups/", "ptx/", "wmma", "ptx_laneid", "cub_block"]
        .iter()
        .any(|part| name.contains(part));
    if has_warps && f.is(BackendKind::Cpu) {
        check(&f.fresh_cpu(CpuOptions::new().warp_size(64))?)?;
    }
    check(f)
}
