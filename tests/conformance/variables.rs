//! Tests access to a module's `__device__` and `__constant__` variables.

use gpu_rt::{
    Access, BackendKind, CompileOptions, ErrorKind, Kernel, Launch, Module, Result, Stream,
};

use crate::harness::{Outcome, cases, skip};
use crate::support::{Fixture, assert_fails, assert_invalid, assert_mismatch, build_library};

cases! {
    kernels_and_copies_see_the_same_variables,
    a_wrong_name_or_size_is_refused,
    static_and_const_variables_can_be_looked_up,
    an_upload_outlasts_any_initialiser,
    numbers_and_arrays_of_them_are_checked_by_type,
    a_variable_and_a_graph_keep_the_module,
    the_cpu_offers_only_what_can_be_written_without_running_code,
    no_source_makes_a_variable_of_other_memory,
    looking_a_variable_up_loads_no_library_of_the_users,
    ; alone:
    two_names_for_one_variable_share_one_order,
    every_lookup_shares_one_order,
}

const SOURCE: &str = "
    struct Pair { short low, high; };
    __constant__ unsigned weights[3] = {1, 2, 3};
    __device__ Pair pair = {4, 5};
    namespace outer { namespace inner { __device__ unsigned total; } }
    __global__ void add() { atomicAdd(&outer::inner::total, weights[threadIdx.x] * pair.high); }";

fn add(stream: &Stream, module: &Module, kernel: &Kernel<()>) -> Result<()> {
    let [weights, pair, total] = ["weights", "pair", "outer::inner::total"]
        .map(|name| module.variable::<u32>(name).unwrap());
    // SAFETY: there is a thread for each weight, and the variables are declared.
    unsafe {
        stream.launch_declaring(
            kernel,
            Launch::new(1, 3),
            (),
            &[
                Access::read(&weights),
                Access::read(&pair),
                Access::write(&total),
            ],
        )
    }
}

fn kernels_and_copies_see_the_same_variables(f: &Fixture) -> Outcome {
    let (module, twin) = (f.device.compile(SOURCE)?, f.device.compile(SOURCE)?);
    let (mut weights, mut pair) = (
        module.variable::<u32>("weights")?,
        module.variable::<[i16; 2]>("::pair")?,
    );
    assert_eq!(
        (f.stream.download(&weights)?, f.stream.download(&pair)?),
        (vec![1, 2, 3], vec![[4, 5]])
    );
    f.stream.copy(&[20, 30], weights.slice_mut(1..)?)?;
    f.stream.fill(&mut pair, [0, 2])?;
    for (module, expected) in [(module, 102), (twin, 30)] {
        add(&f.stream, &module, &module.kernel("add")?)?;
        assert_eq!(
            f.stream
                .download(module.variable::<u32>("outer::inner::total")?)?,
            [expected]
        );
    }
    assert_invalid(f.stream.copy(&[0; 4], &mut weights), &["4", "3"]);
    Ok(())
}

fn static_and_const_variables_can_be_looked_up(f: &Fixture) -> Outcome {
    if f.is(BackendKind::Hip) {
        return skip("AMD's compiler does not export them");
    }
    let module = f.device.compile(
        "static __device__ int read = 1, written;
        static __constant__ int table[2];
        inline __device__ int shared_by_files = 3;
        __device__ const int fixed = 4;
        __constant__ constexpr int primes[2] = {5, 7};
        __global__ void k(int *out) { *out = read + table[1] + shared_by_files + primes[*out], written = 9; }",
    )?;
    let values = |name| f.stream.download(module.variable::<i32>(name)?);
    assert_eq!(
        (values("read")?, values("fixed")?, values("primes")?),
        (vec![1], vec![4], vec![5, 7])
    );
    f.stream.copy(&[10], module.variable("read")?)?;
    f.stream.copy(&[0, 200], module.variable("table")?)?;
    f.stream
        .copy(&[3000], module.variable("shared_by_files")?)?;
    f.stream.copy(&[8], module.variable("fixed")?)?;
    f.stream.synchronize()?;
    assert_eq!(f.value_of(&module, "k")?, 3215);
    assert_eq!((values("written")?, values("fixed")?), (vec![9], vec![8]));
    assert_mismatch(module.variable::<f32>("read"), &["i32"]);
    Ok(())
}

