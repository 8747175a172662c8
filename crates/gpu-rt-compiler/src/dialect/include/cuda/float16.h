// Defines a 16-bit float type, the type of a pair of them, and their conversions. fp16.h and bf16.h
// each include this file once, after defining these macros:
// - GPU_RT_NAME: the format's word in function names, `half` or `bfloat16`.
// - GPU_RT_SCALAR: the type to define. GPU_RT_OTHER_SCALAR is the other format's type.
// - GPU_RT_HAS_CONVERSIONS, GPU_RT_HAS_OPERATORS and GPU_RT_HAS_PAIR_OPERATORS: each is defined
//   unless the user has turned that feature off, as with __CUDA_NO_HALF_OPERATORS__.

// Builds a name around the format's word: `GPU_RT_NAMED(__float2, _rn)` is `__float2half_rn`.
#define GPU_RT_NAMED(before, after) GPU_RT_PASTE(before, GPU_RT_NAME, after)
// The struct, in fp16.h or bf16.h, whose functions convert to and from the format's bits.
#define GPU_RT_FORMAT GPU_RT_NAMED(gpu_rt_, )
#define GPU_RT_PAIR GPU_RT_PASTE(GPU_RT_SCALAR, 2, )
#define GPU_RT_RAW GPU_RT_PASTE(GPU_RT_SCALAR, _raw, )
#define GPU_RT_RAW_PAIR GPU_RT_PASTE(GPU_RT_SCALAR, 2_raw, )

struct __align__(2) GPU_RT_RAW { unsigned short x; };
struct __align__(4) GPU_RT_RAW_PAIR { unsigned short x, y; };

struct __align__(2) GPU_RT_SCALAR {
    unsigned short __x;

    GPU_RT_SCALAR() = default;
    __device__ constexpr GPU_RT_SCALAR(const GPU_RT_RAW &raw) : __x(raw.x) {}
    __device__ operator GPU_RT_RAW() const { return {__x}; }
    __device__ operator GPU_RT_RAW() const volatile { return {__x}; }
    template <int = 0> __device__ void operator=(const GPU_RT_RAW &raw) volatile { __x = raw.x; }
    __device__ float gpu_rt_value() const { return GPU_RT_FORMAT::value(__x); }

#ifdef GPU_RT_HAS_CONVERSIONS
    __device__ GPU_RT_SCALAR(float x) : __x(GPU_RT_FORMAT::nearest(x)) {}
    __device__ GPU_RT_SCALAR(double x) : __x(GPU_RT_FORMAT::round(x, cudaRoundNearest)) {}
    template <class _T, class = typename gpu_rt_if<gpu_rt_same<_T, GPU_RT_OTHER_SCALAR>::value>::type>
    __device__ explicit GPU_RT_SCALAR(_T other) : GPU_RT_SCALAR(other.gpu_rt_value()) {}
    __device__ operator float() const { return gpu_rt_value(); }
    __device__ constexpr operator bool() const { return (__x & 0x7fff) != 0; }

#define GPU_RT_TO(T) __device__ operator T() const { return gpu_rt_to_integer<T>(gpu_rt_value(), cudaRoundZero); }
#define GPU_RT_BOTH_WAYS(T) GPU_RT_TO(T) __device__ GPU_RT_SCALAR(T x) : GPU_RT_SCALAR(gpu_rt_to_odd(x)) {}
    GPU_RT_TO(char) GPU_RT_TO(signed char) GPU_RT_TO(unsigned char)
    GPU_RT_BOTH_WAYS(short) GPU_RT_BOTH_WAYS(unsigned short) GPU_RT_BOTH_WAYS(int) GPU_RT_BOTH_WAYS(unsigned)
    GPU_RT_BOTH_WAYS(long) GPU_RT_BOTH_WAYS(unsigned long) GPU_RT_BOTH_WAYS(long long) GPU_RT_BOTH_WAYS(unsigned long long)
#undef GPU_RT_BOTH_WAYS
#undef GPU_RT_TO
#endif
};

struct __align__(4) GPU_RT_PAIR {
    GPU_RT_SCALAR x, y;

    GPU_RT_PAIR() = default;
    __device__ constexpr GPU_RT_PAIR(const GPU_RT_SCALAR &x, const GPU_RT_SCALAR &y) : x(x), y(y) {}
    __device__ constexpr GPU_RT_PAIR(const GPU_RT_RAW_PAIR &raw) : x(GPU_RT_RAW{raw.x}), y(GPU_RT_RAW{raw.y}) {}
    __device__ operator GPU_RT_RAW_PAIR() const { return {x.__x, y.__x}; }
};

#define GPU_RT_FROM_BITS GPU_RT_NAMED(__ushort_as_, )
#define GPU_RT_FROM_FLOAT GPU_RT_NAMED(__float2, )
GPU_RT_FN GPU_RT_SCALAR GPU_RT_FROM_BITS(unsigned short bits) { return GPU_RT_RAW{bits}; }
GPU_RT_FN GPU_RT_SCALAR GPU_RT_NAMED(__short_as_, )(short bits) { return GPU_RT_FROM_BITS(bits); }
GPU_RT_FN unsigned short GPU_RT_NAMED(__, _as_ushort)(GPU_RT_SCALAR a) { return a.__x; }
GPU_RT_FN short GPU_RT_NAMED(__, _as_short)(GPU_RT_SCALAR a) { return a.__x; }
GPU_RT_FN GPU_RT_SCALAR GPU_RT_FROM_FLOAT(float x) { return GPU_RT_FROM_BITS(GPU_RT_FORMAT::nearest(x)); }
GPU_RT_FN GPU_RT_SCALAR GPU_RT_NAMED(__double2, )(double x) { return GPU_RT_FROM_BITS(GPU_RT_FORMAT::round(x, cudaRoundNearest)); }
GPU_RT_FN float GPU_RT_NAMED(__, 2float)(GPU_RT_SCALAR a) { return a.gpu_rt_value(); }
GPU_RT_FN signed char GPU_RT_NAMED(__, 2char_rz)(GPU_RT_SCALAR a) { return gpu_rt_to_integer<signed char>(a.gpu_rt_value(), cudaRoundZero); }
GPU_RT_FN unsigned char GPU_RT_NAMED(__, 2uchar_rz)(GPU_RT_SCALAR a) { return gpu_rt_to_integer<unsigned char>(a.gpu_rt_value(), cudaRoundZero); }

