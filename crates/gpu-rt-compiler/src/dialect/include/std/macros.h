// Macros that the standard headers share.
#pragma once

// Clang initialises a constant at namespace scope as if on the host, so it needs both attributes.
#define GPU_RT_CONSTEXPR __host__ __device__ constexpr

// Marks a deduction guide. Clang uses only those of the device in a kernel.
#ifdef GPU_RT_HIP
#define GPU_RT_GUIDE __host__ __device__
#else
#define GPU_RT_GUIDE
#endif

// Defines `!=`, `>`, `<=` and `>=` from `==` and `<`. The last argument is the template's heading.
// A type whose name has a comma must be passed as a macro.
#define GPU_RT_OTHER_RELATIONS(A, B, ...) \
    __VA_ARGS__ GPU_RT_CONSTEXPR bool operator!=(const A &a, const B &b) { return !(a == b); } \
    __VA_ARGS__ GPU_RT_CONSTEXPR bool operator>(const A &a, const B &b) { return b < a; } \
    __VA_ARGS__ GPU_RT_CONSTEXPR bool operator<=(const A &a, const B &b) { return !(b < a); } \
    __VA_ARGS__ GPU_RT_CONSTEXPR bool operator>=(const A &a, const B &b) { return !(a < b); }
