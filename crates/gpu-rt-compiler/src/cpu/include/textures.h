// Textures and surfaces, sampled by NVIDIA's rules. A handle is the address of a gpu_rt_object.

#include <gpu_rt/core/texels.h>

typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };

// These must match the types of the same names in gpu-rt-cpu's memory/array.rs.
enum gpu_rt_addressing : unsigned { gpu_rt_clamp, gpu_rt_border, gpu_rt_wrap, gpu_rt_mirror };
struct gpu_rt_level { char *address; long size[3], pitch; };
struct gpu_rt_object {
    gpu_rt_level levels[18];
    unsigned level_count, channels, channel_bytes;
    gpu_rt_addressing addressing[3];
    float border[4], level_bias;
    bool is_signed, normalizes_reads, normalizes_coordinates, blends_texels, blends_levels, is_half;
};

inline const gpu_rt_object &gpu_rt_open(unsigned long long handle) { return *(const gpu_rt_object *)handle; }

inline float gpu_rt_widen_half(int bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float size = exponent == 31 ? (fraction ? __builtin_nanf("") : __builtin_inff())
                       : exponent     ? __builtin_ldexpf(1024 + fraction, exponent - 25)
                                      : __builtin_ldexpf(fraction, -24);
    return bits >> 15 ? -size : size;
}

inline gpu_rt_texel gpu_rt_load(const gpu_rt_object &t, const gpu_rt_level &level, const long (&at)[3]) {
    gpu_rt_texel texel = {};
    for (int axis = 0; axis < 3; axis++)
        if (at[axis] < 0 || at[axis] >= level.size[axis]) {
            for (unsigned c = 0; c < t.channels; c++) texel.real[c] = t.border[c];
            return texel;
        }
    const char *p = level.address + (at[2] * level.size[1] + at[1]) * level.pitch + at[0] * t.channels * t.channel_bytes;
    for (unsigned c = 0; c < t.channels; c++) {
        if (t.channel_bytes == 4) texel.whole[c] = ((const int *)p)[c];
        else if (t.channel_bytes == 2) texel.whole[c] = t.is_signed ? ((const short *)p)[c] : ((const unsigned short *)p)[c];
        else texel.whole[c] = t.is_signed ? ((const signed char *)p)[c] : ((const unsigned char *)p)[c];
        if (t.is_half) texel.real[c] = gpu_rt_widen_half(texel.whole[c]);
        if (t.normalizes_reads)
            texel.real[c] = max(-1.0f, texel.whole[c] / float((1 << (8 * t.channel_bytes - t.is_signed)) - 1));
    }
    return texel;
}

// Applies the addressing mode to a coordinate. The result can be out of range only in border mode.
inline long gpu_rt_address(gpu_rt_addressing mode, long index, long size) {
    if (mode == gpu_rt_border) return index;
    if (mode == gpu_rt_clamp) return min(max(index, 0), size - 1);
    const long period = mode == gpu_rt_wrap ? size : 2 * size, turn = (index % period + period) % period;
    return turn < size ? turn : period - 1 - turn;
}

// Rounds an interpolation weight to 8 fractional bits, as NVIDIA's hardware does.
inline float gpu_rt_weight(double fraction) { return float(floor(fraction * 256 + 0.5) / 256); }

inline void gpu_rt_blend(gpu_rt_texel &sum, const gpu_rt_texel &texel, float weight) {
    for (int c = 0; c < 4; c++) sum.real[c] += weight * texel.real[c];
}

inline gpu_rt_texel gpu_rt_sample(const gpu_rt_object &t, int level_index, int dimensions, const float (&at)[3], unsigned layer) {
    const gpu_rt_level &level = t.levels[level_index];
    long near[2][3] = {};
    near[0][2] = near[1][2] = min((long)layer, level.size[2] - 1);
    float far_weight[3] = {};
    for (int axis = 0; axis < dimensions; axis++) {
        double x = at[axis] != at[axis] ? 0 : min(max((double)at[axis], -1e12), 1e12);
        if (t.normalizes_coordinates) x *= level.size[axis];
        if (t.blends_texels) x -= 0.5;
        far_weight[axis] = gpu_rt_weight(x - floor(x));
        for (int side = 0; side < 2; side++)
            near[side][axis] = gpu_rt_address(t.addressing[axis], (long)floor(x) + side, level.size[axis]);
    }
    if (!t.blends_texels) return gpu_rt_load(t, level, near[0]);
    gpu_rt_texel sum = {};
    for (int corner = 0; corner < 1 << dimensions; corner++) {
        long index[3];
        float weight = 1;
        for (int axis = 0; axis < 3; axis++) {
            const int side = corner >> axis & 1;
            index[axis] = near[side][axis];
            weight *= side ? far_weight[axis] : 1 - far_weight[axis];
        }
        if (weight > 0) gpu_rt_blend(sum, gpu_rt_load(t, level, index), weight);
    }
    return sum;
}

