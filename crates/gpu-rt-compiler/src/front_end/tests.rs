//! Which parts of a source are kept. Each case is a form that real projects use.

use super::fuzz::{job, unit};
use crate::dialect::headers::{Headers, Target};

/// Checks that the device code has each of `kept` and none of `left_out`, ignoring spaces.
fn assert_code(source: &str, kept: &[&str], left_out: &[&str]) {
    let code = unit(&mut job(source), Target::Hip).unwrap().code;
    let dense = |text: &str| String::from_iter(text.split_whitespace());
    for (parts, expected) in [(kept, true), (left_out, false)] {
        for part in parts {
            assert_eq!(
                dense(&code).contains(&dense(part)),
                expected,
                "`{part}` in:\n{code}"
            );
        }
    }
}

#[test]
fn a_template_template_parameter_may_name_its_parameters() {
    assert_code(
        "template <template <int N, class U> class V, int L> struct F {};
         template <template <int N, class U> class V> struct F<V, 3> { int special; };
         template <int, class> struct Vec;
         __global__ void k(F<Vec, 3> f) {}",
        &["int special;"],
        &[],
    );
}

#[test]
fn a_function_pointer_may_name_its_parameters() {
    assert_code(
        "template <class T> T apply(T (*f)(T left), T x) { return f(x); }
         __device__ int apply(int) { return 0; }
         __global__ void k() { apply(1); }",
        &["return f(x);"],
        &[],
    );
}

#[test]
fn a_signature_may_use_a_function_that_is_only_declared() {
    assert_code(
        "template <class T> T *pointer();
         template <class T> auto test(T, int) -> decltype(pointer<T>()->go()) { return 1; }
         template <class T> int test(T, long) { return 2; }
         __global__ void k() { test(1, 1); }",
        &["return 1;", "T *pointer();"],
        &[],
    );
}

#[test]
fn a_function_for_both_sides_may_use_the_hosts_library() {
    assert_code(
        "inline void *grow(void *p) { return std::realloc(p, 8); }
         struct S {
             __host__ __device__ void resize() { grow(this); }
             __host__ __device__ long double least(long double x) { return fminl(x, 1); }
             __host__ __device__ void *operator new(size_t, const std::nothrow_t &) { return 0; }
         };
         __global__ void k(S s) {}",
        &["void *grow(void *p);", "least(long double x);"],
        &["realloc", "fminl", "nothrow_t"],
    );
}

#[test]
fn a_constructor_does_not_make_its_class_device_code() {
    assert_code(
        "struct Job { Job() {} std::mutex lock; };
         struct S { void operator()(Job *job) {} int x; };
         __global__ void k(S s) {}",
        &["int x;"],
        &["Job"],
    );
}

#[test]
fn a_singleton_is_host_code() {
    assert_code(
        "struct Sizes { Sizes() : n(4) {} int n; };
         inline int size() { static Sizes sizes; return sizes.n; }
         struct S { __host__ __device__ int get() { return size(); } };
         __global__ void k(S s) {}",
        &["int size();"],
        &["static Sizes"],
    );
}

#[test]
fn a_constant_can_be_constructed_for_hip() {
    assert_code(
        "struct Tag { Tag() {} }; const Tag tag; __global__ void k() { Tag copy = tag; }",
        &["__host__ __device__ Tag()"],
        &[],
    );
}

#[test]
fn plain_arithmetic_on_constants_is_folded() {
    assert_code(
        "const float a = 2, z = 1; const float b = 1 / -a; const float c = sqrtf(a); const float d = c;
         __global__ void k(float *p) { *p = b + d; }",
        &["constexpr const float a", "constexpr const float b"],
        &["constexpr const float c", "constexpr const float d"],
    );
}

#[test]
fn a_lone_brace_is_ptx() {
    assert_code(
        r#"__global__ void k() { asm("{ .reg.pred %p;"); asm("}"); }"#,
        &[],
        &["asm("],
    );
}

#[test]
fn thrusts_algorithms_are_included_only_for_code_that_names_them() {
    for (body, expected) in [("", false), ("thrust::sort(thrust::seq, p, p);", true)] {
        let source =
            format!("#include <thrust/sort.h>\n__global__ void k(int32_t *p) {{ {body} }}");
        let unit = unit(&mut job(&source), Target::Hip).unwrap();
        let includes = Headers::for_unit(&unit, Target::Hip).includes;
        assert_eq!(includes.contains("thrust"), expected, "{includes}");
    }
}

/// Returns the code for a source that gets a lower architecture, with no spaces, and `FAIL` for each
/// gap. `«` and `»` enclose its code for new GPUs, `|` starts that for old ones, and `MMA` has no
/// translation.
fn lowered(source: &str) -> String {
    let source = (source.replace('«', "\n#if __CUDA_ARCH__ >= 800\n"))
        .replace('|', "\n#else\n")
        .replace('»', "\n#endif\n")
        .replace("MMA", r#"asm("mma.sync %0;" : "+r"(*p));"#);
    let unit = unit(&mut job(&source), Target::Hip).unwrap();
    assert_eq!(unit.architecture, 750, "{source}");
    let lines = unit.code.lines().filter(|line| !line.starts_with('#'));
    let dense = String::from_iter(lines.flat_map(str::split_whitespace));
    let mut parts = dense.split("gpu_rt_assert_fail(");
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |all, part| {
        all + "FAIL" + part.split_once(')').unwrap().1
    })
}

