// The maths functions that need a definition specific to the CPU. core/maths.h includes this file,
// and explains its macros.

GPU_RT_UNARY(ilogb) GPU_RT_UNARY(tgamma)
GPU_RT_FROM_LIBRARY(scalbln, GPU_RT_LONG_SCALE, (x, y))
GPU_RT_FROM_LIBRARY(frexp, GPU_RT_POWER, (x, y))
GPU_RT_FROM_LIBRARY(modf, GPU_RT_WHOLE, (x, y))
GPU_RT_FROM_LIBRARY(remquo, GPU_RT_QUOTIENT, (x, y, z))
GPU_RT_FORMS(rsqrt, GPU_RT_ONE, (x), 1 / sqrt(x), 1 / sqrtf(x))
GPU_RT_FN float pow(float x, int y) { return pow(double(x), y); }

// The float overloads in `std` call these built-ins, which would bypass the replacements in
// core/maths.h. So the built-ins are redirected, except in constant expressions.
#define GPU_RT_AT_RUN_TIME(name, ...) (__builtin_is_constant_evaluated() ? __builtin_##name(__VA_ARGS__) : ::name(__VA_ARGS__))
#define __builtin_fminf(x, y) GPU_RT_AT_RUN_TIME(fminf, x, y)
#define __builtin_fmaxf(x, y) GPU_RT_AT_RUN_TIME(fmaxf, x, y)
#define __builtin_lrintf(x) GPU_RT_AT_RUN_TIME(lrintf, x)
#define __builtin_lroundf(x) GPU_RT_AT_RUN_TIME(lroundf, x)
#define __builtin_llrintf(x) GPU_RT_AT_RUN_TIME(llrintf, x)
#define __builtin_llroundf(x) GPU_RT_AT_RUN_TIME(llroundf, x)

// The remaining functions are computed in a wider type than they return.
typedef long double gpu_rt_wide;
constexpr gpu_rt_wide gpu_rt_pi = 3.14159265358979323846264338328L, gpu_rt_root_pi = 1.77245385090551602729816748334L;

GPU_RT_FN gpu_rt_wide gpu_rt_sinpi(gpu_rt_wide x) {
    gpu_rt_wide turn = __builtin_remainderl(x, 2);
    if (__builtin_fabsl(turn) > 0.5) turn = __builtin_copysignl(1, turn) - turn;
    return turn == 0 ? __builtin_copysignl(0, x) : __builtin_sinl(gpu_rt_pi * turn);
}

GPU_RT_FN gpu_rt_wide gpu_rt_erfcx(gpu_rt_wide x) {
    if (!(x > 25)) return __builtin_expl(x * x) * __builtin_erfcl(x);
    gpu_rt_wide sum = 1;
    for (int odd = 19; odd > 0; odd -= 2) sum = 1 - sum * odd / (2 * x * x);
    return sum / (x * gpu_rt_root_pi);
}

// The x at which erf is `y` and erfc is `rest`. Newton's method works on whichever is nearer to 0.
GPU_RT_FN gpu_rt_wide gpu_rt_erfinv(gpu_rt_wide y, gpu_rt_wide rest) {
    if (y < 0) return -gpu_rt_erfinv(-y, rest > 1.5 ? 2 - rest : 1 + y);
    if (!(rest > 0)) return rest == 0 ? __builtin_huge_vall() : __builtin_nanl("");
    const gpu_rt_wide logarithm = __builtin_logl(rest);
    gpu_rt_wide x = y <= 0.5 ? y : __builtin_sqrtl(-logarithm);
    for (int step = 0; step < 6 && x != 0; step++) {
        if (y <= 0.5) x -= (__builtin_erfl(x) - y) * __builtin_expl(x * x) * gpu_rt_root_pi / 2;
        else x += (__builtin_logl(gpu_rt_erfcx(x)) - x * x - logarithm) * gpu_rt_erfcx(x) * gpu_rt_root_pi / 2;
    }
    return x;
}

GPU_RT_FN gpu_rt_wide gpu_rt_bessel_i(int order, gpu_rt_wide x) {
    gpu_rt_wide term = order == 0 ? 1 : x / 2, sum = term, before = 0;
    for (int k = 1; sum != before && sum == sum && k < 1000; k++) before = sum, sum += term *= x * x / (4 * k * (k + order));
    return sum;
}

template <class _T> inline gpu_rt_wide gpu_rt_length(int count, const _T *parts) {
    gpu_rt_wide sum = 0;
    for (int i = 0; i < count; i++) {
        if (__builtin_isinf(parts[i])) return __builtin_huge_vall();
        sum += gpu_rt_wide(parts[i]) * parts[i];
    }
    return __builtin_sqrtl(sum);
}
GPU_RT_FN gpu_rt_wide gpu_rt_length(double x, double y, double z = 0, double w = 0, int = 0) {
    const double parts[] = {x, y, z, w};
    return gpu_rt_length(4, parts);
}

