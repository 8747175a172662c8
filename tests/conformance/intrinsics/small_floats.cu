// The tables of intrinsics for the small floating-point types. table.cuh explains the macros.
#include "table.cuh"

#define FORMS(name) EXACT(name(x, y)) EXACT(name##_rn(x, y)) EXACT(name##_sat(x, y))
#define EACH_TEST(each) \
    each(eq) each(ne) each(lt) each(le) each(gt) each(ge) each(equ) each(neu) each(ltu) each(leu) each(gtu) each(geu)
#define SINGLE_TEST(name) EXACT(__h##name(x, y))
#define PAIR_TEST(name) EXACT(__h##name##2(x, y)) EXACT(__hb##name##2(x, y)) EXACT(__h##name##2_mask(x, y))

#define SHARED(T, h, two) \
    FORMS(__hadd##two) FORMS(__hsub##two) FORMS(__hmul##two) \
    EXACT(__hfma##two(x, y, z)) EXACT(__hfma##two##_sat(x, y, z)) EXACT(__hfma##two##_relu(x, y, z)) \
    EXACT(__hmax##two(x, y)) EXACT(__hmin##two(x, y)) EXACT(__hmax##two##_nan(x, y)) EXACT(__hmin##two##_nan(x, y)) \
    EXACT(__hneg##two(x)) EXACT(__habs##two(x)) EXACT(__hisnan##two(x)) \
    EXACT(h##ceil(x)) EXACT(h##floor(x)) EXACT(h##trunc(x)) EXACT(h##rint(x)) \
    NEAR(1, h##sqrt(x)) NEAR(1, h##rsqrt(x)) NEAR(1, h##rcp(x)) NEAR(1, h##exp(x)) NEAR(1, h##exp2(x)) NEAR(1, h##exp10(x)) \
    NEAR(1, h##log(x)) NEAR(1, h##log2(x)) NEAR(1, h##log10(x)) NEAR(1, h##sin(x)) NEAR(1, h##cos(x)) \
    NEAR(1, h##tanh(x)) NEAR(2, h##tanh_approx(x)) \
    EXACT(x + y) EXACT(x - y) EXACT(x * y) NEAR(1, x / y) EXACT(-x) EXACT(+x) \
    EXACT(x == y) EXACT(x != y) EXACT(x < y) EXACT(x <= y) EXACT(x > y) EXACT(x >= y) \
    EXACT(*cell = x, *cell += y) EXACT(*cell = x, *cell -= y) EXACT(*cell = x, *cell *= y) NEAR(1, *cell = x, *cell /= y) \
    EXACT(*cell = x, ++*cell) EXACT(*cell = x, (*cell)--, *cell) ATOMIC(atomicAdd, y) \
    EXACT(__shfl_xor_sync(~0u, x, 5)) EXACT(__shfl_sync(~0u, x, 3, 8)) EXACT(__ldg((const T *)inputs + index))

#define SINGLE(T, name, Other) \
    SHARED(T, h, ) NEAR(1, __hdiv(x, y)) EACH_TEST(SINGLE_TEST) EXACT(__hisinf(x)) \
    EXACT(__##name##2float(x)) EXACT(__##name##_as_short(x)) EXACT(__##name##_as_ushort(x)) \
    MODES(__##name##2short, x) MODES(__##name##2ushort, x) MODES(__##name##2int, x) MODES(__##name##2uint, x) \
    MODES(__##name##2ll, x) MODES(__##name##2ull, x) EXACT(__##name##2char_rz(x)) EXACT(__##name##2uchar_rz(x)) \
    EXACT(float(x)) EXACT(int(x)) EXACT((unsigned char)x) EXACT((long long)x) EXACT(bool(x)) EXACT(Other(x)) \
    EXACT(__##name##2##name##2(x)) EXACT(__halves2##name##2(x, y)) EXACT(make_##name##2(x, y)) \
    EXACT(__nv_fp8_e4m3(x).__x) EXACT(__nv_cvt_##name##raw_to_fp8(x, __NV_NOSAT, __NV_E4M3)) \
    EXACT(__nv_fp8_e5m2(x).__x) EXACT(__nv_cvt_##name##raw_to_fp8(x, __NV_NOSAT, __NV_E5M2))

#define SIDE(side, name) EXACT(side##2float(x)) EXACT(side##2##name(x)) EXACT(side##2##name##2(x)) EXACT(side##s2##name##2(x, y))
#define PAIR(T, name) \
    SHARED(T, h2, 2) NEAR(1, __h2div(x, y)) EACH_TEST(PAIR_TEST) EXACT(__hcmadd(x, y, z)) \
    EXACT(__##name##22float2(x)) EXACT(__lowhigh2highlow(x)) SIDE(__low, name) SIDE(__high, name) \
    EXACT(__nv_fp8x2_e4m3(x).__x) EXACT(__nv_fp8x4_e5m2(x, y).__x) EXACT(__nv_cvt_##name##raw2_to_fp8x2(x, __NV_SATFINITE, __NV_E5M2))

#define FP8(kind, KIND) \
    EXACT(__nv_cvt_fp8_to_halfraw(index, KIND)) EXACT(__nv_cvt_fp8x2_to_halfraw2(x, KIND)) \
    EXACT(float(bits_as<__nv_fp8_##kind>(index))) EXACT(double(bits_as<__nv_fp8_##kind>(index))) \
    EXACT(__half(bits_as<__nv_fp8_##kind>(index))) EXACT(__nv_bfloat16(bits_as<__nv_fp8_##kind>(index))) \
    EXACT(int(bits_as<__nv_fp8_##kind>(index))) EXACT((unsigned char)bits_as<__nv_fp8_##kind>(index)) \
    EXACT((long long)bits_as<__nv_fp8_##kind>(index)) EXACT(bool(bits_as<__nv_fp8_##kind>(index))) \
    EXACT(float2(bits_as<__nv_fp8x2_##kind>(x))) EXACT(__half2(bits_as<__nv_fp8x2_##kind>(x))) \
    EXACT(float4(bits_as<__nv_fp8x4_##kind>(x)).y) EXACT(float4(bits_as<__nv_fp8x4_##kind>(x)).z)

TABLE(of_f16, __half) SINGLE(__half, half, __nv_bfloat16) END
TABLE(of_f16x2, __half2) PAIR(__half2, half) END
TABLE(of_bf16, __nv_bfloat16) SINGLE(__nv_bfloat16, bfloat16, __half) END
TABLE(of_bf16x2, __nv_bfloat162) PAIR(__nv_bfloat162, bfloat16) END
TABLE(of_fp8, unsigned) FP8(e4m3, __NV_E4M3) FP8(e5m2, __NV_E5M2) EXACT(__nv_cvt_e8m0_to_bf16raw(index)) END
