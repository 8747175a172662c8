// The HIP double's streams and events.

#include <algorithm>

#include "objects.h"

hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned flags, int priority) {
    HIP({
        const unsigned translated = translate_flags(flags, {{hipStreamNonBlocking, cudaStreamNonBlocking}});
        // HIP's lowest priority is 1, and CUDA's is 0.
        create(stream, [&](auto made) { return cudaStreamCreateWithPriority(made, translated, std::clamp(priority, -1, 1) - 1); });
    });
}

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned *flags) {
    HIP({
        forward(cudaStreamGetFlags(twin(stream), flags));
        *flags = *flags & cudaStreamNonBlocking ? hipStreamNonBlocking : hipStreamDefault;
    });
}

hipError_t hipStreamGetPriority(hipStream_t stream, int *priority) {
    HIP({
        forward(cudaStreamGetPriority(twin(stream), priority));
        ++*priority;
    });
}

hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t *device) {
    HIP({ *device = owner(stream); });
}

hipError_t hipStreamDestroy(hipStream_t stream) {
    HIP({
        if (!is_capturing(stream)) forward(cudaStreamSynchronize(twin(stream)));
        forward(cudaStreamDestroy(take(stream)));
    });
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    HIP({ forward(cudaStreamSynchronize(twin(stream))); });
}

hipError_t hipStreamQuery(hipStream_t stream) {
    HIP({ forward(cudaStreamQuery(twin(stream))); });
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
    HIP({ forward(cudaStreamWaitEvent(twin(stream), twin(event), translate_flags(flags, {}))); });
}

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void *data) {
    HIP({ forward(cudaLaunchHostFunc(twin(stream), function, data)); });
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
    HIP({
        const unsigned translated = translate_flags(flags, {{hipEventDisableTiming, cudaEventDisableTiming}});
        create(event, [&](auto made) { return cudaEventCreateWithFlags(made, translated); });
    });
}

hipError_t hipEventDestroy(hipEvent_t event) {
    HIP({ forward(cudaEventDestroy(take(event))); });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    HIP({
        require(owner(event) == owner(stream), hipErrorInvalidHandle);
        forward(cudaEventRecord(twin(event), twin(stream)));
    });
}

hipError_t hipEventQuery(hipEvent_t event) {
    HIP({ forward(cudaEventQuery(twin(event))); });
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t end) {
    HIP({
        require(owner(start) == owner(end), hipErrorInvalidHandle);
        forward(cudaEventElapsedTime(milliseconds, twin(start), twin(end)));
    });
}
