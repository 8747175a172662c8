// The HIP double's memory pools (stream-ordered allocators).

#include <atomic>
#include <mutex>

#include "objects.h"

namespace {

void create_pool(hipMemPool_t *pool, int device) {
    if (card_lacks(POOLS) || (HIP_VERSION_MAJOR >= 7 && card_lacks(SOUND_POOLS))) refuse("the card has no pools that work");
    require_device(device);
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    create(pool, [&](auto made) { return cudaMemPoolCreate(made, &properties); }, device);
}

struct DevicePools {
    std::once_flag is_made;
    hipMemPool_t first;
    std::atomic<hipMemPool_t> current;
};

DevicePools &pools_of(int device) {
    static DevicePools all[DEVICE_COUNT];
    require_device(device);
    DevicePools &pools = all[device];
    std::call_once(pools.is_made, [&] {
        create_pool(&pools.first, device);
        pools.current = pools.first;
    });
    return pools;
}

cudaMemPoolAttr attribute_of(hipMemPoolAttr attribute) {
    switch (attribute) {
        SAME(MemPoolReuseFollowEventDependencies); SAME(MemPoolReuseAllowOpportunistic); SAME(MemPoolReuseAllowInternalDependencies);
        SAME(MemPoolAttrReleaseThreshold); SAME(MemPoolAttrReservedMemCurrent); SAME(MemPoolAttrReservedMemHigh);
        SAME(MemPoolAttrUsedMemCurrent); SAME(MemPoolAttrUsedMemHigh);
        UNKNOWN(attribute);
    }
}

}  // namespace

hipError_t hipMemPoolCreate(hipMemPool_t *pool, const hipMemPoolProps *properties) {
    HIP({
        require(properties->allocType == hipMemAllocationTypePinned && properties->location.type == hipMemLocationTypeDevice);
        if (properties->handleTypes != hipMemHandleTypeNone || properties->maxSize != 0) refuse("the pool is not a plain one");
        create_pool(pool, properties->location.id);
    });
}

hipError_t hipDeviceGetDefaultMemPool(hipMemPool_t *pool, int device) {
    HIP({ *pool = pools_of(device).first; });
}

hipError_t hipDeviceGetMemPool(hipMemPool_t *pool, int device) {
    HIP({ *pool = pools_of(device).current; });
}

hipError_t hipDeviceSetMemPool(int device, hipMemPool_t pool) {
    HIP({
        require(owner(pool) == device, hipErrorInvalidDevice);
        pools_of(device).current = pool;
    });
}

hipError_t hipMemPoolGetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void *value) {
    HIP({ forward(cudaMemPoolGetAttribute(twin(pool), attribute_of(attribute), value)); });
}

hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void *value) {
    HIP({ forward(cudaMemPoolSetAttribute(twin(pool), attribute_of(attribute), value)); });
}

hipError_t hipMemPoolTrimTo(hipMemPool_t pool, size_t kept_bytes) {
    HIP({ forward(cudaMemPoolTrimTo(twin(pool), kept_bytes)); });
}

hipError_t hipMallocFromPoolAsync(void **pointer, size_t bytes, hipMemPool_t pool, hipStream_t stream) {
    HIP({
        const cudaError_t status = cudaMallocFromPoolAsync(pointer, bytes, twin(pool), twin(stream));
        if (HIP_VERSION_MAJOR >= 7 && status == cudaErrorMemoryAllocation) refuse("ROCm 7 would keep all free memory, and corrupt the heap");
        forward(status);
        add_allocation(*pointer, bytes, Origin::Pool, owner(pool));
    });
}

// AMD may give the memory to another stream before this stream reaches the free. To imitate the
// worst case, the double frees it at once, on an idle stream.
hipError_t hipFreeAsync(void *pointer, hipStream_t stream) {
    HIP({
        static const cudaStream_t idle = [] {
            cudaStream_t made;
            forward(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking));
            return made;
        }();
        owner(stream);
        remove_allocation(pointer, {Origin::Pool});
        forward(cudaFreeAsync(pointer, idle));
        forward(cudaStreamSynchronize(idle));
    });
}
