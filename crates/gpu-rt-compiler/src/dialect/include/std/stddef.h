// stddef.h.
#pragma once

namespace std {
using ::size_t;
using ::ptrdiff_t;
typedef decltype(nullptr) nullptr_t;
enum class byte : unsigned char {};
}

#ifndef offsetof
#ifdef GPU_RT_CUDA
#define offsetof(T, member) (size_t)__INTADDR__(&((T *)0)->member)
#else
#define offsetof(T, member) __builtin_offsetof(T, member)
#endif
#endif
