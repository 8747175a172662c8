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
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))

#include <gpu_rt/core/base.h>
#include <gpu_rt/core/keywords.h>
#include <gpu_rt/core/vectors.h>
#include <gpu_rt/core/extremes.h>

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
