// The functions of <math.h>, and CUDA's additional ones, for HIP and the CPU. Functions whose
// definitions differ between those backends are in amd/maths.h and cpu/maths.h.

// Most functions have three forms, such as `sin(double)`, `sinf(float)` and `sin(float)`. The
// overloads match NVRTC's, so that a call has the same type on every backend. A call that they
// leave ambiguous, such as `pow(float, double)`, needs promotions.h.
//
// These macros define the forms:
// - GPU_RT_C_FORM: one function with a C name.
// - GPU_RT_FORMS: all three forms, from an expression for doubles and an expression for floats.
// - GPU_RT_DERIVED: all three forms, from one expression.
// - GPU_RT_FROM_LIBRARY: all three forms, from the C library, or AMD's maths library (OCML).
// - GPU_RT_REPLACED: all three forms, from an expression that replaces the library's function.
#ifdef GPU_RT_HIP
// As in CUDA, the C names are not templates. The overload for floats is a template, so a user's own
// overload is preferred to it.
#define GPU_RT_C_FORM(name, parameters, value) extern "C" { GPU_RT_STATIC_FN auto name parameters -> decltype(value) { return value; } }
#define GPU_RT_REPLACED(Double, Float, name, parameters, arguments, ...) GPU_RT_FORMS(name, parameters, arguments, Double(__VA_ARGS__), Float(__VA_ARGS__))
#define GPU_RT_OCML(function, parameters) \
    extern "C" __device__ double __ocml_##function##_f64 parameters(double); \
    extern "C" __device__ float __ocml_##function##_f32 parameters(float);
