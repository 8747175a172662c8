// Arithmetic and conversions with a stated rounding mode, and the bits of floats.

GPU_RT_FN int __float_as_int(float x) { return gpu_rt_bits<int>(x); }
GPU_RT_FN unsigned __float_as_uint(float x) { return gpu_rt_bits<unsigned>(x); }
GPU_RT_FN float __int_as_float(int x) { return gpu_rt_bits<float>(x); }
GPU_RT_FN float __uint_as_float(unsigned x) { return gpu_rt_bits<float>(x); }
GPU_RT_FN long long __double_as_longlong(double x) { return gpu_rt_bits<long long>(x); }
GPU_RT_FN double __longlong_as_double(long long x) { return gpu_rt_bits<double>(x); }
GPU_RT_FN int __double2hiint(double x) { return int(gpu_rt_bits<long long>(x) >> 32); }
GPU_RT_FN int __double2loint(double x) { return int(gpu_rt_bits<long long>(x)); }
GPU_RT_FN double __hiloint2double(int high, int low) { return gpu_rt_bits<double>(gpu_rt_join(low, high)); }
GPU_RT_FN float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }

// Turns a result that was rounded to nearest into the result for `mode`. `error` must have the sign
// of the exact result minus `nearest`.
GPU_RT_FN double gpu_rt_direct(double nearest, double error, cudaRoundMode mode) {
    const long long bits = gpu_rt_bits<long long>(nearest);
    const bool is_up = mode == cudaRoundPosInf || (mode == cudaRoundZero && bits < 0);
    if (mode == cudaRoundNearest || !(is_up ? error > 0 : error < 0)) return nearest;
    return gpu_rt_bits<double>(bits + (is_up == (bits >= 0) ? 1 : -1));
}

// `gpu_rt_fma`, `gpu_rt_divide` and `gpu_rt_sqrt` compute the rounding error with their operands
// scaled to near 1, so that the error does not underflow.
GPU_RT_FN double gpu_rt_fma(double a, double b, double c, cudaRoundMode mode) {
    const double nearest = fma(a, b, c);
    if (mode == cudaRoundNearest || !isfinite(a) || !isfinite(b) || !isfinite(c)) return nearest;
    int a_power, b_power, c_power;
    const double x = frexp(a, &a_power), y = frexp(b, &b_power), z = frexp(c, &c_power);
    const int power = a_power + b_power;
    double error = fma(x, y, 0.0);
    if (!isfinite(nearest)) {
        error = -nearest;
    } else if (error != 0 && (c == 0 || c_power - power < 200)) {
        const double product = error, addend = ldexp(z, max(c_power - power, -200)), low = fma(x, y, -product), rest = addend + low;
        error = ((product + rest - ldexp(nearest, -power)) + gpu_rt_sum_error(product, rest)) + gpu_rt_sum_error(addend, low);
    }
    // Terms that cancel give -0 when rounding down.
    if (nearest == 0 && error == 0 && mode == cudaRoundMinInf) return gpu_rt_bits<double>(gpu_rt_bits<gpu_rt_u64>(fma(-a, b, -c)) ^ 1ull << 63);
    return gpu_rt_direct(nearest, error, mode);
}

GPU_RT_FN double gpu_rt_divide(double a, double b, cudaRoundMode mode) {
    int a_power, b_power;
    const double nearest = a / b, x = frexp(a, &a_power), y = frexp(b, &b_power);
    return gpu_rt_direct(nearest, fma(-ldexp(nearest, b_power - a_power), y, x) * y, mode);
}

GPU_RT_FN double gpu_rt_sqrt(double a, cudaRoundMode mode) {
    int power;
    const double nearest = sqrt(a), root = frexp(nearest, &power);
    return gpu_rt_direct(nearest, fma(-root, root, ldexp(a, -2 * power)), mode);
}

GPU_RT_FN double gpu_rt_multiply(double a, double b, cudaRoundMode mode) { return gpu_rt_fma(a, b, mode == cudaRoundMinInf ? 0.0 : -0.0, mode); }
GPU_RT_FN float gpu_rt_to_float(double x, cudaRoundMode mode) { return mode == cudaRoundNearest ? float(x) : gpu_rt_bits<float>(gpu_rt_narrow<8, 23>(x, mode)); }

// The intrinsics below must never be fused with neighbouring operations, even if an option allows
// fusing across statements.
#ifdef GPU_RT_HIP
#define GPU_RT_UNFUSED _Pragma("clang fp contract(off)")
#else
#define GPU_RT_UNFUSED
#endif

