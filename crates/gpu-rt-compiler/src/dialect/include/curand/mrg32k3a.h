// L'Ecuyer's MRG32k3a: the difference of two linear recurrences of order 3, each modulo a prime.
// It jumps as xorwow.h does, with a power of x modulo each characteristic polynomial.
#pragma once

struct curandStateMRG32k3a {
    unsigned s1[3], s2[3];
    int boxmuller_flag, boxmuller_flag_double;
    float boxmuller_extra;
    double boxmuller_extra_double;
};
typedef curandStateMRG32k3a curandStateMRG32k3a_t;

// The recurrence s[3] = _Second * s[2] + _First * s[1] - _Minus * s[0].
template <gpu_rt_u64 _Modulus, gpu_rt_u64 _Second, gpu_rt_u64 _First, gpu_rt_u64 _Minus> struct gpu_rt_recurrence {
    static constexpr gpu_rt_u64 modulus = _Modulus;
    // a + bx + cx^2.
    struct polynomial { gpu_rt_u64 a, b, c; };

    __device__ static unsigned step(unsigned (&s)[3]) {
        const unsigned next = unsigned((_Second * s[2] + _First * s[1] + _Minus * (_Modulus - s[0])) % _Modulus);
        s[0] = s[1], s[1] = s[2];
        return s[2] = next;
    }
    __device__ static constexpr gpu_rt_u64 dot(polynomial p, gpu_rt_u64 a, gpu_rt_u64 b, gpu_rt_u64 c) {
        return (p.a * a + p.b * b % _Modulus + p.c * c % _Modulus) % _Modulus;
    }
    __device__ static constexpr polynomial times_x(polynomial p) {
        return {(_Modulus - _Minus) * p.c % _Modulus, (p.a + _First * p.c) % _Modulus, (p.b + _Second * p.c) % _Modulus};
    }
    __device__ static constexpr polynomial squared(polynomial p) {
        const polynomial q = times_x(p), r = times_x(q);
        return {dot(p, p.a, q.a, r.a), dot(p, p.b, q.b, r.b), dot(p, p.c, q.c, r.c)};
    }
    __device__ static constexpr polynomial x_squared(int times) { return times == 0 ? polynomial{0, 1, 0} : squared(x_squared(times - 1)); }

    // Skips `count * 2^_Shift` steps.
    template <int _Shift> __device__ static void jump(unsigned (&s)[3], gpu_rt_u64 count) {
        constexpr polynomial unit = x_squared(_Shift);
        for (polynomial p = unit; count != 0; count >>= 1, p = squared(p)) {
            if (count % 2 == 0) continue;
            const gpu_rt_u64 a = s[0], b = s[1], c = s[2], d = step(s), e = step(s);
            s[0] = unsigned(dot(p, a, b, c)), s[1] = unsigned(dot(p, b, c, d)), s[2] = unsigned(dot(p, c, d, e));
        }
    }
};
typedef gpu_rt_recurrence<4294967087, 0, 1403580, 810728> gpu_rt_mrg_first;
typedef gpu_rt_recurrence<4294944443, 527612, 0, 1370589> gpu_rt_mrg_second;

template <int _Shift> __device__ inline void gpu_rt_mrg_jump(curandStateMRG32k3a *state, gpu_rt_u64 count) {
    gpu_rt_mrg_first::jump<_Shift>(state->s1, count);
    gpu_rt_mrg_second::jump<_Shift>(state->s2, count);
}

// Returns a whole number from 1 to the first modulus.
GPU_RT_FN double curand_MRG32k3a(curandStateMRG32k3a *state) {
    const unsigned first = gpu_rt_mrg_first::step(state->s1), second = gpu_rt_mrg_second::step(state->s2);
    return first - second + (first > second ? 0 : unsigned(gpu_rt_mrg_first::modulus));
}

GPU_RT_FN unsigned curand(curandStateMRG32k3a *state) {
    const double stretched = curand_MRG32k3a(state) * 1.000000048662;
    return stretched < 0x1p32 ? unsigned(stretched) : ~0u;
}

GPU_RT_FN void skipahead(unsigned long long count, curandStateMRG32k3a *state) { gpu_rt_mrg_jump<0>(state, count); }
GPU_RT_FN void skipahead_subsequence(unsigned long long count, curandStateMRG32k3a *state) { gpu_rt_mrg_jump<76>(state, count); }
GPU_RT_FN void skipahead_sequence(unsigned long long count, curandStateMRG32k3a *state) { gpu_rt_mrg_jump<127>(state, count); }

GPU_RT_FN void curand_init(unsigned long long seed, unsigned long long subsequence, unsigned long long offset, curandStateMRG32k3a *state) {
    const gpu_rt_u64 halves[] = {seed == 0 ? 1 : unsigned(seed) ^ 0x55555555, seed == 0 ? 1 : seed >> 32 ^ 0xaaaaaaaa};
    *state = {};
    for (int i = 0; i < 3; i++) {
        state->s1[i] = unsigned(12345 * halves[i % 2] % gpu_rt_mrg_first::modulus);
        state->s2[i] = unsigned(12345 * halves[1 - i % 2] % gpu_rt_mrg_second::modulus);
    }
    skipahead_subsequence(subsequence, state);
    skipahead(offset, state);
}
