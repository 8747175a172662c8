// Rotary position embedding and tiled attention.
#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

#include "common.cuh"

// Rotates [token][head][dim] in place. A pair is either neighbours, or half a head apart.
template <bool INTERLEAVED> __global__ void rope(float *x, const int *__restrict__ positions, int dim, float theta) {
    const int pair = threadIdx.x, token = blockIdx.x;
    float *head = x + (token * blockDim.y + threadIdx.y) * dim;
    float sine, cosine;
    sincosf(positions[token] * powf(theta, -2.0f * pair / dim), &sine, &cosine);
    float &first = head[INTERLEAVED ? 2 * pair : pair];
    float &second = head[INTERLEAVED ? 2 * pair + 1 : pair + dim / 2];
    const float2 old = make_float2(first, second);
    first = old.x * cosine - old.y * sine;
    second = old.x * sine + old.y * cosine;
}

template __global__ void rope<true>(float *, const int *, int, float);
template __global__ void rope<false>(float *, const int *, int, float);

namespace flash {

constexpr int LANES = 32, QUERIES = 4, KEYS = 16;

// Causal attention over [head][token][DIM]. Each 32 lanes share a query, and a block shares tiles
// of keys and values. The softmax is rescaled as it goes, so no score is stored.
template <typename T, int DIM>
__device__ void attend(const T *__restrict__ q, const T *__restrict__ k, const T *__restrict__ v,
                       float *__restrict__ out, int tokens, float scale) {
    static_assert(!cuda::std::is_integral<T>::value && DIM % LANES == 0, "whole lanes of real numbers");
    constexpr int EACH = DIM / LANES;
    __shared__ T k_tile[KEYS][DIM], v_tile[KEYS][DIM];
    const int lane = threadIdx.x, query = blockIdx.x * QUERIES + threadIdx.y, head = blockIdx.y * tokens * DIM;

    float mine[EACH], mixed[EACH] = {};
#pragma unroll
    for (int e = 0; e < EACH; ++e)
        mine[e] = query < tokens ? float(q[head + query * DIM + e * LANES + lane]) * scale : 0.0f;

    float peak = -cuda::std::numeric_limits<float>::infinity(), weights = 0.0f;
    const int visible = min(tokens, (int)(blockIdx.x + 1) * QUERIES);
    for (int start = 0; start < visible; start += KEYS) {
        const int count = min(KEYS, visible - start);
        for (int i = threadIdx.y * LANES + lane; i < count * DIM; i += QUERIES * LANES) {
            k_tile[i / DIM][i % DIM] = k[head + start * DIM + i];
            v_tile[i / DIM][i % DIM] = v[head + start * DIM + i];
        }
        __syncthreads();
        for (int key = 0; key < count; ++key) {
            float score = 0.0f;
#pragma unroll
            for (int e = 0; e < EACH; ++e) score += mine[e] * float(k_tile[key][e * LANES + lane]);
#pragma unroll
            for (int offset = LANES / 2; offset > 0; offset /= 2)
                score += __shfl_xor_sync(FULL_MASK, score, offset, LANES);
            // Masked after the shuffles, since a warp of 64 holds two queries.
            if (start + key <= query) {
                const float next_peak = fmaxf(peak, score);
                const float decay = expf(peak - next_peak), weight = expf(score - next_peak);
                weights = weights * decay + weight;
#pragma unroll
                for (int e = 0; e < EACH; ++e)
                    mixed[e] = mixed[e] * decay + weight * float(v_tile[key][e * LANES + lane]);
                peak = next_peak;
            }
        }
        __syncthreads();
    }
    if (query < tokens)
        for (int e = 0; e < EACH; ++e) out[head + query * DIM + e * LANES + lane] = mixed[e] / weights;
}

}  // namespace flash

#define ATTENTION(T, NAME) \
    extern "C" __global__ void __launch_bounds__(flash::QUERIES * flash::LANES) \
        NAME(const T *q, const T *k, const T *v, float *out, int tokens, float scale) { \
        flash::attend<T, 64>(q, k, v, out, tokens, scale); \
    }
ATTENTION(__half, attention_f16)
ATTENTION(__nv_bfloat16, attention_bf16)
