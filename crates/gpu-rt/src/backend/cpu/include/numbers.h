// Vector types, and the maths that CUDA C++ has beyond <math.h>.

#define GPU_RT_VECTORS(name, T) \
    struct name##1 { T x; }; \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
    static inline name##1 make_##name##1(T x) { return {x}; } \
    static inline name##2 make_##name##2(T x, T y) { return {x, y}; } \
    static inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
    static inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define GPU_RT_ALL_VECTORS(name, T) struct name##3 { T x, y, z; }; GPU_RT_VECTORS(name, T)
GPU_RT_ALL_VECTORS(char, signed char)
GPU_RT_ALL_VECTORS(uchar, unsigned char)
GPU_RT_ALL_VECTORS(short, short)
GPU_RT_ALL_VECTORS(ushort, unsigned short)
GPU_RT_ALL_VECTORS(int, int)
GPU_RT_VECTORS(uint, unsigned)
GPU_RT_ALL_VECTORS(long, long)
GPU_RT_ALL_VECTORS(ulong, unsigned long)
GPU_RT_ALL_VECTORS(longlong, long long)
GPU_RT_ALL_VECTORS(ulonglong, unsigned long long)
GPU_RT_ALL_VECTORS(float, float)
GPU_RT_ALL_VECTORS(double, double)
#undef GPU_RT_ALL_VECTORS
#undef GPU_RT_VECTORS

// Mixed operands are converted as for any other arithmetic. A NaN loses to a number.
template <class A, class B> static inline auto min(A a, B b) -> decltype(a + b) {
    const decltype(a + b) x = a, y = b;
    return y < x || x != x ? y : x;
}
template <class A, class B> static inline auto max(A a, B b) -> decltype(a + b) {
    const decltype(a + b) x = a, y = b;
    return y > x || x != x ? y : x;
}

static inline float rsqrtf(float x) { return 1 / sqrtf(x); }
static inline double rsqrt(double x) { return 1 / sqrt(x); }
static inline float __saturatef(float x) { return min(max(x, 0.0f), 1.0f); }
static inline float __fdividef(float x, float y) { return x / y; }

// The C library declares these names for its own use, so they cannot be functions of ours.
#define __expf expf
#define __logf logf
#define __log2f log2f
#define __powf powf
#define __sinf sinf
#define __cosf cosf

static inline int __popc(unsigned x) { return __builtin_popcount(x); }
static inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
static inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
static inline int __ffs(int x) { return __builtin_ffs(x); }

#define GPU_RT_BIT_CAST(name, From, To) \
    static inline To name(From from) { To to; __builtin_memcpy(&to, &from, sizeof to); return to; }
GPU_RT_BIT_CAST(__float_as_int, float, int)
GPU_RT_BIT_CAST(__float_as_uint, float, unsigned)
GPU_RT_BIT_CAST(__int_as_float, int, float)
GPU_RT_BIT_CAST(__uint_as_float, unsigned, float)
GPU_RT_BIT_CAST(__double_as_longlong, double, long long)
GPU_RT_BIT_CAST(__longlong_as_double, long long, double)
#undef GPU_RT_BIT_CAST

template <class T> static inline T __ldg(const T *address) { return *address; }

using std::isfinite;
using std::isinf;
using std::isnan;
