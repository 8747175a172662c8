// The arithmetic of the types in float16.h, which explains GPU_RT_SCALAR and GPU_RT_PAIR.
//
// Operations are computed in float and then rounded to 16 bits. A float is precise enough that
// rounding twice changes no sum, product or quotient.

// Each macro defines a function for a scalar (`one`) and for a pair (`two`). `result` is an
// expression in x and y, the operands as floats. In GPU_RT_FUSED it is an expression in `sum`.
#define GPU_RT_UNARY(one, two, result) \
    GPU_RT_FN GPU_RT_SCALAR one(GPU_RT_SCALAR a) { const float x = a.gpu_rt_value(); return GPU_RT_FROM_FLOAT(result); } \
    GPU_RT_FN GPU_RT_PAIR two(GPU_RT_PAIR a) { return {one(a.x), one(a.y)}; }
#define GPU_RT_BINARY(one, two, result) \
    GPU_RT_FN GPU_RT_SCALAR one(GPU_RT_SCALAR a, GPU_RT_SCALAR b) { \
        const float x = a.gpu_rt_value(), y = b.gpu_rt_value(); \
        return GPU_RT_FROM_FLOAT(result); \
    } \
    GPU_RT_FN GPU_RT_PAIR two(GPU_RT_PAIR a, GPU_RT_PAIR b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define GPU_RT_FUSED(suffix, result) \
    GPU_RT_FN GPU_RT_SCALAR __hfma##suffix(GPU_RT_SCALAR a, GPU_RT_SCALAR b, GPU_RT_SCALAR c) { \
        const GPU_RT_SCALAR sum = GPU_RT_FROM_BITS(GPU_RT_FORMAT::fused(a.gpu_rt_value(), b.gpu_rt_value(), c.gpu_rt_value())); \
        return result; \
    } \
    GPU_RT_FN GPU_RT_PAIR __hfma2##suffix(GPU_RT_PAIR a, GPU_RT_PAIR b, GPU_RT_PAIR c) { \
        return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)}; \
    }
