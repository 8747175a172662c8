// hip/hip_complex.h.
#pragma once

#include <gpu_rt/core/complex.h>

GPU_RT_COMPLEX(hip)
GPU_RT_FN float hipCsqabsf(float2 a) { return a.x * a.x + a.y * a.y; }
GPU_RT_FN double hipCsqabs(double2 a) { return a.x * a.x + a.y * a.y; }
