// cuRAND's uniform, normal and log-normal distributions. Each uses up the same numbers of its
// generator as the toolkit's does, so that any mix of calls gives the same sequence.
#pragma once

#include <gpu_rt/curand/mrg32k3a.h>
#include <gpu_rt/curand/philox.h>
#include <gpu_rt/curand/sobol.h>
#include <gpu_rt/curand/xorwow.h>

// CUDA 13 deprecates `double4`, which cuRAND returns. 1444 is that warning.
#ifdef GPU_RT_CUDA
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1444
#endif

// `_Result`, if the generator is pseudorandom or, for the second, quasirandom.
template <class _State, class _Result> using gpu_rt_if_pseudo = typename gpu_rt_if<sizeof(_State::boxmuller_flag) != 0, _Result>::type;
template <class _State, class _Result> using gpu_rt_if_quasi = typename gpu_rt_if<sizeof(gpu_rt_sobol_word<_State>) != 0, _Result>::type;

// These map random bits to the range (0, 1].
template <class _Word> __device__ inline float gpu_rt_unit_float(_Word bits) { return float(unsigned(bits >> (8 * sizeof bits - 32))) * 0x1p-32f + 0x1p-33f; }
GPU_RT_FN double gpu_rt_unit_double(unsigned bits) { return (bits + 1.0) * 0x1p-32; }
GPU_RT_FN double gpu_rt_unit_double(gpu_rt_u64 bits) { return (double(bits >> 11) + 0.5) * 0x1p-53; }
GPU_RT_FN double gpu_rt_unit_double(unsigned low, unsigned high) { return gpu_rt_unit_double((gpu_rt_u64(high) << 21 ^ low) << 11); }

GPU_RT_FN double curand_uniform_double(curandStateMRG32k3a *state) { return curand_MRG32k3a(state) * 2.3283065498378288e-10; }
GPU_RT_FN double curand_uniform_double(curandStatePhilox4_32_10 *state) { return gpu_rt_unit_double(curand(state)); }
GPU_RT_FN double curand_uniform_double(curandStateXORWOW *state) {
    const unsigned low = curand(state);
    return gpu_rt_unit_double(low, curand(state));
}
template <class _State> __device__ inline gpu_rt_if_quasi<_State, double> curand_uniform_double(_State *state) { return gpu_rt_unit_double(curand(state)); }

template <class _State> __device__ inline float curand_uniform(_State *state) {
    if constexpr (gpu_rt_same<_State, curandStateMRG32k3a>::value) return float(curand_uniform_double(state));
    else return gpu_rt_unit_float(curand(state));
}

GPU_RT_FN float4 curand_uniform4(curandStatePhilox4_32_10 *state) {
    const uint4 bits = curand4(state);
    return {gpu_rt_unit_float(bits.x), gpu_rt_unit_float(bits.y), gpu_rt_unit_float(bits.z), gpu_rt_unit_float(bits.w)};
}
GPU_RT_FN double2 curand_uniform2_double(curandStatePhilox4_32_10 *state) {
    const uint4 bits = curand4(state);
    return {gpu_rt_unit_double(bits.x, bits.y), gpu_rt_unit_double(bits.z, bits.w)};
}

// The Box-Muller transform, which makes two normal numbers from two uniform ones.
GPU_RT_FN float2 gpu_rt_box_muller(float2 uniform) {
    const float radius = sqrtf(-2 * logf(uniform.x)), angle = uniform.y * 6.2831855f;
    return {radius * __sinf(angle), radius * __cosf(angle)};
}
GPU_RT_FN double2 gpu_rt_box_muller(double2 uniform) {
    const double radius = sqrt(-2 * log(uniform.x));
    return {radius * sinpi(2 * uniform.y), radius * cospi(2 * uniform.y)};
}

template <class _State> __device__ inline gpu_rt_if_pseudo<_State, float2> curand_normal2(_State *state) {
    const float first = curand_uniform(state);
    return gpu_rt_box_muller(float2{first, curand_uniform(state)});
}
template <class _State> __device__ inline gpu_rt_if_pseudo<_State, double2> curand_normal2_double(_State *state) {
    if constexpr (gpu_rt_same<_State, curandStatePhilox4_32_10>::value) {
        return gpu_rt_box_muller(curand_uniform2_double(state));
    } else {
        const double first = curand_uniform_double(state);
        return gpu_rt_box_muller(double2{first, curand_uniform_double(state)});
    }
}
template <class _State> __device__ inline gpu_rt_if_pseudo<_State, float2> curand_log_normal2(_State *state, float mean, float deviation) {
    const float2 normal = curand_normal2(state);
    return {expf(mean + deviation * normal.x), expf(mean + deviation * normal.y)};
}
template <class _State> __device__ inline gpu_rt_if_pseudo<_State, double2> curand_log_normal2_double(_State *state, double mean, double deviation) {
    const double2 normal = curand_normal2_double(state);
    return {exp(mean + deviation * normal.x), exp(mean + deviation * normal.y)};
}

