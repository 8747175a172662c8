// Tracks the HIP double's live handles and memory, and the device of each. A handle is a CUDA
// handle cast to HIP's type.
#pragma once

#include <optional>

#include "calls.h"

// Maps a HIP handle type to its "twin", the matching CUDA handle type.
template <class> struct Twin;
#define TWIN(Hip, Cuda) \
    template <> struct Twin<Hip> { \
        typedef Cuda type; \
        static constexpr const char *name = #Hip; \
    }
TWIN(hipStream_t, cudaStream_t);
TWIN(hipEvent_t, cudaEvent_t);
TWIN(hipModule_t, CUmodule);
TWIN(hipFunction_t, CUfunction);
TWIN(hipGraph_t, cudaGraph_t);
TWIN(hipGraphExec_t, cudaGraphExec_t);
TWIN(hipMemPool_t, cudaMemPool_t);
TWIN(hipArray_t, cudaArray_t);
TWIN(hipTextureObject_t, cudaTextureObject_t);
TWIN(hipSurfaceObject_t, cudaSurfaceObject_t);
TWIN(hipMemGenericAllocationHandle_t, CUmemGenericAllocationHandle);
#undef TWIN

void add_handle(const char *type, const void *handle, int device);
// `owner_of_handle` and `remove_handle` refuse a handle that is not live (see `Refusal` in log.h).
int owner_of_handle(const char *type, const void *handle);
void remove_handle(const char *type, const void *handle);

// Returns the device that a handle belongs to.
template <class Hip> int owner(Hip handle) { return owner_of_handle(Twin<Hip>::name, handle); }
template <> inline int owner(hipStream_t stream) {
    const bool is_default = !stream || (HIP_VERSION_MAJOR >= 7 && stream == hipStreamLegacy);
    return is_default ? current_device : owner_of_handle(Twin<hipStream_t>::name, stream);
}

// Checks that a handle is live, and returns it as a CUDA handle.
template <class Hip> typename Twin<Hip>::type twin(Hip handle) {
    owner(handle);
    return reinterpret_cast<typename Twin<Hip>::type>(handle);
}

// Calls `make` with an output pointer, and stores the handle that it creates in `*handle`.
template <class Hip, class Make> void create(Hip *handle, Make make, int device = current_device) {
    require(handle);
    typename Twin<Hip>::type made;
    forward(make(&made));
    add_handle(Twin<Hip>::name, *handle = reinterpret_cast<Hip>(made), device);
}

// Removes a handle from the live set, and returns it as a CUDA handle to destroy. The removal comes
// first because CUDA may reuse the handle at once.
template <class Hip> typename Twin<Hip>::type take(Hip handle) {
    remove_handle(Twin<Hip>::name, handle);
    return reinterpret_cast<typename Twin<Hip>::type>(handle);
}

// How an allocation was made.
enum class Origin { Device, Pool, Mapping, Import, Variable, Pinned, Registered, Managed };

struct Allocation {
    const char *start;
    size_t bytes;
    Origin origin;
    int device;

    bool is_on_host() const { return origin == Origin::Pinned || origin == Origin::Registered; }
};

void add_allocation(const void *start, size_t bytes, Origin origin, int device = current_device);
std::optional<Allocation> allocation_at(const void *address);
// Refuses any address but the start of an allocation of one of these origins.
Allocation remove_allocation(const void *start, std::initializer_list<Origin> origins);

struct ArrayShape {
    cudaExtent extent;
    size_t texel_bytes;
};
ArrayShape shape_of(hipArray_t array);
bool is_capturing(hipStream_t stream);
// Throws AMD's status for a launch that is past its limits.
void check_launch(CUfunction function, dim3 grid, dim3 block, unsigned shared_bytes);
