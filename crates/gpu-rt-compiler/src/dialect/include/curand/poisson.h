// cuRAND's Poisson distribution. The method depends on the mean, with the toolkit's thresholds.
#pragma once

#include <gpu_rt/curand/distributions.h>

GPU_RT_FN unsigned gpu_rt_poisson_from_normal(double normal, double mean) { return unsigned(sqrt(mean) * normal + mean + 0.5); }

// Knuth's method: counts the uniform factors that leave e^mean above 1.
template <class _State> __device__ inline unsigned gpu_rt_poisson_by_product(_State *state, float mean) {
    unsigned count = 0;
    for (float product = expf(mean); (product *= curand_uniform(state)) > 1;) count++;
    return count;
}

// Rejection sampling. Candidates come from a squared logistic curve, which the toolkit's
// coefficients fit to the cumulative distribution.
template <class _State> __device__ inline unsigned gpu_rt_poisson_by_rejection(_State *state, float mean) {
    const float slope = 1.43248035f * rsqrtf(mean - 0.124009793f) + 0.000253610749f;
    const float shift = 0.210967349f * rsqrtf(mean - 1.97381164f) + 0.942017341f;
    const auto curve = [=](float x) {
        const float root = 1 + expf(slope * (mean - x) - shift);
        return 1 / (root * root);
    };
    for (;;) {
        const float candidate = floorf(mean - (shift + logf(rsqrtf(curand_uniform(state)) - 1)) * (1 / slope));
        const float bound = 1.3f * (curve(candidate + 1) - curve(candidate)), height = bound * curand_uniform(state);
        if (bound >= 1e-20f && height < expf(candidate * logf(mean) - mean - float(lgamma(candidate + 1.0)))) return unsigned(candidate);
    }
}

template <class _State> __device__ inline gpu_rt_if_pseudo<_State, unsigned> curand_poisson(_State *state, double mean) {
    if (mean > 4000) return gpu_rt_poisson_from_normal(curand_normal_double(state), mean);
    return mean < 64 ? gpu_rt_poisson_by_product(state, float(mean)) : gpu_rt_poisson_by_rejection(state, float(mean));
}

GPU_RT_FN uint4 curand_poisson4(curandStatePhilox4_32_10 *state, double mean) {
    return gpu_rt_two_pairs<uint4>([=]() -> uint2 {
        if (mean > 4000) {
            const double2 normal = curand_normal2_double(state);
            return {gpu_rt_poisson_from_normal(normal.x, mean), gpu_rt_poisson_from_normal(normal.y, mean)};
        }
        const unsigned first = curand_poisson(state, mean);
        return {first, curand_poisson(state, mean)};
    });
}

// Adds up probabilities until they reach a uniform number.
template <class _State> __device__ inline gpu_rt_if_quasi<_State, unsigned> curand_poisson(_State *state, double mean) {
    if (!(mean < 1000)) return gpu_rt_poisson_from_normal(curand_normal_double(state), mean);
    const gpu_rt_u64 bits = curand(state);
    // e^-mean can underflow, so both sides are scaled by e^(mean / 2).
    const double target = (sizeof state->x == 4 ? (double(bits) + 0.5) * 0x1p-32 : (double(bits >> 11) + 0.25) * 0x1p-53) * exp(mean / 2);
    unsigned count = 0;
    // Rounding may leave the whole sum just below the target.
    for (double term = exp(-mean / 2), sum = term; sum < target && sum + term > sum; sum += term) term *= mean / ++count;
    return count;
}
