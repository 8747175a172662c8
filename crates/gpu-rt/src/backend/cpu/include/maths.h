// The functions of <math.h>, and CUDA's others.

// A name takes doubles, its `f` form takes floats, and a float picks the second by either name.
#define GPU_RT_IF_FLOAT template <class _T, class = typename gpu_rt_if<gpu_rt_same<_T, float>::value>::type> inline
#define GPU_RT_FORMS(name, parameters, arguments, of_doubles, of_floats) \
    GPU_RT_FN auto name parameters(double) { return of_doubles; } \
    GPU_RT_FN auto name##f parameters(float) { return of_floats; } \
    GPU_RT_IF_FLOAT auto name parameters(_T) { return name##f arguments; }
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
#define GPU_RT_BUILT_IN(name, parameters, arguments) \
    GPU_RT_FORMS(name, parameters, arguments, __builtin_##name arguments, __builtin_##name##f arguments)
#define GPU_RT_UNARY(name) GPU_RT_BUILT_IN(name, GPU_RT_ONE, (x))
#define GPU_RT_BINARY(name) GPU_RT_BUILT_IN(name, GPU_RT_TWO, (x, y))
GPU_RT_UNARY(acos) GPU_RT_UNARY(acosh) GPU_RT_UNARY(asin) GPU_RT_UNARY(asinh) GPU_RT_UNARY(atan) GPU_RT_UNARY(atanh)
GPU_RT_UNARY(cbrt) GPU_RT_UNARY(ceil) GPU_RT_UNARY(cos) GPU_RT_UNARY(cosh) GPU_RT_UNARY(erf) GPU_RT_UNARY(erfc)
GPU_RT_UNARY(exp) GPU_RT_UNARY(exp2) GPU_RT_UNARY(expm1) GPU_RT_UNARY(fabs) GPU_RT_UNARY(floor) GPU_RT_UNARY(ilogb)
GPU_RT_UNARY(lgamma) GPU_RT_UNARY(log) GPU_RT_UNARY(log10) GPU_RT_UNARY(log1p)
GPU_RT_UNARY(log2) GPU_RT_UNARY(logb) GPU_RT_UNARY(nearbyint) GPU_RT_UNARY(rint)
GPU_RT_UNARY(round) GPU_RT_UNARY(sin) GPU_RT_UNARY(sinh) GPU_RT_UNARY(sqrt) GPU_RT_UNARY(tan) GPU_RT_UNARY(tanh)
GPU_RT_UNARY(tgamma) GPU_RT_UNARY(trunc)
GPU_RT_BINARY(atan2) GPU_RT_BINARY(copysign) GPU_RT_BINARY(fdim) GPU_RT_BINARY(fmod) GPU_RT_BINARY(hypot)
GPU_RT_BINARY(nextafter) GPU_RT_BINARY(pow) GPU_RT_BINARY(remainder)
GPU_RT_BUILT_IN(fma, GPU_RT_THREE, (x, y, z))
GPU_RT_BUILT_IN(ldexp, GPU_RT_SCALE, (x, y))
GPU_RT_BUILT_IN(scalbn, GPU_RT_SCALE, (x, y))
GPU_RT_BUILT_IN(scalbln, GPU_RT_LONG_SCALE, (x, y))
GPU_RT_BUILT_IN(frexp, GPU_RT_POWER, (x, y))
GPU_RT_BUILT_IN(modf, GPU_RT_WHOLE, (x, y))
GPU_RT_BUILT_IN(remquo, GPU_RT_QUOTIENT, (x, y, z))
GPU_RT_FORMS(rsqrt, GPU_RT_ONE, (x), 1 / sqrt(x), 1 / sqrtf(x))
GPU_RT_FORMS(fdivide, GPU_RT_TWO, (x, y), x / y, x / y)

// These take the place of the C library's, even once that is included. Its own differ from a GPU's on
// zeros, NaNs and numbers out of range, and are slow to call.
#define GPU_RT_REPLACED(Double, Float, name, parameters, arguments, ...) \
    extern "C" inline Double name parameters(double) noexcept { return __VA_ARGS__; } \
    extern "C" inline Float name##f parameters(float) noexcept { return __VA_ARGS__; } \
    GPU_RT_IF_FLOAT Float name parameters(_T) { return name##f arguments; }
GPU_RT_FN long gpu_rt_to_long(double whole) { return whole >= 0x1p63 ? __LONG_MAX__ : whole > -0x1p63 ? long(whole) : -__LONG_MAX__ - 1; }
GPU_RT_REPLACED(long, long, lrint, GPU_RT_ONE, (x), gpu_rt_to_long(rint(x)))
GPU_RT_REPLACED(long, long, lround, GPU_RT_ONE, (x), gpu_rt_to_long(round(x)))
GPU_RT_REPLACED(long long, long long, llrint, GPU_RT_ONE, (x), gpu_rt_to_long(rint(x)))
GPU_RT_REPLACED(long long, long long, llround, GPU_RT_ONE, (x), gpu_rt_to_long(round(x)))
GPU_RT_REPLACED(double, float, fmin, GPU_RT_TWO, (x, y), gpu_rt_min(x, y))
GPU_RT_REPLACED(double, float, fmax, GPU_RT_TWO, (x, y), gpu_rt_max(x, y))

GPU_RT_FN double nan(const char *) { return __builtin_nan(""); }
GPU_RT_FN float nanf(const char *) { return __builtin_nanf(""); }

#define GPU_RT_TEST(name) GPU_RT_FN bool name(double x) { return __builtin_##name(x); } GPU_RT_IF_FLOAT bool name(_T x) { return __builtin_##name(x); }
GPU_RT_TEST(isfinite) GPU_RT_TEST(isinf) GPU_RT_TEST(isnan) GPU_RT_TEST(signbit)

// The rest are worked out in a wider type than they are asked for.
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

#define GPU_RT_DERIVED(name, parameters, arguments, ...) GPU_RT_FORMS(name, parameters, arguments, double(__VA_ARGS__), float(__VA_ARGS__))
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
GPU_RT_DERIVED(rhypot, GPU_RT_TWO, (x, y), 1 / gpu_rt_length(x, y))
GPU_RT_DERIVED(norm3d, GPU_RT_THREE, (x, y, z), gpu_rt_length(x, y, z))
GPU_RT_DERIVED(rnorm3d, GPU_RT_THREE, (x, y, z), 1 / gpu_rt_length(x, y, z))
GPU_RT_DERIVED(norm4d, GPU_RT_FOUR, (x, y, z, w), gpu_rt_length(x, y, z, w))
GPU_RT_DERIVED(rnorm4d, GPU_RT_FOUR, (x, y, z, w), 1 / gpu_rt_length(x, y, z, w))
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

#define GPU_RT_SINE_AND_COSINE(name, T, sine_of, cosine_of) GPU_RT_FN void name(T x, T *sine, T *cosine) { *sine = sine_of(x), *cosine = cosine_of(x); }
#define GPU_RT_BOTH(suffix) \
    GPU_RT_SINE_AND_COSINE(sincos##suffix, double, sin##suffix, cos##suffix) \
    GPU_RT_SINE_AND_COSINE(sincos##suffix, float, sin##suffix, cos##suffix) \
    GPU_RT_SINE_AND_COSINE(sincos##suffix##f, float, sin##suffix, cos##suffix)
GPU_RT_BOTH()
GPU_RT_BOTH(pi)

// The C library declares these names for its own use. Through the macros, it declares ours once more.
#define GPU_RT_FAST(name) extern "C" inline float gpu_rt_##name(float x) noexcept { return name(x); }
GPU_RT_FAST(expf) GPU_RT_FAST(exp10f) GPU_RT_FAST(logf) GPU_RT_FAST(log2f) GPU_RT_FAST(log10f)
GPU_RT_FAST(sinf) GPU_RT_FAST(cosf) GPU_RT_FAST(tanf) GPU_RT_FAST(tanhf)
extern "C" inline float gpu_rt_powf(float x, float y) noexcept { return powf(x, y); }
extern "C" inline void gpu_rt_sincosf(float x, float *sine, float *cosine) noexcept { sincosf(x, sine, cosine); }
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
GPU_RT_FN float __fdividef(float x, float y) { return x / y; }

#undef GPU_RT_FAST
#undef GPU_RT_BOTH
#undef GPU_RT_SINE_AND_COSINE
#undef GPU_RT_BESSEL
#undef GPU_RT_DERIVED
#undef GPU_RT_TEST
#undef GPU_RT_REPLACED
#undef GPU_RT_BINARY
#undef GPU_RT_UNARY
#undef GPU_RT_BUILT_IN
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
#undef GPU_RT_FORMS
#undef GPU_RT_IF_FLOAT
