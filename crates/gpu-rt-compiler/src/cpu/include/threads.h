// Threads' indices, barriers, fences and faults. A thread that must wait has the runtime suspend it.

// If the indices are static and their addresses are not taken, the compiler knows that no store
// through a pointer changes them.
#ifdef GPU_RT_INSTRUMENTED
#define GPU_RT_INDEX __thread
#else
#define GPU_RT_INDEX static __thread
#endif
GPU_RT_INDEX uint3 threadIdx __asm__("gpu_rt_thread_index"), blockIdx __asm__("gpu_rt_block_index");
GPU_RT_INDEX dim3 blockDim __asm__("gpu_rt_block_size") = {0, 0, 0}, gridDim __asm__("gpu_rt_grid_size") = {0, 0, 0};
__thread gpu_rt_block *gpu_rt_this_block;

#if defined(GPU_RT_HAS_TWO_PARTS) && defined(__clang__)
// Both object files of a split module (part.rs) use the indices. Without this function, clang would
// split each index into a variable for each member.
__attribute__((used)) static unsigned gpu_rt_keep_whole(int i) { return (&threadIdx.x)[i] + (&blockIdx.x)[i] + (&blockDim.x)[i] + (&gridDim.x)[i]; }
#endif

// GPU_RT_NO_HOOKS marks a function whose accesses do not call the hooks in hooks.cpp.
#if defined(GPU_RT_INSTRUMENTED) || defined(GPU_RT_FIRST_PASS)
#define GPU_RT_NO_HOOKS __attribute__((no_sanitize_thread, noinline))
#else
#define GPU_RT_NO_HOOKS
#endif

#ifdef GPU_RT_INSTRUMENTED
#define GPU_RT_FRAME __builtin_frame_address(0)
// While one of these objects lives, the hooks do nothing.
struct gpu_rt_trusted {
    unsigned was_checking;
    GPU_RT_NO_HOOKS gpu_rt_trusted() : was_checking(gpu_rt_this_block ? gpu_rt_this_block->is_checking : 0) { set(0); }
    GPU_RT_NO_HOOKS ~gpu_rt_trusted() { set(was_checking); }
    GPU_RT_NO_HOOKS static void set(unsigned is_checking) {
        if (gpu_rt_this_block) gpu_rt_this_block->is_checking = is_checking;
    }
};
#else
#define GPU_RT_FRAME nullptr
struct gpu_rt_trusted { gpu_rt_trusted() {} };
#endif

// GCC does not instrument a struct that is passed or returned by value, so every call is inlined.
#if defined(GPU_RT_INSTRUMENTED) && !defined(__clang__)
#define GPU_RT_INLINES_ALL __attribute__((flatten, noinline))
#else
#define GPU_RT_INLINES_ALL
#endif

#ifdef GPU_RT_CHECKED
#define GPU_RT_OBSERVE(...) gpu_rt_observe(__VA_ARGS__)
// second_pass.rs inserts a call of this before each `return;`.
constexpr void gpu_rt_returning() {
    if (!__builtin_is_constant_evaluated()) gpu_rt_observe(gpu_rt_return, nullptr, 0);
}
#else
#define GPU_RT_OBSERVE(...) ((void)0)
#endif

GPU_RT_NO_HOOKS inline unsigned gpu_rt_thread() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
inline int gpu_rt_wavefront_lane() { return gpu_rt_thread() % GPU_RT_HARDWARE_WARP_SIZE; }

// Suspends the thread until the runtime resumes it. survey.rs looks for this name: a kernel that
// cannot reach it never waits.
extern "C" GPU_RT_NO_HOOKS inline const gpu_rt_block *gpu_rt_wait(gpu_rt_reason reason, unsigned line, gpu_rt_u64 mask, gpu_rt_u64 value) {
    gpu_rt_block *block = gpu_rt_this_block;
    const unsigned x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
    gpu_rt_request &request = block->request;
    request.reason = reason, request.value = value;
    if (reason == gpu_rt_at_warp) request.line = line, request.mask = mask;
#ifdef GPU_RT_INSTRUMENTED
    request.frames = {GPU_RT_FRAME, block->outermost_frame};
#endif
    // Other threads change shared memory meanwhile, though its address may never have escaped.
    __asm__ volatile("" ::: "memory");
    block->suspend(block->fiber, &request);
    __asm__ volatile("" ::: "memory");
    threadIdx.x = x, threadIdx.y = y, threadIdx.z = z;
    return block;
}

GPU_RT_NO_HOOKS inline int __syncthreads_count(int predicate) { return int(gpu_rt_wait(gpu_rt_at_barrier, 0, 0, predicate != 0)->yes_votes); }
inline void __syncthreads() { __syncthreads_count(0); }
inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
inline int __syncthreads_and(int predicate) { return !__syncthreads_or(!predicate); }
inline void gpu_rt_grid_sync() { gpu_rt_wait(gpu_rt_at_grid, 0, 0, 0); }

#include <gpu_rt/cpu/polling.h>

// Called after each operation that a thread might repeat while it waits for another thread.
GPU_RT_NO_HOOKS inline void gpu_rt_poll(bool has_changed = false) {
    gpu_rt_cost cost = has_changed ? gpu_rt_change_cost : gpu_rt_look_cost;
#ifdef GPU_RT_LOCKSTEP
    // A lane in lockstep pauses when it is found to be stuck. Any other pause would hold back its
    // warp, which may hold a lock.
    if (gpu_rt_note_poll(has_changed)) cost = gpu_rt_volatile_cost;
#endif
    gpu_rt_pause pause;
    // A module's initialiser has no block.
    if (gpu_rt_spend(cost, has_changed, pause) && gpu_rt_this_block)
        gpu_rt_wait(gpu_rt_paused, 0, 0, pause);
}

inline void __threadfence_block() {
    GPU_RT_OBSERVE(gpu_rt_fence, nullptr, 0);
    __asm__ volatile("" ::: "memory");
    gpu_rt_poll();
}
inline void __threadfence() {
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    gpu_rt_poll();
}
inline void __threadfence_system() { __threadfence(); }

[[noreturn]] __attribute__((cold)) GPU_RT_NO_HOOKS inline void gpu_rt_fail(const gpu_rt_assertion *assertion, gpu_rt_trap trap = gpu_rt_failed) {
    gpu_rt_block *block = gpu_rt_this_block;
    // A module's initialiser has no thread to stop.
    if (!block) __builtin_trap();
    block->index[0] = blockIdx.x, block->thread = gpu_rt_thread();
    const gpu_rt_request request = {gpu_rt_trapped, trap, 0, gpu_rt_u64(assertion), {GPU_RT_FRAME, block->outermost_frame}};
    for (;;) block->suspend(block->fiber, &request);
}
[[noreturn]] inline void __trap() { gpu_rt_fail(nullptr); }
inline void __brkpt() { __trap(); }

[[noreturn]] inline void gpu_rt_assert_fail(const char *text, const char *file, unsigned line) {
    const gpu_rt_assertion assertion = {text, file, line};
    gpu_rt_fail(&assertion);
}
