// hip/hip_runtime.h: what HIP has beyond CUDA C++.
#pragma once

#include <gpu_rt/hip/operators.h>
#include <cstdint>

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
#define HIP_DYNAMIC_SHARED(T, name) extern __shared__ T name[];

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

#ifndef GPU_RT_CPU
GPU_RT_FN void abort() { __trap(); }
#endif

// These act on whichever lanes reach them together.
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
// NVRTC declares the three that follow, and refuses them for today's GPUs.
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

#define GPU_RT_LONG_ATOMIC(name) \
    GPU_RT_FN unsigned long name(unsigned long *address, unsigned long value) { return name((gpu_rt_u64 *)address, gpu_rt_u64(value)); }
GPU_RT_LONG_ATOMIC(atomicAdd) GPU_RT_LONG_ATOMIC(atomicExch) GPU_RT_LONG_ATOMIC(atomicMin) GPU_RT_LONG_ATOMIC(atomicMax)
GPU_RT_LONG_ATOMIC(atomicAnd) GPU_RT_LONG_ATOMIC(atomicOr) GPU_RT_LONG_ATOMIC(atomicXor)
#undef GPU_RT_LONG_ATOMIC
GPU_RT_FN unsigned long atomicCAS(unsigned long *address, unsigned long expected, unsigned long value) {
    return atomicCAS((gpu_rt_u64 *)address, gpu_rt_u64(expected), gpu_rt_u64(value));
}

#define GPU_RT_FLOAT_EXTREME(T, Bits, name, pick) \
    GPU_RT_FN T name(T *address, T value) { \
        Bits seen = atomicCAS((Bits *)address, Bits(0), Bits(0)), old; \
        do old = seen, seen = atomicCAS((Bits *)address, old, gpu_rt_bits<Bits>(pick(gpu_rt_bits<T>(old), value))); \
        while (seen != old); \
        return gpu_rt_bits<T>(old); \
    }
#define GPU_RT_EITHER_SAFETY(T, name) \
    GPU_RT_FN T safeAtomic##name(T *address, T value) { return atomic##name(address, value); } \
    GPU_RT_FN T unsafeAtomic##name(T *address, T value) { return atomic##name(address, value); }
#define GPU_RT_FLOAT_ATOMICS(T, Bits) \
    GPU_RT_FLOAT_EXTREME(T, Bits, atomicMin, fmin) GPU_RT_FLOAT_EXTREME(T, Bits, atomicMax, fmax) \
    GPU_RT_EITHER_SAFETY(T, Add) GPU_RT_EITHER_SAFETY(T, Min) GPU_RT_EITHER_SAFETY(T, Max) \
    GPU_RT_FN T atomicSub(T *address, T value) { return atomicAdd(address, -value); } \
    GPU_RT_FN T atomicCAS(T *address, T expected, T value) { \
        return gpu_rt_bits<T>(atomicCAS((Bits *)address, gpu_rt_bits<Bits>(expected), gpu_rt_bits<Bits>(value))); \
    }
GPU_RT_FLOAT_ATOMICS(float, unsigned)
GPU_RT_FLOAT_ATOMICS(double, gpu_rt_u64)
GPU_RT_FN double atomicExch(double *address, double value) {
    return gpu_rt_bits<double>(atomicExch((gpu_rt_u64 *)address, gpu_rt_bits<gpu_rt_u64>(value)));
}
GPU_RT_FN void atomicAddNoRet(float *address, float value) { atomicAdd(address, value); }
#undef GPU_RT_FLOAT_ATOMICS
#undef GPU_RT_EITHER_SAFETY
#undef GPU_RT_FLOAT_EXTREME
