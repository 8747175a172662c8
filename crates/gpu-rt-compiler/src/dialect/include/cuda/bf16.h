// cuda_bf16.h.
#pragma once

#include <gpu_rt/cuda/fp16.h>

#define __CUDA_BF16_TYPES_EXIST__

// Conversions for float16.h, with the same functions as `gpu_rt_half` in fp16.h.
struct gpu_rt_bfloat16 {
    __device__ static unsigned short round(double x, cudaRoundMode mode) { return (unsigned short)gpu_rt_narrow<8, 7>(x, mode); }
    __device__ static unsigned short nearest(float x) {
        const unsigned bits = gpu_rt_bits<unsigned>(x);
        return (unsigned short)(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    }
    __device__ static float value(unsigned short bits) { return gpu_rt_bits<float>(unsigned(bits) << 16); }
    __device__ static unsigned short fused(float a, float b, float c) {
#ifdef GPU_RT_HIP
        // Doubles are slow on many of AMD's cards, and rounding twice goes wrong only on a tie.
        const float near = fmaf(a, b, c);
        if ((gpu_rt_bits<unsigned>(near) & 0xffff) != 0x8000) return nearest(near);
#endif
        const double product = double(a) * b, error = gpu_rt_sum_error(product, c);
        long long sum = gpu_rt_bits<long long>(product + c);
        // If the sum was inexact, make its last bit odd, so that it is not then rounded as a tie.
        if ((error > 0 || error < 0) && sum % 2 == 0) sum += (error > 0) == (sum >= 0) ? 1 : -1;
        return round(gpu_rt_bits<double>(sum), cudaRoundNearest);
    }
};

#define GPU_RT_NAME bfloat16
#define GPU_RT_SCALAR __nv_bfloat16
#define GPU_RT_OTHER_SCALAR __half
#ifndef __CUDA_NO_BFLOAT16_CONVERSIONS__
#define GPU_RT_HAS_CONVERSIONS
#endif
#ifndef __CUDA_NO_BFLOAT16_OPERATORS__
#define GPU_RT_HAS_OPERATORS
#endif
#ifndef __CUDA_NO_BFLOAT162_OPERATORS__
#define GPU_RT_HAS_PAIR_OPERATORS
#endif
#include <gpu_rt/cuda/float16.h>

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