inline gpu_rt_texel gpu_rt_sample_levels(const gpu_rt_object &t, float level, int dimensions, const float (&at)[3], unsigned layer) {
    level = min(max(level + t.level_bias, 0.0f), t.level_count - 1.0f);
    if (!t.blends_levels) return gpu_rt_sample(t, int(level + 0.5f), dimensions, at, layer);
    const float weight = gpu_rt_weight(level - int(level));
    gpu_rt_texel sum = {};
    gpu_rt_blend(sum, gpu_rt_sample(t, int(level), dimensions, at, layer), 1 - weight);
    if (weight > 0) gpu_rt_blend(sum, gpu_rt_sample(t, int(level) + 1, dimensions, at, layer), weight);
    return sum;
}

// Each function has a form that returns the value, and one that stores it.
#define GPU_RT_LIST(...) __VA_ARGS__
#define GPU_RT_TEXTURE(name, parameters, arguments, ...) \
    template <class _T> inline _T name(cudaTextureObject_t gpu_rt_t, GPU_RT_LIST parameters) { \
        const gpu_rt_trusted trusted; \
        const gpu_rt_object &t = gpu_rt_open(gpu_rt_t); \
        return gpu_rt_unpack<_T>(__VA_ARGS__); \
    } \
    template <class _T> inline void name(_T *value, cudaTextureObject_t t, GPU_RT_LIST parameters) { \
        *value = name<_T>(t, GPU_RT_LIST arguments); \
    }
#define GPU_RT_TEXTURES(name, parameters, arguments, ...) \
    GPU_RT_TEXTURE(name, parameters, arguments, gpu_rt_sample(t, 0, __VA_ARGS__)) \
    GPU_RT_TEXTURE(name##Lod, (GPU_RT_LIST parameters, float level), (GPU_RT_LIST arguments, level), \
                   gpu_rt_sample_levels(t, level, __VA_ARGS__))
GPU_RT_TEXTURE(tex1Dfetch, (int x), (x), gpu_rt_load(t, t.levels[0], {x, 0, 0}))
GPU_RT_TEXTURES(tex1D, (float x), (x), 1, {x, 0, 0}, 0)
GPU_RT_TEXTURES(tex2D, (float x, float y), (x, y), 2, {x, y, 0}, 0)
GPU_RT_TEXTURES(tex3D, (float x, float y, float z), (x, y, z), 3, {x, y, z}, 0)
GPU_RT_TEXTURES(tex1DLayered, (float x, int layer), (x, layer), 1, {x, 0, 0}, layer)
GPU_RT_TEXTURES(tex2DLayered, (float x, float y, int layer), (x, y, layer), 2, {x, y, 0}, layer)

// Returns the address of a surface's element, or null if the access is to be skipped. x is in
// bytes.
inline char *gpu_rt_locate(cudaSurfaceObject_t surface, long bytes, long x, long y, long z, cudaSurfaceBoundaryMode mode) {
    const gpu_rt_level &level = gpu_rt_open(surface).levels[0];
    long at[3] = {x, y, z};
    const long last[3] = {level.pitch - bytes, level.size[1] - 1, level.size[2] - 1};
    for (int axis = 0; axis < 3; axis++) {
        if (at[axis] >= 0 && at[axis] <= last[axis]) continue;
        if (mode == cudaBoundaryModeTrap) __trap();
        if (mode == cudaBoundaryModeZero || last[axis] < 0) return nullptr;
        at[axis] = at[axis] < 0 ? 0 : last[axis];
    }
    return level.address + (at[2] * level.size[1] + at[1]) * level.pitch + at[0];
}

#define GPU_RT_MODE cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap
#define GPU_RT_SURFACE(name, parameters, arguments, ...) \
    template <class _T> inline _T name##read(cudaSurfaceObject_t s, GPU_RT_LIST parameters, GPU_RT_MODE) { \
        const gpu_rt_trusted trusted; \
        _T value = {}; \
        if (const char *p = gpu_rt_locate(s, sizeof(_T), __VA_ARGS__, mode)) __builtin_memcpy(&value, p, sizeof(_T)); \
        return value; \
    } \
    template <class _T> inline void name##read(_T *value, cudaSurfaceObject_t s, GPU_RT_LIST parameters, GPU_RT_MODE) { \
        *value = name##read<_T>(s, GPU_RT_LIST arguments, mode); \
    } \
    template <class _T> inline void name##write(_T value, cudaSurfaceObject_t s, GPU_RT_LIST parameters, GPU_RT_MODE) { \
        const gpu_rt_trusted trusted; \
        if (char *p = gpu_rt_locate(s, sizeof(_T), __VA_ARGS__, mode)) __builtin_memcpy(p, &value, sizeof(_T)); \
    }
GPU_RT_SURFACE(surf1D, (int x), (x), x, 0, 0)
GPU_RT_SURFACE(surf2D, (int x, int y), (x, y), x, y, 0)
GPU_RT_SURFACE(surf3D, (int x, int y, int z), (x, y, z), x, y, z)
GPU_RT_SURFACE(surf1DLayered, (int x, int layer), (x, layer), x, 0, layer)
GPU_RT_SURFACE(surf2DLayered, (int x, int y, int layer), (x, y, layer), x, y, layer)
#undef GPU_RT_SURFACE
#undef GPU_RT_MODE
#undef GPU_RT_TEXTURES
#undef GPU_RT_TEXTURE
#undef GPU_RT_LIST
