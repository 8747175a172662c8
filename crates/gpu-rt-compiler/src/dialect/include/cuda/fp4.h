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

GPU_RT_FINITE_CONVERSIONS(fp4, 4)

struct __nv_fp4_e2m1 : gpu_rt_minifloat<gpu_rt_e2m1_format> { using gpu_rt_minifloat::gpu_rt_minifloat; };
struct __nv_fp4x2_e2m1 : gpu_rt_minifloat2<gpu_rt_e2m1_format> { using gpu_rt_minifloat2::gpu_rt_minifloat2; };
struct __nv_fp4x4_e2m1 : gpu_rt_minifloat4<gpu_rt_e2m1_format> { using gpu_rt_minifloat4::gpu_rt_minifloat4; };
