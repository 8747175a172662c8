// Helpers for the mock HIP runtime, whose functions check their arguments as AMD's do and then
// forward to CUDA.
#pragma once

#include <hip/hip_runtime_api.h>

// Skip CUDA's vector types and host macros. HIP has declared the types already, with the same
// layouts.
#define __VECTOR_TYPES_H__
#define __HOST_DEFINES_H__
#define __device_builtin__
#define __cudart_builtin__
#define CUDARTAPI
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstring>
#include <initializer_list>
#include <string>

#include "../card.h"
#include "../log.h"

// Two devices share the one GPU, so that calls between peers are made too.
constexpr int DEVICE_COUNT = 2;
extern thread_local int current_device;

// On failure, the `require` and `forward` helpers throw the status that the HIP function is to
// return. `forward` translates it from CUDA's status.
inline void require(bool condition, hipError_t otherwise = hipErrorInvalidValue) {
    if (!condition) throw otherwise;
}
inline void require_device(int device) { require(device >= 0 && device < DEVICE_COUNT, hipErrorInvalidDevice); }
void forward(cudaError_t status);
void forward(CUresult status);

// Starts a call. After a kernel has faulted, throws the fault's status.
void enter();
// Ends a call, and updates the last error as this ROCm major version does.
hipError_t leave(hipError_t status);

// HIP({ ... }) is the body of an exported function. It logs the call, and returns the status that
// the body throws, or else success. A `Refusal` (see log.h) is reported, and becomes an error.
template <class Body> hipError_t answer(const char *function, Body body) try {
    enter();
    body();
    return leave(hipSuccess);
} catch (hipError_t status) {
    return leave(status);
} catch (const Refusal &refusal) {
    refusal.report(function);
    return leave(hipErrorInvalidValue);
}
#define HIP(...) \
    LOG_REACHED(); \
    return answer(__func__, [&] __VA_ARGS__)

// Cases for a `switch` that translates a HIP enum. SAME maps `hipX` to `cudaX`, and UNKNOWN refuses
// every other value.
#define SAME(name) case hip##name: return cuda##name
#define UNKNOWN(value) default: refuse(#value " is " + std::to_string(value))

// Translates HIP flags to CUDA's. Each pair in `known` is a HIP flag and the matching CUDA flag,
// and any other flag is refused.
inline unsigned translate_flags(unsigned flags, std::initializer_list<std::pair<unsigned, unsigned>> known) {
    unsigned translated = 0;
    for (const auto &[hip, cuda] : known) {
        if (flags & hip) translated |= cuda;
        flags &= ~hip;
    }
    if (flags) refuse("unknown flags " + std::to_string(flags));
    return translated;
}
