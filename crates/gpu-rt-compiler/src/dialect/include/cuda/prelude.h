// The prelude for NVRTC, which is included before every source. NVRTC has most of CUDA C++ built
// in.

// NVRTC refuses host-only functions, which occur in headers that host and device code share.
#undef __host__
#define __host__
// C++17 removed this keyword, but older kernels use it.
#define register

#include <gpu_rt/core/base.h>
