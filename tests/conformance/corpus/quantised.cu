// Quantisation to 8 bits, 4 bits and fp8, and products with quantised weights.
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <math.h>
#include <stdint.h>

#include "common.cuh"

#define GROUP 32

// A value is scale * code.
typedef struct {
    half scale;
    int8_t codes[GROUP];
} group_q8;
static_assert(sizeof(group_q8) == 34, "no padding");

// A value is scale * (nibble - 8). The low nibbles are the first half of the group.
typedef struct {
    half scale;
    uint8_t nibbles[GROUP / 2];
} group_q4;
static_assert(sizeof(group_q4) == 18, "no padding");

// Groups are aligned to two bytes only.
static __device__ __forceinline__ int load_word(const void *bytes, int word) {
    const uint16_t *halves = static_cast<const uint16_t *>(bytes) + 2 * word;
    return (int)(halves[0] | (uint32_t)halves[1] << 16);
}

static __device__ __forceinline__ float group_magnitude(float value) {
    value = fabsf(value);
#pragma unroll
    for (int offset = GROUP / 2; offset > 0; offset >>= 1)
        value = fmaxf(value, __shfl_xor_sync(FULL_MASK, value, offset, GROUP));
    return value;
}

// `n` is a multiple of the group.
extern "C" __global__ void quantise_q8(const float *__restrict__ in, void *__restrict__ out, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const float value = i < n ? in[i] : 0.0f;
    const float scale = __fdiv_rn(group_magnitude(value), 127.0f);
    if (i >= n) return;
    group_q8 &group = ((group_q8 *)out)[i / GROUP];
    group.codes[i % GROUP] = scale == 0.0f ? 0 : __float2int_rn(__fdiv_rn(value, scale));
    if (i % GROUP == 0) group.scale = scale;
}

static __device__ int dot_codes(const group_q8 &w, const group_q8 &x) {
    int sum = 0;
#pragma unroll
    for (int word = 0; word < GROUP / 4; ++word) sum = __dp4a(load_word(w.codes, word), load_word(x.codes, word), sum);
    return sum;
}

static __device__ int dot_codes(const group_q4 &w, const group_q8 &x) {
    int sum = 0;
#pragma unroll
    for (int word = 0; word < GROUP / 8; ++word) {
        const int packed = load_word(w.nibbles, word);
        const int low = __vsubss4(packed & 0x0f0f0f0f, 0x08080808);
        const int high = __vsubss4(packed >> 4 & 0x0f0f0f0f, 0x08080808);
        sum = __dp4a(low, load_word(x.codes, word), sum);
        sum = __dp4a(high, load_word(x.codes, word + GROUP / 8), sum);
    }
    return sum;
}

// A block takes a row of `groups` groups.
template <typename Weights> static __device__ void dot_row(const Weights *w, const group_q8 *x, float *y, int groups) {
    w += blockIdx.x * groups;
    float sum = 0.0f;
    for (int g = threadIdx.x; g < groups; g += blockDim.x)
        sum += __half2float(w[g].scale) * (float)x[g].scale * dot_codes(w[g], x[g]);
    sum = block_sum(sum);
    if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

#define MATRIX_VECTOR(KIND) \
    extern "C" __global__ void matrix_vector_##KIND(const group_##KIND *__restrict__ w, \
                                                    const group_q8 *__restrict__ x, float *__restrict__ y, \
                                                    int groups) { \
        dot_row(w, x, y, groups); \
    }
MATRIX_VECTOR(q4)
MATRIX_VECTOR(q8)

#define FP8(KIND) \
    extern "C" __global__ void quantise_##KIND(const float *in, __nv_fp8_##KIND *out, float scale, int n) { \
        GRID_STRIDE_LOOP(i, n) out[i] = __nv_fp8_##KIND(in[i] / scale); \
    } \
    extern "C" __global__ void dequantise_##KIND(const __nv_fp8_##KIND *in, float *out, float scale, int n) { \
        GRID_STRIDE_LOOP(i, n) out[i] = static_cast<float>(in[i]) * scale; \
    }
FP8(e4m3)
FP8(e5m2)
