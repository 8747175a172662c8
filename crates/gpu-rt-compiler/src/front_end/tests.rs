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
