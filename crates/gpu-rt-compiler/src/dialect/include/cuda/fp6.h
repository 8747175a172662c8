// cuda_fp6.h.
#pragma once

#include <cuda_fp8.h>

#include <gpu_rt/cuda/minifloat.h>

#define __CUDA_FP6_TYPES_EXIST__

typedef unsigned char __nv_fp6_storage_t;
typedef unsigned short __nv_fp6x2_storage_t;
typedef unsigned __nv_fp6x4_storage_t;
enum __nv_fp6_interpretation_t { __NV_E2M3, __NV_E3M2 };
typedef gpu_rt_finite_format<2, 3> gpu_rt_e2m3_format;
typedef gpu_rt_finite_format<3, 2> gpu_rt_e3m2_format;

GPU_RT_FN __nv_fp6_storage_t __nv_cvt_double_to_fp6(double x, __nv_fp6_interpretation_t kind, cudaRoundMode mode) {
    return kind == __NV_E2M3 ? gpu_rt_e2m3_format::encode(x, mode) : gpu_rt_e3m2_format::encode(x, mode);
}
GPU_RT_FN __half_raw __nv_cvt_fp6_to_halfraw(__nv_fp6_storage_t bits, __nv_fp6_interpretation_t kind) {
    return kind == __NV_E2M3 ? gpu_rt_e2m3_format::as_half(bits) : gpu_rt_e3m2_format::as_half(bits);
}

#define GPU_RT_FINITE_FROM(fp, name, One, Two, to_double, to_pair) \
    GPU_RT_FN __nv_##fp##_storage_t __nv_cvt_##name##_to_##fp(One x, __nv_##fp##_interpretation_t kind, cudaRoundMode mode) { \
        return __nv_cvt_double_to_##fp(to_double, kind, mode); \
    } \
    GPU_RT_FN __nv_##fp##x2_storage_t __nv_cvt_##name##2_to_##fp##x2(Two v, __nv_##fp##_interpretation_t kind, cudaRoundMode mode) { \
        return __nv_cvt_double2_to_##fp##x2({to_pair.x, to_pair.y}, kind, mode); \
    }
// Defines a format's other conversions from its two above. Each number of a pair takes `stride` bits.
#define GPU_RT_FINITE_CONVERSIONS(fp, stride) \
    GPU_RT_FN __nv_##fp##x2_storage_t __nv_cvt_double2_to_##fp##x2(double2 v, __nv_##fp##_interpretation_t kind, cudaRoundMode mode) { \
        return __nv_cvt_double_to_##fp(v.x, kind, mode) | __nv_cvt_double_to_##fp(v.y, kind, mode) << stride; \
    } \
    GPU_RT_FINITE_FROM(fp, float, float, float2, x, v) \
    GPU_RT_FINITE_FROM(fp, halfraw, __half_raw, __half2_raw, __half2float(x), __half22float2(__half2(v))) \
    GPU_RT_FINITE_FROM(fp, bfloat16raw, __nv_bfloat16_raw, __nv_bfloat162_raw, __bfloat162float(x), __bfloat1622float2(__nv_bfloat162(v))) \
    GPU_RT_FN __half2_raw __nv_cvt_##fp##x2_to_halfraw2(__nv_##fp##x2_storage_t bits, __nv_##fp##_interpretation_t kind) { \
        return {__nv_cvt_##fp##_to_halfraw(bits & ((1 << stride) - 1), kind).x, __nv_cvt_##fp##_to_halfraw(bits >> stride, kind).x}; \
    }
GPU_RT_FINITE_CONVERSIONS(fp6, 8)

struct __nv_fp6_e2m3 : gpu_rt_minifloat<gpu_rt_e2m3_format> { using gpu_rt_minifloat::gpu_rt_minifloat; };
struct __nv_fp6x2_e2m3 : gpu_rt_minifloat2<gpu_rt_e2m3_format> { using gpu_rt_minifloat2::gpu_rt_minifloat2; };
struct __nv_fp6x4_e2m3 : gpu_rt_minifloat4<gpu_rt_e2m3_format> { using gpu_rt_minifloat4::gpu_rt_minifloat4; };
struct __nv_fp6_e3m2 : gpu_rt_minifloat<gpu_rt_e3m2_format> { using gpu_rt_minifloat::gpu_rt_minifloat; };
struct __nv_fp6x2_e3m2 : gpu_rt_minifloat2<gpu_rt_e3m2_format> { using gpu_rt_minifloat2::gpu_rt_minifloat2; };
struct __nv_fp6x4_e3m2 : gpu_rt_minifloat4<gpu_rt_e3m2_format> { using gpu_rt_minifloat4::gpu_rt_minifloat4; };
