// The overloads that convert integer or mixed arguments to double, as in `sqrt(2)` or
// `pow(2.0f, 0.5)`. Without them such a call is ambiguous.
#pragma once

template <class _T> constexpr bool gpu_rt_is_class = __is_class(_T);

// Applies a macro to each of C's functions of one or two numbers.
#define GPU_RT_STANDARD_MATHS(UNARY, PREDICATE, BINARY) \
    UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) \
    UNARY(cbrt) UNARY(ceil) UNARY(cos) UNARY(cosh) UNARY(erf) UNARY(erfc) UNARY(exp) \
    UNARY(exp2) UNARY(expm1) UNARY(fabs) UNARY(floor) UNARY(lgamma) UNARY(log) \
    UNARY(log10) UNARY(log1p) UNARY(log2) UNARY(logb) UNARY(nearbyint) UNARY(rint) \
    UNARY(round) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh) \
    UNARY(tgamma) UNARY(trunc) \
    UNARY(ilogb) UNARY(llrint) UNARY(llround) UNARY(lrint) UNARY(lround) \
    PREDICATE(isfinite) PREDICATE(isinf) PREDICATE(isnan) PREDICATE(signbit) \
    BINARY(atan2) BINARY(copysign) BINARY(fdim) BINARY(fmax) BINARY(fmin) BINARY(fmod) \
    BINARY(hypot) BINARY(nextafter) BINARY(pow) BINARY(remainder)

// On the CPU, the system's <cmath> has them too.
#if !defined(GPU_RT_CPU) || !defined(GPU_RT_HAS_CMATH)
// An extra template parameter that removes the overload unless the condition holds.
#define GPU_RT_ENABLE_IF(...) typename gpu_rt_if<(__VA_ARGS__), int>::type = 0
#define GPU_RT_FOR_INTEGERS template <class _T, GPU_RT_ENABLE_IF(!gpu_rt_is_class<_T> && sizeof(_T() % 1) > 0)> __device__ inline
#define GPU_RT_UNARY(name) GPU_RT_FOR_INTEGERS auto name(_T x) -> decltype(name(0.0)) { return name(double(x)); }
#define GPU_RT_WITH_EXPONENT(name, Power) GPU_RT_FOR_INTEGERS double name(_T x, Power power) { return name(double(x), power); }
// A mix of floats and integers is not ambiguous, and calls the float function.
template <class... _T> using gpu_rt_double_result = typename gpu_rt_if<(!gpu_rt_is_class<_T> && ...) && !gpu_rt_same<decltype((_T() * ...)), float>::value, double>::type;
#define GPU_RT_BINARY(name) template <class _A, class _B> __device__ inline gpu_rt_double_result<_A, _B> name(_A a, _B b) { return name(double(a), double(b)); }

GPU_RT_STANDARD_MATHS(GPU_RT_UNARY, GPU_RT_UNARY, GPU_RT_BINARY)
GPU_RT_WITH_EXPONENT(frexp, int *) GPU_RT_WITH_EXPONENT(ldexp, int) GPU_RT_WITH_EXPONENT(scalbln, long) GPU_RT_WITH_EXPONENT(scalbn, int)
template <class _X, class _Y, class _Z> __device__ inline gpu_rt_double_result<_X, _Y, _Z> fma(_X x, _Y y, _Z z) { return fma(double(x), double(y), double(z)); }
template <class _X, class _Y> __device__ inline gpu_rt_double_result<_X, _Y> remquo(_X x, _Y y, int *z) { return remquo(double(x), double(y), z); }
#undef GPU_RT_BINARY
#undef GPU_RT_WITH_EXPONENT
#undef GPU_RT_UNARY
#undef GPU_RT_FOR_INTEGERS
#undef GPU_RT_ENABLE_IF
#endif

// These functions are CUDA's extensions.
#define GPU_RT_UNARY(name) template <class _T, typename gpu_rt_if<!gpu_rt_is_class<_T> && (sizeof(_T() % 1) > 0), int>::type = 0> __device__ inline double name(_T x) { return name(double(x)); }
GPU_RT_UNARY(cospi) GPU_RT_UNARY(cyl_bessel_i0) GPU_RT_UNARY(cyl_bessel_i1) GPU_RT_UNARY(erfcinv) GPU_RT_UNARY(erfcx) GPU_RT_UNARY(erfinv)
GPU_RT_UNARY(exp10) GPU_RT_UNARY(j0) GPU_RT_UNARY(j1) GPU_RT_UNARY(normcdf) GPU_RT_UNARY(normcdfinv) GPU_RT_UNARY(rcbrt)
GPU_RT_UNARY(rsqrt) GPU_RT_UNARY(sinpi) GPU_RT_UNARY(y0) GPU_RT_UNARY(y1)
#undef GPU_RT_UNARY
