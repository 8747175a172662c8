// <limits>.
#pragma once

#include <gpu_rt/std/stddef.h>

#define GPU_RT_LIMIT(name, ...) __device__ static constexpr _T (name)() noexcept { return __VA_ARGS__; }

template <class _T> struct gpu_rt_integer_limits {
    static constexpr bool is_specialized = true, is_integer = true, is_exact = true, is_bounded = true, is_iec559 = false;
    static constexpr bool is_signed = _T(-1) < _T(1) && !gpu_rt_same<_T, bool>::value, has_infinity = false, has_quiet_NaN = false;
    static constexpr int radix = 2, digits = gpu_rt_same<_T, bool>::value ? 1 : int(8 * sizeof(_T)) - is_signed, digits10 = digits * 301 / 1000;
    GPU_RT_LIMIT(max, _T(~0ull >> (64 - digits)))
    GPU_RT_LIMIT(min, is_signed ? _T(-(long long)(max)() - 1) : _T(0))
    GPU_RT_LIMIT(lowest, (min)())
    GPU_RT_LIMIT(epsilon, 0) GPU_RT_LIMIT(infinity, 0) GPU_RT_LIMIT(quiet_NaN, 0) GPU_RT_LIMIT(denorm_min, 0)
};

template <class _T, class _Bits, int _Fraction> struct gpu_rt_float_limits {
    static constexpr bool is_specialized = true, is_integer = false, is_exact = false, is_bounded = true, is_iec559 = true;
    static constexpr bool is_signed = true, has_infinity = true, has_quiet_NaN = true;
    static constexpr int radix = 2, digits = _Fraction + 1, digits10 = _Fraction * 301 / 1000, max_digits10 = digits * 301 / 1000 + 2;
    static constexpr int max_exponent = 1 << (8 * sizeof(_T) - 2 - _Fraction), min_exponent = 3 - max_exponent;
    __device__ static constexpr _T of(int exponent, long long fraction = 0) {
        return __builtin_bit_cast(_T, _Bits(((long long)exponent << _Fraction) + fraction));
    }
    GPU_RT_LIMIT(infinity, of(2 * max_exponent - 1))
    GPU_RT_LIMIT(quiet_NaN, of(2 * max_exponent - 1, 1ll << (_Fraction - 1)))
    GPU_RT_LIMIT(max, of(2 * max_exponent - 1, -1))
    GPU_RT_LIMIT(lowest, -(max)())
    GPU_RT_LIMIT(min, of(1))
    GPU_RT_LIMIT(denorm_min, of(0, 1))
    GPU_RT_LIMIT(epsilon, of(max_exponent - 1 - _Fraction))
    GPU_RT_LIMIT(round_error, _T(0.5))
};

namespace std {
template <class _T> struct numeric_limits {
    static constexpr bool is_specialized = false, is_integer = false, is_signed = false, has_infinity = false, has_quiet_NaN = false;
    GPU_RT_LIMIT(max, _T()) GPU_RT_LIMIT(min, _T()) GPU_RT_LIMIT(lowest, _T())
    GPU_RT_LIMIT(epsilon, _T()) GPU_RT_LIMIT(infinity, _T()) GPU_RT_LIMIT(quiet_NaN, _T())
};
template <class _T> struct numeric_limits<const _T> : numeric_limits<_T> {};
template <> struct numeric_limits<float> : gpu_rt_float_limits<float, int, 23> {};
template <> struct numeric_limits<double> : gpu_rt_float_limits<double, long long, 52> {};
#define GPU_RT_INTEGER(T) template <> struct numeric_limits<T> : gpu_rt_integer_limits<T> {};
#define GPU_RT_INTEGERS(T) GPU_RT_INTEGER(signed T) GPU_RT_INTEGER(unsigned T)
GPU_RT_INTEGER(bool) GPU_RT_INTEGER(char)
GPU_RT_INTEGERS(char) GPU_RT_INTEGERS(short) GPU_RT_INTEGERS(int) GPU_RT_INTEGERS(long) GPU_RT_INTEGERS(long long)
}

#undef GPU_RT_INTEGERS
#undef GPU_RT_INTEGER
#undef GPU_RT_LIMIT