// Defines an intrinsic for floats and for doubles. Floats are computed as doubles, since rounding
// twice in one direction gives the same result as rounding once.
#define GPU_RT_ARITHMETIC(suffix, mode, float_name, double_name, parameters, nearest, directed) \
    GPU_RT_FN float float_name##suffix parameters(float) { GPU_RT_UNFUSED return mode == cudaRoundNearest ? nearest : gpu_rt_to_float(directed(mode), mode); } \
    GPU_RT_FN double double_name##suffix parameters(double) { GPU_RT_UNFUSED return mode == cudaRoundNearest ? nearest : directed(mode); }
#define GPU_RT_ONE(T) (T a)
#define GPU_RT_TWO(T) (T a, T b)
#define GPU_RT_THREE(T) (T a, T b, T c)
#define GPU_RT_ADD(mode) gpu_rt_fma(a, 1, b, mode)
#define GPU_RT_SUBTRACT(mode) gpu_rt_fma(a, 1, -b, mode)
#define GPU_RT_MULTIPLY(mode) gpu_rt_multiply(a, b, mode)
#define GPU_RT_FMA(mode) gpu_rt_fma(a, b, c, mode)
#define GPU_RT_DIVIDE(mode) gpu_rt_divide(a, b, mode)
#define GPU_RT_INVERT(mode) gpu_rt_divide(1, a, mode)
#define GPU_RT_SQRT(mode) gpu_rt_sqrt(a, mode)
GPU_RT_EACH_MODE(GPU_RT_ARITHMETIC, __fadd, __dadd, GPU_RT_TWO, a + b, GPU_RT_ADD)
GPU_RT_EACH_MODE(GPU_RT_ARITHMETIC, __fsub, __dsub, GPU_RT_TWO, a - b, GPU_RT_SUBTRACT)
GPU_RT_EACH_MODE(GPU_RT_ARITHMETIC, __fmul, __dmul, GPU_RT_TWO, a * b, GPU_RT_MULTIPLY)
GPU_RT_EACH_MODE(GPU_RT_ARITHMETIC, __fmaf, __fma, GPU_RT_THREE, fma(a, b, c), GPU_RT_FMA)
GPU_RT_EACH_MODE(GPU_RT_ARITHMETIC, __fdiv, __ddiv, GPU_RT_TWO, a / b, GPU_RT_DIVIDE)
GPU_RT_EACH_MODE(GPU_RT_ARITHMETIC, __frcp, __drcp, GPU_RT_ONE, 1 / a, GPU_RT_INVERT)
GPU_RT_EACH_MODE(GPU_RT_ARITHMETIC, __fsqrt, __dsqrt, GPU_RT_ONE, sqrt(a), GPU_RT_SQRT)
GPU_RT_FN float __frsqrt_rn(float x) { return float(1 / sqrt(double(x))); }

#define GPU_RT_CONVERSIONS(suffix, mode, name, T) \
    GPU_RT_FN T __float2##name##suffix(float x) { return gpu_rt_to_integer<T>(x, mode); } \
    GPU_RT_FN T __double2##name##suffix(double x) { return gpu_rt_to_integer<T>(x, mode); } \
    GPU_RT_FN float __##name##2float##suffix(T x) { return mode == cudaRoundNearest ? float(x) : gpu_rt_to_float(gpu_rt_to_odd(x), mode); } \
    GPU_RT_FN double __##name##2double##suffix(T x) { \
        return gpu_rt_direct(double(x), gpu_rt_sum_error(double(x - x % 4096), double(x % 4096)), mode); \
    }
GPU_RT_EACH_MODE(GPU_RT_CONVERSIONS, int, int)
GPU_RT_EACH_MODE(GPU_RT_CONVERSIONS, uint, unsigned)
GPU_RT_EACH_MODE(GPU_RT_CONVERSIONS, ll, long long)
GPU_RT_EACH_MODE(GPU_RT_CONVERSIONS, ull, gpu_rt_u64)
#define GPU_RT_TO_FLOAT(suffix, mode, name) GPU_RT_FN float name##suffix(double x) { return gpu_rt_to_float(x, mode); }
GPU_RT_EACH_MODE(GPU_RT_TO_FLOAT, __double2float)

#undef GPU_RT_TO_FLOAT
#undef GPU_RT_CONVERSIONS
#undef GPU_RT_SQRT
#undef GPU_RT_INVERT
#undef GPU_RT_DIVIDE
#undef GPU_RT_FMA
#undef GPU_RT_MULTIPLY
#undef GPU_RT_SUBTRACT
#undef GPU_RT_ADD
#undef GPU_RT_THREE
#undef GPU_RT_TWO
#undef GPU_RT_ONE
#undef GPU_RT_ARITHMETIC
#undef GPU_RT_UNFUSED
