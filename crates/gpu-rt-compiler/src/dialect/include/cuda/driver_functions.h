// driver_functions.h. Under NVRTC, the toolkit's version warns, and cuda_runtime.h leaves it out.
#pragma once

#include <driver_types.h>

GPU_RT_FN cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth) { return {width, height, depth}; }
GPU_RT_FN cudaPos make_cudaPos(size_t x, size_t y, size_t z) { return {x, y, z}; }
GPU_RT_FN cudaPitchedPtr make_cudaPitchedPtr(void *pointer, size_t pitch, size_t width, size_t height) { return {pointer, pitch, width, height}; }
