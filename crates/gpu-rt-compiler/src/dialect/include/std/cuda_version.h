// The version of CCCL, the CUDA C++ core libraries, that our headers follow.
#pragma once

#define CCCL_VERSION 3000001
#define CCCL_MAJOR_VERSION 3
#define CCCL_MINOR_VERSION 0
#define CCCL_PATCH_VERSION 1
