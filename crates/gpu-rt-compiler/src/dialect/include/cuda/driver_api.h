// cuda.h: the version, and the handles that kernels take.
#pragma once

#include <gpu_rt/core/versions.h>

typedef unsigned long long CUdeviceptr;
typedef cudaTextureObject_t CUtexObject;
typedef cudaSurfaceObject_t CUsurfObject;
struct alignas(64) CUtensorMap_st { unsigned long long opaque[16]; };
typedef CUtensorMap_st CUtensorMap;