#define GPU_RT_ROUNDED(suffix, mode, name) \
    GPU_RT_FN GPU_RT_SCALAR GPU_RT_NAMED(name, suffix)(float x) { \
        return mode == cudaRoundNearest ? GPU_RT_FROM_FLOAT(x) : GPU_RT_FROM_BITS(GPU_RT_FORMAT::round(x, mode)); \
    }
#define GPU_RT_INTEGER(suffix, mode, name, T) \
    GPU_RT_FN T GPU_RT_NAMED(__, 2##name##suffix)(GPU_RT_SCALAR a) { return gpu_rt_to_integer<T>(a.gpu_rt_value(), mode); } \
    GPU_RT_FN GPU_RT_SCALAR GPU_RT_NAMED(__##name##2, suffix)(T x) { return GPU_RT_FROM_BITS(GPU_RT_FORMAT::round(gpu_rt_to_odd(x), mode)); }
GPU_RT_EACH_MODE(GPU_RT_ROUNDED, __float2)
GPU_RT_EACH_MODE(GPU_RT_INTEGER, short, short)
GPU_RT_EACH_MODE(GPU_RT_INTEGER, ushort, unsigned short)
GPU_RT_EACH_MODE(GPU_RT_INTEGER, int, int)
GPU_RT_EACH_MODE(GPU_RT_INTEGER, uint, unsigned)
GPU_RT_EACH_MODE(GPU_RT_INTEGER, ll, long long)
GPU_RT_EACH_MODE(GPU_RT_INTEGER, ull, gpu_rt_u64)
#undef GPU_RT_INTEGER
#undef GPU_RT_ROUNDED

GPU_RT_FN GPU_RT_PAIR GPU_RT_NAMED(make_, 2)(GPU_RT_SCALAR x, GPU_RT_SCALAR y) { return {x, y}; }
GPU_RT_FN GPU_RT_PAIR GPU_RT_NAMED(__halves2, 2)(GPU_RT_SCALAR x, GPU_RT_SCALAR y) { return {x, y}; }
GPU_RT_FN GPU_RT_PAIR GPU_RT_PASTE(GPU_RT_NAMED(__, 2), GPU_RT_NAME, 2)(GPU_RT_SCALAR a) { return {a, a}; }
GPU_RT_FN GPU_RT_PAIR GPU_RT_NAMED(__floats2, 2_rn)(float x, float y) { return {GPU_RT_FROM_FLOAT(x), GPU_RT_FROM_FLOAT(y)}; }
GPU_RT_FN GPU_RT_PAIR GPU_RT_NAMED(__float2, 2_rn)(float x) { return {GPU_RT_FROM_FLOAT(x), GPU_RT_FROM_FLOAT(x)}; }
GPU_RT_FN GPU_RT_PAIR GPU_RT_NAMED(__float22, 2_rn)(float2 v) { return {GPU_RT_FROM_FLOAT(v.x), GPU_RT_FROM_FLOAT(v.y)}; }
GPU_RT_FN float2 GPU_RT_NAMED(__, 22float2)(GPU_RT_PAIR a) { return {a.x.gpu_rt_value(), a.y.gpu_rt_value()}; }
GPU_RT_FN GPU_RT_PAIR __lowhigh2highlow(GPU_RT_PAIR a) { return {a.y, a.x}; }
// Defines the functions that select a pair's low or high member.
#define GPU_RT_SIDE(side, member) \
    GPU_RT_FN float side##2float(GPU_RT_PAIR a) { return a.member.gpu_rt_value(); } \
    GPU_RT_FN GPU_RT_SCALAR GPU_RT_NAMED(side##2, )(GPU_RT_PAIR a) { return a.member; } \
    GPU_RT_FN GPU_RT_PAIR GPU_RT_NAMED(side##2, 2)(GPU_RT_PAIR a) { return {a.member, a.member}; } \
    GPU_RT_FN GPU_RT_PAIR GPU_RT_NAMED(side##s2, 2)(GPU_RT_PAIR a, GPU_RT_PAIR b) { return {a.member, b.member}; }
GPU_RT_SIDE(__low, x)
GPU_RT_SIDE(__high, y)
#undef GPU_RT_SIDE

#include <gpu_rt/cuda/float16_maths.h>

#undef GPU_RT_FROM_FLOAT
#undef GPU_RT_FROM_BITS
#undef GPU_RT_RAW_PAIR
#undef GPU_RT_RAW
#undef GPU_RT_PAIR
#undef GPU_RT_FORMAT
#undef GPU_RT_NAMED
#undef GPU_RT_HAS_PAIR_OPERATORS
#undef GPU_RT_HAS_OPERATORS
#undef GPU_RT_HAS_CONVERSIONS
#undef GPU_RT_OTHER_SCALAR
#undef GPU_RT_SCALAR
#undef GPU_RT_NAME
