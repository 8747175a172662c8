// The mock libcudart.so.13, built on the mock driver. See machine.h.
#include <cuda_runtime_api.h>

#include "machine.h"

struct CUevent_st {
    std::mutex mutex;
    std::shared_future<void> recorded;

    std::shared_future<void> latest() {
        std::lock_guard lock(mutex);
        return recorded;
    }
};

// Writes an output parameter, and returns success.
template <class T, class U> static cudaError_t give(T *place, U value) { return *place = value, cudaSuccess; }

// The statuses that the mock returns have the same numbers in both APIs.
static cudaError_t from_driver(CUresult status) { return static_cast<cudaError_t>(status); }
static CUdeviceptr address_of(const void *memory) { return reinterpret_cast<CUdeviceptr>(memory); }

static std::atomic<cudaError_t> fault{cudaSuccess};

// Makes waits fail, as they do on real hardware after a cuDLA task fails.
extern "C" void cudaDoubleFailWaits() { fault = cudaErrorExternalDevice; }

static cudaError_t wait(std::shared_future<void> work) {
    if (work.valid()) work.wait();
    return fault;
}

static cudaError_t query(std::shared_future<void> work) {
    bool is_pending = work.valid() && work.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
    return is_pending ? cudaErrorNotReady : cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *version) { return give(version, CUDART_VERSION); }
cudaError_t cudaDriverGetVersion(int *version) { return from_driver(cuDriverGetVersion(version)); }
cudaError_t cudaGetDeviceCount(int *count) { return from_driver(cuDeviceGetCount(count)); }
// Every attribute is 0: the device has no optional feature, and cannot run a kernel.
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr, int) { return give(value, 0); }

cudaError_t cudaMalloc(void **memory, size_t bytes) {
    return (*memory = allocate(bytes)) ? cudaSuccess : cudaErrorMemoryAllocation;
}
cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned) { return cudaMalloc(memory, bytes); }
cudaError_t cudaFree(void *memory) { return release(memory) ? cudaSuccess : cudaErrorInvalidValue; }
cudaError_t cudaFreeHost(void *memory) { return cudaFree(memory); }

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
    return from_driver(cuMemcpyAsync(address_of(to), address_of(from), bytes, stream));
}
cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
    return from_driver(cuMemsetD8Async(address_of(to), byte, bytes, stream));
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
    return from_driver(cuLaunchHostFunc(stream, function, data));
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned, int) { return give(stream, new CUstream_st); }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return wait(resolve(stream).latest()); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return query(resolve(stream).latest()); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    bool is_queued = resolve(stream).enqueue([work = event->latest()] { wait(work); }).valid();
    return is_queued ? cudaSuccess : cudaErrorStreamCaptureUnsupported;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) { return give(event, new CUevent_st); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return wait(event->latest()); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return query(event->latest()); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    std::lock_guard lock(event->mutex);
    return give(&event->recorded, resolve(stream).latest());
}

// A capture can begin and end, and stays empty.
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    return give(&resolve(stream).is_capturing, true);
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    *graph = nullptr;
    return give(&resolve(stream).is_capturing, false);
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus *status, unsigned long long *, cudaGraph_t *,
                                     const cudaGraphNode_t **, const cudaGraphEdgeData **, size_t *nodes) {
    if (nodes) *nodes = 0;
    return give(status, resolve(stream).is_capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone);
}
