// CUDA C++ on hipRTC. The built-in header has been given other names for what is defined again here.

#if defined(__AMDGCN_WAVEFRONT_SIZE__) && HIP_VERSION_MAJOR < 7
#define GPU_RT_WARP_SIZE __AMDGCN_WAVEFRONT_SIZE__
#elif defined(__GFX8__) || defined(__GFX9__)
#define GPU_RT_WARP_SIZE 64
#else
#define GPU_RT_WARP_SIZE 32
#endif

// CUDA's second bound counts blocks, and AMD's counts wavefronts, so it is left out.
#undef __launch_bounds__
#define __launch_bounds__(...) __attribute__((amdgpu_flat_work_group_size(1, gpu_rt_bound(__VA_ARGS__))))

#include <gpu_rt/core/base.h>
#include <gpu_rt/core/keywords.h>
#include <gpu_rt/core/vectors.h>
#include <gpu_rt/core/extremes.h>

// AMD's own convert only to AMD's dim3.
template <class _Native> struct gpu_rt_index : _Native {
    __device__ operator uint3() const { return {_Native::__get_x(), _Native::__get_y(), _Native::__get_z()}; }
    __device__ operator dim3() const { return {_Native::__get_x(), _Native::__get_y(), _Native::__get_z()}; }
};
#define GPU_RT_INDEX(name) static constexpr gpu_rt_index<__hip_builtin_##name##_t> name = {};
GPU_RT_INDEX(threadIdx) GPU_RT_INDEX(blockIdx) GPU_RT_INDEX(blockDim) GPU_RT_INDEX(gridDim)
#undef GPU_RT_INDEX

// AMD has these names for doubles alone.
#define GPU_RT_OF_FLOAT(name) \
    template <class _T, class = typename gpu_rt_if<gpu_rt_same<_T, float>::value>::type> __device__ inline float name(_T x) { return name##f(x); }
GPU_RT_OF_FLOAT(rsqrt) GPU_RT_OF_FLOAT(rcbrt) GPU_RT_OF_FLOAT(exp10) GPU_RT_OF_FLOAT(sinpi) GPU_RT_OF_FLOAT(cospi)
GPU_RT_OF_FLOAT(erfinv) GPU_RT_OF_FLOAT(erfcinv) GPU_RT_OF_FLOAT(erfcx) GPU_RT_OF_FLOAT(normcdf) GPU_RT_OF_FLOAT(normcdfinv)
GPU_RT_OF_FLOAT(j0) GPU_RT_OF_FLOAT(j1) GPU_RT_OF_FLOAT(y0) GPU_RT_OF_FLOAT(y1) GPU_RT_OF_FLOAT(cyl_bessel_i0) GPU_RT_OF_FLOAT(cyl_bessel_i1)
#undef GPU_RT_OF_FLOAT
GPU_RT_FN void sincos(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }
GPU_RT_FN void sincospi(float x, float *sine, float *cosine) { sincospif(x, sine, cosine); }

[[noreturn]] __device__ inline void __trap() { __builtin_trap(); }
GPU_RT_FN void __brkpt() { __builtin_debugtrap(); }
// A step is 64 clocks.
GPU_RT_FN void __nanosleep(unsigned nanoseconds) {
    for (unsigned step = 0; step <= umin(nanoseconds, 1000000) / 64; step++) __builtin_amdgcn_s_sleep(1);
}
GPU_RT_FN float __tanhf(float x) { return tanhf(x); }
GPU_RT_FN void gpu_rt_grid_sync() { gpu_rt_native_cooperative_groups::this_grid().sync(); }

#define GPU_RT_DP4A(T, Bytes) \
    GPU_RT_FN T __dp4a(T a, T b, T sum) { return amd_mixed_dot(gpu_rt_bits<Bytes>(a), gpu_rt_bits<Bytes>(b), sum, false); }
GPU_RT_DP4A(int, gpu_rt_native_char4)
GPU_RT_DP4A(unsigned, gpu_rt_native_uchar4)
#undef GPU_RT_DP4A

GPU_RT_FN unsigned short gpu_rt_native_atomicCAS(unsigned short *address, unsigned short expected, unsigned short value) {
    __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    return expected;
}

#include <gpu_rt/core/integers.h>
#include <gpu_rt/core/rounding.h>
#include <gpu_rt/core/memory.h>
#include <gpu_rt/core/lanes.h>
#include <gpu_rt/amd/warp.h>
#include <gpu_rt/core/warp.h>
#include <gpu_rt/amd/textures.h>
