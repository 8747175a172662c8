// Philox4x32-10, of Salmon and others, which scrambles a counter of 128 bits into four numbers.
#pragma once

// `output` is the scrambled `ctr`, and `STATE` says how many of its numbers have been used.
struct curandStatePhilox4_32_10 {
    uint4 ctr, output;
    uint2 key;
    unsigned STATE;
    int boxmuller_flag, boxmuller_flag_double;
    float boxmuller_extra;
    double boxmuller_extra_double;
};
typedef curandStatePhilox4_32_10 curandStatePhilox4_32_10_t;

GPU_RT_FN uint4 curand_Philox4x32_10(uint4 counter, uint2 key) {
    for (int i = 0; i < 10; i++, key.x += 0x9e3779b9, key.y += 0xbb67ae85) {
        const gpu_rt_u64 first = 0xd2511f53ull * counter.x, second = 0xcd9e8d57ull * counter.z;
        counter = {unsigned(second >> 32) ^ counter.y ^ key.x, unsigned(second), unsigned(first >> 32) ^ counter.w ^ key.y, unsigned(first)};
    }
    return counter;
}

// Skips whole outputs, which the counter's low half counts, and subsequences, its high half.
GPU_RT_FN void gpu_rt_philox_skip(curandStatePhilox4_32_10 *state, gpu_rt_u64 outputs, gpu_rt_u64 subsequences) {
    const gpu_rt_u64 low = (gpu_rt_u64(state->ctr.y) << 32 | state->ctr.x) + outputs;
    const gpu_rt_u64 high = (gpu_rt_u64(state->ctr.w) << 32 | state->ctr.z) + subsequences + (low < outputs);
    state->ctr = {unsigned(low), unsigned(low >> 32), unsigned(high), unsigned(high >> 32)};
    state->output = curand_Philox4x32_10(state->ctr, state->key);
}

GPU_RT_FN unsigned curand(curandStatePhilox4_32_10 *state) {
    const uint4 output = state->output;
    const unsigned used = state->STATE;
    state->STATE = (used + 1) % 4;
    if (used == 3) gpu_rt_philox_skip(state, 1, 0);
    return used == 0 ? output.x : used == 1 ? output.y : used == 2 ? output.z : output.w;
}

GPU_RT_FN uint4 curand4(curandStatePhilox4_32_10 *state) {
    uint4 result = state->output;
    gpu_rt_philox_skip(state, 1, 0);
    const uint4 next = state->output;
    if (state->STATE & 2) result = {result.z, result.w, next.x, next.y};
    if (state->STATE & 1) result = {result.y, result.z, result.w, state->STATE & 2 ? next.z : next.x};
    return result;
}

GPU_RT_FN void skipahead(unsigned long long count, curandStatePhilox4_32_10 *state) {
    const unsigned used = state->STATE + unsigned(count % 4);
    state->STATE = used % 4;
    gpu_rt_philox_skip(state, count / 4 + used / 4, 0);
}

GPU_RT_FN void skipahead_sequence(unsigned long long count, curandStatePhilox4_32_10 *state) { gpu_rt_philox_skip(state, 0, count); }

GPU_RT_FN void curand_init(unsigned long long seed, unsigned long long subsequence, unsigned long long offset, curandStatePhilox4_32_10 *state) {
    *state = {{0, 0, 0, 0}, {0, 0, 0, 0}, {unsigned(seed), unsigned(seed >> 32)}, unsigned(offset % 4), 0, 0, 0, 0};
    gpu_rt_philox_skip(state, offset / 4, subsequence);
}
