// hipCUB, which is our CUB on every backend. The name `cub` stays free, since many sources declare
// `namespace cub = hipcub`.
#pragma once

#include <hip/hip_runtime.h>

#include <gpu_rt/cub/histogram.h>
#include <gpu_rt/cub/load_store.h>
#include <gpu_rt/cub/neighbours.h>
#include <gpu_rt/cub/reduce.h>
#include <gpu_rt/cub/sort.h>

namespace hipcub { using namespace gpu_rt_cub; }

enum hipSharedMemConfig { hipSharedMemBankSizeDefault, hipSharedMemBankSizeFourByte, hipSharedMemBankSizeEightByte };

#define HIPCUB_VERSION 300200
#define HIPCUB_VERSION_MAJOR 3
#define HIPCUB_VERSION_MINOR 2
#define HIPCUB_VERSION_PATCH 0
#define HIPCUB_WARP_THREADS GPU_RT_WARP_SIZE
#define HIPCUB_DEVICE_WARP_THREADS GPU_RT_WARP_SIZE
#define HIPCUB_WARP_SIZE_32 32u
#define HIPCUB_WARP_SIZE_64 64u
#define HIPCUB_HOST __host__
#define HIPCUB_DEVICE __device__
#define HIPCUB_HOST_DEVICE __host__ __device__
#define HIPCUB_SHARED_MEMORY __shared__
