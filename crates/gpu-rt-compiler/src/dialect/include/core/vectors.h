// Vector types, with CUDA's layouts. They are plain structs, so a file may bring its own operators.

#define GPU_RT_FOUR(name, T, alignment) \
    struct __align__(alignment) name { T x, y, z, w; }; \
    GPU_RT_FN constexpr name make_##name(T x, T y, T z, T w) { return {x, y, z, w}; }
#define GPU_RT_VECTORS(name, T) \
    struct name##1 { T x; }; \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; }; \
    struct name##3 { T x, y, z; }; \
    GPU_RT_FN constexpr name##1 make_##name##1(T x) { return {x}; } \
    GPU_RT_FN constexpr name##2 make_##name##2(T x, T y) { return {x, y}; } \
    GPU_RT_FN constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
    GPU_RT_FOUR(name##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16)
#define GPU_RT_WIDE_VECTORS(name, T) GPU_RT_FOUR(name##4_16a, T, 16) GPU_RT_FOUR(name##4_32a, T, 32)

GPU_RT_VECTORS(char, signed char)
GPU_RT_VECTORS(uchar, unsigned char)
GPU_RT_VECTORS(short, short)
GPU_RT_VECTORS(ushort, unsigned short)
GPU_RT_VECTORS(int, int)
GPU_RT_VECTORS(uint, unsigned)
GPU_RT_VECTORS(long, long)
GPU_RT_VECTORS(ulong, unsigned long)
GPU_RT_VECTORS(longlong, long long)
GPU_RT_VECTORS(ulonglong, unsigned long long)
GPU_RT_VECTORS(float, float)
GPU_RT_VECTORS(double, double)
GPU_RT_WIDE_VECTORS(long, long)
GPU_RT_WIDE_VECTORS(ulong, unsigned long)
GPU_RT_WIDE_VECTORS(longlong, long long)
GPU_RT_WIDE_VECTORS(ulonglong, unsigned long long)
GPU_RT_WIDE_VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    constexpr operator uint3() const { return uint3{x, y, z}; }
};

#undef GPU_RT_WIDE_VECTORS
#undef GPU_RT_VECTORS
#undef GPU_RT_FOUR