#define GPU_RT_FROM_OCML(name, function, parameters, arguments) \
    GPU_RT_OCML(function, parameters) GPU_RT_FORMS(name, parameters, arguments, __ocml_##function##_f64 arguments, __ocml_##function##_f32 arguments)
#define GPU_RT_FROM_LIBRARY(name, ...) GPU_RT_FROM_OCML(name, name, __VA_ARGS__)
#else
// These are templates, so the C library's functions are preferred once its header is included.
// Functions from GPU_RT_REPLACED are not templates, and are always used.
#define GPU_RT_C_FORM(name, parameters, value) GPU_RT_FN auto name parameters { return value; }
// These get their own symbols. Otherwise clang would treat them as the C library's functions, and
// substitute its built-in versions.
#define GPU_RT_REPLACED(Double, Float, name, parameters, arguments, ...) \
    extern "C" inline Double name parameters(double) noexcept __asm__("gpu_rt_own_" #name); \
    extern "C" inline Float name##f parameters(float) noexcept __asm__("gpu_rt_own_" #name "f"); \
    extern "C" inline Double name parameters(double) noexcept { return __VA_ARGS__; } \
    extern "C" inline Float name##f parameters(float) noexcept { return __VA_ARGS__; } \
    GPU_RT_FN Float name parameters(float) { return name##f arguments; }
#define GPU_RT_FROM_LIBRARY(name, parameters, arguments) \
    GPU_RT_FORMS(name, parameters, arguments, __builtin_##name arguments, __builtin_##name##f arguments)
#endif
// Defines only `name(double)` and `namef(float)`, for the few functions with no float overload.
#define GPU_RT_C_FORMS(name, parameters, of_doubles, of_floats) \
    GPU_RT_C_FORM(name, parameters(double), of_doubles) GPU_RT_C_FORM(name##f, parameters(float), of_floats)
#define GPU_RT_FORMS(name, parameters, arguments, of_doubles, of_floats) \
    GPU_RT_C_FORMS(name, parameters, of_doubles, of_floats) GPU_RT_FN auto name parameters(float) { return name##f arguments; }
#define GPU_RT_PREDICATE(name) GPU_RT_C_FORM(name, (double x), bool(__builtin_##name(x))) GPU_RT_FN bool name(float x) { return __builtin_##name(x); }
#define GPU_RT_DERIVED(name, parameters, arguments, ...) GPU_RT_FORMS(name, parameters, arguments, double(__VA_ARGS__), float(__VA_ARGS__))
// Parameter lists, to pass as `parameters` to the macros above.
#define GPU_RT_ONE(T) (T x)
#define GPU_RT_TWO(T) (T x, T y)
#define GPU_RT_THREE(T) (T x, T y, T z)
#define GPU_RT_FOUR(T) (T x, T y, T z, T w)
#define GPU_RT_SCALE(T) (T x, int y)
#define GPU_RT_LONG_SCALE(T) (T x, long y)
#define GPU_RT_POWER(T) (T x, int *y)
#define GPU_RT_WHOLE(T) (T x, T *y)
#define GPU_RT_QUOTIENT(T) (T x, T y, int *z)
#define GPU_RT_ORDER(T) (int x, T y)
#define GPU_RT_LIST(T) (int x, const T *y)

#define GPU_RT_UNARY(name) GPU_RT_FROM_LIBRARY(name, GPU_RT_ONE, (x))
#define GPU_RT_BINARY(name) GPU_RT_FROM_LIBRARY(name, GPU_RT_TWO, (x, y))
GPU_RT_UNARY(acos) GPU_RT_UNARY(acosh) GPU_RT_UNARY(asin) GPU_RT_UNARY(asinh) GPU_RT_UNARY(atan) GPU_RT_UNARY(atanh)
GPU_RT_UNARY(cbrt) GPU_RT_UNARY(ceil) GPU_RT_UNARY(cos) GPU_RT_UNARY(cosh) GPU_RT_UNARY(erf) GPU_RT_UNARY(erfc)
GPU_RT_UNARY(exp) GPU_RT_UNARY(exp2) GPU_RT_UNARY(expm1) GPU_RT_UNARY(fabs) GPU_RT_UNARY(floor) GPU_RT_UNARY(lgamma)
GPU_RT_UNARY(log) GPU_RT_UNARY(log10) GPU_RT_UNARY(log1p) GPU_RT_UNARY(log2) GPU_RT_UNARY(logb) GPU_RT_UNARY(nearbyint)
GPU_RT_UNARY(rint) GPU_RT_UNARY(round) GPU_RT_UNARY(sin) GPU_RT_UNARY(sinh) GPU_RT_UNARY(sqrt) GPU_RT_UNARY(tan)
GPU_RT_UNARY(tanh) GPU_RT_UNARY(trunc)
GPU_RT_BINARY(atan2) GPU_RT_BINARY(copysign) GPU_RT_BINARY(fdim) GPU_RT_BINARY(fmod) GPU_RT_BINARY(hypot)
GPU_RT_BINARY(nextafter) GPU_RT_BINARY(pow) GPU_RT_BINARY(remainder)
GPU_RT_FROM_LIBRARY(fma, GPU_RT_THREE, (x, y, z))
GPU_RT_FROM_LIBRARY(ldexp, GPU_RT_SCALE, (x, y))
GPU_RT_FROM_LIBRARY(scalbn, GPU_RT_SCALE, (x, y))
GPU_RT_FN double copysign(float x, double y) { return copysign(double(x), y); }
GPU_RT_FN double copysign(double x, float y) { return copysign(x, double(y)); }
GPU_RT_FN double pow(double x, int y) { return pow(x, double(y)); }
GPU_RT_C_FORMS(fdivide, GPU_RT_TWO, x / y, x / y)
GPU_RT_FN float __fdividef(float x, float y) { return x / y; }

// formats.h uses the rounding functions above.
#include <gpu_rt/core/formats.h>

// The libraries' versions of these differ from CUDA's on zeros, NaNs and numbers out of range.
#define GPU_RT_TO_INTEGER(T, name, whole) GPU_RT_REPLACED(T, T, name, GPU_RT_ONE, (x), gpu_rt_to_integer<T>(whole(x), cudaRoundZero))
GPU_RT_TO_INTEGER(long, lrint, rint)
GPU_RT_TO_INTEGER(long, lround, round)
typedef long long gpu_rt_i64;
GPU_RT_TO_INTEGER(gpu_rt_i64, llrint, rint)
GPU_RT_TO_INTEGER(gpu_rt_i64, llround, round)
GPU_RT_REPLACED(double, float, fmin, GPU_RT_TWO, (x, y), gpu_rt_min(x, y))
GPU_RT_REPLACED(double, float, fmax, GPU_RT_TWO, (x, y), gpu_rt_max(x, y))

GPU_RT_FN int abs(int x) { return x < 0 ? 0u - x : x; }
GPU_RT_FN long abs(long x) { return x < 0 ? 0ul - x : x; }
GPU_RT_FN long long abs(long long x) { return x < 0 ? 0ull - x : x; }
GPU_RT_FN long labs(long x) { return abs(x); }
GPU_RT_FN long long llabs(long long x) { return abs(x); }
GPU_RT_FN float abs(float x) { return __builtin_fabsf(x); }
GPU_RT_FN double abs(double x) { return __builtin_fabs(x); }

GPU_RT_FN double nan(const char *) { return __builtin_nan(""); }
GPU_RT_FN float nanf(const char *) { return __builtin_nanf(""); }

GPU_RT_PREDICATE(isfinite) GPU_RT_PREDICATE(isinf) GPU_RT_PREDICATE(isnan) GPU_RT_PREDICATE(signbit)

#ifdef GPU_RT_HIP
#include <gpu_rt/amd/maths.h>
#else
#include <gpu_rt/cpu/maths.h>
#endif

#define GPU_RT_SINE_AND_COSINE(name, T, sine_of, cosine_of) GPU_RT_FN void name(T x, T *sine, T *cosine) { *sine = sine_of(x), *cosine = cosine_of(x); }
#define GPU_RT_SINCOS_FORMS(suffix) \
    GPU_RT_SINE_AND_COSINE(sincos##suffix, double, sin##suffix, cos##suffix) \
    GPU_RT_SINE_AND_COSINE(sincos##suffix, float, sin##suffix, cos##suffix) \
    GPU_RT_SINE_AND_COSINE(sincos##suffix##f, float, sin##suffix, cos##suffix)
GPU_RT_SINCOS_FORMS()
GPU_RT_SINCOS_FORMS(pi)

#undef GPU_RT_SINCOS_FORMS
#undef GPU_RT_SINE_AND_COSINE
#undef GPU_RT_PREDICATE
#undef GPU_RT_TO_INTEGER
#undef GPU_RT_REPLACED
#undef GPU_RT_BINARY
#undef GPU_RT_UNARY
#undef GPU_RT_FROM_LIBRARY
#undef GPU_RT_FROM_OCML
#undef GPU_RT_OCML
#undef GPU_RT_LIST
#undef GPU_RT_ORDER
#undef GPU_RT_QUOTIENT
#undef GPU_RT_WHOLE
#undef GPU_RT_POWER
#undef GPU_RT_LONG_SCALE
#undef GPU_RT_SCALE
#undef GPU_RT_FOUR
#undef GPU_RT_THREE
#undef GPU_RT_TWO
#undef GPU_RT_ONE
#undef GPU_RT_DERIVED
#undef GPU_RT_FORMS
#undef GPU_RT_C_FORMS
#undef GPU_RT_C_FORM
