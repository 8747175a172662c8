// PTX's approximate maths, against double precision, and its clocks.
// launch: 2 256 0
// right: 0
#include "../check.cuh"

__device__ bool is_near(double x, double exact, double relative, double absolute = 0) {
    return x == exact || fabs(x - exact) <= relative * fabs(exact) + absolute;
}

#define F32(name, x) [](float a) { float r; asm(name " %0, %1;" : "=f"(r) : "f"(a)); return r; }(x)
#define F64(name, x) [](double a) { double r; asm(name " %0, %1;" : "=d"(r) : "d"(a)); return r; }(x)
// Applies an instruction to the pair (x, -x), and adds the second result to twice the first.
#define PAIR(name, type, x) [](float a) { \
    float r; \
    asm("{ .reg .b32 pair; .reg .b16 low, high; .reg .f32 f; neg.f32 f, %1; cvt.rn." type "x2.f32 pair, f, %1;" \
        name "." type "x2 pair, pair; mov.b32 {low, high}, pair; cvt.f32." type " f, low; cvt.f32." type " %0, high;" \
        "fma.rn.f32 %0, f, 2.0, %0; }" : "=f"(r) : "f"(a)); \
    return r; \
}(x)

__global__ void k(int *out) {
    const float x = (int(blockIdx.x * 256 + threadIdx.x) - 256) / 64.0f, positive = x * x + 0.01f, infinity = __int_as_float(0x7f800000);
    const double wide = x, wide_positive = positive;
    CHECK(is_near(F32("ex2.approx.f32", x), exp2(wide), 1e-6) && is_near(F32("ex2.approx.ftz.f32", 30 * x), exp2(30 * wide), 1e-6));
    CHECK(is_near(F32("lg2.approx.f32", positive), log2(wide_positive), 1e-6, 1e-6));
    CHECK(is_near(F32("sin.approx.f32", x), sin(wide), 0, 2e-6) && is_near(F32("cos.approx.ftz.f32", x), cos(wide), 0, 2e-6));
    CHECK(is_near(F32("tanh.approx.f32", x), tanh(wide), 1e-3));
    CHECK(is_near(F32("rcp.approx.ftz.f32", x), 1 / wide, 1e-6));
    CHECK(is_near(F32("sqrt.approx.f32", positive), sqrt(wide_positive), 1e-6));
    CHECK(is_near(F32("rsqrt.approx.f32", positive), 1 / sqrt(wide_positive), 1e-6));
    CHECK(is_near(F64("rsqrt.approx.f64", wide_positive), 1 / sqrt(wide_positive), 1e-5));
    CHECK(is_near(F64("rcp.approx.ftz.f64", wide_positive), 1 / wide_positive, 1e-5));
    CHECK(is_near(PAIR("ex2.approx", "f16", x), 2 * exp2(wide) + exp2(-wide), 3e-3));
    CHECK(is_near(PAIR("ex2.approx.ftz", "bf16", x), 2 * exp2(wide) + exp2(-wide), 2e-2));
    CHECK(is_near(PAIR("tanh.approx", "f16", x), tanh(wide), 0, 3e-3) && is_near(PAIR("tanh.approx", "bf16", x), tanh(wide), 0, 2e-2));

    // These depend on `x` so that the compiler does not work them out.
    const float subnormal = positive * 1e-40f, low = -130 - positive / 2;
    CHECK(F32("ex2.approx.ftz.f32", low) == 0 && F32("ex2.approx.f32", low) > 0);
    CHECK(F32("lg2.approx.ftz.f32", subnormal) == -infinity && F32("lg2.approx.f32", subnormal) > -150);
    CHECK(F32("rsqrt.approx.ftz.f32", -subnormal) == -infinity && F32("rcp.approx.ftz.f32", subnormal) == infinity);

    float quick, full;
    asm("div.approx.f32 %0, %2, %3; div.full.f32 %1, %2, %3;" : "=&f"(quick), "=&f"(full) : "f"(x), "f"(positive));
    CHECK(is_near(quick, wide / positive, 1e-6) && is_near(full, wide / positive, 1e-6));
    asm("div.approx.f32 %0, %2, %3; div.full.f32 %1, %2, %3;" : "=&f"(quick), "=&f"(full) : "f"(1e37f * positive), "f"(2e38f + x));
    CHECK(quick == 0 && is_near(full, wide_positive / 20, 1e-6));

    unsigned long long start, now, cycles, later_cycles;
    unsigned multiprocessor, multiprocessors, warp, warps;
    asm volatile("mov.u64 %0, %globaltimer; mov.u64 %1, %%clock64;" : "=l"(start), "=l"(cycles));
    do asm volatile("nanosleep.u32 100; mov.u64 %0, %%globaltimer; mov.u64 %1, %%clock64;" : "=l"(now), "=l"(later_cycles));
    while (now - start < 10000);
    CHECK(later_cycles != cycles);
    asm("mov.u32 %0, %%smid; mov.u32 %1, %%nsmid; mov.u32 %2, %%warpid; mov.u32 %3, %%nwarpid;"
        : "=r"(multiprocessor), "=r"(multiprocessors), "=r"(warp), "=r"(warps));
    CHECK(multiprocessor < multiprocessors && warp < warps);
}
