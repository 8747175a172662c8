// stdint.h, with the types that Linux has.
#pragma once

#include <gpu_rt/std/stddef.h>

// CCCL declares these names for itself, with other types.
#ifdef GPU_RT_CCCL
#include <cuda/std/cstdint>
#else
#define GPU_RT_INTEGERS(bits, T) \
    typedef signed T int##bits##_t, int_least##bits##_t; \
    typedef unsigned T uint##bits##_t, uint_least##bits##_t;
GPU_RT_INTEGERS(8, char)
GPU_RT_INTEGERS(16, short)
GPU_RT_INTEGERS(32, int)
#ifdef __LP64__
GPU_RT_INTEGERS(64, long)
#else
GPU_RT_INTEGERS(64, long long)
#endif
#undef GPU_RT_INTEGERS
typedef int8_t int_fast8_t;
typedef uint8_t uint_fast8_t;
typedef int64_t int_fast16_t, int_fast32_t, int_fast64_t, intptr_t, intmax_t;
typedef uint64_t uint_fast16_t, uint_fast32_t, uint_fast64_t, uintptr_t, uintmax_t;

#define INT8_C(x) x
#define INT16_C(x) x
#define INT32_C(x) x
#define UINT8_C(x) x
#define UINT16_C(x) x
#define UINT32_C(x) x##U
#ifdef __LP64__
#define INT64_C(x) x##L
#define UINT64_C(x) x##UL
#else
#define INT64_C(x) x##LL
#define UINT64_C(x) x##ULL
#endif

#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX INT64_C(9223372036854775807)
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX UINT64_C(18446744073709551615)
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define PTRDIFF_MAX INT64_MAX
#define SIZE_MAX UINT64_MAX
#define INTPTR_MIN INT64_MIN
#define PTRDIFF_MIN INT64_MIN
#define INTMAX_MIN INT64_MIN
#define INTMAX_MAX INT64_MAX
#define UINTMAX_MAX UINT64_MAX
#define INTMAX_C(x) INT64_C(x)
#define UINTMAX_C(x) UINT64_C(x)
#define INT_LEAST8_MIN INT8_MIN
#define INT_LEAST8_MAX INT8_MAX
#define UINT_LEAST8_MAX UINT8_MAX
#define INT_LEAST16_MIN INT16_MIN
#define INT_LEAST16_MAX INT16_MAX
#define UINT_LEAST16_MAX UINT16_MAX
#define INT_LEAST32_MIN INT32_MIN
#define INT_LEAST32_MAX INT32_MAX
#define UINT_LEAST32_MAX UINT32_MAX
#define INT_LEAST64_MIN INT64_MIN
#define INT_LEAST64_MAX INT64_MAX
#define UINT_LEAST64_MAX UINT64_MAX
#define INT_FAST8_MIN INT8_MIN
#define INT_FAST8_MAX INT8_MAX
#define UINT_FAST8_MAX UINT8_MAX
#define INT_FAST16_MIN INT64_MIN
#define INT_FAST16_MAX INT64_MAX
#define UINT_FAST16_MAX UINT64_MAX
#define INT_FAST32_MIN INT64_MIN
#define INT_FAST32_MAX INT64_MAX
#define UINT_FAST32_MAX UINT64_MAX
#define INT_FAST64_MIN INT64_MIN
#define INT_FAST64_MAX INT64_MAX
#define UINT_FAST64_MAX UINT64_MAX
#endif

namespace std {
#define GPU_RT_USE(bits) \
    using ::int##bits##_t; using ::int_least##bits##_t; using ::int_fast##bits##_t; \
    using ::uint##bits##_t; using ::uint_least##bits##_t; using ::uint_fast##bits##_t;
GPU_RT_USE(8) GPU_RT_USE(16) GPU_RT_USE(32) GPU_RT_USE(64)
#undef GPU_RT_USE
using ::intptr_t; using ::uintptr_t; using ::intmax_t; using ::uintmax_t;
}
