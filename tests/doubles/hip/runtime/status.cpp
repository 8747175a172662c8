// Translates CUDA's statuses to HIP's, and keeps each thread's last error.

#include <atomic>
#include <utility>

#include "calls.h"

namespace {

thread_local hipError_t last_error = hipSuccess;
std::atomic<hipError_t> fault = hipSuccess;

hipError_t status_of(cudaError_t status) {
#define BACK(name) case cudaError##name: return hipError##name
    switch (status) {
        BACK(InvalidValue); BACK(InvalidPitchValue); BACK(InvalidConfiguration); BACK(InvalidResourceHandle); BACK(NotReady);
        BACK(NotSupported); BACK(UnsupportedLimit); BACK(NoDevice); BACK(InsufficientDriver); BACK(IllegalState);
        BACK(IllegalAddress); BACK(LaunchFailure); BACK(LaunchOutOfResources); BACK(CooperativeLaunchTooLarge);
        BACK(HostMemoryAlreadyRegistered); BACK(HostMemoryNotRegistered); BACK(MemoryAllocation); BACK(CapturedEvent);
        BACK(StreamCaptureUnsupported); BACK(StreamCaptureInvalidated); BACK(StreamCaptureUnjoined); BACK(StreamCaptureIsolation);
        BACK(StreamCaptureImplicit);
        case cudaErrorSymbolNotFound: return hipErrorNotFound;
        case cudaErrorDeviceUninitialized: return hipErrorInvalidContext;
        case cudaErrorCudartUnloading: return hipErrorDeinitialized;
        case cudaErrorAssert: case cudaErrorIllegalInstruction: return hipErrorLaunchFailure;
        case cudaErrorInvalidChannelDescriptor: case cudaErrorInvalidFilterSetting: case cudaErrorInvalidNormSetting:
            return hipErrorInvalidValue;
        default: refuse(std::string("CUDA answered ") + cudaGetErrorName(status));
    }
#undef BACK
}

}  // namespace

void forward(cudaError_t status) {
    if (status == cudaSuccess) return;
    // Clear CUDA's last error, since the program may use CUDA too.
    cudaGetLastError();
    const hipError_t translated = status_of(status);
    // A kernel's fault ends the process on ROCm 6. On ROCm 7 every later call, on any device,
    // returns the fault's status.
    if (translated == hipErrorLaunchFailure || translated == hipErrorIllegalAddress) {
        if (HIP_VERSION_MAJOR < 7) abort();
        fault.store(translated);
    }
    throw translated;
}

// NVIDIA's driver and runtime use the same numbers for their statuses.
void forward(CUresult status) { forward(cudaError_t(status)); }

void enter() {
    require(fault == hipSuccess, fault);
    CUcontext context = nullptr;
    if (cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context) forward(cudaSetDevice(0));
}

// ROCm 6 keeps the status of the last call. ROCm 7 keeps the last failure until it is read.
hipError_t leave(hipError_t status) {
    if (HIP_VERSION_MAJOR < 7 || (status != hipSuccess && status != hipErrorNotReady)) last_error = status;
    return status;
}

hipError_t hipPeekAtLastError() {
    LOG_REACHED();
    return last_error;
}

hipError_t hipGetLastError() {
    LOG_REACHED();
    return std::exchange(last_error, hipSuccess);
}