#[test]
fn work_with_nothing_in_its_place_fails() {
    let helpers = "__device__ void mma_and_wait(int *p) { MMA } constexpr void unused(int *) {}";
    for (body, expected) in [
        ("«MMA»", "{FAIL;}"),
        ("«if (!p) return; MMA» *p += 1;", "{FAIL;*p+=1;}"),
        (
            "«MMA | (void)p; static_cast<void>(p); unused(p); return;»",
            "{FAIL;(void)",
        ),
        (
            "«MMA | if (*p) printf(\"too old\");»",
            "{if(true)FAIL;elseif",
        ),
        ("int n = __CUDA_ARCH__ / 100; «MMA»", "FAIL;"),
        ("«int n = __ldg(p); | int n = *p;» «MMA»", "{FAIL;"),
        (
            "«*p = 2; | *p = 1;» __syncthreads(); «mma_and_wait(p);»",
            "FAIL;}",
        ),
        (
            "«asm(\"cp.async.bulk.mbarrier::complete_tx %0;\" :: \"l\"(p));»",
            "{FAIL;}",
        ),
        ("if (*p) { «*p = 3;» } else { «MMA» }", "{FAIL;}else{FAIL;}"),
        (
            "if (*p) { *p = 1; } «else if (p[1]) { MMA }»",
            "elseif(p[1])FAIL;}",
        ),
        (
            "switch (*p) { «case 1: MMA break;» case 2: *p = 2; }",
            "case1:FAIL;case2:",
        ),
        ("«MMA | *p = 0;»", "{FAIL;*p=0;"),
        ("«MMA | return make_float2(0.0f, T{});»", "{FAIL;return"),
        (
            "« | if constexpr (B) { return; }» *p = 1; «MMA | *p = 2;»",
            "ifconstexpr(B)FAIL;elseif",
        ),
        (
            "if (__CUDA_ARCH__ < 800) return; *p = 1; «MMA | *p = 2;»",
            "if(750<800)FAIL;elseif",
        ),
        (
            "if constexpr (__CUDA_ARCH__ >= 800) { «MMA» }",
            "{if(true)FAIL;elseif",
        ),
        (
            "if (__CUDA_ARCH__ < 800) { return; } else { «MMA» }",
            "{FAIL;return;",
        ),
        ("each([&](int i) -> void { «MMA» });", "void{FAIL;}"),
        ("« | return;» *p = 1; «MMA | *p = 2;»", "{FAIL;return;"),
    ] {
        let code = lowered(&format!("{helpers} __global__ void k(int *p) {{ {body} }}"));
        assert!(code.contains(expected), "{body}: {code}");
    }
    for source in [
        "«__global__ void k(int *p) { MMA } | __global__ void k(int *) {}»",
        "«#define STEP MMA | #define STEP» __global__ void k(int *p) { STEP; *p += 1; }",
        "__device__ int f(int *p) { «MMA return *p;» return 0; } __global__ void k(int *p) { f(p); }",
        "struct S { __device__ S(int *p) : n{1} { «MMA» } int n; }; __global__ void k(S) {}",
        "__global__ void k(int *p) { «MMA | *p = 1;» } __global__ void other(int *p) { «*p = 2;» }",
    ] {
        assert_eq!(lowered(source).matches("FAIL").count(), 1, "{source}");
    }
}

#[test]
fn a_portable_branch_or_a_dropped_hint_does_not_fail() {
    let helper = r#"template <int N> __device__ void wait() { «asm("cp.async.wait_group %0;" :: "n"(N));» }"#;
    for body in [
        "«MMA | *p = 1;»",
        "«int n; MMA | int n = *p;» *p = n;",
        "«int n = *p; Tile<2> tile; __shared__ int s[8];» __syncthreads(); «MMA | *p = 1;»",
        "«MMA | *p = 1;» __syncthreads(); «*p *= 4;»",
        "if (__CUDA_ARCH__ >= 800) { «MMA» } else { *p = 1; }",
        "if (*p >= __CUDA_ARCH__ / 10) return; «MMA | *p = 1;»",
        "«if (*p > 8) return; | if (*p > 4) return;» p[1] = 1; «MMA | *p = 1;»",
        "«MMA | *p = 0; *p += p[1];»",
        "«MMA | *p = next();»",
        "«MMA | *p = 0xff;»",
        "«if (*p) { MMA return; }» *p = 1;",
        "for (;;) { «if (*p) { MMA continue; }» *p = 1; }",
        "«if (*p) { MMA } else» { *p = 1; }",
        "if (*p) { *p = 2; } «else if (p) { MMA }» else { *p = 1; }",
        r#"«asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(N));» *p = 1;"#,
        "«if (*p) cudaGridDependencySynchronize(); else wait<0>();» *p = 2; «MMA | *p = 1;»",
        "struct S { int a; «int b;» }; *p = 2; «MMA | *p = 1;»",
    ] {
        let code = lowered(&format!("{helper} __global__ void k(int *p) {{ {body} }}"));
        assert!(!code.contains("FAIL"), "{body}: {code}");
    }
}
