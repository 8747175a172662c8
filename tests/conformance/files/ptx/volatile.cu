// Lanes that communicate through PTX's volatile accesses, in a file whose other kernel has none.
// launch: 1 32 0
// right: 0
#include "../check.cuh"

__device__ uint4 packets[32];

__device__ unsigned carry_of(unsigned a, unsigned b) {
    asm volatile("add.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    asm volatile("addc.u32 %0, 0, 0;" : "=r"(a));
    return a;
}

__global__ void other(int *out) { *out = carry_of(*out, threadIdx.x); }

__global__ void k(int *out) {
    __shared__ unsigned sums[64];
    const unsigned t = threadIdx.x, own = unsigned(__cvta_generic_to_shared(sums + t));
    sums[t] = t, sums[t + 32] = 0;
    __syncthreads();
    for (unsigned step = 16; step > 0; step /= 2)
        asm volatile("{ .reg .u32 a, b; ld.volatile.shared.u32 a, [%0]; ld.volatile.shared.u32 b, [%1];"
                     "add.u32 a, a, b; st.volatile.shared.u32 [%0], a; }" :: "r"(own), "r"(own + 4 * step) : "memory");
    __syncthreads();
    CHECK(sums[0] == 496 && carry_of(t, ~15u) == (t >= 16));

    // A vector arrives whole.
    uint4 v;
    asm volatile("st.volatile.global.v4.u32 [%0], {%1, 2, 3, 1};" :: "l"(packets + t), "r"(t) : "memory");
    do asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(packets + 31 - t) : "memory");
    while (v.w == 0);
    CHECK(v.x == 31 - t && v.y == 2 && v.z == 3);
}
