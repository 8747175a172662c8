// Inline PTX as real code writes it: operands, scopes, predicates, literals and carry chains.
// launch: 2 64 0
// right: 0
#include "../check.cuh"

typedef unsigned long long u64;

__device__ unsigned add_cc(unsigned a, unsigned b) {
    asm volatile("add.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
__device__ unsigned addc_cc(unsigned a, unsigned b) {
    asm volatile("addc.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
__device__ unsigned addc(unsigned a, unsigned b) {
    asm volatile("addc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

template <int table, class T> __device__ T logic(T a, T b, T c) {
    T result;
    asm("lop3.b32 %0, %1, %2, %3, %4;\n" : "=r"(result) : "r"(a), "r"(b), "r"(c), "n"(table));
    return result;
}

enum Colour { red, green };

__global__ void k(int *out) {
    const unsigned t = threadIdx.x;
    unsigned x, y;

    // A carry passes between functions, and each thread keeps its own across a barrier.
    x = add_cc(~0u, t & 1);
    __syncthreads();
    y = addc_cc(~0u, 0);
    __syncwarp();
    const unsigned top = addc(5, 0);
    CHECK(x == (t & 1) - 1 && y == x && top == 5 + (t & 1));

    CHECK(logic<(0xf0 & 0xcc) | 0xaa>(t, 6u, 64u) == ((t & 6) | 64));
    CHECK(logic<0xf0 ^ 0xcc ^ 0xaa>(int(t), -1, 3) == int(~t ^ 3));

    // Each operand is evaluated once.
    int values[3] = {1, 2, 3}, *from = values, *to = values + 2;
    asm("mad.lo.s32 %0, %1, %1, 3;" : "=r"(*to--) : "r"(*++from));
    CHECK(values[2] == 7 && from == values + 1 && to == values + 1);

    asm("add.u32 %0, %1, %2;" : "=r"(x) : "r"(t), "n"(-3));
    CHECK(x == t - 3);

    Colour colour;
    int *pointer;
    asm("mov.u32 %0, 1; add.u64 %1, %2, 4;" : "=r"(colour), "=l"(pointer) : "l"(out));
    CHECK(colour == green && pointer == out + 1);

    // An inner scope hides a register of the outer one.
    asm("{ .reg .u32 a, r<3>; .reg .pred %%p, q; // a comment\n"
        "  mov.u32 a, 1; mov.u32 r2, 010; /* another; */\n"
        "  { .reg.u32 a; mov.u32 a, 0x10U; add.u32 r2, r2, a; }\n"
        "  setp.lt.u32 %%p|q, %1, 0b101;\n"
        "  @%%p add.u32 r2, r2, 100;\n"
        "  @!q add.u32 r2, r2, 1000;\n"
        "  and.pred q, q, !%%p; not.pred q, q; @q add.u32 r2, r2, WARP_SZ;\n"
        "  add.u32 %0, r2, a; }"
        : "=r"(x) : "r"(t));
    CHECK(x == (t < 5 ? 1157 : 25));

    float f, g;
    double d;
    asm("mov.f32 %0, 0f3FC00000; mul.f32 %1, %0, -2.5e-1; add.f64 %2, 0d4000000000000000, 1.5;" : "=&f"(f), "=f"(g), "=d"(d));
    CHECK(f == 1.5f && g == -0.375f && d == 3.5);

    u64 wide;
    unsigned short low, high;
    asm("mov.b64 %0, {%1, %2};" : "=l"(wide) : "r"(t), "r"(0x12345678));
    asm("{ .reg .b32 top; mov.b64 {_, top}, %2; mov.b32 {%0, %1}, top; }" : "=h"(low), "=h"(high) : "l"(wide));
    CHECK(wide == (0x1234567800000000 | t) && low == 0x5678 && high == 0x1234);
    asm("{ .reg .b8 b<4>; mov.b32 {b0, b1, b2, b3}, %1; mov.b32 %0, {b3, b2, b1, b0}; }" : "=r"(x) : "r"(0x01020300 + t));
    CHECK(x == (t << 24 | 0x030201));

    // A comparison into a float gives 1.0.
    asm("set.lt.f32.f32 %0, %2, 4.5; set.gt.f16.f16 %1, %3, %4;" : "=&f"(g), "=h"(low) : "f"(float(t)), "h"(short(t)), "h"(short(9)));
    CHECK(g == (t < 5 ? 1 : 0));
    // CUDA 13.0's ptxas widens this result wrongly, so it is read as 16 bits.
    unsigned twice;
    asm("mov.b32 %0, {%1, %1};" : "=r"(twice) : "h"(low));
    CHECK(twice == (t > 9 ? 0x3c003c00 : 0));

    asm volatile("// only a comment" : "+f"(f), "+r"(x), "+l"(wide));
    CHECK(f == 1.5f && x == (t << 24 | 0x030201));
    if (t == 1000) asm("trap;");
}
