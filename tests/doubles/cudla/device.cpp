// The mock cuDLA's devices, and the functions with which tests inspect the mock. See state.h.
#include <dlfcn.h>

#include "state.h"

constexpr uint64_t ACCELERATORS = 2;
constexpr int HANDLES_PER_ACCELERATOR = 16;

State &state() {
    static State *const state = new State;
    return *state;
}

cudlaStatus refuse(cudlaStatus status, const char *complaint) {
    state().complaints.push_back(complaint);
    return status;
}

const Cuda *cuda() {
    static const Cuda *const calls = []() -> Cuda * {
        void *driver = dlopen("libcuda.so.1", RTLD_NOW);
        if (!driver) return nullptr;
        auto calls = new Cuda;
        bool has_all = true;
        auto find = [&](auto *&call, const char *symbol) {
            call = reinterpret_cast<decltype(+call)>(dlsym(driver, symbol));
            has_all = has_all && call;
        };
        find(calls->get_context, "cuCtxGetCurrent");
        find(calls->get_range, "cuMemGetAddressRange_v2");
        find(calls->allocate_pinned, "cuMemHostAlloc");
        find(calls->copy, "cuMemcpyAsync");
        find(calls->call, "cuLaunchHostFunc");
        find(calls->is_capturing, "cuStreamIsCapturing");
        return has_all ? calls : nullptr;
    }();
    return calls;
}

static CUcontext current_context() {
    CUcontext context = nullptr;
    return cuda() && cuda()->get_context(&context) == CUDA_SUCCESS ? context : nullptr;
}

bool is_in_context(cudlaDevHandle device) { return !device->context || device->context == current_context(); }

EXPORT cudlaStatus cudlaGetVersion(uint64_t *version) {
    LOCK;
    REQUIRE(version, InvalidParam, "the pointer is null");
    // The major, minor and patch numbers are distinct and non-zero, so that a test notices if they
    // are decoded wrongly.
    *version = 1000000 * CUDLA_VER_MAJOR + 1000 * 23 + 456;
    return cudlaSuccess;
}

EXPORT cudlaStatus cudlaDeviceGetCount(uint64_t *count) {
    LOCK;
    REQUIRE(count, InvalidParam, "the pointer is null");
    *count = ACCELERATORS;
    return cudlaSuccess;
}

EXPORT cudlaStatus cudlaCreateDevice(uint64_t number, cudlaDevHandle *device, uint32_t flags) {
    LOCK;
    REQUIRE(device, InvalidParam, "the pointer is null");
    REQUIRE(number < ACCELERATORS, InvalidParam, "there is no such accelerator");
    REQUIRE(!(flags & ~(uint32_t{CUDLA_STANDALONE} | CUDLA_SCRATCH_MEMORY_SHARED_STATIC)), InvalidParam,
            "the flags are unknown");
    CUcontext context = flags & CUDLA_STANDALONE ? nullptr : current_context();
    REQUIRE(flags & CUDLA_STANDALONE || context, Cuda, "no GPU is current");
    int handles = 0;
    for (auto other : state().devices) handles += other->number == number;
    if (handles == HANDLES_PER_ACCELERATOR) return cudlaErrorOutOfResources;
    state().devices.insert(*device = new cudlaDevHandle_t{number, context});
    return cudlaSuccess;
}

EXPORT cudlaStatus cudlaDeviceGetAttribute(cudlaDevHandle device, cudlaDevAttributeType type, cudlaDevAttribute *value) {
    ENTER(device);
    REQUIRE(value, InvalidParam, "the pointer is null");
    switch (type) {
    // The two accelerators report different values, so that a test notices a query of the wrong
    // one.
    case CUDLA_UNIFIED_ADDRESSING: value->unifiedAddressingSupported = device->number == 0; return cudlaSuccess;
    case CUDLA_DEVICE_VERSION: value->deviceVersion = 2 - device->number; return cudlaSuccess;
    }
    return refuse(cudlaErrorInvalidAttribute, "the attribute is unknown");
}

EXPORT cudlaStatus cudlaSetTaskTimeoutInMs(cudlaDevHandle device, uint32_t timeout) {
    LOCK;
    REQUIRE(state().devices.count(device), InvalidParam, "the device is not live");
    REQUIRE(timeout > 0 && timeout <= 1000000, InvalidParam, "the timeout is out of range");
    device->timeout = timeout;
    return cudlaSuccess;
}

EXPORT cudlaStatus cudlaGetLastError(cudlaDevHandle device) {
    ENTER(device);
    return device->last_error;
}

// Destroyed objects are never freed, so a stale handle cannot be mistaken for a new one.
EXPORT cudlaStatus cudlaDestroyDevice(cudlaDevHandle device) {
    ENTER(device);
    REQUIRE(is_in_context(device), Cuda, "the device's GPU is not current");
    REQUIRE(device->tasks == 0, Umd, "a task is pending");
    REQUIRE(!device->module, Umd, "the module is still loaded");
    REQUIRE(device->mappings.empty(), Umd, "memory is still registered");
    state().devices.erase(device);
    return cudlaSuccess;
}

// Returns the oldest complaint that has not been taken, or null.
EXPORT const char *cudlaDoubleTakeComplaint() {
    LOCK;
    auto &complaints = state().complaints;
    if (complaints.empty()) return nullptr;
    const char *oldest = complaints.front();
    complaints.erase(complaints.begin());
    return oldest;
}

// Counts the live devices, modules, mappings and NvSci objects.
EXPORT size_t cudlaDoubleCountLive() {
    LOCK;
    size_t count = state().devices.size() + state().modules.size() + state().sci_objects.size();
    for (auto device : state().devices) count += device->mappings.size();
    return count;
}
