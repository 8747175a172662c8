// PTX's loads, stores, copies and atomics, with shared addresses in 32-bit registers.
// launch: 1 64 1024
// right: 0
#include "../check.cuh"

typedef unsigned long long u64;

__device__ uint4 words[64];
__device__ unsigned primes[4] = {2, 3, 5, 7};
__device__ unsigned message, flag;
__device__ float4 sums;
__device__ double wide_sum;
__device__ unsigned half_sums[2];

__device__ unsigned shared_address(const void *pointer) {
    unsigned address;
    asm("{ .reg .u64 wide; cvta.to.shared.u64 wide, %1; cvt.u32.u64 %0, wide; }" : "=r"(address) : "l"(pointer));
    return address;
}

__global__ void k(int *out) {
    __shared__ uint4 tile[64];
    __shared__ unsigned counters[10];
    __shared__ u64 wide_counter;
    extern __shared__ uint4 dynamic[];
    const unsigned t = threadIdx.x, other = 63 - t, base = unsigned(__cvta_generic_to_shared(tile));
    unsigned a, b, c, d;
    u64 x, y;

    asm volatile("griddepcontrol.wait;");
    CHECK(base == shared_address(tile) && base % 16 == 0 && __cvta_shared_to_generic(base + 16) == tile + 1);
    CHECK(__isShared(tile) && __isShared(dynamic) && !__isShared(words));
    asm("{ .reg .pred p; isspacep.shared p, %2; selp.u32 %0, 1, 0, p; cvt.u64.u32 %1, %3; cvta.shared.u64 %1, %1; }"
        : "=&r"(a), "=&l"(x) : "l"(tile + t), "r"(base));
    CHECK(a == 1 && x == u64(tile));

    asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, 0x8081f2f3, -1};" :: "l"(__cvta_generic_to_global(words + t)), "r"(t), "r"(2 * t) : "memory");
    asm volatile("st.shared.v2.b64 [%0], {%1, %2};" :: "r"(base + 16 * t), "l"(u64(t)), "l"(u64(t) << 32) : "memory");
    if (t < 10) counters[t] = t == 1 || t == 3 ? ~0u : 0;
    if (t == 0) wide_counter = 0;
    asm volatile("bar.sync 0;" ::: "memory");
    asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(base + 16 * other) : "memory");
    CHECK(a == other && b == 0 && c == 0 && d == other);
    asm volatile("ld.relaxed.cta.shared.u32 %0, [%1 + %2];" : "=r"(a) : "r"(base + 16 * other), "n"(12) : "memory");
    CHECK(a == other);
    asm volatile("prefetch.global.L2 [%2]; ld.global.L1::no_allocate.L2::128B.v2.u64 {%0, %1}, [%2];" : "=l"(x), "=l"(y) : "l"(words + other) : "memory");
    CHECK(x == (u64(2 * other) << 32 | other) && y == 0xffffffff8081f2f3);
    // A narrow load extends to its register's width.
    asm volatile("ld.s8 %0, [%4+-8]; ld.global.u8 %1, [%4+-7]; ld.cg.s16 %2, [%4+-6]; ld.cv.s32 %3, [%4+-8];"
                 : "=&r"(a), "=&r"(b), "=&r"(c), "=&l"(x) : "l"(words + t + 1) : "memory");
    CHECK(a == 0xfffffff3 && b == 0xf2 && c == 0xffff8081 && x == 0xffffffff8081f2f3);
    asm volatile("{ .reg .b64 policy; createpolicy.fractional.L2::evict_last.b64 policy, 1.0;"
                 "ld.global.L2::cache_hint.v2.b32 {_, %0}, [%1], policy; }" : "=r"(a) : "l"(words + t) : "memory");
    CHECK(a == 2 * t);
    asm("ld.global.nc.v2.u32 {%0, %1}, [%3]; ldu.global.u32 %2, [%3+12];" : "=&r"(a), "=&r"(b), "=&r"(c) : "l"(primes));
    CHECK(a == 2 && b == 3 && c == 7);
    // A load whose predicate is false does not touch memory.
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; mov.b32 %0, 77; @p ld.global.u32 %0, [%1]; }"
                 : "=&r"(a) : "l"(t % 2 ? words + t : nullptr), "r"(t % 2) : "memory");
    CHECK(a == (t % 2 ? t : 77));
    asm volatile("barrier.sync 1;" ::: "memory");

    // A copy fills what it does not read with zeros.
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" :: "r"(shared_address(dynamic + t)), "l"(words + t), "r"(t % 5 * 4) : "memory");
    asm volatile("cp.async.commit_group;");
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" :: "l"(__cvta_generic_to_shared(tile + t)), "l"(words + other), "n"(8) : "memory");
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; cp.async.ca.shared::cta.global [%0+8], [%1+8], 4, p; }"
                 :: "r"(base + 16 * t), "l"(words + t), "r"(t % 2) : "memory");
    asm volatile("cp.async.wait_group %0;" :: "n"(0) : "memory");
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    const uint4 padded = dynamic[other], copied = tile[other];
    const unsigned count = other % 5;
    CHECK(padded.x == (count > 0 ? other : 0) && padded.y == (count > 1 ? 2 * other : 0) && padded.w == (count > 3 ? ~0u : 0));
    CHECK(copied.x == t && copied.y == 2 * t && copied.z == (other % 2 ? 0 : 0x8081f2f3) && copied.w == other);

    asm volatile("atom.shared.add.u32 %0, [%1], %2; red.shared.min.u32 [%1+4], %2; red.shared.min.s32 [%1+8], %3;"
                 "red.relaxed.cta.shared.and.b32 [%1+12], %3; red.shared.or.b32 [%1+16], %2; red.shared.xor.b32 [%1+20], %2;"
                 "red.shared.inc.u32 [%1+24], 9; red.shared.dec.u32 [%1+28], 9;"
                 : "=&r"(a) : "r"(shared_address(counters)), "r"(t + 1), "r"(~t) : "memory");
    asm volatile("atom.cas.b32 %0, [%2], 0, 5; atom.acq_rel.gpu.exch.b32 %1, [%2+4], 6;" : "=&r"(b), "=&r"(c) : "l"(counters + 8) : "memory");
    asm volatile("red.max.u64 [%0], %1;" :: "l"(&wide_counter), "l"(u64(t) << 40) : "memory");
    asm volatile("red.global.add.f32 [%0], %1; red.global.add.v2.f32 [%0+8], {%1, %2};" :: "l"(&sums), "f"(0.5f), "f"(2.0f) : "memory");
    asm volatile("atom.global.sys.add.f64 %0, [%1], 0.25;" : "=l"(x) : "l"(&wide_sum) : "memory");
    asm volatile("red.global.add.noftz.f16x2 [%0], %1; red.add.noftz.bf16 [%0+6], %2;" :: "l"(half_sums), "r"(0x40003c00), "h"(short(0x3f80)) : "memory");
    CHECK(__syncthreads_count(a == 0) == 1 && __syncthreads_count(b == 0) == 1 && __syncthreads_count(c == 0) == 1);
    const unsigned right[10] = {2080, 1, ~63u, ~63u, 127, 64, 4, 6, 5, 6};
    CHECK(counters[t % 10] == right[t % 10] && wide_counter == 63ull << 40);
    CHECK(sums.x == 32 && sums.y == 0 && sums.z == 32 && sums.w == 128 && wide_sum == 16);
    CHECK(half_sums[0] == 0x58005400 && half_sums[1] == 0x42800000);
    asm volatile("membar.cta; membar.gl; fence.sc.sys; fence.acq_rel.gpu;" ::: "memory");

    // The first thread waits for a message from the last. `__syncwarp` keeps an AMD wavefront from
    // running the wait first.
    if (t == 63) {
        message = 42;
        asm volatile("st.release.gpu.global.u32 [%0], 1;" :: "l"(&flag) : "memory");
    }
    __syncwarp();
    if (t == 0) {
        do asm volatile("ld.global.acquire.gpu.b32 %0, [%1];" : "=r"(a) : "l"(&flag) : "memory");
        while (a == 0);
        CHECK(message == 42);
    }
    asm volatile("griddepcontrol.launch_dependents;");
}
