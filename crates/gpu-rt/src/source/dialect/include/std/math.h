// math.h. The functions are built in.
#pragma once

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

#define GPU_RT_OTHER(name) namespace std { using ::name; using ::name##f; }
#ifdef GPU_RT_CUDA
// NVRTC lacks the forms that take integers, or mixed types, as doubles.
#define GPU_RT_UNARY(name) \
    template <class _T, class = typename gpu_rt_if<!__is_class(_T), decltype(_T() % 1)>::type> \
    __device__ inline double name(_T x) { return name(double(x)); } \
    GPU_RT_OTHER(name)
#define GPU_RT_BINARY(name) \
    template <class _A, class _B, class = typename gpu_rt_if<!__is_class(_A) && !__is_class(_B), decltype(_A() * _B())>::type> \
    __device__ inline double name(_A a, _B b) { return name(double(a), double(b)); } \
    GPU_RT_OTHER(name)
#else
#define GPU_RT_UNARY GPU_RT_OTHER
#define GPU_RT_BINARY GPU_RT_OTHER
#endif
GPU_RT_UNARY(acos) GPU_RT_UNARY(acosh) GPU_RT_UNARY(asin) GPU_RT_UNARY(asinh) GPU_RT_UNARY(atan) GPU_RT_UNARY(atanh)
GPU_RT_UNARY(cbrt) GPU_RT_UNARY(ceil) GPU_RT_UNARY(cos) GPU_RT_UNARY(cosh) GPU_RT_UNARY(erf) GPU_RT_UNARY(erfc) GPU_RT_UNARY(exp)
GPU_RT_UNARY(exp2) GPU_RT_UNARY(expm1) GPU_RT_UNARY(fabs) GPU_RT_UNARY(floor) GPU_RT_UNARY(lgamma) GPU_RT_UNARY(log)
GPU_RT_UNARY(log10) GPU_RT_UNARY(log1p) GPU_RT_UNARY(log2) GPU_RT_UNARY(logb) GPU_RT_UNARY(nearbyint) GPU_RT_UNARY(rint)
GPU_RT_UNARY(round) GPU_RT_UNARY(sin) GPU_RT_UNARY(sinh) GPU_RT_UNARY(sqrt) GPU_RT_UNARY(tan) GPU_RT_UNARY(tanh)
GPU_RT_UNARY(tgamma) GPU_RT_UNARY(trunc)
GPU_RT_BINARY(atan2) GPU_RT_BINARY(copysign) GPU_RT_BINARY(fdim) GPU_RT_BINARY(fmax) GPU_RT_BINARY(fmin) GPU_RT_BINARY(fmod)
GPU_RT_BINARY(hypot) GPU_RT_BINARY(nextafter) GPU_RT_BINARY(pow) GPU_RT_BINARY(remainder)
GPU_RT_OTHER(fma) GPU_RT_OTHER(frexp) GPU_RT_OTHER(ilogb) GPU_RT_OTHER(ldexp) GPU_RT_OTHER(llrint) GPU_RT_OTHER(llround)
GPU_RT_OTHER(lrint) GPU_RT_OTHER(lround) GPU_RT_OTHER(modf) GPU_RT_OTHER(nan) GPU_RT_OTHER(remquo) GPU_RT_OTHER(scalbln)
GPU_RT_OTHER(scalbn)
#undef GPU_RT_BINARY
#undef GPU_RT_UNARY
#undef GPU_RT_OTHER

namespace std { using ::abs; using ::isfinite; using ::isinf; using ::isnan; using ::signbit; }
