// Our <math.h> and <cmath>. Kernels have the float and double functions with no include, from NVRTC
// or core/maths.h. This header adds the constants, the names in `std`, and the overloads that
// convert integer or mixed arguments to double, as in `sqrt(2)` or `pow(2.0f, 0.5)`.
//
// On the CPU it is included after the system's <cmath>, and adds only what that header lacks.
#pragma once

#ifndef GPU_RT_CPU
#include <gpu_rt/std/stddef.h>

#ifndef INFINITY
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#endif
#define HUGE_VALF INFINITY
#define HUGE_VAL double(INFINITY)
#define MAXFLOAT 3.4028234663852886e38f
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
#endif

// An extra template parameter that removes the overload unless the condition holds.
#define GPU_RT_ENABLE_IF(...) typename gpu_rt_if<(__VA_ARGS__), int>::type = 0
#define GPU_RT_ENABLE_IF_INTEGER(T) GPU_RT_ENABLE_IF(!__is_class(T) && sizeof(T() % 1) > 0)
// Defines `name(integer)`, which calls `name(double)`.
#define GPU_RT_INT_OVERLOAD(name) template <class _T, GPU_RT_ENABLE_IF_INTEGER(_T)> __device__ inline auto name(_T x) -> decltype(name(0.0)) { return name(double(x)); }
// Defines `name(a, b)` for two numbers whose types meet the condition. It calls
// `name(double, double)`.
#define GPU_RT_MIXED_OVERLOAD(name, ...) \
    template <class _A, class _B, GPU_RT_ENABLE_IF(!__is_class(_A) && !__is_class(_B) && sizeof(_A() * _B()) > 0 && (__VA_ARGS__))> \
    __device__ inline double name(_A a, _B b) { return name(double(a), double(b)); }
// Both branches define these macros. Each makes a function callable with and without `std::`.
// - GPU_RT_USING does only that. The other four also provide the overloads for integers.
// - GPU_RT_UNARY is for a function of one number, and GPU_RT_BINARY for a function of two.
// - GPU_RT_PREDICATE is for a test such as `isnan`, which has no form with the suffix `f`.
// - GPU_RT_WITH_EXPONENT is for a function such as `ldexp`, whose second parameter is an exponent.
#ifdef GPU_RT_CPU
// The system's <cmath> has the overloads for integers, but only in `std`, and not for enums.
#define GPU_RT_USING(name) using std::name;
#define GPU_RT_UNARY GPU_RT_USING
#define GPU_RT_PREDICATE GPU_RT_USING
#define GPU_RT_WITH_EXPONENT(name, Power) GPU_RT_USING(name)
#define GPU_RT_BINARY(name) GPU_RT_MIXED_OVERLOAD(name, __is_enum(_A) || __is_enum(_B)) namespace std { using ::name; } GPU_RT_USING(name)
// With a mix of floats and integers, `fma` and `remquo` return a float on CUDA, but a double in the
// system's <cmath>. These overloads match CUDA. `gpu_rt_float_result` is `float` if every type is
// an integer or a float, and otherwise removes the overload.
template <class... _T> using gpu_rt_float_result = typename gpu_rt_if<((!__is_class(_T) && sizeof(_T() * 1.f) == 4) && ...), float>::type;
template <class _Y, class _Z> inline gpu_rt_float_result<_Y, _Z> fma(float x, _Y y, _Z z) { return fmaf(x, y, z); }
template <class _X, class _Z, class = decltype(_X() % 1)> inline gpu_rt_float_result<_X, _Z> fma(_X x, float y, _Z z) { return fmaf(x, y, z); }
template <class _X, class _Y, class = decltype(_X() % _Y())> inline gpu_rt_float_result<_X, _Y> fma(_X x, _Y y, float z) { return fmaf(x, y, z); }
template <class _Y, class = decltype(_Y() % 1)> inline gpu_rt_float_result<_Y> remquo(float x, _Y y, int *z) { return remquof(x, y, z); }
template <class _X, class = decltype(_X() % 1)> inline gpu_rt_float_result<_X> remquo(_X x, float y, int *z) { return remquof(x, y, z); }
namespace std { using ::fma; using ::remquo; }
#else
#define GPU_RT_USING(name) namespace std { using ::name; using ::name##f; }
#define GPU_RT_UNARY(name) GPU_RT_INT_OVERLOAD(name) GPU_RT_USING(name)
#define GPU_RT_PREDICATE(name) GPU_RT_INT_OVERLOAD(name) namespace std { using ::name; }
#define GPU_RT_WITH_EXPONENT(name, Power) \
    template <class _T, GPU_RT_ENABLE_IF_INTEGER(_T)> __device__ inline double name(_T x, Power power) { return name(double(x), power); } GPU_RT_USING(name)
