// The keywords, macros and types that NVRTC has built in and the other compilers lack.

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __grid_constant__
#define __device_builtin__
#define __maxnreg__(registers)
#define __builtin_align__(bytes) __align__(bytes)
#define __managed__ __device__
#ifndef NULL
#define NULL __null
#endif

static constexpr int warpSize = GPU_RT_WARP_SIZE;

// Returns the first argument of `__launch_bounds__`. A macro could not, since it would also split
// the arguments at a template's commas.
constexpr int gpu_rt_bound(int threads, int = 0, int = 0) { return threads; }

// The scope of an atomic: the threads for which it is indivisible.
enum gpu_rt_scope { gpu_rt_block_scope, gpu_rt_device_scope, gpu_rt_system_scope };

enum cudaRoundMode { cudaRoundNearest, cudaRoundZero, cudaRoundPosInf, cudaRoundMinInf };
// Sources use these types in the declarations of their host functions.
typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef enum cudaError { cudaSuccess } cudaError_t;

// On HIP and the CPU no launch overlaps the one before it, so these have nothing to do.
GPU_RT_FN void cudaGridDependencySynchronize() {}
GPU_RT_FN void cudaTriggerProgrammaticLaunchCompletion() {}

#include <gpu_rt/std/assert.h>
