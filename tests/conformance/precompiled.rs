//! Tests code that gpu-rt compiles ahead of time, for the device under test and for the CPU.

use gpu_rt::ErrorKind::{InvalidImage, KernelNotFound};
use gpu_rt::{
    BackendKind, CompileOptions, CpuOptions, Device, Launch, Module, Precompiled, Result,
};

use crate::harness::{Outcome, cases, skip};
use crate::support::{Fixture, assert_fails, assert_invalid, assert_mismatch};

cases! {
    one_file_runs_on_the_device_and_on_the_cpu,
    ptx_keeps_its_signatures_and_variables,
    loading_opens_no_compiler,
    an_nvidia_gpu_gets_the_nearest_code_that_it_can_run,
    an_amd_gpu_gets_code_for_its_processor_and_features,
    a_cpu_device_of_another_kind_refuses_it,
    a_module_keeps_its_warp_size,
}

const SOURCE: &str = r#"
__constant__ int bias = 5;
extern "C" __global__ void __launch_bounds__(64) reverse(const int *in, int *out) {
    __shared__ int tile[64];
    tile[threadIdx.x] = in[threadIdx.x] * FACTOR + bias;
    __syncthreads();
    out[threadIdx.x] = tile[63 - threadIdx.x];
}
template <int N> __global__ void constant(int *out) { *out = N; }
namespace { __global__ void unnamed(int *out) { *out = 2; } }
"#;

fn own_target(f: &Fixture) -> &str {
    match f.device.backend() {
        BackendKind::Cpu => "cpu",
        _ => &f.device.properties().architecture,
    }
}

fn precompile(targets: &[&str]) -> Result<Precompiled> {
    let options = CompileOptions::new().define("FACTOR", 3);
    Precompiled::compile(SOURCE, targets, &options.instantiate("constant<7>"))
}

fn load(device: &Device, bytes: &[u8]) -> Result<Module> {
    // SAFETY: the cases pass the compiler's output unchanged.
    unsafe { device.load_module(bytes) }
}

/// Loads a precompiled `SOURCE` on `device`, and checks its kernels, variable and signatures.
fn check(device: &Device, bytes: &[u8]) -> Outcome {
    let f = &Fixture::new(device.clone(), "")?;
    let module = load(device, bytes)?;
    let reverse = module.kernel::<(*const i32, *mut i32)>("reverse")?;
    let values: Vec<i32> = (0..64).map(|i| i * i).collect();
    let (input, mut out) = (f.stream.upload(&values)?, f.stream.zeroed(64)?);
    // SAFETY: the kernel touches 64 elements of each.
    unsafe {
        f.stream
            .launch(&reverse, Launch::new(1, 64), (&input, &mut out))?
    };
    let expected: Vec<i32> = values.iter().rev().map(|value| value * 3 + 5).collect();
    assert_eq!(f.stream.download(&out)?, expected);
    assert_eq!(f.stream.download(&module.variable::<i32>("bias")?)?, [5]);
    assert_eq!(f.value_of(&module, "constant<7>")?, 7);
    assert_eq!(f.value_of(&module, "unnamed")?, 2);

    // SAFETY: the launch is refused.
    let too_wide = unsafe {
        f.stream
            .launch(&reverse, Launch::new(1, 128), (&input, &mut out))
    };
    assert_invalid(too_wide, &["64"]);
    // These wrong signatures have the right sizes, so only the recorded types can expose them.
    let shown = ["reverse(int const*, int*)"];
    assert_mismatch(module.kernel::<(*const f32, *mut i32)>("reverse"), &shown);
    assert_mismatch(module.kernel::<(*const i32, *const i32)>("reverse"), &shown);
    let wrapped = module.kernel::<(*const [f32; 1], *mut i32)>("reverse");
    assert_mismatch(wrapped, &shown);
    assert_mismatch(module.variable::<f32>("bias"), &["i32"]);
    assert_fails(
        module.untyped_kernel("constant<8>"),
        KernelNotFound,
        &["constant<7>"],
    );
    Ok(())
}

fn one_file_runs_on_the_device_and_on_the_cpu(f: &Fixture) -> Outcome {
    let precompiled = precompile(&[own_target(f), "cpu"])?;
    check(&f.device, precompiled.as_bytes())?;
    check(&Device::open("cpu")?, precompiled.as_bytes())
}

fn ptx_keeps_its_signatures_and_variables(f: &Fixture) -> Outcome {
    f.need_backend(BackendKind::Cuda, "only CUDA has PTX")?;
    let precompiled = precompile(&[&own_target(f).replace("sm_", "compute_")])?;
    let refusal = load(&Device::open("cpu")?, precompiled.as_bytes());
    assert_fails(refusal, InvalidImage, &["[compute_", "needs cpu"]);
    check(&f.device, precompiled.as_bytes())
}