#define GPU_RT_BINARY(name) GPU_RT_MIXED_OVERLOAD(name, true) GPU_RT_USING(name)
// `fma` and `remquo` convert their arguments to double, except that a mix of floats and integers
// uses the float function. `gpu_rt_double_result` removes these overloads in that case.
template <class... _T> using gpu_rt_double_result = typename gpu_rt_if<(!__is_class(_T) && ...) && !gpu_rt_same<decltype((_T() * ...)), float>::value, double>::type;
template <class _X, class _Y, class _Z> __device__ inline gpu_rt_double_result<_X, _Y, _Z> fma(_X x, _Y y, _Z z) { return fma(double(x), double(y), double(z)); }
template <class _X, class _Y> __device__ inline gpu_rt_double_result<_X, _Y> remquo(_X x, _Y y, int *z) { return remquo(double(x), double(y), z); }
#endif
GPU_RT_UNARY(acos) GPU_RT_UNARY(acosh) GPU_RT_UNARY(asin) GPU_RT_UNARY(asinh) GPU_RT_UNARY(atan) GPU_RT_UNARY(atanh)
GPU_RT_UNARY(cbrt) GPU_RT_UNARY(ceil) GPU_RT_UNARY(cos) GPU_RT_UNARY(cosh) GPU_RT_UNARY(erf) GPU_RT_UNARY(erfc) GPU_RT_UNARY(exp)
GPU_RT_UNARY(exp2) GPU_RT_UNARY(expm1) GPU_RT_UNARY(fabs) GPU_RT_UNARY(floor) GPU_RT_UNARY(lgamma) GPU_RT_UNARY(log)
GPU_RT_UNARY(log10) GPU_RT_UNARY(log1p) GPU_RT_UNARY(log2) GPU_RT_UNARY(logb) GPU_RT_UNARY(nearbyint) GPU_RT_UNARY(rint)
GPU_RT_UNARY(round) GPU_RT_UNARY(sin) GPU_RT_UNARY(sinh) GPU_RT_UNARY(sqrt) GPU_RT_UNARY(tan) GPU_RT_UNARY(tanh)
GPU_RT_UNARY(tgamma) GPU_RT_UNARY(trunc)
GPU_RT_BINARY(atan2) GPU_RT_BINARY(copysign) GPU_RT_BINARY(fdim) GPU_RT_BINARY(fmax) GPU_RT_BINARY(fmin) GPU_RT_BINARY(fmod)
GPU_RT_BINARY(hypot) GPU_RT_BINARY(nextafter) GPU_RT_BINARY(pow) GPU_RT_BINARY(remainder)
GPU_RT_UNARY(ilogb) GPU_RT_UNARY(llrint) GPU_RT_UNARY(llround) GPU_RT_UNARY(lrint) GPU_RT_UNARY(lround)
GPU_RT_PREDICATE(isfinite) GPU_RT_PREDICATE(isinf) GPU_RT_PREDICATE(isnan) GPU_RT_PREDICATE(signbit)
GPU_RT_WITH_EXPONENT(frexp, int *) GPU_RT_WITH_EXPONENT(ldexp, int) GPU_RT_WITH_EXPONENT(scalbln, long) GPU_RT_WITH_EXPONENT(scalbn, int)
GPU_RT_USING(fma) GPU_RT_USING(modf) GPU_RT_USING(nan) GPU_RT_USING(remquo)
// These functions are CUDA's extensions, so they are not added to `std`.
GPU_RT_INT_OVERLOAD(cospi) GPU_RT_INT_OVERLOAD(cyl_bessel_i0) GPU_RT_INT_OVERLOAD(cyl_bessel_i1) GPU_RT_INT_OVERLOAD(erfcinv)
GPU_RT_INT_OVERLOAD(erfcx) GPU_RT_INT_OVERLOAD(erfinv) GPU_RT_INT_OVERLOAD(exp10) GPU_RT_INT_OVERLOAD(j0) GPU_RT_INT_OVERLOAD(j1)
GPU_RT_INT_OVERLOAD(normcdf) GPU_RT_INT_OVERLOAD(normcdfinv) GPU_RT_INT_OVERLOAD(rcbrt) GPU_RT_INT_OVERLOAD(rsqrt)
GPU_RT_INT_OVERLOAD(sinpi) GPU_RT_INT_OVERLOAD(y0) GPU_RT_INT_OVERLOAD(y1)
#undef GPU_RT_BINARY
#undef GPU_RT_WITH_EXPONENT
#undef GPU_RT_PREDICATE
#undef GPU_RT_UNARY
#undef GPU_RT_USING
#undef GPU_RT_MIXED_OVERLOAD
#undef GPU_RT_INT_OVERLOAD
#undef GPU_RT_ENABLE_IF_INTEGER
#undef GPU_RT_ENABLE_IF

namespace std { using ::abs; }
