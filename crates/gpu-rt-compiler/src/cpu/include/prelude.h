// The prelude for the CPU, which defines CUDA C++ and is included before every source. It includes
// no system header, so a source may use those headers' names unless it includes them itself.
//
// cpu/mod.rs describes the two passes. They select variants of the headers with these macros:
// - GPU_RT_FIRST_PASS: the object file will only be inspected.
// - GPU_RT_SHOWS_BOUNDS: the first pass records each kernel's `__launch_bounds__`.
// - GPU_RT_CHECKED: the code reports its accesses to gpu-rt-cpu's checker.
// - GPU_RT_LOCKSTEP: the code can keep a warp's lanes in step (lockstep.h).
// - GPU_RT_INSTRUMENTED: the code is checked or lockstep, so it calls the hooks in hooks.cpp.
// - GPU_RT_HAS_TWO_PARTS: the lockstep kernels are in a separate object file (part.rs).

#define __host__
#define __device__
#define __constant__
// Each running block has its own copy of thread-local variables. Kernels cast shared arrays to wide
// vectors, relying on the alignment that GPUs give them.
#define __shared__ __attribute__((aligned(64))) thread_local
// On the CPU, `restrict` would promise that no other thread of the block touches the memory across
// a barrier.
#define __restrict__
#define __restrict
#define __forceinline__ inline
// The system's headers use this name inside attributes, where an empty one is harmless.
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))

#ifdef GPU_RT_FIRST_PASS
// The first pass's object is only inspected, by survey.rs. A kernel is marked by its section's
// alignment, and its launch bound by the padding in front of it.
#define __global__ __attribute__((used, aligned(GPU_RT_FIRST_PASS)))
#elif defined(GPU_RT_CHECKED) && !defined(__clang__)
// GCC checks more of what it has inlined, and does not inline a C kernel into its entry point.
#define __global__ __attribute__((flatten))
#else
#define __global__
#endif
#ifdef GPU_RT_SHOWS_BOUNDS
#define __launch_bounds__(...) __attribute__((patchable_function_entry(gpu_rt_bound(__VA_ARGS__), gpu_rt_bound(__VA_ARGS__))))
#else
#define __launch_bounds__(...)
#endif

#ifndef __clang__
#define __builtin_assume(condition) ((void)0)
#endif

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef long clock_t;

#include <gpu_rt/core/base.h>
#include <gpu_rt/core/keywords.h>
#include <gpu_rt/core/vectors.h>
#include <gpu_rt/core/extremes.h>
#include <gpu_rt/cpu/block.h>
#include <gpu_rt/cpu/threads.h>
#include <gpu_rt/cpu/launch.h>
#include <gpu_rt/cpu/library.h>
#include <gpu_rt/core/maths.h>
#include <gpu_rt/cpu/arithmetic.h>
#include <gpu_rt/cpu/atomics.h>
#include <gpu_rt/core/lanes.h>
#include <gpu_rt/cpu/warp.h>
#include <gpu_rt/core/integers.h>
#include <gpu_rt/core/rounding.h>
#include <gpu_rt/core/memory.h>
#include <gpu_rt/core/warp.h>
#include <gpu_rt/cpu/textures.h>
