// The floats of 8, 6 and 4 bits. The expected digests come from the toolkit's headers, compiled for
// the host.
// launch: 1 1 0
// right: 0
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include "../check.cuh"

typedef unsigned long long u64;

// The step between the 16-bit patterns that are tried.
constexpr unsigned STEP = 16;

template <class To, class From> __device__ To bits(From from) {
    To to = To();
    memcpy((void *)&to, &from, sizeof from);
    return to;
}

struct Digest {
    u64 value = 0;
    template <class... T> __device__ void add(T... x) { ((value = (value ^ value >> 29 ^ bits<u64>(x)) * 0x9e3779b97f4a7c15 + 1), ...); }
};

// Calls `each` with every kind of input, including the floats and doubles on either side of a tie.
template <class Each> __device__ __noinline__ u64 inputs(Each each) {
    Digest digest;
#pragma unroll 1
    for (unsigned i = 0; i < 65536; i += STEP) {
        const unsigned short pattern = (unsigned short)i;
        const int nudge = int(i / STEP % 3) - 1;
        const float x = bits<float>((i << 16) + nudge), exact = bits<float>(i << 16);
        // Hosts and GPUs make different NaNs, so the doubles are kept clear of them.
        const double y = exact == exact && exact != 0 && exact - exact == 0 ? bits<double>(bits<u64>(double(exact)) + nudge) : 1e300 * nudge;
        each(digest, bits<__half>(pattern), bits<__nv_bfloat16>(pattern), x, y);
    }
    return digest.value;
}

template <class One, class Two, class Four> __device__ u64 narrowing() {
    return inputs([](Digest &digest, __half h, __nv_bfloat16 b, float x, double y) {
        const __half2 hh(h, __float2half(3));
        const __nv_bfloat162 bb(__float2bfloat16(-1), b);
        const long long whole = bits<long long>(y) >> (digest.value >> 58);
        digest.add(One(h), One(b), One(x), One(y), One(short(whole)), One(int(whole)), One(unsigned(whole)), One(whole), One(u64(whole)));
        digest.add(Two(hh), Two(bb), Two(float2{x, 1}), Two(double2{2, y}));
        digest.add(Four(hh, __lowhigh2highlow(hh)), Four(__lowhigh2highlow(bb), bb), Four(float4{x, 1, -2, 4}));
    });
}

template <class One, class Two, class Four> __device__ __noinline__ u64 widening(unsigned patterns) {
    static_assert(sizeof(Four) == 2 * sizeof(Two) && alignof(Four) == sizeof(Four) && alignof(Two) == sizeof(Two), "");
    Digest digest;
#pragma unroll 1
    for (unsigned i = 0; i < patterns; i++) {
        One one;
        Two two;
        Four four;
        one.__x = i, two.__x = i * (patterns == 16 ? 16 : 256) + 3, four.__x = two.__x << 8 * sizeof two | 5;
        digest.add(bool(one), int(one), (unsigned char)one, (signed char)one, (unsigned short)one);
        if (float(one) != float(one)) continue;
        const float4 wide = float4(four);
        digest.add(float(one), double(one), __half(one), __nv_bfloat16(one), (long long)one, float2(two), __half2(two), wide.x, wide.y, wide.z, wide.w);
    }
    return digest.value;
}

