// What NVRTC has built in and the other compilers lack, apart from functions.

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __grid_constant__
#define __builtin_align__(bytes) __align__(bytes)
#ifndef __managed__
#define __managed__ __device__
#endif
#ifndef NULL
#define NULL __null
#endif

// CUDA allows `alignas` after `__shared__`, where C++ allows only the compiler's own attributes.
template <class _T> constexpr int gpu_rt_alignment() { return alignof(_T); }
template <int _Bytes> constexpr int gpu_rt_alignment() { return _Bytes; }
#define alignas(...) __align__(::gpu_rt_alignment<__VA_ARGS__>())

enum cudaRoundMode { cudaRoundNearest, cudaRoundZero, cudaRoundPosInf, cudaRoundMinInf };
// Files declare their host functions with these.
typedef struct CUstream_st *cudaStream_t;
typedef enum cudaError { cudaSuccess } cudaError_t;

#include <assert.h>
