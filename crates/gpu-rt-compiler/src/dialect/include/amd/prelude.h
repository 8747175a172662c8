// The prelude for hipRTC, which is included before every source. It defines CUDA C++ with clang's
// built-ins and AMD's device libraries, and replaces hipRTC's own header.

#define __HIP_PLATFORM_AMD__ 1
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __constant__ __attribute__((constant))
// Kernels cast shared arrays to wide vectors, relying on the alignment that NVIDIA gives them.
#define __shared__ __attribute__((shared, aligned(16)))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
// CUDA's second bound counts blocks, and AMD's counts wavefronts, so it is left out.
#define __launch_bounds__(...) __attribute__((amdgpu_flat_work_group_size(1, gpu_rt_bound(__VA_ARGS__))))
// Like GPU_RT_FN in core/base.h, but not a template, so the function can be passed as a value and
// declared again.
#define GPU_RT_STATIC_FN static __device__ __forceinline__

// Sources use ROCm 6's wavefront macros as the warp size, so the macros are set to the warp size.
#ifdef __AMDGCN_WAVEFRONT_SIZE__
static_assert(__AMDGCN_WAVEFRONT_SIZE__ == GPU_RT_HARDWARE_WARP_SIZE, "only the option -mwavefrontsize64 may change the size of a wavefront");
#undef __AMDGCN_WAVEFRONT_SIZE__
#undef __AMDGCN_WAVEFRONT_SIZE
#define __AMDGCN_WAVEFRONT_SIZE__ GPU_RT_WARP_SIZE
#define __AMDGCN_WAVEFRONT_SIZE GPU_RT_WARP_SIZE
#endif

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef long clock_t;
// The vector type that AMD's device libraries take.
template <class _T, int _Count> using gpu_rt_packed = _T __attribute__((ext_vector_type(_Count)));

#include <gpu_rt/core/base.h>
#include <gpu_rt/core/keywords.h>
#include <gpu_rt/core/vectors.h>
#include <gpu_rt/core/extremes.h>
#include <gpu_rt/amd/threads.h>
#include <gpu_rt/amd/library.h>
#include <gpu_rt/core/maths.h>
#include <gpu_rt/amd/atomics.h>
#include <gpu_rt/core/lanes.h>
#include <gpu_rt/amd/warp.h>
#include <gpu_rt/core/integers.h>
#include <gpu_rt/core/rounding.h>
#include <gpu_rt/core/memory.h>
#include <gpu_rt/core/warp.h>
#include <gpu_rt/amd/textures.h>
