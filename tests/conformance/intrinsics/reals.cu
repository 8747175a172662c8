// The tables of floating-point intrinsics and maths functions. table.cuh explains the macros.
#include <math.h>

#include "table.cuh"

#define TO_INTEGERS(from) MODES(from##2int, x) MODES(from##2uint, x) MODES(from##2ll, x) MODES(from##2ull, x)
#define ARITHMETIC(kind) \
    MODES(kind##add, x, y) MODES(kind##sub, x, y) MODES(kind##mul, x, y) MODES(kind##div, x, y) MODES(kind##rcp, x) MODES(kind##sqrt, x) \
    /* None may be fused with its neighbour. */ MODES(kind##add, x * y, z) EXACT(kind##mul_rn(x, y) + z)
#define TO_FP8(from, value) \
    EXACT(__nv_cvt_##from(value, __NV_NOSAT, __NV_E4M3)) EXACT(__nv_cvt_##from(value, __NV_SATFINITE, __NV_E4M3)) \
    EXACT(__nv_cvt_##from(value, __NV_NOSAT, __NV_E5M2)) EXACT(__nv_cvt_##from(value, __NV_SATFINITE, __NV_E5M2))

// Each bound, in ulps, is NVIDIA's own for the function, plus one for the C library's error. Where
// NVIDIA bounds the absolute error, the inputs stay in the range for which it does. NVIDIA's jn
// gives NaN near 0.
#define MATHS(T, f, fine) \
    EXACT(ceil##f(x)) EXACT(floor##f(x)) EXACT(trunc##f(x)) EXACT(rint##f(x)) EXACT(nearbyint##f(x)) EXACT(round##f(x)) \
    EXACT(lrint##f(x)) EXACT(llrint##f(x)) EXACT(lround##f(x)) EXACT(llround##f(x)) \
    EXACT(fabs##f(x)) EXACT(abs(x)) EXACT(copysign##f(x, y)) EXACT(fmin##f(x, y)) EXACT(fmax##f(x, y)) EXACT(min(x, y)) EXACT(max(x, y)) \
    EXACT(fdim##f(x, y)) EXACT(fmod##f(x, y)) EXACT(remainder##f(x, y)) EXACT(nextafter##f(x, y)) EXACT(fma##f(x, y, z)) EXACT(sqrt##f(x)) \
    EXACT(ldexp##f(x, n)) EXACT(scalbn##f(x, n)) EXACT(scalbln##f(x, n)) EXACT(logb##f(x)) EXACT(ilogb##f(x)) EXACT(nan##f("")) \
    EXACT(frexp##f(x, (int *)cell)) EXACT(frexp##f(x, (int *)cell), *(int *)cell) EXACT(modf##f(x, cell)) EXACT(modf##f(x, cell), *cell) \
    EXACT(remquo##f(x, y, (int *)cell)) EXACT(isnan(remquo##f(x, y, (int *)cell)) ? 0 : *(int *)cell % 8) \
    EXACT(bool(isnan(x))) EXACT(bool(isinf(x))) EXACT(bool(isfinite(x))) EXACT(bool(signbit(x))) \
    NEAR(3, exp##f(x)) NEAR(3, exp2##f(x)) NEAR(3, exp10##f(x)) NEAR(2, expm1##f(x)) \
    NEAR(2, log##f(x)) NEAR(2, log2##f(x)) NEAR(3, log10##f(x)) NEAR(2, log1p##f(x)) NEAR(5, pow##f(x, y)) NEAR(5, pow##f(x, T(n % 5))) \
    NEAR(3, sin##f(x)) NEAR(3, cos##f(x)) NEAR(5, tan##f(x)) NEAR(3, sinpi##f(x)) NEAR(3, cospi##f(x)) \
    NEAR(3, sincos##f(x, cell, &spare##f), *cell) NEAR(3, sincos##f(x, &spare##f, cell), *cell) \
    NEAR(3, sincospi##f(x, cell, &spare##f), *cell) NEAR(3, sincospi##f(x, &spare##f, cell), *cell) \
    NEAR(3, asin##f(x)) NEAR(3, acos##f(x)) NEAR(3, atan##f(x)) NEAR(4, atan2##f(x, y)) \
    NEAR(4, sinh##f(x)) NEAR(3, cosh##f(x)) NEAR(3, tanh##f(x)) NEAR(4, asinh##f(x)) NEAR(5, acosh##f(x)) NEAR(4, atanh##f(x)) \
    NEAR(3, rsqrt##f(x)) NEAR(3, cbrt##f(x)) NEAR(2, rcbrt##f(x)) NEAR(4, hypot##f(x, y)) NEAR(3, rhypot##f(x, y)) \
    NEAR(4, norm3d##f(x, y, z)) NEAR(3, rnorm3d##f(x, y, z)) NEAR(4, norm4d##f(x, y, z, n)) NEAR(3, rnorm4d##f(x, y, z, n)) \
    NEAR(4, *cell = x, norm##f(1, cell)) NEAR(4, *cell = x, rnorm##f(1, cell)) \
    NEAR(3, erf##f(x)) NEAR(6, erfc##f(x)) NEAR(6, erfinv##f(x)) NEAR(7, erfcinv##f(x)) NEAR(5, erfcx##f(x)) \
    NEAR(6, normcdf##f(x)) NEAR(9, normcdfinv##f(x)) NEAR(11, tgamma##f(x)) NEAR(7, lgamma##f(fabs(x))) \
    NEAR(7, cyl_bessel_i0##f(x)) NEAR(7, cyl_bessel_i1##f(x)) \
    WITHIN(10, fine, j0##f(x)) WITHIN(10, fine, j1##f(x)) WITHIN(10, fine, jn##f(3, 3 + fabs(x))) \
    WITHIN(10, fine, y0##f(x)) WITHIN(10, fine, y1##f(x)) WITHIN(10, fine, yn##f(3, fabs(x))) \
    EXACT(__half(x)) EXACT(__nv_bfloat16(x)) EXACT(__nv_fp8_e4m3(x).__x) EXACT(__nv_fp8_e5m2(x).__x)

// Output space for a function with two results, when only the other one is being tested.
__device__ float unwanted_floats[4096];
__device__ double unwanted_doubles[4096];
#define sparef unwanted_floats[index]
#define spare unwanted_doubles[index]

TABLE(of_f32, float)
    MATHS(float, f, 18) TO_INTEGERS(__float) ARITHMETIC(__f) MODES(__fmaf, x, y, z) EXACT(__frsqrt_rn(x)) EXACT(fdividef(x, y))
    EXACT(__saturatef(x)) EXACT(__float_as_int(x)) EXACT(__float_as_uint(x)) WITHIN(5, 126, float(pow(x, n % 5)))
    MODES(__float2half, x) MODES(__float2bfloat16, x) EXACT(__float2half(x)) EXACT(__float2bfloat16(x))
    EXACT(__float2half2_rn(x)) EXACT(__floats2half2_rn(x, y)) EXACT(__float22half2_rn(make_float2(x, y)))
    EXACT(__float2bfloat162_rn(x)) EXACT(__floats2bfloat162_rn(x, y)) EXACT(__float22bfloat162_rn(make_float2(x, y)))
    TO_FP8(float_to_fp8, x) TO_FP8(float2_to_fp8x2, make_float2(x, y))
    EXACT(__nv_fp8x2_e4m3(make_float2(x, y)).__x) EXACT(__nv_fp8x4_e5m2(make_float4(x, y, z, n)).__x)
    NEAR(100, __expf(fmodf(x, 80))) NEAR(100, __exp10f(fmodf(x, 30))) WITHIN(4, 21, __logf(x)) WITHIN(3, 21, __log2f(x)) WITHIN(4, 23, __log10f(x))
    WITHIN(0, 21, __sinf(fmodf(x, 3))) WITHIN(0, 21, __cosf(fmodf(x, 3))) WITHIN(16, 20, __tanf(fmodf(x, 1))) WITHIN(0, 10, __tanhf(x))
    WITHIN(0, 21, __sincosf(fmodf(x, 3), cell, &sparef), *cell) WITHIN(0, 21, __sincosf(fmodf(x, 3), &sparef, cell), *cell)
    NEAR(100, __powf(1 + fminf(fabsf(x), 9), fminf(fabsf(y), 8) - 4)) NEAR(3, __fdividef(x, fmodf(y, 1e30f)))
    // A GPU's atomicAdd flushes subnormal floats to zero.
    EXACT(*cell = x, atomicAdd(cell, y)) WITHIN(2, 124, *cell = x, atomicAdd(cell, y), *cell) ATOMIC(atomicExch, y)
END

TABLE(of_f64, double)
    MATHS(double, , 37) TO_INTEGERS(__double) ARITHMETIC(__d) MODES(__fma, x, y, z) MODES(__double2float, x)
    EXACT(__double_as_longlong(x)) EXACT(__double2hiint(x)) EXACT(__double2loint(x)) EXACT(min(float(x), y))
    EXACT(__double2half(x)) EXACT(__double2bfloat16(x)) TO_FP8(double_to_fp8, x) TO_FP8(double2_to_fp8x2, make_double2(x, y))
    EXACT(__nv_fp8x2_e5m2(make_double2(x, y)).__x) ATOMIC(atomicAdd, y)
    // The sum nearly cancels, so its rounding depends on the product's lowest bits.
    MODES(__fma, x, y, -__dmul_rn(x, y))
END
