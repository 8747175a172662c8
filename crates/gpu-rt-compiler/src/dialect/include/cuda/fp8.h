// cuda_fp8.h.
#pragma once

#include <gpu_rt/cuda/bf16.h>

#define __CUDA_FP8_TYPES_EXIST__

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

// Without saturation, an overflow gives NaN in E4M3, and infinity in E5M2.
GPU_RT_FN __nv_fp8_storage_t __nv_cvt_double_to_fp8(double x, __nv_saturation_t saturation, __nv_fp8_interpretation_t kind) {
    const unsigned sign = gpu_rt_bits<long long>(x) < 0 ? 0x80 : 0;
    if (x != x) return sign | (kind == __NV_E4M3 ? 0x7f : 0x7e | (gpu_rt_bits<gpu_rt_u64>(x) >> 50 & 1));
    const unsigned largest = kind == __NV_E4M3 ? 0x7e : 0x7b;
    const unsigned magnitude = kind == __NV_E4M3 ? gpu_rt_round_magnitude<4, 3>(x, cudaRoundNearest, largest)
                                                 : gpu_rt_round_magnitude<5, 2>(x, cudaRoundNearest, largest);
    return sign | (saturation == __NV_SATFINITE && magnitude > largest ? largest : magnitude);
}

GPU_RT_FN __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t bits, __nv_fp8_interpretation_t kind) {
    if ((bits & 0x7f) > (kind == __NV_E4M3 ? 0x7e : 0x7c)) return {0x7fff};
    return {kind == __NV_E4M3 ? gpu_rt_half::nearest(gpu_rt_widen_finite<4, 3>(bits)) : (unsigned short)(bits << 8)};
}

GPU_RT_FN __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t bits, __nv_fp8_interpretation_t kind) {
    return {__nv_cvt_fp8_to_halfraw(bits & 255, kind).x, __nv_cvt_fp8_to_halfraw(bits >> 8, kind).x};
}

// E8M0 holds only an exponent, so its values are powers of two. It is used for block scales.
GPU_RT_FN __nv_bfloat16_raw __nv_cvt_e8m0_to_bf16raw(__nv_fp8_storage_t bits) {
    return {(unsigned short)(bits == 255 ? 0x7fff : bits == 0 ? 0x40 : bits << 7)};
}

#define GPU_RT_PARAMETERS __nv_saturation_t saturation, __nv_fp8_interpretation_t kind
#define GPU_RT_FROM_ONE(name, T, value) \
    GPU_RT_FN __nv_fp8_storage_t __nv_cvt_##name##_to_fp8(T x, GPU_RT_PARAMETERS) { \
        return value != value ? 0x7f : __nv_cvt_double_to_fp8(value, saturation, kind); \
    }
#define GPU_RT_FROM_TWO(name, T) \
    GPU_RT_FN __nv_fp8x2_storage_t __nv_cvt_##name##2_to_fp8x2(T v, GPU_RT_PARAMETERS) { \
        const decltype(v.x) x = v.x, y = v.y; \
        return __nv_cvt_##name##_to_fp8(GPU_RT_PART(x), saturation, kind) | __nv_cvt_##name##_to_fp8(GPU_RT_PART(y), saturation, kind) << 8; \
    }
GPU_RT_FROM_ONE(float, float, x)
GPU_RT_FROM_ONE(halfraw, __half_raw, gpu_rt_half::value(x.x))
GPU_RT_FROM_ONE(bfloat16raw, __nv_bfloat16_raw, gpu_rt_bfloat16::value(x.x))
#define GPU_RT_PART(x) x
GPU_RT_FROM_TWO(double, double2)
GPU_RT_FROM_TWO(float, float2)
#undef GPU_RT_PART
#define GPU_RT_PART(x) {x}
GPU_RT_FROM_TWO(halfraw, __half2_raw)
GPU_RT_FROM_TWO(bfloat16raw, __nv_bfloat162_raw)
#undef GPU_RT_PART
#undef GPU_RT_FROM_TWO
#undef GPU_RT_FROM_ONE
#undef GPU_RT_PARAMETERS

