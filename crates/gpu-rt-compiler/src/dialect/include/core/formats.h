// Rounding to floating-point formats of any size, and to integers.
#pragma once

// Calls `each` with every rounding mode's suffix and value.
#define GPU_RT_EACH_MODE(each, ...) \
    each(_rn, cudaRoundNearest, __VA_ARGS__) each(_rz, cudaRoundZero, __VA_ARGS__) \
    each(_ru, cudaRoundPosInf, __VA_ARGS__) each(_rd, cudaRoundMinInf, __VA_ARGS__)

// Rounds the magnitude of `x` to a format with `_Exponent` exponent bits and `_Fraction` fraction
// bits, and returns its bits. A result above `largest` means overflow.
template <int _Exponent, int _Fraction> __device__ inline unsigned gpu_rt_round_magnitude(double x, cudaRoundMode mode, unsigned largest) {
    const gpu_rt_u64 bits = gpu_rt_bits<gpu_rt_u64>(x), magnitude = bits << 1 >> 1;
    const bool is_outward = mode == (bits >> 63 ? cudaRoundMinInf : cudaRoundPosInf);
    const int exponent = int(magnitude >> 52) - 1023 + (1 << (_Exponent - 1)) - 1;
    if (magnitude == 0) return 0;
    if (exponent < -_Fraction) return is_outward;
    const int dropped = 52 - _Fraction + (exponent < 1 ? 1 - exponent : 0);
    const gpu_rt_u64 significand = (magnitude & (1ull << 52) - 1) | 1ull << 52, unit = 1ull << dropped;
    const gpu_rt_u64 bias = mode == cudaRoundNearest ? unit / 2 - 1 + (significand >> dropped & 1) : is_outward ? unit - 1 : 0;
    const gpu_rt_u64 rounded = (gpu_rt_u64(exponent < 1 ? 0 : exponent - 1) << _Fraction) + ((significand + bias) >> dropped);
    return rounded <= largest ? unsigned(rounded) : largest + (mode == cudaRoundNearest || is_outward || magnitude >> 52 == 2047);
}

// Rounds `x`, with its sign, to a format that has infinities, and returns its bits.
template <int _Exponent, int _Fraction> __device__ inline unsigned gpu_rt_narrow(double x, cudaRoundMode mode) {
    const unsigned sign = 1u << (_Exponent + _Fraction), infinity = sign - (1u << _Fraction);
    if (x != x) return sign - 1;
    return (gpu_rt_bits<long long>(x) < 0 ? sign : 0) | gpu_rt_round_magnitude<_Exponent, _Fraction>(x, mode, infinity - 1);
}

// Converts a format's bits to a float. The largest exponent is not treated as infinity or NaN.
template <int _Exponent, int _Fraction> __device__ inline float gpu_rt_widen_finite(unsigned bits) {
    const int bias = (1 << (_Exponent - 1)) - 1;
    const unsigned magnitude = bits & (1u << (_Exponent + _Fraction)) - 1;
    const float value = magnitude >> _Fraction ? gpu_rt_bits<float>((magnitude << (23 - _Fraction)) + (unsigned(127 - bias) << 23))
                                               : float(magnitude) / (1 << (bias - 1 + _Fraction));
    return gpu_rt_bits<float>(gpu_rt_bits<unsigned>(value) | bits >> (_Exponent + _Fraction) << 31);
}

// Converts an integer to a double by rounding to odd: if any bits are lost, the lowest kept bit is
// set. The result then rounds to any narrower format as the integer itself would.
template <class _Integer> __device__ inline double gpu_rt_to_odd(_Integer x) {
    if (sizeof x < 8) return double(x);
    const bool is_negative = x < _Integer(1) && x != 0;
    gpu_rt_u64 magnitude = is_negative ? 0 - gpu_rt_u64(x) : gpu_rt_u64(x);
    if (magnitude >> 53) magnitude = (magnitude & ~2047ull) | (magnitude & 2047 ? 2048 : 0);
    return is_negative ? -double(magnitude) : double(magnitude);
}

// The rounding error of a + b.
GPU_RT_FN double gpu_rt_sum_error(double a, double b) {
    const double sum = a + b, part = sum - a;
    return (a - (sum - part)) + (b - part);
}

// Rounds to an integer. As on a GPU, a value out of range saturates.
template <class _Integer, class _Real> __device__ inline _Integer gpu_rt_to_integer(_Real x, cudaRoundMode mode) {
    const bool is_signed = _Integer(-1) < _Integer(1);
    const _Integer top_bit = _Integer(1ull << (8 * sizeof(_Integer) - 1)), least = is_signed ? top_bit : 0, most = _Integer(~least);
    if (x != x) return sizeof(_Integer) == 8 || sizeof(_Real) == 8 ? top_bit : 0;
    x = mode == cudaRoundNearest ? rint(x) : mode == cudaRoundPosInf ? ceil(x) : mode == cudaRoundMinInf ? floor(x) : x;
    return x <= _Real(least) ? least : x >= _Real(most) ? most : _Integer(x);
}
