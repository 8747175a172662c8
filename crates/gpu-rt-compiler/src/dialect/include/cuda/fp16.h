// cuda_fp16.h.
#pragma once

#include <gpu_rt/core/formats.h>

#define __CUDA_FP16_TYPES_EXIST__

// Conversions for float16.h. `round` and `nearest` return a number's bits in this format, `value`
// converts bits to a float, and `fused` returns the bits of `a * b + c`, rounded once.
struct gpu_rt_half {
    __device__ static unsigned short round(double x, cudaRoundMode mode) { return (unsigned short)gpu_rt_narrow<5, 10>(x, mode); }
#if defined(GPU_RT_HIP)
    __device__ static unsigned short nearest(float x) { return gpu_rt_bits<unsigned short>(_Float16(x)); }
    __device__ static float value(unsigned short bits) { return gpu_rt_bits<_Float16>(bits); }
    __device__ static unsigned short fused(float a, float b, float c) {
        return gpu_rt_bits<unsigned short>(__builtin_fmaf16(_Float16(a), _Float16(b), _Float16(c)));
    }
#else
#if defined(GPU_RT_CUDA)
    __device__ static unsigned short nearest(float x) {
        unsigned short bits;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
        return bits;
    }
    __device__ static float value(unsigned short bits) {
        float x;
        asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
        return x;
    }
#else
    static unsigned short nearest(float x) { return round(x, cudaRoundNearest); }
    static float value(unsigned short bits) {
        if ((bits & 0x7c00) != 0x7c00) return gpu_rt_widen_finite<5, 10>(bits);
        return gpu_rt_bits<float>(bits & 0x3ff ? 0x7fffffffu : unsigned(bits >> 15) << 31 | 0x7f800000);
    }
#endif
    // Computing in double first cannot change which way the result rounds.
    __device__ static unsigned short fused(float a, float b, float c) { return round(double(a) * b + c, cudaRoundNearest); }
#endif
};

struct __nv_bfloat16;
#define GPU_RT_NAME half
#define GPU_RT_SCALAR __half
#define GPU_RT_OTHER_SCALAR __nv_bfloat16
#if !defined(__CUDA_NO_HALF_CONVERSIONS__) && !defined(__HIP_NO_HALF_CONVERSIONS__)
#define GPU_RT_HAS_CONVERSIONS
#endif
#if !defined(__CUDA_NO_HALF_OPERATORS__) && !defined(__HIP_NO_HALF_OPERATORS__)
#define GPU_RT_HAS_OPERATORS
#endif
#if !defined(__CUDA_NO_HALF2_OPERATORS__) && !defined(__HIP_NO_HALF_OPERATORS__)
#define GPU_RT_HAS_PAIR_OPERATORS
#endif
#include <gpu_rt/cuda/float16.h>

typedef __half half, __nv_half, nv_half;
typedef __half2 half2, __nv_half2, nv_half2;
typedef __half_raw __nv_half_raw;
typedef __half2_raw __nv_half2_raw;

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(1)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
