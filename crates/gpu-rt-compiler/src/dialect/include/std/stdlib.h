// stdlib.h, stdio.h and string.h. The functions that a GPU supports need no include, so this adds
// only some types and the names in `std`.
#pragma once

#include <gpu_rt/std/stddef.h>

typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;
typedef ptrdiff_t ssize_t;

namespace std {
using ::abs; using ::labs; using ::llabs; using ::malloc; using ::free; using ::memcpy; using ::memset; using ::printf;
}
