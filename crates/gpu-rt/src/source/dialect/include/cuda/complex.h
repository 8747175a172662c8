// cuComplex.h.
#pragma once

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;

#define GPU_RT_COMPLEX(C, T, suffix) \
    GPU_RT_FN C make_##C(T re, T im) { return {re, im}; } \
    GPU_RT_FN T cuCreal##suffix(C a) { return a.x; } \
    GPU_RT_FN T cuCimag##suffix(C a) { return a.y; } \
    GPU_RT_FN T cuCabs##suffix(C a) { return hypot##suffix(a.x, a.y); } \
    GPU_RT_FN C cuConj##suffix(C a) { return {a.x, -a.y}; } \
    GPU_RT_FN C cuCadd##suffix(C a, C b) { return {a.x + b.x, a.y + b.y}; } \
    GPU_RT_FN C cuCsub##suffix(C a, C b) { return {a.x - b.x, a.y - b.y}; } \
    GPU_RT_FN C cuCmul##suffix(C a, C b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
    GPU_RT_FN C cuCfma##suffix(C a, C b, C c) { return cuCadd##suffix(cuCmul##suffix(a, b), c); } \
    GPU_RT_FN C cuCdiv##suffix(C a, C b) { \
        const T size = cuCabs##suffix(b); \
        return cuCmul##suffix(C{a.x / size, a.y / size}, C{b.x / size, -b.y / size}); \
    }
GPU_RT_COMPLEX(cuFloatComplex, float, f)
GPU_RT_COMPLEX(cuDoubleComplex, double, )
#undef GPU_RT_COMPLEX

GPU_RT_FN cuComplex make_cuComplex(float re, float im) { return {re, im}; }
GPU_RT_FN cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex a) { return {a.x, a.y}; }
GPU_RT_FN cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex a) { return {float(a.x), float(a.y)}; }
