//! Tests template instances that are compiled when they are looked up.

use std::fs;

use gpu_rt::ErrorKind::KernelNotFound;
use gpu_rt::{BackendKind, CompileOptions, CpuOptions};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_fails};

cases! {
    an_instance_shares_the_modules_variables,
    only_what_cannot_change_is_copied,
    an_instance_outlives_its_module,
    what_cannot_be_shared_is_refused,
    an_instance_may_name_what_only_a_launcher_used,
    an_edited_header_does_not_change_a_module,
}

const COUNTING: &str = "
    namespace other { constexpr int count = 1000; }
    namespace state { __device__ int count; }
    __constant__ int steps[2] = {1, 2};
    static __device__ int hidden = 5;
    __device__ int *const alias[] = {&state::count};
    struct Local { int steps; __device__ int get() { return steps; } };
    __device__ int bump(int by) { return state::count += by; }
    __global__ void plain(int *out) { *out = bump(steps[0]) + 0 * other::count; }
    template <int N> __global__ void add(int *out) {
        using namespace state;
        static_assert(sizeof steps == 8, \"\");
        { int count = Local{0}.get(); bump(count); }
        count += steps[N] + hidden++;
        *out = *alias[0];
    }";

fn an_instance_shares_the_modules_variables(f: &Fixture) -> Outcome {
    let check = |f: &Fixture| -> Outcome {
        let module = f.device.compile(COUNTING)?;
        assert_eq!(f.value_of(&module, "plain")?, 1);
        assert_eq!(f.value_of(&module, "add<1>")?, 8);
        f.stream
            .copy(&[10, 20], &mut module.variable::<i32>("steps")?)?;
        f.stream.synchronize()?;
        assert_eq!(f.value_of(&module, "add<0>")?, 24);
        assert_eq!(f.value_of(&module, "add<1>")?, 51);
        assert_eq!(f.value_of(&module, "plain")?, 61);
        assert_eq!(
            f.stream
                .download(&module.variable::<i32>("state::count")?)?,
            [61]
        );
        Ok(())
    };
    if f.is(BackendKind::Cpu) {
        check(&f.fresh_cpu(CpuOptions::new().checked(true))?)?;
    }
    check(f)
}

fn only_what_cannot_change_is_copied(f: &Fixture) -> Outcome {
    let source = "struct Cell { mutable int n; };
        __device__ const Cell cell = {0};
        __device__ int count, *const unused = nullptr;
        __device__ const int fixed = 100;
        __global__ void set(int *) { cell.n = 20, count = 3; }
        template <int N> __global__ void get(int *out) { int sized[fixed] = {}; *out = fixed + cell.n + count + sized[N]; }";
    let module = f.device.compile(source)?;
    f.value_of(&module, "set")?;
    assert_eq!(f.value_of(&module, "get<1>")?, 123);
    Ok(())
}

fn an_instance_outlives_its_module(f: &Fixture) -> Outcome {
    let kernel = f
        .device
        .compile(COUNTING)?
        .kernel::<(*mut i32,)>("add<1>")?;
    f.device.synchronize()?;
    f.device.trim()?;
    let mut out = f.stream.zeroed::<i32>(1)?;
    // SAFETY: the kernel writes one element.
    unsafe {
        f.stream
            .launch(&kernel, gpu_rt::Launch::new(1, 1), (&mut out,))?
    };
    assert_eq!(f.stream.download(&out)?, [7]);
    Ok(())
}

fn what_cannot_be_shared_is_refused(f: &Fixture) -> Outcome {
    for code in [
        "__device__ int next() { static int calls; return ++calls; }",
        "template <class T> __device__ T calls; __device__ int next() { return ++calls<int>; }",
        "__device__ int one() { return 1; } __device__ int (*calls)() = one; __device__ int next() { return calls(); }",
    ] {
        let source =
            format!("{code}\ntemplate <int N> __global__ void k(int *out) {{ *out = next(); }}");
        let later = f.value_of(&f.device.compile(&source)?, "k<1>");
        assert_fails(later, KernelNotFound, &["`calls`", "instantiate"]);
        let module = f
            .device
            .compile_with(&source, &CompileOptions::new().instantiate("k<1>"))?;
        assert_eq!(f.value_of(&module, "k<1>")?, 1);
    }
    Ok(())
}

fn an_instance_may_name_what_only_a_launcher_used(f: &Fixture) -> Outcome {
    let source = "#define BLOCK 4
        struct Negate { __device__ int operator()(int x) const { return -x; } };
        template <class F, int N> __global__ void apply(int *out) { *out = F()(N); }
        template <class F, int N> void apply(int *out, int blocks) { apply<F, N><<<blocks, N>>>(out); }";
    assert_eq!(
        f.value_of(&f.device.compile(source)?, "apply<Negate, BLOCK>")?,
        -4
    );
    Ok(())
}

fn an_edited_header_does_not_change_a_module(f: &Fixture) -> Outcome {
    let root = tempfile::tempdir()?;
    let (file, header) = (root.path().join("k.cu"), root.path().join("a.h"));
    fs::write(
        &file,
        "#include \"a.h\"\ntemplate <int N> __global__ void k(int *out) { *out = A + N; }",
    )?;
    fs::write(&header, "#define A 10")?;
    let module = f.device.compile_file(&file)?;
    fs::write(&header, "#define A 20")?;
    assert_eq!(f.value_of(&module, "k<1>")?, 11);
    assert_eq!(f.value_of(&f.device.compile_file(&file)?, "k<1>")?, 21);
    drop(root);
    assert_eq!(f.value_of(&module, "k<2>")?, 12);
    Ok(())
}
