// The HIP double's device queries, and its current device.

#include <atomic>

#include "calls.h"

thread_local int current_device = 0;

namespace {

int cuda_value(cudaDeviceAttr attribute) {
    int value;
    forward(cudaDeviceGetAttribute(&value, attribute, 0));
    return value;
}

int value_of(hipDeviceAttribute_t attribute) {
// AS reads the real GPU's value of the named CUDA attribute. ALIKE is for one with the same name.
#define AS(name, cuda) case hipDeviceAttribute##name: return cuda_value(cudaDevAttr##cuda)
#define ALIKE(name) AS(name, name)
    switch (attribute) {
        ALIKE(MaxGridDimX); ALIKE(MaxGridDimY); ALIKE(MaxGridDimZ); ALIKE(MaxBlockDimX); ALIKE(MaxBlockDimY); ALIKE(MaxBlockDimZ);
        ALIKE(MaxThreadsPerMultiProcessor); ALIKE(MaxThreadsPerBlock); ALIKE(WarpSize);
        ALIKE(MaxRegistersPerBlock); ALIKE(MaxRegistersPerMultiprocessor); ALIKE(TotalConstantMemory); ALIKE(L2CacheSize);
        ALIKE(ClockRate); ALIKE(MemoryClockRate); ALIKE(Integrated); ALIKE(EccEnabled); ALIKE(TextureAlignment);
        ALIKE(MaxTexture1DWidth); ALIKE(MaxTexture2DWidth); ALIKE(MaxTexture2DHeight);
        ALIKE(MaxTexture3DWidth); ALIKE(MaxTexture3DHeight); ALIKE(MaxTexture3DDepth);
        ALIKE(HostRegisterSupported); ALIKE(StreamPrioritiesSupported);
        AS(MultiprocessorCount, MultiProcessorCount);
        AS(MemoryBusWidth, GlobalMemoryBusWidth);
        ALIKE(ComputeCapabilityMajor); ALIKE(ComputeCapabilityMinor);
        case hipDeviceAttributeMaxSharedMemoryPerBlock: case hipDeviceAttributeMaxSharedMemoryPerMultiprocessor: return SHARED_BYTES;
        case hipDeviceAttributeCooperativeLaunch: return !card_lacks(COOPERATION);
        case hipDeviceAttributeImageSupport: return !card_lacks(IMAGES);
        case hipDeviceAttributeManagedMemory: case hipDeviceAttributeConcurrentManagedAccess: return !card_lacks(MANAGED_MEMORY);
        case hipDeviceAttributeMemoryPoolsSupported: return !card_lacks(POOLS);
        case hipDeviceAttributeVirtualMemoryManagementSupported: return !card_lacks(MAPPING);
        UNKNOWN(attribute);
    }
#undef ALIKE
#undef AS
}

cudaLimit limit_of(hipLimit_t limit) {
    switch (limit) {
        SAME(LimitStackSize);
        SAME(LimitMallocHeapSize);
        case hipLimitPrintfFifoSize: throw hipErrorUnsupportedLimit;
        UNKNOWN(limit);
    }
}

}  // namespace

hipError_t hipRuntimeGetVersion(int *version) {
    *version = HIP_VERSION;
    return leave(hipSuccess);
}

hipError_t hipDriverGetVersion(int *version) {
    HIP({ *version = HIP_VERSION; });
}

hipError_t hipGetDeviceCount(int *count) {
    HIP({ *count = DEVICE_COUNT; });
}

hipError_t hipSetDevice(int device) {
    HIP({
        require_device(device);
        current_device = device;
    });
}

hipError_t hipGetDevice(int *device) {
    HIP({ *device = current_device; });
}

hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600 *properties, int device) {
    HIP({
        require_device(device);
        *properties = {};
        strcpy(properties->name, "HIP test double");
        strcpy(properties->gcnArchName, card().target);
        forward(cuDeviceTotalMem(&properties->totalGlobalMem, 0));
    });
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
    HIP({
        require_device(device);
        *value = value_of(attribute);
    });
}

// AMD's UUID is the card's serial number as text, or "XX".
hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t device) {
    HIP({
        require_device(device);
        *uuid = {};
        const std::string text = card_lacks(SERIAL_NUMBER) ? "XX" : "00000000000000d" + std::to_string(device);
        text.copy(uuid->bytes, sizeof uuid->bytes);
    });
}

hipError_t hipDeviceGetPCIBusId(char *id, int room, int device) {
    HIP({
        require_device(device);
        require(snprintf(id, room, "0000:fe:%02x.0", 0x1a + device) < room);
    });
}

hipError_t hipDeviceCanAccessPeer(int *can, int device, int peer) {
    HIP({
        require_device(device);
        require_device(peer);
        *can = device != peer && !card_lacks(PEER_ACCESS);
    });
}

hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags) {
    static std::atomic<bool> is_enabled[DEVICE_COUNT][DEVICE_COUNT];
    HIP({
        require(flags == 0);
        require_device(peer);
        require(peer != current_device && !card_lacks(PEER_ACCESS), hipErrorInvalidDevice);
        require(!is_enabled[current_device][peer].exchange(true), hipErrorPeerAccessAlreadyEnabled);
    });
}

hipError_t hipDeviceSynchronize() {
    HIP({ forward(cudaDeviceSynchronize()); });
}

hipError_t hipMemGetInfo(size_t *free, size_t *total) {
    HIP({ forward(cudaMemGetInfo(free, total)); });
}

hipError_t hipDeviceGetLimit(size_t *value, hipLimit_t limit) {
    HIP({ forward(cudaDeviceGetLimit(value, limit_of(limit))); });
}

hipError_t hipDeviceSetLimit(hipLimit_t limit, size_t value) {
    HIP({ forward(cudaDeviceSetLimit(limit_of(limit), value)); });
}

hipError_t hipDeviceGetStreamPriorityRange(int *least, int *greatest) {
    HIP({ *least = 1, *greatest = -1; });
}
