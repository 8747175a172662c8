// Sobol's quasirandom sequences. The number `x` at index `i` is the exclusive or of the scrambling
// constant `c` and the direction vectors that the Gray code of `i` selects.
#pragma once

#include <curand.h>

struct curandStateSobol32 { unsigned i, x, c, direction_vectors[32]; };
struct curandStateScrambledSobol32 { unsigned i, x, c, direction_vectors[32]; };
struct curandStateSobol64 { unsigned long long i, x, c, direction_vectors[64]; };
struct curandStateScrambledSobol64 { unsigned long long i, x, c, direction_vectors[64]; };
typedef curandStateSobol32 curandStateSobol32_t;
typedef curandStateScrambledSobol32 curandStateScrambledSobol32_t;
typedef curandStateSobol64 curandStateSobol64_t;
typedef curandStateScrambledSobol64 curandStateScrambledSobol64_t;

// The type of a Sobol generator's numbers. It does not exist for other generators.
template <class _State> using gpu_rt_sobol_word = decltype(+((_State *)nullptr)->direction_vectors[0]);

template <class _State> __device__ inline gpu_rt_sobol_word<_State> curand(_State *state) {
    const gpu_rt_sobol_word<_State> result = state->x, index = state->i++;
    // When the index wraps, its Gray code changes in the top bit.
    state->x ^= state->direction_vectors[__ffsll((long long)(~index | 1ull << (8 * sizeof index - 1))) - 1];
    return result;
}

template <class _State> __device__ inline void skipahead(gpu_rt_sobol_word<_State> count, _State *state) {
    state->i += count;
    state->x = state->c;
    for (gpu_rt_u64 gray = state->i ^ state->i >> 1; gray != 0; gray &= gray - 1) state->x ^= state->direction_vectors[__ffsll((long long)gray) - 1];
}

template <class _State, class _Word> __device__ inline void gpu_rt_sobol_init(const _Word *directions, _Word scramble, _Word offset, _State *state) {
    for (_Word &direction : state->direction_vectors) direction = *directions++;
    state->i = 0, state->c = scramble;
    skipahead(offset, state);
}

GPU_RT_FN void curand_init(unsigned *directions, unsigned offset, curandStateSobol32 *state) { gpu_rt_sobol_init(directions, 0u, offset, state); }
GPU_RT_FN void curand_init(gpu_rt_u64 *directions, gpu_rt_u64 offset, curandStateSobol64 *state) { gpu_rt_sobol_init(directions, 0ull, offset, state); }
GPU_RT_FN void curand_init(unsigned *directions, unsigned scramble, unsigned offset, curandStateScrambledSobol32 *state) {
    gpu_rt_sobol_init(directions, scramble, offset, state);
}
GPU_RT_FN void curand_init(gpu_rt_u64 *directions, gpu_rt_u64 scramble, gpu_rt_u64 offset, curandStateScrambledSobol64 *state) {
    gpu_rt_sobol_init(directions, scramble, offset, state);
}
