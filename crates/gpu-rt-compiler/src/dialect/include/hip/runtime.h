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

// HIP has atomics on more types. Each is made of one of CUDA's, with the same scope.
#define GPU_RT_AS_BITS(T, Bits, name) \
    GPU_RT_FN T name(T *address, T value) { return gpu_rt_bits<T>(name((Bits *)address, gpu_rt_bits<Bits>(value))); }
#define GPU_RT_SWAP(T, Bits, scope) \
    GPU_RT_FN T atomicCAS##scope(T *address, T expected, T value) { \
        return gpu_rt_bits<T>(atomicCAS##scope((Bits *)address, gpu_rt_bits<Bits>(expected), gpu_rt_bits<Bits>(value))); \
    }
#define GPU_RT_EXTREME(T, Bits, name, pick, scope) \
    GPU_RT_FN T name##scope(T *address, T value) { \
        Bits seen = atomicCAS##scope((Bits *)address, Bits(0), Bits(0)), old; \
        do old = seen, seen = atomicCAS##scope((Bits *)address, old, gpu_rt_bits<Bits>(pick(gpu_rt_bits<T>(old), value))); \
        while (seen != old); \
        return gpu_rt_bits<T>(old); \
    }
#define GPU_RT_OF_REALS(T, Bits, scope) \
    GPU_RT_SWAP(T, Bits, scope) GPU_RT_EXTREME(T, Bits, atomicMin, fmin, scope) GPU_RT_EXTREME(T, Bits, atomicMax, fmax, scope) \
    GPU_RT_FN T atomicSub##scope(T *address, T value) { return atomicAdd##scope(address, -value); }
template <int> struct gpu_rt_of_size { typedef unsigned type; };
template <> struct gpu_rt_of_size<8> { typedef gpu_rt_u64 type; };
typedef gpu_rt_of_size<sizeof(long)>::type gpu_rt_long_bits;
#define GPU_RT_OF_LONGS(name) GPU_RT_AS_BITS(ulong, gpu_rt_long_bits, name)
#define GPU_RT_ATOMICS(scope) \
    GPU_RT_OF_LONGS(atomicAdd##scope) GPU_RT_OF_LONGS(atomicExch##scope) GPU_RT_OF_LONGS(atomicMin##scope) GPU_RT_OF_LONGS(atomicMax##scope) \
    GPU_RT_OF_LONGS(atomicAnd##scope) GPU_RT_OF_LONGS(atomicOr##scope) GPU_RT_OF_LONGS(atomicXor##scope) GPU_RT_SWAP(ulong, gpu_rt_long_bits, scope) \
    GPU_RT_OF_REALS(float, unsigned, scope) GPU_RT_OF_REALS(double, gpu_rt_u64, scope) GPU_RT_AS_BITS(double, gpu_rt_u64, atomicExch##scope)
GPU_RT_ATOMICS()
GPU_RT_ATOMICS(_system)

// HIP's `safeAtomic` and `unsafeAtomic` functions are both the ordinary atomic here.
#define GPU_RT_EITHER_SAFETY(T, name) \
    GPU_RT_FN T safeAtomic##name(T *address, T value) { return atomic##name(address, value); } \
    GPU_RT_FN T unsafeAtomic##name(T *address, T value) { return atomic##name(address, value); }
GPU_RT_EITHER_SAFETY(float, Add) GPU_RT_EITHER_SAFETY(float, Min) GPU_RT_EITHER_SAFETY(float, Max)
GPU_RT_EITHER_SAFETY(double, Add) GPU_RT_EITHER_SAFETY(double, Min) GPU_RT_EITHER_SAFETY(double, Max)
GPU_RT_FN void atomicAddNoRet(float *address, float value) { atomicAdd(address, value); }

#undef GPU_RT_EITHER_SAFETY
#undef GPU_RT_ATOMICS
#undef GPU_RT_OF_LONGS
#undef GPU_RT_OF_REALS
#undef GPU_RT_EXTREME
#undef GPU_RT_SWAP
#undef GPU_RT_AS_BITS
