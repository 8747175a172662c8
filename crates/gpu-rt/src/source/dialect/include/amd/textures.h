// AMD's texture and surface functions, under CUDA's handle types and for our vector types.

typedef hipTextureObject_t cudaTextureObject_t;
typedef hipSurfaceObject_t cudaSurfaceObject_t;

template <class _T> struct gpu_rt_channel { typedef _T type; };
template <> struct gpu_rt_channel<signed char> { typedef char type; };
// AMD's own type has `data`, and its functions take it as it is.
template <class _T, class = void> struct gpu_rt_is_native { static constexpr bool value = false; };
template <class _T> struct gpu_rt_is_native<_T, typename gpu_rt_if<true, decltype(void(sizeof(typename _T::Native_vec_)))>::type> {
    static constexpr bool value = true;
};
template <class _T> using gpu_rt_native = typename gpu_rt_if<!gpu_rt_is_native<_T>::value,
    HIP_vector_type<typename gpu_rt_channel<decltype(_T::x)>::type, sizeof(_T) / sizeof(_T::x)>>::type;

#if !__HIP_NO_IMAGE_SUPPORT
#define GPU_RT_TEXTURE(name) \
    template <class _T, class _Native = gpu_rt_native<_T>, class... _A> __device__ inline _T name(hipTextureObject_t texture, _A... at) { \
        return gpu_rt_bits<_T>(name<_Native>(texture, at...)); \
    } \
    template <class _T, class = gpu_rt_native<_T>, class... _A> __device__ inline void name(_T *value, hipTextureObject_t texture, _A... at) { \
        *value = name<_T>(texture, at...); \
    }
#define GPU_RT_TEXTURES(name) GPU_RT_TEXTURE(name) GPU_RT_TEXTURE(name##Lod)
GPU_RT_TEXTURE(tex1Dfetch)
GPU_RT_TEXTURES(tex1D) GPU_RT_TEXTURES(tex2D) GPU_RT_TEXTURES(tex3D) GPU_RT_TEXTURES(tex1DLayered) GPU_RT_TEXTURES(tex2DLayered)

#define GPU_RT_SURFACE(name) \
    template <class _T, class _Native = gpu_rt_native<_T>, class... _A> __device__ inline void name##read(_T *value, hipSurfaceObject_t surface, _A... at) { \
        name##read((_Native *)value, surface, at...); \
    } \
    template <class _T, class... _A> __device__ inline _T name##read(hipSurfaceObject_t surface, _A... at) { \
        _T value; \
        name##read(&value, surface, at...); \
        return value; \
    } \
    template <class _T, class _Native = gpu_rt_native<_T>, class... _A> __device__ inline void name##write(_T value, hipSurfaceObject_t surface, _A... at) { \
        name##write(gpu_rt_bits<_Native>(value), surface, at...); \
    }
GPU_RT_SURFACE(surf1D) GPU_RT_SURFACE(surf2D) GPU_RT_SURFACE(surf3D) GPU_RT_SURFACE(surf1DLayered) GPU_RT_SURFACE(surf2DLayered)
#undef GPU_RT_SURFACE
#undef GPU_RT_TEXTURES
#undef GPU_RT_TEXTURE
#endif
