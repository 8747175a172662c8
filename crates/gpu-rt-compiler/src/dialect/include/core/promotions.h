// The overloads that convert integer or mixed arguments to double, as in `sqrt(2)` or
// `pow(2.0f, 0.5)`. Without them such a call is ambiguous.
#pragma once

template <class _T> constexpr bool gpu_rt_is_class = __is_class(_T);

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

GPU_RT_UNARY(acos) GPU_RT_UNARY(acosh) GPU_RT_UNARY(asin) GPU_RT_UNARY(asinh) GPU_RT_UNARY(atan) GPU_RT_UNARY(atanh)
GPU_RT_UNARY(cbrt) GPU_RT_UNARY(ceil) GPU_RT_UNARY(cos) GPU_RT_UNARY(cosh) GPU_RT_UNARY(erf) GPU_RT_UNARY(erfc) GPU_RT_UNARY(exp)
GPU_RT_UNARY(exp2) GPU_RT_UNARY(expm1) GPU_RT_UNARY(fabs) GPU_RT_UNARY(floor) GPU_RT_UNARY(lgamma) GPU_RT_UNARY(log)
GPU_RT_UNARY(log10) GPU_RT_UNARY(log1p) GPU_RT_UNARY(log2) GPU_RT_UNARY(logb) GPU_RT_UNARY(nearbyint) GPU_RT_UNARY(rint)
GPU_RT_UNARY(round) GPU_RT_UNARY(sin) GPU_RT_UNARY(sinh) GPU_RT_UNARY(sqrt) GPU_RT_UNARY(tan) GPU_RT_UNARY(tanh)
GPU_RT_UNARY(tgamma) GPU_RT_UNARY(trunc)
GPU_RT_UNARY(ilogb) GPU_RT_UNARY(llrint) GPU_RT_UNARY(llround) GPU_RT_UNARY(lrint) GPU_RT_UNARY(lround)
GPU_RT_UNARY(isfinite) GPU_RT_UNARY(isinf) GPU_RT_UNARY(isnan) GPU_RT_UNARY(signbit)
GPU_RT_BINARY(atan2) GPU_RT_BINARY(copysign) GPU_RT_BINARY(fdim) GPU_RT_BINARY(fmax) GPU_RT_BINARY(fmin) GPU_RT_BINARY(fmod)
GPU_RT_BINARY(hypot) GPU_RT_BINARY(nextafter) GPU_RT_BINARY(pow) GPU_RT_BINARY(remainder)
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
