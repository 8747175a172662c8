// Runs instructions on edge cases and on pseudo-random inputs, one set of inputs to a thread. Each
// instruction adds a hash of its results to its own element of `out`, in the order of the source.

typedef unsigned long long u64;

__device__ inline u64 mix(u64 x) {
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 29) * 0xd6e8feb86659fd93;
    return x ^ x >> 32;
}

__device__ inline unsigned thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline u64 noise(int operand) { return mix(thread() * 8 + operand + 1); }

// The first 1024 threads get every pair of 32 edge cases, and the next 1024 mix edge cases with
// noise. Returns which case an operand gets, or -1 for noise.
__device__ inline int edge(int operand) {
    const unsigned i = thread();
    if (i < 1024) return operand == 0 ? i % 32 : operand == 1 ? i / 32 : noise(operand) % 32;
    return i < 2048 && noise(operand) >> 63 ? int(noise(operand) % 32) : -1;
}

__device__ inline u64 integer(int operand, int width) {
    const u64 top = 1ull << (width - 1);
    const u64 edges[32] = {0, 1, 2, 3, 7, 8, 15, 16, 24, 31, 32, 33, 63, 64, 127, 128, 255, 256, 260, 0x7fff, 0x8000, 0xffff,
                           0x800000, 0x80ff7f01, 0xffffffff, top - 1, top, top + 1, 0ull - 129, 0ull - 32769, ~1ull, ~0ull};
    if (edge(operand) >= 0) return edges[edge(operand)];
    // Small numbers suit shifts and bit fields.
    return thread() >= 3072 && operand > 0 ? noise(operand) % 72 : noise(operand);
}

// Returns the bits of a float that has the given numbers of exponent and fraction bits.
__device__ inline u64 real(int operand, int exponent, int fraction) {
    const u64 unit = 1ull << fraction, sign = unit << exponent, infinity = sign - unit, one = infinity / 2 & infinity;
    const u64 edges[16] = {0, 1, unit - 1, unit, 2 * unit - 1, one - unit, one - 1, one, one + 1, one + unit / 2, one + unit,
                           one + 15 * unit + unit - 1, infinity - unit, infinity - 1, infinity, infinity + unit / 2};
    if (edge(operand) >= 0) return edges[edge(operand) / 2] | edge(operand) % 2 * sign;
    const u64 bits = noise(operand) & (2 * sign - 1), other = noise(operand + 4);
    if (thread() < 2560) return bits;
    // Nearby exponents and short fractions give ties and cancellation.
    const u64 range = exponent == 5 ? 8 : thread() < 3328 ? 4 : 34;
    return (bits & sign) | (one + (other % (2 * range) - range) * unit) | (bits & (unit - 1) & ~0ull << (other >> 32) % fraction);
}

// The bits of a NaN differ between backends.
__device__ inline u64 tidy(u64 bits, int exponent, int fraction) {
    const u64 sign = 1ull << (exponent + fraction);
    return (bits & (sign - 1)) > sign - (1ull << fraction) ? sign - 1 : bits;
}
__device__ inline u64 tidy_pair(unsigned bits, int exponent, int fraction) {
    return tidy(bits >> 16, exponent, fraction) << 16 | tidy(bits & 0xffff, exponent, fraction);
}

__device__ __noinline__ void record(int *sum, u64 result) { atomicAdd(sum, int(mix(result ^ noise(7)))); }

// Declares the inputs. `index` is 0, 1, 2 or 3.
#define DECLARE(index) \
    [[maybe_unused]] const unsigned short i16_##index = integer(index, 16), f16_##index = real(index, 5, 10), bf16_##index = real(index, 8, 7); \
    [[maybe_unused]] const unsigned i32_##index = integer(index, 32), f32_##index = real(index, 8, 23); \
    [[maybe_unused]] const unsigned f16x2_##index = f16_##index | real((index + 1) % 4, 5, 10) << 16; \
    [[maybe_unused]] const unsigned bf16x2_##index = bf16_##index | real((index + 1) % 4, 8, 7) << 16; \
    [[maybe_unused]] const u64 i64_##index = integer(index, 64), f64_##index = real(index, 11, 52);
#define DECLARE_INPUTS DECLARE(0) DECLARE(1) DECLARE(2) DECLARE(3)

// Each kind of input is %1 to %4. Those of 64 and 16 bits are followed by 32-bit integers.
#define I32 "r"(i32_0), "r"(i32_1), "r"(i32_2), "r"(i32_3)
#define I16 "h"(i16_0), "h"(i16_1), "h"(i16_2), "h"(i16_3), I32
#define I64 "l"(i64_0), "l"(i64_1), "l"(i64_2), "l"(i64_3), I32
#define F16 "h"(f16_0), "h"(f16_1), "h"(f16_2)
#define BF16 "h"(bf16_0), "h"(bf16_1), "h"(bf16_2)
#define F16X2 "r"(f16x2_0), "r"(f16x2_1), "r"(f16x2_2)
#define BF16X2 "r"(bf16x2_0), "r"(bf16x2_1), "r"(bf16x2_2)
#define F32 "r"(f32_0), "r"(f32_1), "r"(f32_2)
#define F64 "l"(f64_0), "l"(f64_1), "l"(f64_2)

#define RUN(T, constraint, result, text, ...) { T x; asm(text : constraint(x) : __VA_ARGS__); record(out++, result); }
#define TO_I16(...) RUN(unsigned short, "=h", x, __VA_ARGS__)
#define TO_I32(...) RUN(unsigned, "=r", x, __VA_ARGS__)
#define TO_I64(...) RUN(u64, "=l", x, __VA_ARGS__)
#define TO_F16(...) RUN(unsigned short, "=h", tidy(x, 5, 10), __VA_ARGS__)
#define TO_BF16(...) RUN(unsigned short, "=h", tidy(x, 8, 7), __VA_ARGS__)
#define TO_F16X2(...) RUN(unsigned, "=r", tidy_pair(x, 5, 10), __VA_ARGS__)
#define TO_BF16X2(...) RUN(unsigned, "=r", tidy_pair(x, 8, 7), __VA_ARGS__)
#define TO_F32(...) RUN(unsigned, "=r", tidy(x, 8, 23), __VA_ARGS__)
#define TO_F64(...) RUN(u64, "=l", tidy(x, 11, 52), __VA_ARGS__)
