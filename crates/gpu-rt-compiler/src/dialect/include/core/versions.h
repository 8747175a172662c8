// Defaults for CUDA's version macros on HIP and the CPU. This header is included after the user's
// defines, and keeps any value that they set.
#pragma once

#ifndef __CUDA_ARCH_LIST__
#define __CUDA_ARCH_LIST__ __CUDA_ARCH__
#endif

#if defined(CUDART_VERSION)
#define GPU_RT_CUDA_VERSION CUDART_VERSION
#elif defined(CUDA_VERSION)
#define GPU_RT_CUDA_VERSION CUDA_VERSION
#elif defined(__CUDACC_VER_MAJOR__) && defined(__CUDACC_VER_MINOR__)
#define GPU_RT_CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
#elif defined(__CUDACC_VER_MAJOR__)
#define GPU_RT_CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000)
#else
#define GPU_RT_CUDA_VERSION 13000
#endif

#ifndef CUDART_VERSION
#define CUDART_VERSION GPU_RT_CUDA_VERSION
#endif
#ifndef CUDA_VERSION
#define CUDA_VERSION GPU_RT_CUDA_VERSION
#endif
#ifndef __CUDACC_VER_MAJOR__
#define __CUDACC_VER_MAJOR__ (GPU_RT_CUDA_VERSION / 1000)
#endif
#ifndef __CUDACC_VER_MINOR__
#define __CUDACC_VER_MINOR__ (GPU_RT_CUDA_VERSION % 1000 / 10)
#endif
#ifndef __CUDACC_VER_BUILD__
#define __CUDACC_VER_BUILD__ 0
#endif
