// thrust/random.h: the default engine and the distributions, which give the toolkit's sequences.
#pragma once

#include <cmath>
#include <cstdint>

namespace thrust {
namespace random {

// Multiplies its state by `_Factor`, modulo the prime 2^31 - 1.
template <uint32_t _Factor> class gpu_rt_minstd {
    uint32_t state;
    __device__ static uint32_t times(uint32_t a, uint32_t b) { return uint32_t(gpu_rt_u64(a) * b % modulus); }

public:
    typedef uint32_t result_type;
    static constexpr uint32_t multiplier = _Factor, increment = 0, modulus = 2147483647, min = 1, max = modulus - 1, default_seed = 1;
    __device__ explicit gpu_rt_minstd(uint32_t value = 1) { seed(value); }
    __device__ void seed(uint32_t value = 1) { state = value % modulus ? value % modulus : 1; }
    __device__ uint32_t operator()() { return state = times(state, _Factor); }
    __device__ void discard(gpu_rt_u64 n) { for (uint32_t power = _Factor; n; n /= 2, power = times(power, power)) if (n % 2) state = times(state, power); }
    __device__ bool operator==(const gpu_rt_minstd &other) const { return state == other.state; }
    __device__ bool operator!=(const gpu_rt_minstd &other) const { return state != other.state; }
};
typedef gpu_rt_minstd<16807> minstd_rand0;
typedef gpu_rt_minstd<48271> minstd_rand, default_random_engine;

template <class _T = double> class uniform_real_distribution {
    _T low, high;

public:
    typedef _T result_type;
    __device__ explicit uniform_real_distribution(_T a = 0, _T b = 1) : low(a), high(b) {}
    __device__ _T a() const { return low; }
    __device__ _T b() const { return high; }
    template <class _Engine> __device__ _T operator()(_Engine &engine) const {
        return _T(engine() - _Engine::min) / (_T(_Engine::max - _Engine::min) + 1) * (high - low) + low;
    }
};

template <class _T = int> class uniform_int_distribution {
    _T low, high;

public:
    typedef _T result_type;
    __device__ explicit uniform_int_distribution(_T a = 0, _T b = _T(~0ull >> (64 - 8 * sizeof(_T) + (_T(-1) < 1)))) : low(a), high(b) {}
    __device__ _T a() const { return low; }
    __device__ _T b() const { return high; }
    template <class _Engine> __device__ _T operator()(_Engine &engine) const { return _T(uniform_real_distribution<>(double(low), double(high) + 1)(engine)); }
};

template <class _T = double> class normal_distribution {
    _T centre, spread;

public:
    typedef _T result_type;
    __device__ explicit normal_distribution(_T mean = 0, _T stddev = 1) : centre(mean), spread(stddev) {}
    __device__ _T mean() const { return centre; }
    __device__ _T stddev() const { return spread; }
    // Inverts the distribution function. Measuring from the nearer end keeps both tails precise.
    template <class _Engine> __device__ _T operator()(_Engine &engine) const {
        typename _Engine::result_type range = _Engine::max - _Engine::min, drawn = engine() - _Engine::min;
        bool upper = drawn > range / 2;
        _T tail = (_T(upper ? range - drawn : drawn) + _T(0.5)) / _T(range);
        return centre + spread * _T(upper ? M_SQRT2 : -M_SQRT2) * ::erfcinv(2 * tail);
    }
};

} // namespace random

using random::minstd_rand0, random::minstd_rand, random::default_random_engine;
using random::uniform_real_distribution, random::uniform_int_distribution, random::normal_distribution;

} // namespace thrust
