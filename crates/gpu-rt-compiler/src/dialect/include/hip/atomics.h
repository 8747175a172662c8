// The atomics that HIP has beyond CUDA's.
#pragma once

// Each is made of one of CUDA's, with the same scope.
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
#define GPU_RT_OF_LONGS(name) GPU_RT_AS_BITS(unsigned long, gpu_rt_long_bits, name)
#define GPU_RT_ATOMICS(scope) \
    GPU_RT_OF_LONGS(atomicAdd##scope) GPU_RT_OF_LONGS(atomicExch##scope) GPU_RT_OF_LONGS(atomicMin##scope) GPU_RT_OF_LONGS(atomicMax##scope) \
    GPU_RT_OF_LONGS(atomicAnd##scope) GPU_RT_OF_LONGS(atomicOr##scope) GPU_RT_OF_LONGS(atomicXor##scope) GPU_RT_SWAP(unsigned long, gpu_rt_long_bits, scope) \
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
