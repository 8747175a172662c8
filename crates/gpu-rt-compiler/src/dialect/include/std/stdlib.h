// stdlib.h, stdio.h and string.h. The functions that a GPU supports need no include, so this adds
// only some types and the names in `std`.
#pragma once

#include <gpu_rt/std/stddef.h>

// The short names that glibc's stdlib.h and sys/types.h declare.
typedef unsigned char u_char, u_int8_t;
typedef unsigned short ushort, u_short, u_int16_t;
typedef unsigned uint, u_int, u_int32_t;
typedef unsigned long ulong, u_long;
typedef size_t u_int64_t;
typedef ptrdiff_t ssize_t, off_t;

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647

namespace std {
using ::abs; using ::labs; using ::llabs; using ::malloc; using ::free; using ::memcpy; using ::memset; using ::printf;
}

GPU_RT_FN void abort() { __trap(); }
namespace std { using ::abort; }
