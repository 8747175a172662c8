// The HIP double's virtual memory management.

#include "objects.h"

namespace {

CUmemLocation location_of(const hipMemLocation &location) {
    if (card_lacks(MAPPING) || card_lacks(SOUND_MAPPING)) refuse("the card has no virtual memory that works");
    if (location.type != hipMemLocationTypeDevice) refuse("the location is not a device");
    require_device(location.id);
    CUmemLocation translated = {};
    translated.type = CU_MEM_LOCATION_TYPE_DEVICE;
    return translated;
}

CUmemAllocationProp properties_of(const hipMemAllocationProp &properties) {
    if (properties.type != hipMemAllocationTypePinned || properties.requestedHandleType != hipMemHandleTypeNone)
        refuse("the memory is not plain pinned memory");
    CUmemAllocationProp translated = {};
    translated.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    translated.location = location_of(properties.location);
    return translated;
}

CUmemAllocationGranularity_flags granularity_of(hipMemAllocationGranularity_flags option) {
    switch (option) {
        case hipMemAllocationGranularityMinimum: return CU_MEM_ALLOC_GRANULARITY_MINIMUM;
        case hipMemAllocationGranularityRecommended: return CU_MEM_ALLOC_GRANULARITY_RECOMMENDED;
        UNKNOWN(option);
    }
}

}  // namespace

hipError_t hipMemGetAllocationGranularity(size_t *bytes, const hipMemAllocationProp *properties, hipMemAllocationGranularity_flags option) {
    HIP({
        const CUmemAllocationProp translated = properties_of(*properties);
        forward(cuMemGetAllocationGranularity(bytes, &translated, granularity_of(option)));
    });
}

hipError_t hipMemAddressReserve(void **pointer, size_t bytes, size_t alignment, void *wish, unsigned long long flags) {
    HIP({ forward(cuMemAddressReserve(reinterpret_cast<CUdeviceptr *>(pointer), bytes, alignment, CUdeviceptr(wish), translate_flags(flags, {}))); });
}

hipError_t hipMemAddressFree(void *pointer, size_t bytes) {
    HIP({ forward(cuMemAddressFree(CUdeviceptr(pointer), bytes)); });
}

hipError_t hipMemCreate(hipMemGenericAllocationHandle_t *memory, size_t bytes, const hipMemAllocationProp *properties, unsigned long long flags) {
    HIP({
        const CUmemAllocationProp translated = properties_of(*properties);
        create(memory, [&](auto made) { return cuMemCreate(made, bytes, &translated, translate_flags(flags, {})); }, properties->location.id);
    });
}

hipError_t hipMemRelease(hipMemGenericAllocationHandle_t memory) {
    HIP({ forward(cuMemRelease(take(memory))); });
}

hipError_t hipMemMap(void *pointer, size_t bytes, size_t offset, hipMemGenericAllocationHandle_t memory, unsigned long long flags) {
    HIP({
        require(offset == 0);
        forward(cuMemMap(CUdeviceptr(pointer), bytes, 0, twin(memory), translate_flags(flags, {})));
        add_allocation(pointer, bytes, Origin::Mapping, owner(memory));
    });
}

hipError_t hipMemUnmap(void *pointer, size_t bytes) {
    HIP({
        if (remove_allocation(pointer, {Origin::Mapping}).bytes != bytes) refuse("the range is not one whole mapping");
        forward(cuMemUnmap(CUdeviceptr(pointer), bytes));
    });
}

hipError_t hipMemSetAccess(void *pointer, size_t bytes, const hipMemAccessDesc *access, size_t count) {
    HIP({
        if (count != 1 || access->flags != hipMemAccessFlagsProtReadWrite) refuse("the access is not one device's, to read and write");
        const std::optional<Allocation> before = allocation_at(static_cast<char *>(pointer) - 1);
        // ROCm 7 checks `bytes` against the first mappings of the reservation, and not against this
        // one. So fail if the mapping just before this one has a different size.
        require(HIP_VERSION_MAJOR < 7 || !before || before->origin != Origin::Mapping || before->bytes == bytes);
        const CUmemAccessDesc translated = {location_of(access->location), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        forward(cuMemSetAccess(CUdeviceptr(pointer), bytes, &translated, 1));
    });
}