// The values of a state's flags, which say what kind of number it has kept.
enum gpu_rt_kept { gpu_rt_kept_nothing, gpu_rt_kept_normal, gpu_rt_kept_log_normal };

// Returns the kept number if it is of this kind. Otherwise draws a pair, and keeps its second.
template <class _Real, class _Draw> __device__ inline _Real gpu_rt_one_of_pair(gpu_rt_kept kind, int &flag, _Real &kept, _Draw draw) {
    if (flag == kind) return flag = gpu_rt_kept_nothing, kept;
    const auto pair = draw();
    flag = kind, kept = pair.y;
    return pair.x;
}

template <class _State> __device__ inline gpu_rt_if_pseudo<_State, float> curand_normal(_State *state) {
    return gpu_rt_one_of_pair(gpu_rt_kept_normal, state->boxmuller_flag, state->boxmuller_extra, [=] { return curand_normal2(state); });
}
template <class _State> __device__ inline gpu_rt_if_pseudo<_State, double> curand_normal_double(_State *state) {
    return gpu_rt_one_of_pair(gpu_rt_kept_normal, state->boxmuller_flag_double, state->boxmuller_extra_double, [=] { return curand_normal2_double(state); });
}
template <class _State> __device__ inline gpu_rt_if_pseudo<_State, float> curand_log_normal(_State *state, float mean, float deviation) {
    const auto draw = [=] { return curand_log_normal2(state, mean, deviation); };
    return gpu_rt_one_of_pair(gpu_rt_kept_log_normal, state->boxmuller_flag, state->boxmuller_extra, draw);
}
template <class _State> __device__ inline gpu_rt_if_pseudo<_State, double> curand_log_normal_double(_State *state, double mean, double deviation) {
    const auto draw = [=] { return curand_log_normal2_double(state, mean, deviation); };
    return gpu_rt_one_of_pair(gpu_rt_kept_log_normal, state->boxmuller_flag_double, state->boxmuller_extra_double, draw);
}

template <class _Four, class _Draw> __device__ inline _Four gpu_rt_two_pairs(_Draw draw) {
    const auto first = draw(), second = draw();
    return {first.x, first.y, second.x, second.y};
}

GPU_RT_FN double4 curand_uniform4_double(curandStatePhilox4_32_10 *state) { return gpu_rt_two_pairs<double4>([=] { return curand_uniform2_double(state); }); }
GPU_RT_FN float4 curand_normal4(curandStatePhilox4_32_10 *state) { return gpu_rt_two_pairs<float4>([=] { return curand_normal2(state); }); }
GPU_RT_FN double4 curand_normal4_double(curandStatePhilox4_32_10 *state) { return gpu_rt_two_pairs<double4>([=] { return curand_normal2_double(state); }); }
GPU_RT_FN float4 curand_log_normal4(curandStatePhilox4_32_10 *state, float mean, float deviation) {
    return gpu_rt_two_pairs<float4>([=] { return curand_log_normal2(state, mean, deviation); });
}
GPU_RT_FN double4 curand_log_normal4_double(curandStatePhilox4_32_10 *state, double mean, double deviation) {
    return gpu_rt_two_pairs<double4>([=] { return curand_log_normal2_double(state, mean, deviation); });
}

// Returns the normal quantile of the middle of step `index` out of 2^`bits`. The upper half is
// mirrored, since a probability near 1 has little precision.
template <class _Real> __device__ inline _Real gpu_rt_normal_quantile(gpu_rt_u64 index, int bits) {
    const gpu_rt_u64 half_way = 1ull << (bits - 1);
    const bool is_upper = index > half_way;
    const _Real both_tails = (_Real(is_upper ? 2 * half_way - 1 - index : index) + _Real(0.5)) / _Real(half_way);
    const _Real scale = _Real(is_upper ? 1.4142135623730951 : -1.4142135623730951);
    if constexpr (sizeof(_Real) == 4) return scale * erfcinvf(both_tails);
    else return scale * erfcinv(both_tails);
}

// Pairing a quasirandom sequence's numbers would spoil its evenness, so these take one at a time.
template <class _State> __device__ inline gpu_rt_if_quasi<_State, float> curand_normal(_State *state) {
    return gpu_rt_normal_quantile<float>(curand(state) >> (8 * sizeof state->x - 32), 32);
}
template <class _State> __device__ inline gpu_rt_if_quasi<_State, double> curand_normal_double(_State *state) {
    const int bits = sizeof state->x == 4 ? 32 : 53;
    return gpu_rt_normal_quantile<double>(curand(state) >> (8 * sizeof state->x - bits), bits);
}
template <class _State> __device__ inline gpu_rt_if_quasi<_State, float> curand_log_normal(_State *state, float mean, float deviation) {
    return expf(mean + deviation * curand_normal(state));
}
template <class _State> __device__ inline gpu_rt_if_quasi<_State, double> curand_log_normal_double(_State *state, double mean, double deviation) {
    return exp(mean + deviation * curand_normal_double(state));
}

#ifdef GPU_RT_CUDA
#pragma nv_diagnostic pop
#endif
