// stdint.h, with the types that Linux has.
#pragma once

#include <gpu_rt/std/stddef.h>

// CCCL declares these names for itself, with other types.
#ifdef GPU_RT_CCCL
#include <cuda/std/cstdint>
#else
#define GPU_RT_INTEGERS(bits, T) \
    typedef signed T int##bits##_t, int_least##bits##_t, int_fast##bits##_t; \
    typedef unsigned T uint##bits##_t, uint_least##bits##_t, uint_fast##bits##_t;
GPU_RT_INTEGERS(8, char)
GPU_RT_INTEGERS(16, short)
GPU_RT_INTEGERS(32, int)
#ifdef __LP64__
GPU_RT_INTEGERS(64, long)
#else
GPU_RT_INTEGERS(64, long long)
#endif
#undef GPU_RT_INTEGERS
typedef int64_t intptr_t, intmax_t;
typedef uint64_t uintptr_t, uintmax_t;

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
#endif

namespace std {
#define GPU_RT_USE(bits) \
    using ::int##bits##_t; using ::int_least##bits##_t; using ::int_fast##bits##_t; \
    using ::uint##bits##_t; using ::uint_least##bits##_t; using ::uint_fast##bits##_t;
GPU_RT_USE(8) GPU_RT_USE(16) GPU_RT_USE(32) GPU_RT_USE(64)
#undef GPU_RT_USE
using ::intptr_t; using ::uintptr_t; using ::intmax_t; using ::uintmax_t;
}
