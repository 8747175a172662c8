// The mock cuDLA's tasks. Each is checked at submission, and runs asynchronously. See state.h.
#include <algorithm>
#include <cstring>
#include <thread>

#include "state.h"

namespace {

struct Job {
    cudlaDevHandle device;
    const Loadable *loadable;
    uint32_t timeout;
    // The inputs, then the outputs.
    std::vector<Mapping *> tensors{};
    Mapping *semaphore = nullptr;
    // The task's working copy of its tensors. In hybrid mode it is a slot of pinned memory, and
    // `is_staged` marks that slot as taken.
    Tensors *staged = nullptr;
    std::atomic<bool> *is_staged = nullptr;

    char *place(size_t index) const { return reinterpret_cast<char *>(staged) + SLOTS[index].offset; }

    // Adds `change` to the number of pending tasks of the device and of each mapping used.
    void count(int change) const {
        for (auto tensor : tensors) tensor->tasks += change;
        if (semaphore) semaphore->tasks += change;
        device->tasks += change;
    }

    void compute() const {
        memset(place(INPUTS), 0, sizeof(Tensors) - SLOTS[INPUTS].offset);
        device->last_error = infer(*loadable, timeout, *staged);
    }
};

// A fence is one word here: a pointer to this flag, which is set when the task ends.
using Reached = std::atomic<bool>;
std::atomic<bool> is_held{false};
std::atomic<cudlaStatus> next_status{cudlaSuccess};

void wait_until(const std::atomic<bool> &flag, bool value) {
    while (flag != value) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

// Each task has its own thread, so nothing orders two tasks unless the caller does.
cudlaStatus run_standalone(Job job, uint64_t *fence) {
    auto reached = new Reached{false};
    if (fence) *fence = reinterpret_cast<uintptr_t>(reached);
    job.count(1);
    std::thread([job, reached]() mutable {
        Tensors staged;
        job.staged = &staged;
        auto memory = [&](size_t i) { return reinterpret_cast<char *>(job.tensors[i]->address); };
        wait_until(is_held, false);
        for (size_t i = 0; i < INPUTS; i++) memcpy(job.place(i), memory(i), SLOTS[i].bytes);
        job.compute();
        for (size_t i = INPUTS; i < job.tensors.size(); i++) memcpy(memory(i), job.place(i), SLOTS[i].bytes);
        job.count(-1);
        *reached = true;
    }).detach();
    return cudlaSuccess;
}

// Queues on the stream: a copy of the inputs to pinned memory, a host function, and a copy of the
// outputs back. The host functions take no lock, since this function holds it while it calls CUDA.
cudlaStatus run_hybrid(Job job, CUstream stream) {
    constexpr size_t MAX_PENDING = 1024;
    static void *pinned;
    static std::atomic<bool> is_taken[MAX_PENDING];
    if (!pinned && cuda()->allocate_pinned(&pinned, MAX_PENDING * sizeof(Tensors), CU_MEMHOSTALLOC_PORTABLE))
        return refuse(cudlaErrorCuda, "CUDA gave no pinned memory");
    job.is_staged = std::find(is_taken, is_taken + MAX_PENDING, false);
    if (job.is_staged == is_taken + MAX_PENDING) return cudlaErrorOutOfResources;
    *job.is_staged = true;
    job.staged = static_cast<Tensors *>(pinned) + (job.is_staged - is_taken);
    job.count(1);

    auto compute = [](void *queued) { static_cast<Job *>(queued)->compute(); };
    auto finish = [](void *queued) {
        auto job = static_cast<Job *>(queued);
        *job->is_staged = false;
        job->count(-1);
        delete job;
    };
    auto staged = [&](size_t i) { return reinterpret_cast<CUdeviceptr>(job.place(i)); };
    auto queued = new Job(job);
    int failures = 0;
    for (size_t i = 0; i < INPUTS; i++) failures |= cuda()->copy(staged(i), job.tensors[i]->address, SLOTS[i].bytes, stream);
    failures |= cuda()->call(stream, compute, queued);
    for (size_t i = INPUTS; i < job.tensors.size(); i++)
        failures |= cuda()->copy(job.tensors[i]->address, staged(i), SLOTS[i].bytes, stream);
    failures |= cuda()->call(stream, finish, queued);
    REQUIRE(!failures, Cuda, "CUDA refused the task's work");
    return cudlaSuccess;
}

Mapping *find(cudlaDevHandle device, const uint64_t *pointer) {
    auto mapping = reinterpret_cast<Mapping *>(const_cast<uint64_t *>(pointer));
    return device->mappings.count(mapping) ? mapping : nullptr;
}

// Checks the task's tensors, and appends their mappings to `job.tensors`.
cudlaStatus gather_tensors(Job &job, const cudlaTask &task) {
    REQUIRE(task.inputTensor && task.outputTensor, UnsupportedOperation, "the task has no tensors");
    REQUIRE(task.numInputTensors == INPUTS && (task.numOutputTensors == OUTPUTS || task.numOutputTensors == OUTPUTS + STATISTICS),
            InvalidParam, "the number of tensors is wrong");
    for (uint32_t i = 0; i < INPUTS + task.numOutputTensors; i++) {
        Mapping *tensor = find(job.device, i < INPUTS ? task.inputTensor[i] : task.outputTensor[i - INPUTS]);
        REQUIRE(tensor, InvalidAddress, "the memory is not registered");
        REQUIRE(tensor->bytes >= SLOTS[i].bytes, InvalidAddress, "the tensor is too small");
        REQUIRE((tensor->flags == CUDLA_TASK_STATISTICS) == (i >= INPUTS + OUTPUTS), InvalidParam,
                "the tensor was registered for another purpose");
        REQUIRE(i < INPUTS || tensor->flags != CUDLA_READ_ONLY_PERM, InvalidParam, "the output is read-only");
        job.tensors.push_back(tensor);
    }
    return cudlaSuccess;
}

cudlaStatus submit_standalone(Job job, const cudlaTask &task, void *stream) {
    REQUIRE(!stream, InvalidParam, "standalone mode takes no stream");
    auto signals = task.signalEvents;
    if (!signals) return run_standalone(job, nullptr);
    REQUIRE(signals->numEvents == 1 && signals->devPtrs && signals->eofFences && signals->eofFences->fence, InvalidParam,
            "the double takes one signal, with a fence");
    REQUIRE(signals->eofFences->type == CUDLA_NVSCISYNC_FENCE, UnsupportedOperation, "the fence is not for the task's end");
    job.semaphore = find(job.device, *signals->devPtrs);
    REQUIRE(job.semaphore && job.semaphore->object->kind == SciObject::SYNC, InvalidAddress, "the semaphore is not imported");
    return run_standalone(job, static_cast<uint64_t *>(signals->eofFences->fence));
}

cudlaStatus submit_hybrid(Job job, const cudlaTask &task, CUstream stream) {
    REQUIRE(is_in_context(job.device), Cuda, "the device's GPU is not current");
    REQUIRE(!task.signalEvents, UnsupportedOperation, "hybrid mode takes no NvSci objects");
    CUstreamCaptureStatus capture;
    REQUIRE(cuda()->is_capturing(stream, &capture) == CUDA_SUCCESS, Cuda, "the stream is not CUDA's");
    REQUIRE(capture == CU_STREAM_CAPTURE_STATUS_NONE, UnsupportedOperation, "the stream is being captured");
    return run_hybrid(job, stream);
}

}  // namespace

EXPORT cudlaStatus cudlaSubmitTask(cudlaDevHandle device, const cudlaTask *task, uint32_t count, void *stream, uint32_t flags) {
    ENTER(device);
    REQUIRE(task && count, InvalidParam, "there are no tasks");
    REQUIRE(!(flags & ~(CUDLA_SUBMIT_NOOP | CUDLA_SUBMIT_SKIP_LOCK_ACQUIRE | CUDLA_SUBMIT_DIAGNOSTICS_TASK)), InvalidParam,
            "the flags are unknown");
    REQUIRE(count == 1 && flags == 0 && !task->waitEvents, UnsupportedOperation, "the double takes one plain task at a time");
    REQUIRE(device->module && task->moduleHandle == device->module, InvalidModule, "the module is not the device's");
    Job job{device, device->module->loadable, device->timeout};
    if (auto status = gather_tensors(job, *task)) return status;
    if (auto status = next_status.exchange(cudlaSuccess)) return status;
    return device->context ? submit_hybrid(job, *task, static_cast<CUstream>(stream)) : submit_standalone(job, *task, stream);
}

// While `hold` is true, standalone tasks wait before they start.
EXPORT void cudlaDoubleHold(bool hold) { is_held = hold; }

// Makes the next valid submission queue nothing, and return `status`.
EXPORT void cudlaDoubleFailNextSubmission(cudlaStatus status) { next_status = status; }

// Waits for the fence. Returns false if no task has filled it in.
EXPORT bool sciDoubleWait(uint64_t fence) {
    if (fence) wait_until(*reinterpret_cast<Reached *>(fence), true);
    return fence;
}
