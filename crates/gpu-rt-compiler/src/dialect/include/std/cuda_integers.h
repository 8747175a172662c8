// What <cuda/cmath> and <cuda/bit> add to `cuda::std`.
#pragma once

#include <cuda/std/bit>
#include <gpu_rt/std/macros.h>

namespace cuda {

// The type in which an operand is calculated. An enumeration counts as its underlying type.
template <class _T, bool = __is_enum(_T)> struct gpu_rt_operand : ::std::enable_if<::std::is_integral_v<_T>, _T> {};
template <class _T> struct gpu_rt_operand<_T, true> : ::std::underlying_type<_T> {};
template <class _A, class _B> using gpu_rt_quotient = ::std::common_type_t<typename gpu_rt_operand<_A>::type, typename gpu_rt_operand<_B>::type>;

// These take `a >= 0` and `b > 0`.
template <class _A, class _B, class _R = gpu_rt_quotient<_A, _B>> GPU_RT_CONSTEXPR _R ceil_div(_A a, _B b) noexcept {
    return _R(a) ? (_R(a) - 1) / _R(b) + 1 : 0;
}
template <class _A, class _B, class _R = gpu_rt_quotient<_A, _B>> GPU_RT_CONSTEXPR _R round_up(_A a, _B b) noexcept { return ::cuda::ceil_div(a, b) * _R(b); }
template <class _A, class _B, class _R = gpu_rt_quotient<_A, _B>> GPU_RT_CONSTEXPR _R round_down(_A a, _B b) noexcept { return _R(a) / _R(b) * _R(b); }

template <class _T> GPU_RT_CONSTEXPR int ilog2(_T x) noexcept { return ::cuda::std::bit_width(::std::make_unsigned_t<_T>(x)) - 1; }
template <class _T, class = ::std::make_unsigned_t<_T>> GPU_RT_CONSTEXPR int ilog10(_T x) noexcept {
    int n = 0;
    for (; x >= 10; x /= 10) n++;
    return n;
}

template <class _T> using gpu_rt_bit_string = ::std::enable_if_t<::std::is_unsigned_v<_T> && sizeof(_T) <= 8, _T>;
template <class _T = unsigned> GPU_RT_CONSTEXPR gpu_rt_bit_string<_T> bitmask(int start, int width) noexcept {
    return width ? _T(~0ull >> (64 - width) << start) : 0;
}
template <class _T> GPU_RT_CONSTEXPR gpu_rt_bit_string<_T> bitfield_extract(_T x, int start, int width) noexcept {
    return width ? _T(x >> start & bitmask<_T>(0, width)) : 0;
}
template <class _T> GPU_RT_CONSTEXPR gpu_rt_bit_string<_T> bitfield_insert(_T x, _T field, int start, int width) noexcept {
    return width ? _T((x & ~bitmask<_T>(start, width)) | (field << start & bitmask<_T>(start, width))) : x;
}
template <class _T> GPU_RT_CONSTEXPR gpu_rt_bit_string<_T> bit_reverse(_T x) noexcept {
    if (!__builtin_is_constant_evaluated()) return _T(__brevll(x) >> (64 - 8 * sizeof x));
    _T reversed = 0;
    for (size_t i = 0; i < 8 * sizeof x; i++) reversed = _T(reversed << 1 | (x >> i & 1));
    return reversed;
}

} // namespace cuda
