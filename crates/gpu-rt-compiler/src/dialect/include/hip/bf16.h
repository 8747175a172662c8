// hip/hip_bf16.h and hip/hip_bfloat16.h.
#pragma once

#include <cuda_bf16.h>

typedef __nv_bfloat16 __hip_bfloat16;
typedef __nv_bfloat162 __hip_bfloat162;
typedef __nv_bfloat16_raw __hip_bfloat16_raw;
typedef __nv_bfloat162_raw __hip_bfloat162_raw;

// HIP's older type.
struct hip_bfloat16 {
    unsigned short data;
    enum truncate_t { truncate };

    hip_bfloat16() = default;
    __device__ explicit hip_bfloat16(float x) : data(__bfloat16_as_ushort(__float2bfloat16(x))) {}
    __device__ hip_bfloat16(float x, truncate_t) : data(__bfloat16_as_ushort(__float2bfloat16_rz(x))) {}
    template <class... _Mode> __device__ static hip_bfloat16 round_to_bfloat16(float x, _Mode... mode) { return hip_bfloat16(x, mode...); }
    __device__ hip_bfloat16 operator-() const { return hip_bfloat16(-float(*this)); }
    __device__ hip_bfloat16 &operator=(float x) { return *this = hip_bfloat16(x); }
    __device__ operator float() const { return __bfloat162float(__ushort_as_bfloat16(data)); }
};
#define GPU_RT_OPERATOR(sign) \
    GPU_RT_FN hip_bfloat16 operator sign(hip_bfloat16 a, hip_bfloat16 b) { return hip_bfloat16(float(a) sign float(b)); } \
    GPU_RT_FN hip_bfloat16 &operator sign##=(hip_bfloat16 &a, hip_bfloat16 b) { return a = a sign b; }
GPU_RT_OPERATOR(+) GPU_RT_OPERATOR(-) GPU_RT_OPERATOR(*) GPU_RT_OPERATOR(/)
#define GPU_RT_STEP(sign, step) \
    GPU_RT_FN hip_bfloat16 &operator sign(hip_bfloat16 &a) { return a += hip_bfloat16(step); } \
    GPU_RT_FN hip_bfloat16 operator sign(hip_bfloat16 &a, int) { const hip_bfloat16 old = a; return sign a, old; }
GPU_RT_STEP(++, 1) GPU_RT_STEP(--, -1)
#undef GPU_RT_STEP
#undef GPU_RT_OPERATOR
