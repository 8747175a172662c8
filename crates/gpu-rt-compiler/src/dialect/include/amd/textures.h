// Textures and surfaces. A handle is the address of an image descriptor. A texture's sampler
// descriptor comes directly after it.

#include <gpu_rt/core/texels.h>

typedef struct __hip_texture *cudaTextureObject_t;
typedef struct __hip_surface *cudaSurfaceObject_t;
typedef __attribute__((address_space(4))) unsigned *gpu_rt_descriptor;
typedef gpu_rt_packed<float, 2> gpu_rt_reals2;
typedef gpu_rt_packed<float, 4> gpu_rt_reals4;
typedef gpu_rt_packed<int, 2> gpu_rt_wholes2;
typedef gpu_rt_packed<int, 4> gpu_rt_wholes4;

GPU_RT_FN gpu_rt_descriptor gpu_rt_sampler(cudaTextureObject_t texture) { return (gpu_rt_descriptor)texture + 12; }

#if __HIP_NO_IMAGE_SUPPORT
#define GPU_RT_IMAGE_FN template <class _T> __device__ __attribute__((unavailable("this GPU has no textures or surfaces"))) inline
#else
#define GPU_RT_IMAGE_FN template <class _T> __device__ inline
#endif

// Each function has a form that returns the value, and one that stores it.
#define GPU_RT_LIST(...) __VA_ARGS__
#define GPU_RT_READ(name, Handle, parameters, ...) \
    GPU_RT_IMAGE_FN _T name(Handle image, GPU_RT_LIST parameters) { return gpu_rt_unpack<_T>(gpu_rt_bits<gpu_rt_texel>(__VA_ARGS__)); } \
    GPU_RT_IMAGE_FN void name(_T *value, Handle image, GPU_RT_LIST parameters) { *value = gpu_rt_unpack<_T>(gpu_rt_bits<gpu_rt_texel>(__VA_ARGS__)); }
