// <bit>.
#pragma once

#include <gpu_rt/std/newer.h>

namespace gpu_rt_newer {

#if !defined(GPU_RT_CPU) || __cplusplus <= 201703L
enum class endian { little, big, native = little };

template <class _To, class _From> GPU_RT_CONSTEXPR std::enable_if_t<sizeof(_To) == sizeof(_From), _To> bit_cast(const _From &from) noexcept {
    // `cuda::std` also takes the 16-bit floats, which the toolkit may not make trivially copyable.
    if constexpr (std::is_trivially_copyable_v<_To> && std::is_trivially_copyable_v<_From>) return __builtin_bit_cast(_To, from);
    else return gpu_rt_bits<_To>(from);
}

// Starts a function that takes only unsigned integers.
#define GPU_RT_UNSIGNED(Result) template <class _T> GPU_RT_CONSTEXPR std::enable_if_t<std::is_unsigned_v<_T> && sizeof(_T) <= 8, Result>

// The intrinsics are not constexpr, so constant expressions use loops.
GPU_RT_UNSIGNED(int) popcount(_T x) noexcept {
    if (!__builtin_is_constant_evaluated()) return sizeof x == 8 ? __popcll(x) : __popc(unsigned(x));
    int n = 0;
    for (; x; x &= x - 1) n++;
    return n;
}
GPU_RT_UNSIGNED(int) bit_width(_T x) noexcept {
    if (!__builtin_is_constant_evaluated()) return sizeof x == 8 ? 64 - __clzll((long long)x) : 32 - __clz(int(x));
    int n = 0;
    for (; x; x >>= 1) n++;
    return n;
}
GPU_RT_UNSIGNED(int) countl_zero(_T x) noexcept { return 8 * int(sizeof x) - bit_width(x); }
GPU_RT_UNSIGNED(int) countr_zero(_T x) noexcept { return popcount(_T(~x & (x - 1))); }
GPU_RT_UNSIGNED(int) countl_one(_T x) noexcept { return countl_zero(_T(~x)); }
GPU_RT_UNSIGNED(int) countr_one(_T x) noexcept { return countr_zero(_T(~x)); }
GPU_RT_UNSIGNED(bool) has_single_bit(_T x) noexcept { return x && !(x & (x - 1)); }
GPU_RT_UNSIGNED(_T) bit_floor(_T x) noexcept { return x ? _T(_T(1) << (bit_width(x) - 1)) : 0; }
GPU_RT_UNSIGNED(_T) bit_ceil(_T x) noexcept { return x > 1 ? _T(_T(1) << bit_width(_T(x - 1))) : 1; }
GPU_RT_UNSIGNED(_T) rotl(_T x, int n) noexcept { return _T(x << (unsigned(n) % (8 * sizeof x)) | x >> ((0 - unsigned(n)) % (8 * sizeof x))); }
GPU_RT_UNSIGNED(_T) rotr(_T x, int n) noexcept { return rotl(x, -(n % 64)); }
#undef GPU_RT_UNSIGNED
#endif

#if !defined(GPU_RT_CPU) || __cplusplus <= 202002L
template <class _T> GPU_RT_CONSTEXPR std::enable_if_t<std::is_integral_v<_T> && sizeof(_T) <= 8, _T> byteswap(_T x) noexcept {
    gpu_rt_u64 swapped = 0;
    for (size_t i = 0; i < sizeof x; i++) swapped = swapped << 8 | (gpu_rt_u64(x) >> 8 * i & 0xff);
    return _T(swapped);
}
#endif

} // namespace gpu_rt_newer
