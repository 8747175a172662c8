// cuda_fp8.h.
#pragma once

#include <gpu_rt/cuda/bf16.h>
#include <gpu_rt/cuda/minifloat.h>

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

template <__nv_fp8_interpretation_t _Kind> struct gpu_rt_fp8_format {
    static constexpr int stride = 8;
    __device__ static unsigned char encode(double x) { return __nv_cvt_double_to_fp8(x, __NV_SATFINITE, _Kind); }
    __device__ static unsigned char encode(float x) { return __nv_cvt_float_to_fp8(x, __NV_SATFINITE, _Kind); }
    __device__ static float value(unsigned char bits) { return __half2float(as_half(bits)); }
    __device__ static __half as_half(unsigned char bits) { return __nv_cvt_fp8_to_halfraw(bits, _Kind); }
};

struct __nv_fp8_e4m3 : gpu_rt_minifloat<gpu_rt_fp8_format<__NV_E4M3>> { using gpu_rt_minifloat::gpu_rt_minifloat; };
struct __nv_fp8x2_e4m3 : gpu_rt_minifloat2<gpu_rt_fp8_format<__NV_E4M3>> { using gpu_rt_minifloat2::gpu_rt_minifloat2; };
struct __nv_fp8x4_e4m3 : gpu_rt_minifloat4<gpu_rt_fp8_format<__NV_E4M3>> { using gpu_rt_minifloat4::gpu_rt_minifloat4; };
struct __nv_fp8_e5m2 : gpu_rt_minifloat<gpu_rt_fp8_format<__NV_E5M2>> { using gpu_rt_minifloat::gpu_rt_minifloat; };
struct __nv_fp8x2_e5m2 : gpu_rt_minifloat2<gpu_rt_fp8_format<__NV_E5M2>> { using gpu_rt_minifloat2::gpu_rt_minifloat2; };
struct __nv_fp8x4_e5m2 : gpu_rt_minifloat4<gpu_rt_fp8_format<__NV_E5M2>> { using gpu_rt_minifloat4::gpu_rt_minifloat4; };

// E8M0 holds only an exponent, so its values are powers of two. It is used for block scales.
GPU_RT_FN __nv_fp8_storage_t __nv_cvt_double_to_e8m0(double x, __nv_saturation_t saturation, cudaRoundMode mode) {
    // The toolkit asserts the same.
    if (mode != cudaRoundZero && mode != cudaRoundPosInf) __trap();
    if (x != x) return 255;
    const gpu_rt_u64 magnitude = gpu_rt_bits<gpu_rt_u64>(x) << 1 >> 1;
    const int exponent = int(magnitude >> 52) - 1023 + 127 + (mode == cudaRoundPosInf && magnitude << 12 != 0);
    const int most = saturation == __NV_NOSAT && (mode == cudaRoundPosInf || magnitude >> 52 == 2047) ? 255 : 254;
    return exponent < 0 ? 0 : exponent > most ? most : exponent;
}

#define GPU_RT_PARAMETERS __nv_saturation_t saturation, cudaRoundMode mode
GPU_RT_FN __nv_fp8_storage_t __nv_cvt_float_to_e8m0(float x, GPU_RT_PARAMETERS) { return __nv_cvt_double_to_e8m0(x, saturation, mode); }
GPU_RT_FN __nv_fp8_storage_t __nv_cvt_bfloat16raw_to_e8m0(__nv_bfloat16_raw x, GPU_RT_PARAMETERS) {
    return __nv_cvt_double_to_e8m0(__bfloat162float(x), saturation, mode);
}
GPU_RT_FN __nv_fp8x2_storage_t __nv_cvt_double2_to_e8m0x2(double2 v, GPU_RT_PARAMETERS) {
    return __nv_cvt_double_to_e8m0(v.x, saturation, mode) | __nv_cvt_double_to_e8m0(v.y, saturation, mode) << 8;
}
GPU_RT_FN __nv_fp8x2_storage_t __nv_cvt_float2_to_e8m0x2(float2 v, GPU_RT_PARAMETERS) { return __nv_cvt_double2_to_e8m0x2({v.x, v.y}, saturation, mode); }
GPU_RT_FN __nv_fp8x2_storage_t __nv_cvt_bfloat162raw_to_e8m0x2(__nv_bfloat162_raw v, GPU_RT_PARAMETERS) {
    return __nv_cvt_float2_to_e8m0x2(__bfloat1622float2(__nv_bfloat162(v)), saturation, mode);
}
#undef GPU_RT_PARAMETERS

GPU_RT_FN __nv_bfloat16_raw __nv_cvt_e8m0_to_bf16raw(__nv_fp8_storage_t bits) {
    return {(unsigned short)(bits == 255 ? 0x7fff : bits == 0 ? 0x40 : bits << 7)};
}
GPU_RT_FN __nv_bfloat162_raw __nv_cvt_e8m0x2_to_bf162raw(__nv_fp8x2_storage_t bits) {
    return {__nv_cvt_e8m0_to_bf16raw(bits & 255).x, __nv_cvt_e8m0_to_bf16raw(bits >> 8).x};
}

struct gpu_rt_e8m0_format {
    static constexpr int stride = 8;
    __device__ static unsigned char encode(double x) { return __nv_cvt_double_to_e8m0(x, __NV_SATFINITE, cudaRoundPosInf); }
    __device__ static float value(unsigned char bits) { return __bfloat162float(__nv_cvt_e8m0_to_bf16raw(bits)); }
    __device__ static __half as_half(unsigned char bits) { return __float2half(value(bits)); }
};

struct __nv_fp8_e8m0 : gpu_rt_minifloat<gpu_rt_e8m0_format> { using gpu_rt_minifloat::gpu_rt_minifloat; };
struct __nv_fp8x2_e8m0 : gpu_rt_minifloat2<gpu_rt_e8m0_format> {
    using gpu_rt_minifloat2::gpu_rt_minifloat2;
    __device__ explicit operator __nv_bfloat162() const { return __nv_cvt_e8m0x2_to_bf162raw(__x); }
};
struct __nv_fp8x4_e8m0 : gpu_rt_minifloat4<gpu_rt_e8m0_format> { using gpu_rt_minifloat4::gpu_rt_minifloat4; };
