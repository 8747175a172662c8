// The mock libcuda.so.1: streams, memory and the driver API. See machine.h.
#include <cstdlib>
#include <cstring>
#include <map>
#include <thread>

#include "machine.h"

CUstream_st::CUstream_st() {
    std::thread([this] {
        for (;;) {
            std::unique_lock lock(mutex);
            has_work.wait(lock, [this] { return !queue.empty(); });
            auto work = std::move(queue.front());
            queue.pop_front();
            lock.unlock();
            work();
        }
    }).detach();
}

std::shared_future<void> CUstream_st::enqueue(std::function<void()> work) {
    if (is_capturing) return {};
    std::lock_guard lock(mutex);
    last = queue.emplace_back(std::move(work)).get_future();
    has_work.notify_one();
    return last;
}

std::shared_future<void> CUstream_st::latest() {
    std::lock_guard lock(mutex);
    return last;
}

CUstream_st &resolve(CUstream stream) {
    if (stream && stream != CU_STREAM_LEGACY) return *stream;
    static auto legacy = new CUstream_st;
    return *legacy;
}

static std::mutex memory_mutex;
static auto &allocations = *new std::map<uintptr_t, size_t>;

void *allocate(size_t bytes) {
    void *memory = nullptr;
    if (posix_memalign(&memory, 512, bytes)) return nullptr;
    std::lock_guard lock(memory_mutex);
    allocations[reinterpret_cast<uintptr_t>(memory)] = bytes;
    return memset(memory, 0xa5, bytes);
}

bool release(void *memory) {
    std::lock_guard lock(memory_mutex);
    auto found = allocations.extract(reinterpret_cast<uintptr_t>(memory));
    if (found) memset(memory, 0xdd, found.mapped());
    return bool(found);
}

struct CUctx_st {};
static CUctx_st primary;
static thread_local CUcontext current;

// Writes an output parameter, and returns success.
template <class T, class U> static CUresult give(T *place, U value) { return *place = value, CUDA_SUCCESS; }

static CUresult submit(CUstream stream, std::function<void()> work) {
    if (!current) return CUDA_ERROR_INVALID_CONTEXT;
    return resolve(stream).enqueue(work).valid() ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult cuInit(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { return give(version, CUDA_VERSION); }
CUresult cuDeviceGetCount(int *count) { return give(count, 1); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return ordinal ? CUDA_ERROR_INVALID_DEVICE : give(device, 0); }
CUresult cuDeviceGetName(char *name, int room, CUdevice) { return strncpy(name, "CUDA stand-in", room), CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) { return give(bytes, size_t{1} << 30); }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) { return give(context, &primary); }
CUresult cuCtxGetCurrent(CUcontext *context) { return give(context, current); }
CUresult cuCtxSetCurrent(CUcontext context) { return give(&current, context); }
CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned) {
    return (*memory = allocate(bytes)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemGetAddressRange(CUdeviceptr *start, size_t *bytes, CUdeviceptr address) {
    std::lock_guard lock(memory_mutex);
    auto found = allocations.upper_bound(address);
    if (found == allocations.begin() || (--found, address >= found->first + found->second)) return CUDA_ERROR_NOT_FOUND;
    *start = found->first;
    return give(bytes, found->second);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return submit(stream, [=] { memcpy(reinterpret_cast<void *>(to), reinterpret_cast<void *>(from), bytes); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return cuMemcpyAsync(to, reinterpret_cast<CUdeviceptr>(from), bytes, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream) {
    return submit(stream, [=] { memset(reinterpret_cast<void *>(to), byte, bytes); });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
    return submit(stream, [=] { function(data); });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return give(status, resolve(stream).is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE);
}
