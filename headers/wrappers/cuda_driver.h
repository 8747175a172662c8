#include <cuda.h>

#include <cudaGL.h>
#include <cudaProfiler.h>