// Calls one family of conversion functions: `to` and `to2` narrow one number and two.
#define FUNCTIONS(to, to2, bfloat162raw, ...) \
    inputs([](Digest &digest, __half, __nv_bfloat16 b, float x, double y) { \
        digest.add(__nv_cvt_float_##to(x, __VA_ARGS__), __nv_cvt_double_##to(y, __VA_ARGS__), __nv_cvt_bfloat16raw_##to(b, __VA_ARGS__)); \
        digest.add(__nv_cvt_float2_##to2({x, 1}, __VA_ARGS__), __nv_cvt_double2_##to2({2, y}, __VA_ARGS__)); \
        digest.add(__nv_cvt_##bfloat162raw##_##to2(__nv_bfloat162(b, __float2bfloat16(3)), __VA_ARGS__)); \
    })

__device__ u64 raw_halves() {
    return inputs([](Digest &digest, __half h, __nv_bfloat16, float, double) {
        const __half2 hh(h, __float2half(3));
        const unsigned short pair = (unsigned short)(digest.value >> 48);
        digest.add(__nv_cvt_halfraw_to_fp4(h, __NV_E2M1, cudaRoundZero), __nv_cvt_halfraw2_to_fp4x2(hh, __NV_E2M1, cudaRoundNearest));
        digest.add(__nv_cvt_halfraw_to_fp6(h, __NV_E2M3, cudaRoundZero), __nv_cvt_halfraw2_to_fp6x2(hh, __NV_E3M2, cudaRoundNearest));
        digest.add(__nv_cvt_fp4x2_to_halfraw2(pair & 255, __NV_E2M1), __nv_cvt_e8m0x2_to_bf162raw(pair));
        digest.add(__nv_cvt_fp6x2_to_halfraw2(pair & 0x3f3f, __NV_E2M3), __nv_cvt_fp6x2_to_halfraw2(pair & 0x3f3f, __NV_E3M2));
    });
}

#define TYPES(bits, format) __nv_fp##bits##_##format, __nv_fp##bits##x2_##format, __nv_fp##bits##x4_##format

__global__ void k(int *out) {
    CHECK(narrowing<TYPES(8, e4m3)>() == 0x4e996a890a199972);
    CHECK(narrowing<TYPES(8, e5m2)>() == 0x7b4ff8698e3a595d);
    CHECK(narrowing<TYPES(8, e8m0)>() == 0x1949ecc6de484762);
    CHECK(narrowing<TYPES(6, e2m3)>() == 0x6c4729855987896c);
    CHECK(narrowing<TYPES(6, e3m2)>() == 0xc1a0177fa005b9b8);
    CHECK(narrowing<TYPES(4, e2m1)>() == 0xc8df260a15c96b21);

    CHECK(widening<TYPES(8, e4m3)>(256) == 0xd7a4368f372efda5);
    CHECK(widening<TYPES(8, e5m2)>(256) == 0x87167e00f43314b3);
    CHECK(widening<TYPES(8, e8m0)>(256) == 0xb038a8e2933e9dbf);
    CHECK(widening<TYPES(6, e2m3)>(64) == 0x3f25b4b7ba0e79b2);
    CHECK(widening<TYPES(6, e3m2)>(64) == 0xa5ec3e3350579ab0);
    CHECK(widening<TYPES(4, e2m1)>(16) == 0x1a14350256c8b35a);

    CHECK(FUNCTIONS(to_e8m0, to_e8m0x2, bfloat162raw, __NV_NOSAT, cudaRoundZero) == 0x0aa4c5f2e546b88e);
    CHECK(FUNCTIONS(to_e8m0, to_e8m0x2, bfloat162raw, __NV_NOSAT, cudaRoundPosInf) == 0x2c1ddeef67d1f441);
    CHECK(FUNCTIONS(to_e8m0, to_e8m0x2, bfloat162raw, __NV_SATFINITE, cudaRoundZero) == 0x6559e1b9faf3b8f4);
    CHECK(FUNCTIONS(to_e8m0, to_e8m0x2, bfloat162raw, __NV_SATFINITE, cudaRoundPosInf) == 0xedfb70c140e61b95);
    CHECK(FUNCTIONS(to_fp6, to_fp6x2, bfloat16raw2, __NV_E2M3, cudaRoundZero) == 0xf9e60486fa96120b);
    CHECK(FUNCTIONS(to_fp6, to_fp6x2, bfloat16raw2, __NV_E2M3, cudaRoundNearest) == 0x8af51250c0cf8783);
    CHECK(FUNCTIONS(to_fp6, to_fp6x2, bfloat16raw2, __NV_E3M2, cudaRoundZero) == 0x1b37ac80523a4eb6);
    CHECK(FUNCTIONS(to_fp6, to_fp6x2, bfloat16raw2, __NV_E3M2, cudaRoundNearest) == 0x038c1284c9843977);
    CHECK(FUNCTIONS(to_fp4, to_fp4x2, bfloat16raw2, __NV_E2M1, cudaRoundZero) == 0x444def8b55a626f2);
    CHECK(FUNCTIONS(to_fp4, to_fp4x2, bfloat16raw2, __NV_E2M1, cudaRoundNearest) == 0xb1148f75513d01e8);
    CHECK(raw_halves() == 0x4c6978c1a6a2f364);
}
