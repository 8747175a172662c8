// cuda.h: the version, and the handles that kernels take.
#pragma once

#include <gpu_rt/core/versions.h>

typedef unsigned long long CUdeviceptr;
typedef cudaTextureObject_t CUtexObject;
typedef cudaSurfaceObject_t CUsurfObject;