#define GPU_RT_TO(T) __device__ explicit operator T() const { return gpu_rt_to_integer<T>(float(*this), cudaRoundZero); }
#define GPU_RT_BOTH_WAYS(One, T) GPU_RT_TO(T) __device__ explicit One(T x) : One(double(x)) {}
// Defines a format's types of one, two and four numbers.
#define GPU_RT_FP8(One, Two, Four, kind) \
    struct __align__(1) One { \
        __nv_fp8_storage_t __x; \
        One() = default; \
        __device__ explicit One(double x) : __x(__nv_cvt_double_to_fp8(x, __NV_SATFINITE, kind)) {} \
        __device__ explicit One(float x) : __x(__nv_cvt_float_to_fp8(x, __NV_SATFINITE, kind)) {} \
        __device__ explicit One(__half x) : One(x.gpu_rt_value()) {} \
        __device__ explicit One(__nv_bfloat16 x) : One(x.gpu_rt_value()) {} \
        __device__ explicit operator __half() const { return __nv_cvt_fp8_to_halfraw(__x, kind); } \
        __device__ explicit operator float() const { return gpu_rt_half::value(__nv_cvt_fp8_to_halfraw(__x, kind).x); } \
        __device__ explicit operator double() const { return float(*this); } \
        __device__ explicit operator __nv_bfloat16() const { return __float2bfloat16(float(*this)); } \
        __device__ explicit operator bool() const { return (__x & 0x7f) != 0; } \
        GPU_RT_TO(char) GPU_RT_TO(signed char) GPU_RT_TO(unsigned char) \
        GPU_RT_BOTH_WAYS(One, short) GPU_RT_BOTH_WAYS(One, unsigned short) GPU_RT_BOTH_WAYS(One, int) GPU_RT_BOTH_WAYS(One, unsigned) \
        GPU_RT_BOTH_WAYS(One, long) GPU_RT_BOTH_WAYS(One, unsigned long) GPU_RT_BOTH_WAYS(One, long long) GPU_RT_BOTH_WAYS(One, gpu_rt_u64) \
    }; \
    struct __align__(2) Two { \
        __nv_fp8x2_storage_t __x; \
        Two() = default; \
        __device__ explicit Two(double2 v) : __x(__nv_cvt_double2_to_fp8x2(v, __NV_SATFINITE, kind)) {} \
        __device__ explicit Two(float2 v) : __x(__nv_cvt_float2_to_fp8x2(v, __NV_SATFINITE, kind)) {} \
        __device__ explicit Two(__half2 v) : Two(__half22float2(v)) {} \
        __device__ explicit Two(__nv_bfloat162 v) : Two(__bfloat1622float2(v)) {} \
        __device__ explicit operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, kind); } \
        __device__ explicit operator float2() const { return __half22float2(__nv_cvt_fp8x2_to_halfraw2(__x, kind)); } \
    }; \
    struct __align__(4) Four { \
        __nv_fp8x4_storage_t __x; \
        Four() = default; \
        __device__ explicit Four(__half2 low, __half2 high) : __x(Two(low).__x | unsigned(Two(high).__x) << 16) {} \
        __device__ explicit Four(__nv_bfloat162 low, __nv_bfloat162 high) : __x(Two(low).__x | unsigned(Two(high).__x) << 16) {} \
        template <class _T, class = decltype(_T::w)> \
        __device__ explicit Four(_T v) : __x(One(v.x).__x | One(v.y).__x << 8 | One(v.z).__x << 16 | unsigned(One(v.w).__x) << 24) {} \
        __device__ explicit operator float4() const { \
            const float2 low = __half22float2(__nv_cvt_fp8x2_to_halfraw2(__x & 0xffff, kind)); \
            const float2 high = __half22float2(__nv_cvt_fp8x2_to_halfraw2(__x >> 16, kind)); \
            return {low.x, low.y, high.x, high.y}; \
        } \
    };
GPU_RT_FP8(__nv_fp8_e4m3, __nv_fp8x2_e4m3, __nv_fp8x4_e4m3, __NV_E4M3)
GPU_RT_FP8(__nv_fp8_e5m2, __nv_fp8x2_e5m2, __nv_fp8x4_e5m2, __NV_E5M2)
#undef GPU_RT_FP8
#undef GPU_RT_BOTH_WAYS
#undef GPU_RT_TO
