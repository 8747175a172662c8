// stddef.h.
#pragma once

#include <gpu_rt/std/macros.h>

namespace std {
using ::size_t;
using ::ptrdiff_t;
typedef decltype(nullptr) nullptr_t;
struct alignas(16) max_align_t { char gpu_rt_bytes[32]; };

enum class byte : unsigned char {};
template <class _T> GPU_RT_CONSTEXPR _T to_integer(byte b) noexcept { return _T(b); }
template <int = 0> GPU_RT_CONSTEXPR byte operator~(byte b) noexcept { return byte(~unsigned(b)); }
#define GPU_RT_BYTE(op, Operand, ...) \
    template <__VA_ARGS__> GPU_RT_CONSTEXPR byte operator op(byte a, Operand b) noexcept { return byte(unsigned(a) op unsigned(b)); } \
    template <__VA_ARGS__> GPU_RT_CONSTEXPR byte &operator op##=(byte &a, Operand b) noexcept { return a = a op b; }
GPU_RT_BYTE(&, byte, int = 0) GPU_RT_BYTE(|, byte, int = 0) GPU_RT_BYTE(^, byte, int = 0) GPU_RT_BYTE(<<, _T, class _T) GPU_RT_BYTE(>>, _T, class _T)
#undef GPU_RT_BYTE
}

#ifndef offsetof
#ifdef GPU_RT_CUDA
#define offsetof(T, member) (size_t)__INTADDR__(&((T *)0)->member)
#else
#define offsetof(T, member) __builtin_offsetof(T, member)
#endif
#endif
