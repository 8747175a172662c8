// cuComplex.h.
#pragma once

#include <gpu_rt/core/complex.h>

GPU_RT_COMPLEX(cu)
