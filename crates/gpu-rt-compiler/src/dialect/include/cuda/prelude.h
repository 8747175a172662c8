// What NVRTC lacks of the dialect.

// It refuses functions that are for the host alone, which shared headers have.
#undef __host__
#define __host__
// C++17 dropped it, and older kernels have it.
#define register

#include <gpu_rt/core/base.h>