fn an_upload_outlasts_any_initialiser(f: &Fixture) -> Outcome {
    let module_with = |declaration: &str| {
        f.device.compile(&format!(
            "#include <math_constants.h>
            struct Empty {{ float x; __device__ Empty() {{}} }};
            __constant__ {declaration};
            __global__ void k(int *out) {{ *out = *(const float *)c; }}"
        ))
    };
    let mut declarations = vec![
        ("float c[1] = {-1.0f / 0.0f}", f32::NEG_INFINITY),
        ("Empty c[1]", 0.0),
    ];
    // With the toolkit's headers, NVRTC does not accept `CUDART_INF_F` as a constant.
    declarations.extend(
        f.is(BackendKind::Cpu)
            .then_some(("float c[1] = {CUDART_INF_F}", f32::INFINITY)),
    );
    for (declaration, first) in declarations {
        let module = module_with(declaration)?;
        let mut variable = module.variable::<f32>("c")?;
        assert_eq!(f.stream.download(&variable)?, [first], "{declaration}");
        f.stream.copy(&[6.0], &mut variable)?;
        assert_eq!(f.value_of(&module, "k")?, 6, "{declaration}");
    }
    if f.is(BackendKind::Cpu) {
        // A GPU's compiler refuses this one.
        let module = module_with("float c[1] = {float(clock64() > 0)}")?;
        assert_fails(
            module.variable::<f32>("c"),
            ErrorKind::NotAllowed,
            &["not a constant"],
        );
        assert_eq!(f.value_of(&module, "k")?, 1);
        f.stream.copy(&[6.0_f32], module.variable("c")?)?;
        assert_eq!(f.value_of(&module, "k")?, 6);
    }
    Ok(())
}

fn a_wrong_name_or_size_is_refused(f: &Fixture) -> Outcome {
    let module = f.device.compile(SOURCE)?;
    for name in [
        "missing",
        "total",
        "_Z3addv",
        "_Z3addv.kd",
        "__dso_handle",
        "a::",
        "",
    ] {
        assert_fails(
            module.variable::<u8>(name),
            ErrorKind::VariableNotFound,
            &[name],
        );
    }
    assert_invalid(
        module.variable::<u64>("weights"),
        &["weights", "12 bytes", "u64"],
    );
    let (first, mut second) = (
        module.variable::<u32>("weights")?,
        module.variable::<u32>("weights")?,
    );
    assert_invalid(
        f.stream.copy(first.slice(..2)?, second.slice_mut(1..)?),
        &["overlap"],
    );
    assert!(module.variable::<u8>("").is_err() && module.variable::<u8>("a\0").is_err());
    Ok(())
}

fn numbers_and_arrays_of_them_are_checked_by_type(f: &Fixture) -> Outcome {
    use gpu_rt::half::{bf16, f16};

    // C++ cannot name the first variable from outside, which must not cost the others their types.
    let source = r#"
        #include <cuda_bf16.h>
        class Secret { static constexpr int value = 1; public: __device__ static const int *get() { return &value; } };
        struct __align__(8) Pair { float x, y; };
        __device__ int count;
        __device__ Pair pair;
        __constant__ float4 corners[2][2];
        __device__ __align__(16) unsigned counts[8];
        __device__ __align__(16) float rows[4][2];
        __device__ __align__(16) unsigned short shorts[2];
        __device__ __align__(16) __nv_bfloat16 brains[4];
        __device__ __nv_bfloat162 twins[4];
        namespace model { __device__ __nv_bfloat16 weights[4]; }
        namespace c { extern "C" { __device__ double scale; } }
        __global__ void k(const int **out) { *out = Secret::get(); }"#;
    let options = CompileOptions::new().define("UNIQUE", fastrand::u64(..));
    for was_cached in [false, true] {
        let module = f.device.compile_with(source, &options)?;
        assert_eq!(module.was_cached(), was_cached);
        macro_rules! check {
            ($name:literal is $declared:literal: [$($good:ty),*] but not [$($bad:ty),*]) => {
                $(module.variable::<$good>($name)?;)*
                $(assert_mismatch(module.variable::<$bad>($name), &[$name, $declared]);)*
            };
        }
        check!("count" is "i32": [i32, u8] but not [f32, u32, i16]);
        check!("corners" is "f32": [f32, [f32; 4], u128] but not [[i32; 4], f64, u64]);
        check!("counts" is "u32": [u32, [u32; 2], u8] but not [u64, u128]);
        check!("rows" is "f32": [f32, [f32; 2]] but not [u64, u128]);
        check!("shorts" is "u16": [u16, f16] but not [u32]);
        check!("brains" is "bf16": [bf16, [u16; 2]] but not [u32, u64]);
        check!("twins" is "bf16": [bf16, u16, u32] but not [i32]);
        check!("model::weights" is "bf16": [bf16, [bf16; 2], u16] but not [f16, f32]);
        check!("scale" is "f64": [f64] but not [i64]);
        check!("pair" is "a struct": [f32, i32, i64] but not []);
    }
    Ok(())
}

fn a_variable_and_a_graph_keep_the_module(f: &Fixture) -> Outcome {
    let mut weights = f.device.compile(SOURCE)?.variable::<u32>("weights")?;
    f.device.trim()?;
    f.stream.fill(weights.slice_mut(..1)?, 9)?;
    let mut copy = f.stream.zeroed(3)?;
    let graph = f.stream.capture(|s| s.copy(weights, &mut copy))?;
    f.device.trim()?;
    let _would_take_its_place = f.device.compile(SOURCE)?.variable::<u32>("weights")?;
    f.stream.replay(&graph)?;
    assert_eq!(f.stream.download(&copy)?, [9, 2, 3]);
    Ok(())
}