fn loading_opens_no_compiler(f: &Fixture) -> Outcome {
    if !cfg!(target_os = "linux") {
        return skip("it reads which libraries are loaded from /proc");
    }
    let compilers_loaded = || -> std::io::Result<bool> {
        let maps = std::fs::read_to_string("/proc/self/maps")?;
        Ok(maps.contains("libnvrtc") || maps.contains("libhiprtc"))
    };
    if let Some(file) = f.role() {
        let (bytes, cpu) = (std::fs::read(file)?, Device::open("cpu")?);
        check(&f.device, &bytes)?;
        check(&cpu, &bytes)?;
        assert!(!compilers_loaded()?);
        assert_fails(
            cpu.compile(""),
            gpu_rt::ErrorKind::Unavailable,
            &["no-such-compiler"],
        );
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("kernels.gpurt");
    precompile(&[own_target(f), "cpu"])?.save(&file)?;
    assert!(f.is(BackendKind::Cpu) || compilers_loaded()?);
    let no_compiler = [
        ("GPU_RT_CXX", "no-such-compiler".as_ref()),
        ("PATH", folder.path().as_ref()),
    ];
    f.rerun(file.to_str().unwrap(), &no_compiler);
    Ok(())
}

fn an_nvidia_gpu_gets_the_nearest_code_that_it_can_run(f: &Fixture) -> Outcome {
    f.need_backend(BackendKind::Cuda, "it is about NVIDIA's targets")?;
    let own: i32 = own_target(f)["sm_".len()..].parse()?;
    if own < 80 {
        return skip("NVRTC 13 has no older major version to try");
    }
    let which = |source: &str, targets: &[&str]| {
        let precompiled = Precompiled::compile(source, targets, &CompileOptions::new())?;
        f.value_of(&load(&f.device, precompiled.as_bytes())?, "which")
    };
    let source = "__global__ void which(int *out) { *out = __CUDA_ARCH__ / 10; }";
    let chosen = |targets: &[&str]| which(source, targets);
    assert_eq!(chosen(&["compute_75", own_target(f), "sm_75"])?, own);
    assert_eq!(chosen(&["compute_75", "compute_80", "sm_75"])?, 80);
    assert_eq!(chosen(&["sm_75", "compute_75"])?, 75);
    if matches!(own, 86 | 89) {
        assert_eq!(chosen(&["compute_86", "sm_80"])?, 80);
    }
    let spoiled = |targets: &[&str]| {
        let source = r#"__global__ void which(int *out) {
            if constexpr (__CUDA_ARCH__ == 800) asm volatile("nonsense;");
            *out = __CUDA_ARCH__ / 10;
        }"#;
        which(source, targets)
    };
    // NVRTC passes inline PTX on unread, so only the driver refuses it.
    assert_eq!(spoiled(&["compute_75", "compute_80"])?, 75);
    let cause = ["made for compute_80", "nonsense"];
    assert_fails(spoiled(&["compute_80"]), InvalidImage, &cause);
    let needs = format!("{} needs sm_{own}", f.device);
    assert_fails(
        chosen(&["sm_75", "cpu"]),
        InvalidImage,
        &["[sm_75, cpu]", &needs],
    );
    Ok(())
}

fn an_amd_gpu_gets_code_for_its_processor_and_features(f: &Fixture) -> Outcome {
    f.need_backend(BackendKind::Hip, "it is about AMD's targets")?;
    let own = own_target(f);
    let processor = own.split(':').next().unwrap();
    let mut unsuited = vec![["gfx908", "gfx90a"][usize::from(processor == "gfx908")].to_owned()];
    for (setting, opposite) in [("xnack-", "xnack+"), ("xnack+", "xnack-")] {
        unsuited.extend(
            own.contains(setting)
                .then(|| format!("{processor}:{opposite}")),
        );
    }
    let unsuited: Vec<&str> = unsuited.iter().map(String::as_str).collect();
    let refusal = load(&f.device, precompile(&unsuited)?.as_bytes());
    assert_fails(
        refusal,
        InvalidImage,
        &[&unsuited.join(", "), &format!("needs {own}")],
    );
    check(
        &f.device,
        precompile(&[&unsuited, &[processor][..]].concat())?.as_bytes(),
    )
}

fn a_cpu_device_of_another_kind_refuses_it(f: &Fixture) -> Outcome {
    f.need_cpu()?;
    let precompiled = precompile(&["cpu"])?;
    for (options, why) in [
        (
            CpuOptions::new().checked(true),
            "a checked device needs the source",
        ),
        (
            CpuOptions::new().warp_size(64),
            "the device has wavefronts of 64",
        ),
    ] {
        let refusal = load(&Device::new_cpu(options)?, precompiled.as_bytes());
        assert_fails(refusal, InvalidImage, &[why]);
    }
    Ok(())
}

fn a_module_keeps_its_warp_size(f: &Fixture) -> Outcome {
    let hardware = f.device.properties().hardware_warp_size;
    for (head, expected) in [("", 32), ("#include <hip/hip_runtime.h>", hardware)] {
        let source = format!("{head}\n__global__ void k(int *out) {{ *out = warpSize; }}");
        let file = Precompiled::compile(&source, [own_target(f)], &CompileOptions::new())?;
        let module = load(&f.device, file.as_bytes())?;
        let seen = f.value_of(&module, "k")? as u32;
        assert_eq!([seen, module.warp_size()], [expected; 2]);
    }
    Ok(())
}
