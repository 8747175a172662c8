// hip/hip_runtime.h: what HIP has beyond CUDA C++.
#pragma once

#include <gpu_rt/hip/atomics.h>
#include <gpu_rt/hip/operators.h>
#include <cstdint>
#include <cstdlib>

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#define HIP_KERNEL_NAME(...) __VA_ARGS__

typedef cudaStream_t hipStream_t;
typedef cudaError_t hipError_t;
typedef cudaTextureObject_t hipTextureObject_t;
typedef cudaSurfaceObject_t hipSurfaceObject_t;
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

#ifdef GPU_RT_HIP
#define HIP_VERSION (HIP_VERSION_MAJOR * 10000000 + HIP_VERSION_MINOR * 100000 + HIP_VERSION_PATCH)
#include <gpu_rt/amd/extensions.h>
#else
#define __HIPCC__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __HIP_PLATFORM_NVIDIA__ 1
#endif

// HIP's warp functions take no mask. They act on whichever lanes reach the call together, which the
// default argument GPU_RT_HERE captures.
#ifdef GPU_RT_CUDA
#define GPU_RT_HERE unsigned here = __activemask()
#else
#define GPU_RT_HERE gpu_rt_mask here = gpu_rt_converged()
#endif
#define GPU_RT_SHUFFLE(name) \
    template <class _T> __device__ inline _T name(_T value, int lane, int width = GPU_RT_WARP_SIZE, GPU_RT_HERE) { \
        return name##_sync(here, value, lane, width); \
    }
GPU_RT_SHUFFLE(__shfl) GPU_RT_SHUFFLE(__shfl_up) GPU_RT_SHUFFLE(__shfl_down) GPU_RT_SHUFFLE(__shfl_xor)
// NVRTC declares these three names but refuses them for current GPUs, so macros rename ours.
#define __ballot gpu_rt_ballot
#define __any gpu_rt_any
#define __all gpu_rt_all
GPU_RT_FN gpu_rt_u64 __ballot(int predicate, GPU_RT_HERE) { return __ballot_sync(here, predicate); }
GPU_RT_FN int __any(int predicate, GPU_RT_HERE) { return __any_sync(here, predicate); }
GPU_RT_FN int __all(int predicate, GPU_RT_HERE) { return __all_sync(here, predicate); }
GPU_RT_FN unsigned __lane_id() { return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % GPU_RT_WARP_SIZE; }
GPU_RT_FN gpu_rt_u64 __lanemask_eq() { return 1ull << __lane_id(); }
GPU_RT_FN gpu_rt_u64 __lanemask_lt(GPU_RT_HERE) { return __ballot(1, here) & (__lanemask_eq() - 1); }
GPU_RT_FN gpu_rt_u64 __lanemask_gt(GPU_RT_HERE) { return __ballot(1, here) & ~1ull << __lane_id(); }
#undef GPU_RT_SHUFFLE
#undef GPU_RT_HERE
