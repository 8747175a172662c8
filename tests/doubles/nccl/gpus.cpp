// libcuda.so.1: the mock CUDA of tests/doubles/cuda, extended to several GPUs.
#include <cuda.h>
#include <cuda_runtime_api.h>

// Rename the single-GPU versions of these functions, so that this file can define its own.
#define cuDeviceGetCount single_device_count
#define cuDeviceGet single_device
#define cuDevicePrimaryCtxRetain single_context
#include "../cuda/driver.cpp"
#undef cuDeviceGetCount
#undef cuDeviceGet
#undef cuDevicePrimaryCtxRetain

#include <algorithm>
#include <atomic>

constexpr int GPUS = 3;
static CUctx_st contexts[GPUS];
static std::atomic<bool> is_started[GPUS];
static CUcontext start(int device) { return is_started[device] = true, &contexts[device]; }

CUresult cuDeviceGetCount(int *count) { return give(count, GPUS); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return ordinal < GPUS ? give(device, ordinal) : CUDA_ERROR_INVALID_DEVICE; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return give(context, start(device)); }
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) { return *flags = 0, give(active, int(is_started[device])); }

// The mock libcudart lacks this function. It links to this library, so a symbol lookup in it finds
// this definition.
cudaError_t cudaSetDevice(int device) { return current = start(device), cudaSuccess; }

template <class T> static CUresult fill(CUdeviceptr to, T value, size_t count, CUstream stream) {
    return submit(stream, [=] { std::fill_n(reinterpret_cast<volatile T *>(to), count, value); });
}
CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) { return fill(to, value, count, stream); }
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) { return fill(to, value, count, stream); }