#define GPU_RT_SAMPLE(name, function, types, parameters, ...) \
    extern "C" __device__ gpu_rt_reals4 __ockl_image_##function(gpu_rt_descriptor, gpu_rt_descriptor, GPU_RT_LIST types); \
    GPU_RT_READ(name, cudaTextureObject_t, parameters, __ockl_image_##function((gpu_rt_descriptor)image, gpu_rt_sampler(image), __VA_ARGS__))
#define GPU_RT_TEXTURE(name, shape, Slope, PackedSlope, parameters, Point, ...) \
    GPU_RT_SAMPLE(name, sample_##shape, (Point), parameters, Point{__VA_ARGS__}) \
    GPU_RT_SAMPLE(name##Lod, sample_lod_##shape, (Point, float), (GPU_RT_LIST parameters, float level), Point{__VA_ARGS__}, level) \
    GPU_RT_SAMPLE(name##Grad, sample_grad_##shape, (Point, PackedSlope, PackedSlope), (GPU_RT_LIST parameters, Slope across, Slope down), \
                  Point{__VA_ARGS__}, gpu_rt_bits<PackedSlope>(across), gpu_rt_bits<PackedSlope>(down))
GPU_RT_TEXTURE(tex1D, 1D, float, float, (float x), float, x)
GPU_RT_TEXTURE(tex2D, 2D, float2, gpu_rt_reals2, (float x, float y), gpu_rt_reals2, x, y)
GPU_RT_TEXTURE(tex3D, 3D, float4, gpu_rt_reals4, (float x, float y, float z), gpu_rt_reals4, x, y, z, 0)
GPU_RT_TEXTURE(tex1DLayered, 1Da, float, float, (float x, int layer), gpu_rt_reals2, x, float(layer))
GPU_RT_TEXTURE(tex2DLayered, 2Da, float2, gpu_rt_reals2, (float x, float y, int layer), gpu_rt_reals4, x, y, float(layer), 0)

extern "C" __device__ gpu_rt_reals4 __ockl_image_load_1Db(gpu_rt_descriptor, int);
GPU_RT_READ(tex1Dfetch, cudaTextureObject_t, (int x), __ockl_image_load_1Db((gpu_rt_descriptor)image, x))

#define GPU_RT_GATHER(channel) __ockl_image_gather4##channel##_2D(gpu_rt_descriptor, gpu_rt_descriptor, gpu_rt_reals2)
extern "C" __device__ gpu_rt_reals4 GPU_RT_GATHER(r), GPU_RT_GATHER(g), GPU_RT_GATHER(b), GPU_RT_GATHER(a);
GPU_RT_FN gpu_rt_reals4 gpu_rt_gather(cudaTextureObject_t texture, gpu_rt_reals2 point, int channel) {
    const gpu_rt_descriptor image = (gpu_rt_descriptor)texture, sampler = gpu_rt_sampler(texture);
    return channel == 1   ? __ockl_image_gather4g_2D(image, sampler, point)
           : channel == 2 ? __ockl_image_gather4b_2D(image, sampler, point)
           : channel == 3 ? __ockl_image_gather4a_2D(image, sampler, point)
                          : __ockl_image_gather4r_2D(image, sampler, point);
}
GPU_RT_READ(tex2Dgather, cudaTextureObject_t, (float x, float y, int channel = 0), gpu_rt_gather(image, gpu_rt_reals2{x, y}, channel))

// Converts a surface's x from bytes to texels, which the hardware takes. The constants are HSA's
// codes for channel types and channel orders.
extern "C" __device__ int __ockl_image_channel_data_type_2D(gpu_rt_descriptor), __ockl_image_channel_order_2D(gpu_rt_descriptor);
GPU_RT_FN int gpu_rt_column(cudaSurfaceObject_t surface, int x) {
    const int type = __ockl_image_channel_data_type_2D((gpu_rt_descriptor)surface), order = __ockl_image_channel_order_2D((gpu_rt_descriptor)surface);
    const bool is_of_bytes = type == 0 || type == 2 || type == 8 || type == 11, is_of_words = type == 10 || type == 13 || type == 15;
    const bool is_single = order == 1, is_pair = order == 3;
    return x >> (is_of_bytes ? 0 : is_of_words ? 2 : 1) >> (is_single ? 0 : is_pair ? 1 : 2);
}

template <class _T> __device__ inline gpu_rt_reals4 gpu_rt_pack(const _T &value) {
    typedef typename gpu_rt_channel<_T>::type Channel;
    gpu_rt_texel texel = {};
    for (unsigned c = 0; c < sizeof(_T) / sizeof(Channel); c++) {
        const Channel part = ((const Channel *)&value)[c];
        texel.whole[c] = Channel(0.5) != 0 ? gpu_rt_bits<int>(float(part)) : int(part);
    }
    return gpu_rt_bits<gpu_rt_reals4>(texel);
}

// Only the default mode, for kernels that stay inside the surface, is the same on AMD.
enum cudaSurfaceBoundaryMode { cudaBoundaryModeTrap = 2 };
#define GPU_RT_MODE cudaSurfaceBoundaryMode = cudaBoundaryModeTrap
#define GPU_RT_SURFACE(name, shape, parameters, Point, ...) \
    extern "C" __device__ gpu_rt_reals4 __ockl_image_load_##shape(gpu_rt_descriptor, Point); \
    extern "C" __device__ void __ockl_image_store_##shape(gpu_rt_descriptor, Point, gpu_rt_reals4); \
    GPU_RT_READ(name##read, cudaSurfaceObject_t, (GPU_RT_LIST parameters, GPU_RT_MODE), __ockl_image_load_##shape((gpu_rt_descriptor)image, Point{__VA_ARGS__})) \
    GPU_RT_IMAGE_FN void name##write(_T value, cudaSurfaceObject_t image, GPU_RT_LIST parameters, GPU_RT_MODE) { \
        __ockl_image_store_##shape((gpu_rt_descriptor)image, Point{__VA_ARGS__}, gpu_rt_pack(value)); \
    }
GPU_RT_SURFACE(surf1D, 1D, (int x), int, gpu_rt_column(image, x))
GPU_RT_SURFACE(surf2D, 2D, (int x, int y), gpu_rt_wholes2, gpu_rt_column(image, x), y)
GPU_RT_SURFACE(surf3D, 3D, (int x, int y, int z), gpu_rt_wholes4, gpu_rt_column(image, x), y, z, 0)
GPU_RT_SURFACE(surf1DLayered, 1Da, (int x, int layer), gpu_rt_wholes2, gpu_rt_column(image, x), layer)
GPU_RT_SURFACE(surf2DLayered, 2Da, (int x, int y, int layer), gpu_rt_wholes4, gpu_rt_column(image, x), y, layer, 0)

#undef GPU_RT_SURFACE
#undef GPU_RT_MODE
#undef GPU_RT_GATHER
#undef GPU_RT_TEXTURE
#undef GPU_RT_SAMPLE
#undef GPU_RT_READ
#undef GPU_RT_LIST
#undef GPU_RT_IMAGE_FN
