// The HIP double's allocation, pointer queries and frees.

#include "objects.h"

namespace {

// AMD returns a null pointer for an allocation of zero bytes.
template <class Allocate> void allocate(void **pointer, size_t bytes, Origin origin, Allocate with) {
    *pointer = nullptr;
    if (bytes == 0) return;
    forward(with());
    add_allocation(*pointer, bytes, origin);
}

cudaMemLocation place_of(int device) {
    cudaMemLocation place = {};
    if (device != hipCpuDeviceId) require_device(device);
    place.type = device == hipCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
    return place;
}

cudaMemoryAdvise advice_of(hipMemoryAdvise advice) {
    switch (advice) {
        SAME(MemAdviseSetReadMostly); SAME(MemAdviseSetPreferredLocation); SAME(MemAdviseSetAccessedBy);
        SAME(MemAdviseUnsetReadMostly); SAME(MemAdviseUnsetPreferredLocation); SAME(MemAdviseUnsetAccessedBy);
        UNKNOWN(advice);
    }
}

}  // namespace

hipError_t hipMalloc(void **pointer, size_t bytes) {
    HIP({ allocate(pointer, bytes, Origin::Device, [&] { return cudaMalloc(pointer, bytes); }); });
}

hipError_t hipHostMalloc(void **pointer, size_t bytes, unsigned flags) {
    HIP({
        const unsigned translated = translate_flags(flags, {{hipHostMallocPortable, cudaHostAllocPortable}, {hipHostMallocMapped, cudaHostAllocMapped},
                                                            {hipHostMallocWriteCombined, cudaHostAllocWriteCombined}, {hipHostMallocCoherent, 0}});
        allocate(pointer, bytes, Origin::Pinned, [&] { return cudaHostAlloc(pointer, bytes, translated); });
    });
}

hipError_t hipMallocManaged(void **pointer, size_t bytes, unsigned flags) {
    HIP({
        if (card_lacks(MANAGED_MEMORY)) refuse("the card has no managed memory");
        require(bytes > 0 && flags != 0);
        const unsigned translated = translate_flags(flags, {{hipMemAttachGlobal, cudaMemAttachGlobal}});
        allocate(pointer, bytes, Origin::Managed, [&] { return cudaMallocManaged(pointer, bytes, translated); });
    });
}

hipError_t hipFree(void *pointer) {
    HIP({
        if (pointer) remove_allocation(pointer, {Origin::Device, Origin::Managed, Origin::Pool});
        forward(cudaFree(pointer));
    });
}

hipError_t hipHostFree(void *pointer) {
    HIP({
        if (pointer) remove_allocation(pointer, {Origin::Pinned});
        forward(cudaFreeHost(pointer));
    });
}

hipError_t hipHostRegister(void *pointer, size_t bytes, unsigned flags) {
    HIP({
        forward(cudaHostRegister(pointer, bytes, translate_flags(flags, {{hipHostRegisterPortable, cudaHostRegisterPortable},
                                                                         {hipHostRegisterMapped, cudaHostRegisterMapped}})));
        add_allocation(pointer, bytes, Origin::Registered);
    });
}

hipError_t hipHostUnregister(void *pointer) {
    HIP({
        remove_allocation(pointer, {Origin::Registered});
        forward(cudaDeviceSynchronize());
        forward(cudaHostUnregister(pointer));
    });
}

hipError_t hipHostGetDevicePointer(void **mapped, void *pointer, unsigned flags) {
    HIP({ forward(cudaHostGetDevicePointer(mapped, pointer, translate_flags(flags, {}))); });
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t *attributes, const void *pointer) {
    HIP({
        *attributes = {};
        const std::optional<Allocation> found = allocation_at(pointer);
        if (!found) {
            require(pointer || HIP_VERSION_MAJOR >= 7);
            attributes->type = hipMemoryTypeUnregistered;
            attributes->device = hipInvalidDeviceId;
            return;
        }
        attributes->isManaged = found->origin == Origin::Managed;
        attributes->type = attributes->isManaged ? hipMemoryTypeManaged : found->is_on_host() ? hipMemoryTypeHost : hipMemoryTypeDevice;
        attributes->device = found->device;
        attributes->devicePointer = const_cast<void *>(pointer);
        if (attributes->type != hipMemoryTypeDevice) attributes->hostPointer = attributes->devicePointer;
    });
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t *start, size_t *bytes, hipDeviceptr_t pointer) {
    HIP({
        const std::optional<Allocation> found = allocation_at(pointer);
        require(found.has_value(), hipErrorNotFound);
        *start = const_cast<char *>(found->start);
        *bytes = found->bytes;
    });
}

hipError_t hipMemAdvise(const void *pointer, size_t bytes, hipMemoryAdvise advice, int device) {
    HIP({ forward(cudaMemAdvise(pointer, bytes, advice_of(advice), place_of(device))); });
}

hipError_t hipMemPrefetchAsync(const void *pointer, size_t bytes, int device, hipStream_t stream) {
    HIP({
        if (is_capturing(stream)) refuse("AMD would run it at once, and record nothing");
        forward(cudaMemPrefetchAsync(pointer, bytes, place_of(device), 0, twin(stream)));
        forward(cudaStreamSynchronize(twin(stream)));
    });
}

hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t *handle, void *pointer) {
    static_assert(sizeof *handle == sizeof(cudaIpcMemHandle_t));
    HIP({ forward(cudaIpcGetMemHandle(reinterpret_cast<cudaIpcMemHandle_t *>(handle), pointer)); });
}

hipError_t hipIpcOpenMemHandle(void **pointer, hipIpcMemHandle_t handle, unsigned flags) {
    HIP({
        require(flags == hipIpcMemLazyEnablePeerAccess);
        forward(cudaIpcOpenMemHandle(pointer, __builtin_bit_cast(cudaIpcMemHandle_t, handle), cudaIpcMemLazyEnablePeerAccess));
        size_t bytes;
        forward(cuMemGetAddressRange(nullptr, &bytes, CUdeviceptr(*pointer)));
        add_allocation(*pointer, bytes, Origin::Import);
    });
}

hipError_t hipIpcCloseMemHandle(void *pointer) {
    HIP({
        remove_allocation(pointer, {Origin::Import});
        forward(cudaIpcCloseMemHandle(pointer));
    });
}
