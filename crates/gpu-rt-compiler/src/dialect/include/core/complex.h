// Complex numbers, whose names start with `cu` in CUDA and `hip` in HIP.
#pragma once

#define GPU_RT_COMPLEX_OF(prefix, C, T, suffix) \
    typedef T##2 C; \
    GPU_RT_FN C make_##C(T re, T im) { return {re, im}; } \
    GPU_RT_FN T prefix##Creal##suffix(C a) { return a.x; } \
    GPU_RT_FN T prefix##Cimag##suffix(C a) { return a.y; } \
    GPU_RT_FN T prefix##Cabs##suffix(C a) { return hypot##suffix(a.x, a.y); } \
    GPU_RT_FN C prefix##Conj##suffix(C a) { return {a.x, -a.y}; } \
    GPU_RT_FN C prefix##Cadd##suffix(C a, C b) { return {a.x + b.x, a.y + b.y}; } \
    GPU_RT_FN C prefix##Csub##suffix(C a, C b) { return {a.x - b.x, a.y - b.y}; } \
    GPU_RT_FN C prefix##Cmul##suffix(C a, C b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
    GPU_RT_FN C prefix##Cfma##suffix(C a, C b, C c) { return prefix##Cadd##suffix(prefix##Cmul##suffix(a, b), c); } \
    GPU_RT_FN C prefix##Cdiv##suffix(C a, C b) { \
        const T size = prefix##Cabs##suffix(b); \
        return prefix##Cmul##suffix(C{a.x / size, a.y / size}, C{b.x / size, -b.y / size}); \
    }

#define GPU_RT_COMPLEX(prefix) \
    GPU_RT_COMPLEX_OF(prefix, prefix##FloatComplex, float, f) \
    GPU_RT_COMPLEX_OF(prefix, prefix##DoubleComplex, double, ) \
    typedef float2 prefix##Complex; \
    GPU_RT_FN float2 make_##prefix##Complex(float re, float im) { return {re, im}; } \
    GPU_RT_FN double2 prefix##ComplexFloatToDouble(float2 a) { return {a.x, a.y}; } \
    GPU_RT_FN float2 prefix##ComplexDoubleToFloat(double2 a) { return {float(a.x), float(a.y)}; }
