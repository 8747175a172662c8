#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

#include <hip/hip_deprecated.h>
#include <hip/hip_gl_interop.h>
#include <hip/library_types.h>

/* hip_ext.h declares C functions in C++ syntax. These macros keep out the device headers that it
 * includes, and read each `extern "C" hipError_t` as `_Static_assert(1, "C"); hipError_t`. */
#define HIP_INCLUDE_HIP_HIP_RUNTIME_H
#undef HIP_PUBLIC_API
#define HIP_PUBLIC_API
#undef HIP_DEPRECATED
#define HIP_DEPRECATED(message)
#define extern _Static_assert(1,
#define hipError_t ); hipError_t
#include <hip/hip_ext.h>
#undef extern
#undef hipError_t
