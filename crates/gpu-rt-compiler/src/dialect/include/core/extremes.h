// min and max. Mixed operands are converted as for any other arithmetic.

#ifdef GPU_RT_HIP
#define GPU_RT_FLOAT_EXTREMES(T, Bits, suffix) \
    GPU_RT_FN T gpu_rt_min(T a, T b) { return __builtin_fmin##suffix(a, b); } \
    GPU_RT_FN T gpu_rt_max(T a, T b) { return __builtin_fmax##suffix(a, b); }
#else
// If only one operand is NaN, the result is the other operand. -0 is less than +0.
#define GPU_RT_FLOAT_EXTREMES(T, Bits, suffix) \
    GPU_RT_FN T gpu_rt_min(T a, T b) { \
        return a == b ? gpu_rt_bits<T>(gpu_rt_bits<Bits>(a) | gpu_rt_bits<Bits>(b)) : b < a || a != a ? b : a; \
    } \
    GPU_RT_FN T gpu_rt_max(T a, T b) { \
        return a == b ? gpu_rt_bits<T>(gpu_rt_bits<Bits>(a) & gpu_rt_bits<Bits>(b)) : b > a || a != a ? b : a; \
    }
#endif
GPU_RT_FLOAT_EXTREMES(float, unsigned, f)
GPU_RT_FLOAT_EXTREMES(double, gpu_rt_u64, )
#undef GPU_RT_FLOAT_EXTREMES

template <class _T, class = decltype(_T() % 1)> __device__ inline _T gpu_rt_min(_T a, _T b) { return b < a ? b : a; }
template <class _T, class = decltype(_T() % 1)> __device__ inline _T gpu_rt_max(_T a, _T b) { return b > a ? b : a; }

template <class> struct gpu_rt_number {};
#define GPU_RT_NUMBER(T) template <> struct gpu_rt_number<T> { typedef T type; };
GPU_RT_NUMBER(int) GPU_RT_NUMBER(unsigned) GPU_RT_NUMBER(long) GPU_RT_NUMBER(unsigned long)
GPU_RT_NUMBER(long long) GPU_RT_NUMBER(gpu_rt_u64) GPU_RT_NUMBER(float) GPU_RT_NUMBER(double)
#undef GPU_RT_NUMBER

template <class _A, class _B> __device__ inline auto min(_A a, _B b) -> typename gpu_rt_number<decltype(a + b)>::type {
    return gpu_rt_min(decltype(a + b)(a), decltype(a + b)(b));
}
template <class _A, class _B> __device__ inline auto max(_A a, _B b) -> typename gpu_rt_number<decltype(a + b)>::type {
    return gpu_rt_max(decltype(a + b)(a), decltype(a + b)(b));
}

// As in CUDA, these overloads are preferred to a user's template. They also take any type that
// converts implicitly, such as a half.
#define GPU_RT_EXACT_EXTREMES(T) \
    GPU_RT_FN T min(T a, T b) { return gpu_rt_min(a, b); } \
    GPU_RT_FN T max(T a, T b) { return gpu_rt_max(a, b); }
GPU_RT_EXACT_EXTREMES(int) GPU_RT_EXACT_EXTREMES(unsigned) GPU_RT_EXACT_EXTREMES(float) GPU_RT_EXACT_EXTREMES(double)
#undef GPU_RT_EXACT_EXTREMES

#define GPU_RT_EXTREMES(prefix, T) \
    GPU_RT_FN T prefix##min(T a, T b) { return b < a ? b : a; } \
    GPU_RT_FN T prefix##max(T a, T b) { return b > a ? b : a; }
GPU_RT_EXTREMES(u, unsigned)
GPU_RT_EXTREMES(ll, long long)
GPU_RT_EXTREMES(ull, gpu_rt_u64)
#undef GPU_RT_EXTREMES
