// cuda_fp4.h.
#pragma once

#include <cuda_fp6.h>

#include <gpu_rt/cuda/minifloat.h>

#define __CUDA_FP4_TYPES_EXIST__

typedef unsigned char __nv_fp4_storage_t, __nv_fp4x2_storage_t;
typedef unsigned short __nv_fp4x4_storage_t;
enum __nv_fp4_interpretation_t { __NV_E2M1 };
typedef gpu_rt_finite_format<2, 1> gpu_rt_e2m1_format;

GPU_RT_FN __nv_fp4_storage_t __nv_cvt_double_to_fp4(double x, __nv_fp4_interpretation_t, cudaRoundMode mode) { return gpu_rt_e2m1_format::encode(x, mode); }
GPU_RT_FN __half_raw __nv_cvt_fp4_to_halfraw(__nv_fp4_storage_t bits, __nv_fp4_interpretation_t) { return gpu_rt_e2m1_format::as_half(bits); }

#define GPU_RT_PARAMETERS __nv_fp4_interpretation_t kind, cudaRoundMode mode
GPU_RT_FN __nv_fp4_storage_t __nv_cvt_float_to_fp4(float x, GPU_RT_PARAMETERS) { return __nv_cvt_double_to_fp4(x, kind, mode); }
GPU_RT_FN __nv_fp4_storage_t __nv_cvt_halfraw_to_fp4(__half_raw x, GPU_RT_PARAMETERS) { return __nv_cvt_double_to_fp4(__half2float(x), kind, mode); }
GPU_RT_FN __nv_fp4_storage_t __nv_cvt_bfloat16raw_to_fp4(__nv_bfloat16_raw x, GPU_RT_PARAMETERS) {
    return __nv_cvt_double_to_fp4(__bfloat162float(x), kind, mode);
}
GPU_RT_FN __nv_fp4x2_storage_t __nv_cvt_double2_to_fp4x2(double2 v, GPU_RT_PARAMETERS) {
    return __nv_cvt_double_to_fp4(v.x, kind, mode) | __nv_cvt_double_to_fp4(v.y, kind, mode) << 4;
}
GPU_RT_FN __nv_fp4x2_storage_t __nv_cvt_float2_to_fp4x2(float2 v, GPU_RT_PARAMETERS) { return __nv_cvt_double2_to_fp4x2({v.x, v.y}, kind, mode); }
GPU_RT_FN __nv_fp4x2_storage_t __nv_cvt_halfraw2_to_fp4x2(__half2_raw v, GPU_RT_PARAMETERS) {
    return __nv_cvt_float2_to_fp4x2(__half22float2(__half2(v)), kind, mode);
}
GPU_RT_FN __nv_fp4x2_storage_t __nv_cvt_bfloat16raw2_to_fp4x2(__nv_bfloat162_raw v, GPU_RT_PARAMETERS) {
    return __nv_cvt_float2_to_fp4x2(__bfloat1622float2(__nv_bfloat162(v)), kind, mode);
}
#undef GPU_RT_PARAMETERS

GPU_RT_FN __half2_raw __nv_cvt_fp4x2_to_halfraw2(__nv_fp4x2_storage_t bits, __nv_fp4_interpretation_t kind) {
    return {__nv_cvt_fp4_to_halfraw(bits & 15, kind).x, __nv_cvt_fp4_to_halfraw(bits >> 4, kind).x};
}

struct __nv_fp4_e2m1 : gpu_rt_minifloat<gpu_rt_e2m1_format> { using gpu_rt_minifloat::gpu_rt_minifloat; };
struct __nv_fp4x2_e2m1 : gpu_rt_minifloat2<gpu_rt_e2m1_format> { using gpu_rt_minifloat2::gpu_rt_minifloat2; };
struct __nv_fp4x4_e2m1 : gpu_rt_minifloat4<gpu_rt_e2m1_format> { using gpu_rt_minifloat4::gpu_rt_minifloat4; };