// Defines an operation and its `_rn` and `_sat` variants.
#define GPU_RT_FORMS(name, result) \
    GPU_RT_BINARY(name, name##2, result) GPU_RT_BINARY(name##_rn, name##2_rn, result) GPU_RT_BINARY(name##_sat, name##2_sat, __saturatef(result))
#define GPU_RT_MATHS(name, result) GPU_RT_UNARY(h##name, h2##name, result)

GPU_RT_FORMS(__hadd, x + y)
GPU_RT_FORMS(__hsub, x - y)
GPU_RT_FORMS(__hmul, x * y)
GPU_RT_BINARY(__hdiv, __h2div, x / y)
GPU_RT_BINARY(__hmax, __hmax2, (max)(x, y))
GPU_RT_BINARY(__hmin, __hmin2, (min)(x, y))
GPU_RT_BINARY(__hmax_nan, __hmax2_nan, x != x || y != y ? x + y : (max)(x, y))
GPU_RT_BINARY(__hmin_nan, __hmin2_nan, x != x || y != y ? x + y : (min)(x, y))
GPU_RT_FUSED(, sum)
GPU_RT_FUSED(_sat, GPU_RT_FROM_FLOAT(__saturatef(sum.gpu_rt_value())))
GPU_RT_FUSED(_relu, __hmax_nan(sum, GPU_RT_FROM_BITS(0)))
GPU_RT_UNARY(__hneg, __hneg2, -x)
GPU_RT_UNARY(__habs, __habs2, fabsf(x))
GPU_RT_MATHS(ceil, ceilf(x)) GPU_RT_MATHS(floor, floorf(x)) GPU_RT_MATHS(trunc, truncf(x)) GPU_RT_MATHS(rint, rintf(x))
GPU_RT_MATHS(sqrt, sqrtf(x)) GPU_RT_MATHS(rsqrt, rsqrtf(x)) GPU_RT_MATHS(rcp, 1 / x)
GPU_RT_MATHS(exp, expf(x)) GPU_RT_MATHS(exp2, exp2f(x)) GPU_RT_MATHS(exp10, exp10f(x))
GPU_RT_MATHS(log, logf(x)) GPU_RT_MATHS(log2, log2f(x)) GPU_RT_MATHS(log10, log10f(x))
GPU_RT_MATHS(sin, sinf(x)) GPU_RT_MATHS(cos, cosf(x)) GPU_RT_MATHS(tanh, tanhf(x)) GPU_RT_MATHS(tanh_approx, tanhf(x))

// a * b + c, as complex numbers.
GPU_RT_FN GPU_RT_PAIR __hcmadd(GPU_RT_PAIR a, GPU_RT_PAIR b, GPU_RT_PAIR c) {
    return {__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}

GPU_RT_FN bool __hisnan(GPU_RT_SCALAR a) { return a.gpu_rt_value() != a.gpu_rt_value(); }
GPU_RT_FN GPU_RT_PAIR __hisnan2(GPU_RT_PAIR a) { return {GPU_RT_FROM_FLOAT(__hisnan(a.x)), GPU_RT_FROM_FLOAT(__hisnan(a.y))}; }
GPU_RT_FN int __hisinf(GPU_RT_SCALAR a) { return !isinf(a.gpu_rt_value()) ? 0 : a.__x >> 15 ? -1 : 1; }

#define GPU_RT_COMPARE(name, test) \
    GPU_RT_FN bool __h##name(GPU_RT_SCALAR a, GPU_RT_SCALAR b) { const float x = a.gpu_rt_value(), y = b.gpu_rt_value(); return test; } \
    GPU_RT_FN bool __hb##name##2(GPU_RT_PAIR a, GPU_RT_PAIR b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); } \
    GPU_RT_FN unsigned __h##name##2_mask(GPU_RT_PAIR a, GPU_RT_PAIR b) { return 0xffffu * __h##name(a.x, b.x) | 0xffff0000u * __h##name(a.y, b.y); } \
    GPU_RT_FN GPU_RT_PAIR __h##name##2(GPU_RT_PAIR a, GPU_RT_PAIR b) { \
        return {GPU_RT_FROM_FLOAT(__h##name(a.x, b.x)), GPU_RT_FROM_FLOAT(__h##name(a.y, b.y))}; \
    }
// Defines a comparison and its unordered variant (suffix `u`), which is true if an operand is NaN.
#define GPU_RT_COMPARES(name, test) GPU_RT_COMPARE(name, test) GPU_RT_COMPARE(name##u, test || x != x || y != y)
GPU_RT_COMPARES(eq, x == y) GPU_RT_COMPARES(ne, x < y || x > y)
GPU_RT_COMPARES(lt, x < y) GPU_RT_COMPARES(le, x <= y) GPU_RT_COMPARES(gt, x > y) GPU_RT_COMPARES(ge, x >= y)

#define GPU_RT_OPERATOR(T, sign, function) \
    GPU_RT_FN T operator sign(const T &a, const T &b) { return function(a, b); } \
    GPU_RT_FN T &operator sign##=(T &a, const T &b) { return a = function(a, b); }
#define GPU_RT_STEP(T, sign, function, unit) \
    GPU_RT_FN T &operator sign(T &a) { return a = function(a, unit); } \
    GPU_RT_FN T operator sign(T &a, int) { const T old = a; a = function(a, unit); return old; }
#define GPU_RT_COMPARISON(T, sign, function) GPU_RT_FN bool operator sign(const T &a, const T &b) { return function(a, b); }
#define GPU_RT_OPERATORS(T, test, two, divide, unit) \
    GPU_RT_OPERATOR(T, +, __hadd##two) GPU_RT_OPERATOR(T, -, __hsub##two) GPU_RT_OPERATOR(T, *, __hmul##two) GPU_RT_OPERATOR(T, /, divide) \
    GPU_RT_STEP(T, ++, __hadd##two, unit) GPU_RT_STEP(T, --, __hsub##two, unit) \
    GPU_RT_FN T operator+(const T &a) { return a; } \
    GPU_RT_FN T operator-(const T &a) { return __hneg##two(a); } \
    GPU_RT_COMPARISON(T, ==, test##eq##two) GPU_RT_COMPARISON(T, !=, test##neu##two) GPU_RT_COMPARISON(T, <, test##lt##two) \
    GPU_RT_COMPARISON(T, <=, test##le##two) GPU_RT_COMPARISON(T, >, test##gt##two) GPU_RT_COMPARISON(T, >=, test##ge##two)
#ifdef GPU_RT_HAS_OPERATORS
GPU_RT_OPERATORS(GPU_RT_SCALAR, __h, , __hdiv, GPU_RT_FROM_FLOAT(1))
#endif
#ifdef GPU_RT_HAS_PAIR_OPERATORS
GPU_RT_OPERATORS(GPU_RT_PAIR, __hb, 2, __h2div, GPU_RT_NAMED(__float2, 2_rn)(1))
#endif

#ifdef GPU_RT_CPU
GPU_RT_FN GPU_RT_SCALAR atomicAdd(GPU_RT_SCALAR *address, GPU_RT_SCALAR value) { return gpu_rt_update(address, [=](GPU_RT_SCALAR old) { return __hadd(old, value); }); }
GPU_RT_FN GPU_RT_PAIR atomicAdd(GPU_RT_PAIR *address, GPU_RT_PAIR value) { return gpu_rt_update(address, [=](GPU_RT_PAIR old) { return __hadd2(old, value); }); }
#else
#define GPU_RT_ATOMIC_ADD(T, Bits, add) \
    GPU_RT_FN T atomicAdd(T *address, T value) { \
        Bits seen = *(const volatile Bits *)address, old; \
        do old = seen, seen = atomicCAS((Bits *)address, old, gpu_rt_bits<Bits>(add(gpu_rt_bits<T>(old), value))); \
        while (seen != old); \
        return gpu_rt_bits<T>(old); \
    }
GPU_RT_ATOMIC_ADD(GPU_RT_SCALAR, unsigned short, __hadd)
GPU_RT_ATOMIC_ADD(GPU_RT_PAIR, unsigned, __hadd2)
#undef GPU_RT_ATOMIC_ADD
#endif

// On HIP and the CPU, shuffles, loads and stores are templates that already take these types.
#ifdef GPU_RT_CUDA
#define GPU_RT_SHUFFLE(T, Bits, name) \
    template <class _T, typename gpu_rt_if<gpu_rt_same<_T, T>::value, int>::type = 0> \
    __device__ inline T name(unsigned mask, _T value, int lane, int width = 32) { return gpu_rt_bits<T>((Bits)name(mask, gpu_rt_bits<Bits>(value), lane, width)); }
#define GPU_RT_LOAD(T, Bits, name) GPU_RT_FN T name(const T *address) { return gpu_rt_bits<T>(name((const Bits *)address)); }
#define GPU_RT_STORE(T, Bits, name) GPU_RT_FN void name(T *address, T value) { name((Bits *)address, gpu_rt_bits<Bits>(value)); }
#define GPU_RT_AS_BITS(...) \
    GPU_RT_SHUFFLE(__VA_ARGS__, __shfl_sync) GPU_RT_SHUFFLE(__VA_ARGS__, __shfl_up_sync) \
    GPU_RT_SHUFFLE(__VA_ARGS__, __shfl_down_sync) GPU_RT_SHUFFLE(__VA_ARGS__, __shfl_xor_sync) \
    GPU_RT_LOAD(__VA_ARGS__, __ldg) GPU_RT_LOAD(__VA_ARGS__, __ldca) GPU_RT_LOAD(__VA_ARGS__, __ldcg) \
    GPU_RT_LOAD(__VA_ARGS__, __ldcs) GPU_RT_LOAD(__VA_ARGS__, __ldlu) GPU_RT_LOAD(__VA_ARGS__, __ldcv) \
    GPU_RT_STORE(__VA_ARGS__, __stwb) GPU_RT_STORE(__VA_ARGS__, __stcg) GPU_RT_STORE(__VA_ARGS__, __stcs) GPU_RT_STORE(__VA_ARGS__, __stwt)
GPU_RT_AS_BITS(GPU_RT_SCALAR, unsigned short)
GPU_RT_AS_BITS(GPU_RT_PAIR, unsigned)
#undef GPU_RT_AS_BITS
#undef GPU_RT_STORE
#undef GPU_RT_LOAD
#undef GPU_RT_SHUFFLE
#endif

#undef GPU_RT_OPERATORS
#undef GPU_RT_COMPARISON
#undef GPU_RT_STEP
#undef GPU_RT_OPERATOR
#undef GPU_RT_COMPARES
#undef GPU_RT_COMPARE
#undef GPU_RT_MATHS
#undef GPU_RT_FORMS
#undef GPU_RT_FUSED
#undef GPU_RT_BINARY
#undef GPU_RT_UNARY
