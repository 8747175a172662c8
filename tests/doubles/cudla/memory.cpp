// The mock cuDLA's memory registration and import, and its mock NvSci objects. See state.h.
#include "state.h"

static cudlaStatus map(cudlaDevHandle device, Mapping *mapping, uint64_t **pointer) {
    device->mappings.insert(mapping);
    if (mapping->object) mapping->object->imports++;
    *pointer = reinterpret_cast<uint64_t *>(mapping);
    // cudla.h lets any call return an earlier task's error, even if the call itself succeeded.
    return device->last_error;
}

EXPORT cudlaStatus cudlaMemRegister(cudlaDevHandle device, const uint64_t *memory, size_t bytes, uint64_t **pointer,
                                    uint32_t flags) {
    ENTER(device);
    auto address = reinterpret_cast<uintptr_t>(memory);
    REQUIRE(device->context, UnsupportedOperation, "standalone mode takes no CUDA memory");
    REQUIRE(is_in_context(device), Cuda, "the device's GPU is not current");
    REQUIRE(pointer, InvalidParam, "the pointer is null");
    REQUIRE(!(flags & ~CUDLA_TASK_STATISTICS), InvalidParam, "the flags are unknown");
    REQUIRE(address % 32 == 0, InvalidAddress, "the memory is not aligned");
    CUdeviceptr start = 0;
    size_t size = 0;
    REQUIRE(bytes && cuda()->get_range(&start, &size, address) == CUDA_SUCCESS && bytes <= start + size - address,
            InvalidAddress, "the range is not CUDA's memory");
    for (auto other : device->mappings)
        REQUIRE(address >= other->address + other->bytes || other->address >= address + bytes, MemoryRegistered,
                "the memory is already registered");
    return map(device, new Mapping{address, bytes, flags, nullptr}, pointer);
}

static cudlaStatus import(cudlaDevHandle device, const void *handle, SciObject::Kind kind, size_t bytes, uint64_t **pointer,
                          uint32_t flags) {
    REQUIRE(!device->context, UnsupportedOperation, "hybrid mode takes no NvSci objects");
    auto object = static_cast<SciObject *>(const_cast<void *>(handle));
    REQUIRE(state().sci_objects.count(object) && object->kind == kind, NvSci, "the NvSci object is not live");
    auto address = reinterpret_cast<uintptr_t>(object->memory);
    REQUIRE(address % 32 == 0, InvalidParam, "the memory is not aligned");
    REQUIRE(bytes <= object->bytes, InvalidParam, "the size is past the object's");
    for (auto other : device->mappings) REQUIRE(other->object != object, MemoryRegistered, "the memory is already registered");
    return map(device, new Mapping{address, bytes, flags, object}, pointer);
}

EXPORT cudlaStatus cudlaImportExternalMemory(cudlaDevHandle device, const cudlaExternalMemoryHandleDesc *description,
                                             uint64_t **pointer, uint32_t flags) {
    ENTER(device);
    REQUIRE(description && pointer, InvalidParam, "the pointer is null");
    REQUIRE(flags <= CUDLA_TASK_STATISTICS, InvalidParam, "the flags are unknown");
    return import(device, description->extBufObject, SciObject::BUFFER, description->size, pointer, flags);
}

EXPORT cudlaStatus cudlaImportExternalSemaphore(cudlaDevHandle device, const cudlaExternalSemaphoreHandleDesc *description,
                                                uint64_t **pointer, uint32_t flags) {
    ENTER(device);
    REQUIRE(description && pointer, InvalidParam, "the pointer is null");
    REQUIRE(flags == 0, InvalidParam, "the flags are unknown");
    return import(device, description->extSyncObject, SciObject::SYNC, 0, pointer, flags);
}

EXPORT cudlaStatus cudlaMemUnregister(cudlaDevHandle device, const uint64_t *pointer) {
    ENTER(device);
    auto mapping = reinterpret_cast<Mapping *>(const_cast<uint64_t *>(pointer));
    REQUIRE(is_in_context(device), Cuda, "the device's GPU is not current");
    REQUIRE(device->mappings.count(mapping), InvalidAddress, "the memory is not registered");
    REQUIRE(mapping->tasks == 0, Umd, "a task is pending");
    if (mapping->object) mapping->object->imports--;
    device->mappings.erase(mapping);
    return device->last_error;
}

// An attribute list is one word here.
EXPORT cudlaStatus cudlaGetNvSciSyncAttributes(uint64_t *list, uint32_t flags) {
    LOCK;
    REQUIRE(list, InvalidParam, "the pointer is null");
    REQUIRE(flags && !(flags & ~(CUDLA_NVSCISYNC_ATTR_WAIT | CUDLA_NVSCISYNC_ATTR_SIGNAL)), InvalidParam, "the flags are unknown");
    *list = flags;
    return cudlaSuccess;
}

static SciObject *track(SciObject *object) {
    LOCK;
    state().sci_objects.insert(object);
    return object;
}

// Creates a sync object. Returns null unless the attribute list lets the accelerator signal it.
EXPORT SciObject *sciDoubleNewSync(uint64_t list) {
    return list & CUDLA_NVSCISYNC_ATTR_SIGNAL ? track(new SciObject{SciObject::SYNC}) : nullptr;
}

// Wraps memory in a buffer object. The caller still owns the memory.
EXPORT SciObject *sciDoubleNewBuffer(char *memory, size_t bytes) {
    return track(new SciObject{SciObject::BUFFER, memory, bytes});
}

EXPORT cudlaStatus sciDoubleFree(SciObject *object) {
    LOCK;
    REQUIRE(state().sci_objects.count(object), NvSci, "the NvSci object is not live");
    REQUIRE(object->imports == 0, NvSci, "the NvSci object is still imported");
    state().sci_objects.erase(object);
    return cudlaSuccess;
}
