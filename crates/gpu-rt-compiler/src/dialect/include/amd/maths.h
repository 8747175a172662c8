// The maths functions that need a definition specific to AMD. core/maths.h includes this file, and
// explains its macros. Where AMD's library (OCML) differs from CUDA's, these give CUDA's results.

GPU_RT_UNARY(exp10) GPU_RT_UNARY(rsqrt) GPU_RT_UNARY(rcbrt) GPU_RT_UNARY(sinpi) GPU_RT_UNARY(cospi) GPU_RT_UNARY(erfcx)
GPU_RT_UNARY(erfinv) GPU_RT_UNARY(erfcinv) GPU_RT_UNARY(j0) GPU_RT_UNARY(j1) GPU_RT_UNARY(y0) GPU_RT_UNARY(y1)
GPU_RT_FROM_OCML(normcdf, ncdf, GPU_RT_ONE, (x))
GPU_RT_FROM_OCML(normcdfinv, ncdfinv, GPU_RT_ONE, (x))
GPU_RT_FROM_OCML(cyl_bessel_i0, i0, GPU_RT_ONE, (x))
GPU_RT_FROM_OCML(gpu_rt_bessel_i1, i1, GPU_RT_ONE, (x))
#define GPU_RT_LENGTH(name, function, parameters, arguments) \
    GPU_RT_OCML(function, parameters) GPU_RT_C_FORMS(name, parameters, __ocml_##function##_f64 arguments, __ocml_##function##_f32 arguments)
GPU_RT_LENGTH(rhypot, rhypot, GPU_RT_TWO, (x, y))
GPU_RT_LENGTH(norm3d, len3, GPU_RT_THREE, (x, y, z))
GPU_RT_LENGTH(rnorm3d, rlen3, GPU_RT_THREE, (x, y, z))
GPU_RT_LENGTH(norm4d, len4, GPU_RT_FOUR, (x, y, z, w))
GPU_RT_LENGTH(rnorm4d, rlen4, GPU_RT_FOUR, (x, y, z, w))
GPU_RT_FROM_OCML(powi, pown, GPU_RT_SCALE, (x, y))
GPU_RT_DERIVED(cyl_bessel_i1, GPU_RT_ONE, (x), copysign(gpu_rt_bessel_i1(fabs(x)), x))
// OCML's float `tgamma` is less accurate than CUDA's below 0, so floats use the double function.
GPU_RT_OCML(tgamma, GPU_RT_ONE) GPU_RT_DERIVED(tgamma, GPU_RT_ONE, (x), __ocml_tgamma_f64(x))
GPU_RT_DERIVED(scalbln, GPU_RT_LONG_SCALE, (x, y), ldexp(x, int(max(min(y, 1L << 16), -(1L << 16)))))

GPU_RT_FN float pow(float x, int y) { return powif(x, y); }

#define GPU_RT_C_PREDICATE(name, test) GPU_RT_FN int name(double x) { return test(x); } GPU_RT_FN int name##f(float x) { return test(x); }
GPU_RT_C_PREDICATE(__isnan, isnan) GPU_RT_C_PREDICATE(__isinf, isinf) GPU_RT_C_PREDICATE(__finite, isfinite) GPU_RT_C_PREDICATE(__signbit, signbit)

extern "C" __device__ int __ocml_ilogb_f64(double), __ocml_ilogb_f32(float);
GPU_RT_FORMS(ilogb, GPU_RT_ONE, (x), x != x || x == 0 ? -__INT_MAX__ - 1 : __ocml_ilogb_f64(x), x != x || x == 0 ? -__INT_MAX__ - 1 : __ocml_ilogb_f32(x))

// OCML writes a function's second result only to the thread's private memory (address space 5).
#define GPU_RT_PRIVATE __attribute__((address_space(5)))
#define GPU_RT_SECOND_RESULTS(T, bits) \
    extern "C" __device__ T __ocml_frexp_##bits(T, GPU_RT_PRIVATE int *), __ocml_modf_##bits(T, GPU_RT_PRIVATE T *), __ocml_remquo_##bits(T, T, GPU_RT_PRIVATE int *);
GPU_RT_SECOND_RESULTS(double, f64)
GPU_RT_SECOND_RESULTS(float, f32)
template <class _Second, class _Function, class... _T> __device__ inline auto gpu_rt_with_second(_Function function, _Second *place, _T... operands) {
    _Second second;
    const auto first = function(operands..., (GPU_RT_PRIVATE _Second *)&second);
    *place = second;
    return first;
}
#define GPU_RT_TWO_RESULTS(name, parameters, arguments, ...) \
    GPU_RT_FORMS(name, parameters, arguments, gpu_rt_with_second(__ocml_##name##_f64, __VA_ARGS__), gpu_rt_with_second(__ocml_##name##_f32, __VA_ARGS__))
GPU_RT_TWO_RESULTS(frexp, GPU_RT_POWER, (x, y), y, x)
GPU_RT_TWO_RESULTS(modf, GPU_RT_WHOLE, (x, y), y, x)
GPU_RT_TWO_RESULTS(remquo, GPU_RT_QUOTIENT, (x, y, z), z, x, y)

// Returns a vector's length, or its inverse. The elements are scaled to near 1, so that no square
// overflows or underflows.
template <bool _IsInverse, class _T> __device__ inline _T gpu_rt_length(int count, const _T *parts) {
    _T largest = 0, sum = 0;
    for (int i = 0; i < count; i++) largest = fmax(largest, fabs(parts[i]));
    if (isinf(largest)) return _IsInverse ? 0 : largest;
    int power;
    frexp(largest, &power);
    for (int i = 0; i < count; i++) sum = fma(ldexp(parts[i], -power), ldexp(parts[i], -power), sum);
    return _IsInverse ? ldexp(rsqrt(sum), -power) : ldexp(sqrt(sum), power);
}
GPU_RT_DERIVED(norm, GPU_RT_LIST, (x, y), gpu_rt_length<false>(x, y))
GPU_RT_DERIVED(rnorm, GPU_RT_LIST, (x, y), gpu_rt_length<true>(x, y))

// A Bessel function of any order, from those of orders 0 and 1.
GPU_RT_FN double gpu_rt_raise_order(int order, double x, double lower, double upper) {
    for (int k = 1; k < order && !isinf(upper); k++) {
        const double next = 2.0 * k / x * upper - lower;
        lower = upper, upper = next;
    }
    return order < 0 ? nan("") : order == 0 ? lower : upper;
}
// For orders above x, the upward recurrence loses all precision. The ratio of each order to the one
// below is then computed downwards.
GPU_RT_FN double gpu_rt_jn(int order, double x) {
    const double zeroth = j0(x), first = j1(x);
    if (order < 2 || !(fabs(x) < order)) return gpu_rt_raise_order(order, x, zeroth, first);
    double ratio = 0, product = 1;
    for (double k = order + 16 + floor(sqrt(40.0 * order)); k > 1; k--) {
        ratio = x / (2 * k - x * ratio);
        if (k <= order) product *= ratio;
    }
    // Scale by the larger of j0 and j1, since the one nearer to a root has the larger relative
    // error.
    return product * (fabs(first) > fabs(zeroth) ? first : zeroth * x / (2 - x * ratio));
}
GPU_RT_DERIVED(jn, GPU_RT_ORDER, (x, y), gpu_rt_jn(x, y))
GPU_RT_DERIVED(yn, GPU_RT_ORDER, (x, y), gpu_rt_raise_order(x, y, y0(double(y)), y1(double(y))))

// As in CUDA, the fast intrinsics keep subnormal numbers.
extern "C" __device__ float __ocml_native_sin_f32(float), __ocml_native_cos_f32(float);
GPU_RT_STATIC_FN float __expf(float x) { return exp2f(x * 1.44269504f); }
GPU_RT_STATIC_FN float __exp10f(float x) { return exp2f(x * 3.32192809f); }
GPU_RT_STATIC_FN float __logf(float x) { return logf(x); }
GPU_RT_STATIC_FN float __log2f(float x) { return log2f(x); }
GPU_RT_STATIC_FN float __log10f(float x) { return log10f(x); }
GPU_RT_STATIC_FN float __powf(float x, float y) { return powf(x, y); }
GPU_RT_STATIC_FN float __sinf(float x) { return __ocml_native_sin_f32(x); }
GPU_RT_STATIC_FN float __cosf(float x) { return __ocml_native_cos_f32(x); }
GPU_RT_STATIC_FN float __tanf(float x) { return __sinf(x) / __cosf(x); }
GPU_RT_STATIC_FN float __tanhf(float x) { return tanhf(x); }
GPU_RT_STATIC_FN void __sincosf(float x, float *sine, float *cosine) { *sine = __sinf(x), *cosine = __cosf(x); }

#undef GPU_RT_TWO_RESULTS
#undef GPU_RT_SECOND_RESULTS
#undef GPU_RT_PRIVATE
#undef GPU_RT_C_PREDICATE
#undef GPU_RT_LENGTH
