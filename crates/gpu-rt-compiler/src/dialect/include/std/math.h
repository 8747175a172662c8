// math.h. The functions are built in, and this adds the forms that take integers, or mixed types, as doubles.
// On the CPU it follows the system's <cmath>.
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

#define GPU_RT_IF(...) typename gpu_rt_if<(__VA_ARGS__), int>::type = 0
#define GPU_RT_IF_INTEGER(T) GPU_RT_IF(!__is_class(T) && sizeof(T() % 1) > 0)
#define GPU_RT_OF_INTEGER(name) template <class _T, GPU_RT_IF_INTEGER(_T)> __device__ inline auto name(_T x) -> decltype(name(0.0)) { return name(double(x)); }
#define GPU_RT_OF_MIXED(name, ...) \
    template <class _A, class _B, GPU_RT_IF(!__is_class(_A) && !__is_class(_B) && sizeof(_A() * _B()) > 0 && (__VA_ARGS__))> \
    __device__ inline double name(_A a, _B b) { return name(double(a), double(b)); }
#ifdef GPU_RT_CPU
// The system has them, but only in `std`, and not for enums.
#define GPU_RT_OTHER(name) using std::name;
#define GPU_RT_UNARY GPU_RT_OTHER
#define GPU_RT_TEST GPU_RT_OTHER
#define GPU_RT_SCALING(name, Power) GPU_RT_OTHER(name)
#define GPU_RT_BINARY(name) GPU_RT_OF_MIXED(name, __is_enum(_A) || __is_enum(_B)) namespace std { using ::name; } GPU_RT_OTHER(name)
// On CUDA these stay floats among integers, where the system would make them doubles.
template <class... _T> using gpu_rt_among_integers = typename gpu_rt_if<((!__is_class(_T) && sizeof(_T() * 1.f) == 4) && ...), float>::type;
template <class _Y, class _Z> inline gpu_rt_among_integers<_Y, _Z> fma(float x, _Y y, _Z z) { return fmaf(x, y, z); }
template <class _X, class _Z, class = decltype(_X() % 1)> inline gpu_rt_among_integers<_X, _Z> fma(_X x, float y, _Z z) { return fmaf(x, y, z); }
template <class _X, class _Y, class = decltype(_X() % _Y())> inline gpu_rt_among_integers<_X, _Y> fma(_X x, _Y y, float z) { return fmaf(x, y, z); }
template <class _Y, class = decltype(_Y() % 1)> inline gpu_rt_among_integers<_Y> remquo(float x, _Y y, int *z) { return remquof(x, y, z); }
template <class _X, class = decltype(_X() % 1)> inline gpu_rt_among_integers<_X> remquo(_X x, float y, int *z) { return remquof(x, y, z); }
namespace std { using ::fma; using ::remquo; }
#else
#define GPU_RT_OTHER(name) namespace std { using ::name; using ::name##f; }
#define GPU_RT_UNARY(name) GPU_RT_OF_INTEGER(name) GPU_RT_OTHER(name)
#define GPU_RT_TEST(name) GPU_RT_OF_INTEGER(name) namespace std { using ::name; }
#define GPU_RT_SCALING(name, Power) \
    template <class _T, GPU_RT_IF_INTEGER(_T)> __device__ inline double name(_T x, Power power) { return name(double(x), power); } GPU_RT_OTHER(name)
#define GPU_RT_BINARY(name) GPU_RT_OF_MIXED(name, true) GPU_RT_OTHER(name)
// Floats among integers stay floats in these two.
template <class... _T> using gpu_rt_promoted = typename gpu_rt_if<(!__is_class(_T) && ...) && !gpu_rt_same<decltype((_T() * ...)), float>::value, double>::type;
template <class _X, class _Y, class _Z> __device__ inline gpu_rt_promoted<_X, _Y, _Z> fma(_X x, _Y y, _Z z) { return fma(double(x), double(y), double(z)); }
template <class _X, class _Y> __device__ inline gpu_rt_promoted<_X, _Y> remquo(_X x, _Y y, int *z) { return remquo(double(x), double(y), z); }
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
GPU_RT_TEST(isfinite) GPU_RT_TEST(isinf) GPU_RT_TEST(isnan) GPU_RT_TEST(signbit)
GPU_RT_SCALING(frexp, int *) GPU_RT_SCALING(ldexp, int) GPU_RT_SCALING(scalbln, long) GPU_RT_SCALING(scalbn, int)
GPU_RT_OTHER(fma) GPU_RT_OTHER(modf) GPU_RT_OTHER(nan) GPU_RT_OTHER(remquo)
// CUDA's own, which `std` lacks.
GPU_RT_OF_INTEGER(cospi) GPU_RT_OF_INTEGER(cyl_bessel_i0) GPU_RT_OF_INTEGER(cyl_bessel_i1) GPU_RT_OF_INTEGER(erfcinv)
GPU_RT_OF_INTEGER(erfcx) GPU_RT_OF_INTEGER(erfinv) GPU_RT_OF_INTEGER(exp10) GPU_RT_OF_INTEGER(j0) GPU_RT_OF_INTEGER(j1)
GPU_RT_OF_INTEGER(normcdf) GPU_RT_OF_INTEGER(normcdfinv) GPU_RT_OF_INTEGER(rcbrt) GPU_RT_OF_INTEGER(rsqrt)
GPU_RT_OF_INTEGER(sinpi) GPU_RT_OF_INTEGER(y0) GPU_RT_OF_INTEGER(y1)
#undef GPU_RT_BINARY
#undef GPU_RT_SCALING
#undef GPU_RT_TEST
#undef GPU_RT_UNARY
#undef GPU_RT_OTHER
#undef GPU_RT_OF_MIXED
#undef GPU_RT_OF_INTEGER
#undef GPU_RT_IF_INTEGER
#undef GPU_RT_IF

namespace std { using ::abs; }
