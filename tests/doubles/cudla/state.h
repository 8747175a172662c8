// A test double (mock library) of cuDLA. It enforces the rules of cudla.h, and the order of release
// in NVIDIA's samples: memory, module, device. Each violation is refused, and recorded as a
// "complaint" for the tests.
#pragma once

#include <cuda.h>
#include <cudla.h>

#include <atomic>
#include <mutex>
#include <set>
#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default")))

// The network has two inputs and two outputs:
//   scores[i] = max(0, bias[i] + sum of weights[i][j] * image[j]), at most 32767
//   best      = the first index of the largest score, then that score, then zeros
// Its statistics are the number of scores that are zero, then zeros.
constexpr int PIXELS = 64, CLASSES = 16;

// The mock's format for a "loadable", cuDLA's term for a compiled network.
struct Loadable {
    char magic[8];
    // How long one inference takes.
    uint32_t milliseconds;
    int8_t weights[CLASSES][PIXELS];
};

struct Tensors {
    int8_t image[PIXELS];
    int16_t bias[CLASSES];
    int16_t scores[CLASSES];
    int32_t best[12];
    uint32_t statistics[24];
};

// The position of one tensor in `Tensors`.
struct Slot {
    size_t offset, bytes;
};
constexpr uint32_t INPUTS = 2, OUTPUTS = 2, STATISTICS = 1;
#define SLOT(name) {offsetof(Tensors, name), sizeof(Tensors::name)}
constexpr Slot SLOTS[] = {SLOT(image), SLOT(bias), SLOT(scores), SLOT(best), SLOT(statistics)};

// A mock buffer or sync object of NvSci, NVIDIA's library for sharing them between engines. Tests
// create these.
struct SciObject {
    enum Kind { BUFFER, SYNC } kind;
    char *memory = nullptr;
    size_t bytes = 0;
    int imports = 0;
};

// Memory or a semaphore that is registered with a device. `tasks` counts the pending tasks that use
// it.
struct Mapping {
    uintptr_t address;
    size_t bytes;
    uint32_t flags;
    SciObject *object;
    std::atomic<int> tasks{0};
};

struct cudlaModule_t {
    cudlaDevHandle device;
    // Points into the caller's bytes, so that freeing them early gives wrong values.
    const Loadable *loadable;
};

struct cudlaDevHandle_t {
    uint64_t number;
    // The CUDA context in hybrid mode, where tasks run on CUDA streams. Null in standalone mode,
    // which uses no CUDA.
    CUcontext context;
    bool has_loaded = false;
    cudlaModule module = nullptr;
    uint32_t timeout = 30000;
    // A caller's device pointer is the address of a `Mapping`, never that of the memory itself.
    std::set<Mapping *> mappings{};
    std::atomic<int> tasks{0};
    std::atomic<cudlaStatus> last_error{cudlaSuccess};
};

struct State {
    std::mutex mutex;
    std::set<cudlaDevHandle> devices;
    std::set<cudlaModule> modules;
    std::set<const void *> sci_objects;
    std::vector<const char *> complaints;
};

// The state is never destroyed, since tasks may outlive `main`.
State &state();

// Records the complaint and returns `status`. The caller must hold the lock.
cudlaStatus refuse(cudlaStatus status, const char *complaint);

// REQUIRE returns from the calling function with a complaint unless the condition holds. ENTER
// takes the lock, and requires a live device.
#define LOCK std::lock_guard<std::mutex> locked(state().mutex)
#define REQUIRE(condition, status, complaint) \
    if (!(condition)) return refuse(cudlaError##status, complaint)
#define ENTER(device) \
    LOCK;             \
    REQUIRE(state().devices.count(device), InvalidDevice, "the device is not live")

// Sleeps for the loadable's time, then computes the outputs. If that time exceeds `timeout` (in
// milliseconds), returns a timeout error instead.
cudlaStatus infer(const Loadable &loadable, uint32_t timeout, Tensors &tensors);

// The calls of CUDA's driver that hybrid mode makes. Null if there is no driver.
struct Cuda {
    decltype(cuCtxGetCurrent) *get_context;
    decltype(cuMemGetAddressRange) *get_range;
    decltype(cuMemHostAlloc) *allocate_pinned;
    decltype(cuMemcpyAsync) *copy;
    decltype(cuLaunchHostFunc) *call;
    decltype(cuStreamIsCapturing) *is_capturing;
};
const Cuda *cuda();

// Whether the device is standalone, or its GPU is current.
bool is_in_context(cudlaDevHandle device);