fn the_cpu_offers_only_what_can_be_written_without_running_code(f: &Fixture) -> Outcome {
    f.need_backend(
        BackendKind::Cpu,
        "a GPU's variables are all writable, and have no initialisers",
    )?;
    let module = f.device.compile("__shared__ int shared;")?;
    assert_fails(
        module.variable::<u8>("shared"),
        ErrorKind::VariableNotFound,
        &["shared"],
    );
    let source = r#"#include <iostream>
        __device__ volatile int runs[3];
        extern "C" __device__ __attribute__((used)) void __gmon_start__() { runs[0] = 1; }
        __device__ __attribute__((used, constructor)) void early() { runs[1]++; }
        __global__ void launched() { runs[2]++; }"#;
    let module = f.device.compile(source)?;
    let runs = module.variable::<i32>("runs")?;
    assert_eq!(f.stream.download(&runs)?, [0; 3]);
    for _ in 0..2 {
        // SAFETY: the module's code writes only its variable, which is declared.
        unsafe {
            f.stream.launch_declaring(
                &module.kernel::<()>("launched")?,
                Launch::new(1, 1),
                (),
                &[Access::write(&runs)],
            )?
        };
    }
    assert_eq!(f.stream.download(runs.slice(1..)?)?, [1, 2]);

    let source = r#"__device__ int x;
        extern "C" __device__ __attribute__((used)) void *choose() { __builtin_trap(); }
        __attribute__((ifunc("choose"))) void chosen();
        __global__ void k() { chosen(); }"#;
    for options in [
        CompileOptions::new(),
        CompileOptions::new().option("-Wl,-s"),
    ] {
        assert_fails(
            f.device
                .compile_with(source, &options)?
                .variable::<i32>("x"),
            ErrorKind::NotAllowed,
            &["ifunc"],
        );
    }
    let source = "__device__ int x; __device__ __attribute__((used, destructor)) void late() { __builtin_trap(); }";
    drop(f.device.compile(source)?.variable::<i32>("x")?);
    f.device.trim()?;
    Ok(f.device.trim()?)
}

fn every_lookup_shares_one_order(f: &Fixture) -> Outcome {
    let (module, middle, last) = (
        f.device.compile(SOURCE)?,
        f.device.stream()?,
        f.device.stream()?,
    );
    let (kernel, tens) = (module.kernel("add")?, f.stream.upload(&[10_u32; 3])?);
    add(&middle, &module, &kernel)?;
    let gate = f.gate(&f.stream)?;
    f.stream.copy(&tens, module.variable("weights")?)?;
    add(&middle, &module, &kernel)?;
    let total = module.variable::<u32>("outer::inner::total")?;
    assert_eq!(gate.open_during(|| last.download(total))?, [180]);
    Ok(())
}

fn no_source_makes_a_variable_of_other_memory(f: &Fixture) -> Outcome {
    f.need_cpu()?;
    let source = r#"__device__ int whole[4];
        asm(".data\n.globl vast\n.type vast, STT_OBJECT\nvast: .long 0\n.size vast, 1000000\n"
            ".globl gpu_rt_variable_fixed\n.type gpu_rt_variable_fixed, STT_OBJECT\n"
            ".set gpu_rt_variable_fixed, 4096\n.size gpu_rt_variable_fixed, 4\n"
            ".globl part\n.type part, STT_OBJECT\n.set part, whole + 4\n.size part, 4\n.text");"#;
    let module = f.device.compile(source)?;
    for name in ["vast", "fixed"] {
        assert_fails(
            module.variable::<u8>(name),
            ErrorKind::VariableNotFound,
            &[name],
        );
    }
    module.variable::<i32>("whole")?;
    assert_invalid(module.variable::<i32>("part"), &["part", "overlaps"]);
    Ok(())
}

fn looking_a_variable_up_loads_no_library_of_the_users(f: &Fixture) -> Outcome {
    f.need_cpu()?;
    let folder = tempfile::tempdir()?;
    let library = folder.path().join("libtrap.so");
    let source = "__attribute__((constructor)) void early() { __builtin_trap(); }";
    build_library(source, &library)?;
    let options = CompileOptions::new().option(format!("-Wl,--no-as-needed,{}", library.display()));
    let module = f.device.compile_with("__device__ int x;", &options)?;
    assert_fails(
        module.variable::<i32>("x"),
        ErrorKind::NotAllowed,
        &["library"],
    );
    Ok(())
}

fn two_names_for_one_variable_share_one_order(f: &Fixture) -> Outcome {
    f.need_cpu()?;
    let module = f
        .device
        .compile(r#"__device__ int x; extern __device__ int y __attribute__((alias("x")));"#)?;
    let (mut x, y) = (module.variable::<i32>("x")?, module.variable::<i32>("y")?);
    let (other, gate) = (f.device.stream()?, f.gate(&f.stream)?);
    f.stream.fill(&mut x, 7)?;
    assert_eq!(gate.open_during(|| other.download(&y))?, [7]);
    Ok(())
}