GPU_RT_DERIVED(sinpi, GPU_RT_ONE, (x), gpu_rt_sinpi(x))
GPU_RT_DERIVED(cospi, GPU_RT_ONE, (x), gpu_rt_sinpi(0.5 - __builtin_fabsl(__builtin_remainderl(x, 2))))
GPU_RT_DERIVED(rcbrt, GPU_RT_ONE, (x), 1 / __builtin_cbrtl(x))
GPU_RT_DERIVED(erfcx, GPU_RT_ONE, (x), gpu_rt_erfcx(x))
GPU_RT_DERIVED(erfinv, GPU_RT_ONE, (x), gpu_rt_erfinv(x, 1.0L - x))
GPU_RT_DERIVED(erfcinv, GPU_RT_ONE, (x), gpu_rt_erfinv(1.0L - x, x))
GPU_RT_DERIVED(normcdfinv, GPU_RT_ONE, (x), 0 - __builtin_sqrtl(2) * gpu_rt_erfinv(1 - 2.0L * x, 2.0L * x))
GPU_RT_FORMS(normcdf, GPU_RT_ONE, (x), double(__builtin_erfcl(x / -__builtin_sqrtl(2)) / 2), float(erfc(x / -sqrt(2.0)) / 2))
GPU_RT_DERIVED(cyl_bessel_i0, GPU_RT_ONE, (x), gpu_rt_bessel_i(0, x))
GPU_RT_DERIVED(cyl_bessel_i1, GPU_RT_ONE, (x), gpu_rt_bessel_i(1, x))
#define GPU_RT_LENGTH(name, parameters, ...) GPU_RT_C_FORMS(name, parameters, double(__VA_ARGS__), float(__VA_ARGS__))
GPU_RT_LENGTH(rhypot, GPU_RT_TWO, 1 / gpu_rt_length(x, y))
GPU_RT_LENGTH(norm3d, GPU_RT_THREE, gpu_rt_length(x, y, z))
GPU_RT_LENGTH(rnorm3d, GPU_RT_THREE, 1 / gpu_rt_length(x, y, z))
GPU_RT_LENGTH(norm4d, GPU_RT_FOUR, gpu_rt_length(x, y, z, w))
GPU_RT_LENGTH(rnorm4d, GPU_RT_FOUR, 1 / gpu_rt_length(x, y, z, w))
GPU_RT_DERIVED(norm, GPU_RT_LIST, (x, y), gpu_rt_length(x, y))
GPU_RT_DERIVED(rnorm, GPU_RT_LIST, (x, y), 1 / gpu_rt_length(x, y))

// The C library has these, but not every compiler has them built in.
extern "C" double gpu_rt_exp10(double) __asm__("exp10"), gpu_rt_jn(int, double) __asm__("jn"), gpu_rt_yn(int, double) __asm__("yn");
GPU_RT_DERIVED(exp10, GPU_RT_ONE, (x), gpu_rt_exp10(x))
#define GPU_RT_BESSEL(kind) \
    GPU_RT_DERIVED(kind##0, GPU_RT_ONE, (x), gpu_rt_##kind##n(0, x)) \
    GPU_RT_DERIVED(kind##1, GPU_RT_ONE, (x), gpu_rt_##kind##n(1, x)) \
    GPU_RT_DERIVED(kind##n, GPU_RT_ORDER, (x, y), x < 0 ? nan("") : gpu_rt_##kind##n(x, y))
GPU_RT_BESSEL(j)
GPU_RT_BESSEL(y)

// The fast intrinsics, such as `__expf`. The C library's headers declare the same names for
// internal use. The macros turn those declarations into harmless redeclarations of our functions.
#define GPU_RT_FAST(name) extern "C" inline float gpu_rt_##name(float x) noexcept { return name(x); }
GPU_RT_FAST(expf) GPU_RT_FAST(exp10f) GPU_RT_FAST(logf) GPU_RT_FAST(log2f) GPU_RT_FAST(log10f)
GPU_RT_FAST(sinf) GPU_RT_FAST(cosf) GPU_RT_FAST(tanf) GPU_RT_FAST(tanhf)
extern "C" inline float gpu_rt_powf(float x, float y) noexcept { return powf(x, y); }
extern "C" inline void gpu_rt_sincosf(float x, float *sine, float *cosine) noexcept { *sine = sinf(x), *cosine = cosf(x); }
#define __expf gpu_rt_expf
#define __exp10f gpu_rt_exp10f
#define __logf gpu_rt_logf
#define __log2f gpu_rt_log2f
#define __log10f gpu_rt_log10f
#define __powf gpu_rt_powf
#define __sinf gpu_rt_sinf
#define __cosf gpu_rt_cosf
#define __sincosf gpu_rt_sincosf
#define __tanf gpu_rt_tanf
#define __tanhf gpu_rt_tanhf

#undef GPU_RT_FAST
#undef GPU_RT_BESSEL
#undef GPU_RT_LENGTH
