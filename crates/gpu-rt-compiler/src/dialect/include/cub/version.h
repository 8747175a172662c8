// cub/version.cuh: the macros and the namespace `cub`. Every CUB header includes it, the toolkit's
// too, so this is also where the toolkit's CUB gets back the names that version 3 removed.
#pragma once

#if defined(GPU_RT_CUDA) && __has_include(<cub/util_cpp_dialect.cuh>) && __has_include(<nv/target>)

// The toolkit's file. Its usual spelling would find this one.
#include <cub/block/../version.cuh>

#if CUB_VERSION >= 300000 && !defined(CUB_WRAPPED_NAMESPACE) && !defined(THRUST_CUB_WRAPPED_NAMESPACE)
#include <gpu_rt/cub/legacy.h>
namespace cub { using namespace gpu_rt_cub_legacy; }
#endif

#else

#include <gpu_rt/cub/types.h>
namespace cub { using namespace gpu_rt_cub; }

#define CUB_VERSION 300001
#define CUB_MAJOR_VERSION 3
#define CUB_MINOR_VERSION 0
#define CUB_SUBMINOR_VERSION 1
#define CUB_PATCH_NUMBER 0
#ifndef CCCL_VERSION
#define CCCL_VERSION 3000001
#define CCCL_MAJOR_VERSION 3
#define CCCL_MINOR_VERSION 0
#define CCCL_PATCH_VERSION 1
#endif

#define CUB_NS_QUALIFIER ::cub
#define CUB_PTX_ARCH __CUDA_ARCH__
#define CUB_PTX_WARP_THREADS GPU_RT_WARP_SIZE
#define CUB_PTX_LOG_WARP_THREADS (GPU_RT_WARP_SIZE == 64 ? 6 : 5)
#define CUB_WARP_THREADS(unused) CUB_PTX_WARP_THREADS
#define CUB_LOG_WARP_THREADS(unused) CUB_PTX_LOG_WARP_THREADS

#endif

#ifndef CUB_MAX
#define CUB_MAX(a, b) ((b) > (a) ? (b) : (a))
#endif
#ifndef CUB_MIN
#define CUB_MIN(a, b) ((b) < (a) ? (b) : (a))
#endif
