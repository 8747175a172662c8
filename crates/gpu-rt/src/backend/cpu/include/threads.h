// Threads' indices, barriers, fences and faults. A thread that must wait suspends its fiber.

static __thread uint3 threadIdx __asm__("gpu_rt_thread_index"), blockIdx __asm__("gpu_rt_block_index");
static __thread dim3 blockDim __asm__("gpu_rt_block_size") = {0, 0, 0}, gridDim __asm__("gpu_rt_grid_size") = {0, 0, 0};
__thread gpu_rt_block *gpu_rt_this_block;

#ifdef GPU_RT_CHECKED
#define GPU_RT_OBSERVE(...) gpu_rt_observe(__VA_ARGS__)
#define GPU_RT_FRAME __builtin_frame_address(0)
#define GPU_RT_UNWATCHED __attribute__((no_sanitize_thread, noinline))
#ifdef __clang__
#define GPU_RT_INLINES_ALL
#else
#define GPU_RT_INLINES_ALL __attribute__((flatten, noinline))
#endif
// Nothing is checked while one lives.
struct gpu_rt_trusted {
    unsigned was_checking;
    GPU_RT_UNWATCHED gpu_rt_trusted() : was_checking(gpu_rt_this_block->is_checking) { gpu_rt_this_block->is_checking = 0; }
    GPU_RT_UNWATCHED ~gpu_rt_trusted() { gpu_rt_this_block->is_checking = was_checking; }
};
// The compiler's driver puts this in place of each `return;`.
constexpr void gpu_rt_returning() {
    if (!__builtin_is_constant_evaluated()) gpu_rt_observe(gpu_rt_return, nullptr, 0);
}
#else
#define GPU_RT_OBSERVE(...) ((void)0)
#define GPU_RT_FRAME nullptr
#define GPU_RT_UNWATCHED
#define GPU_RT_INLINES_ALL
struct gpu_rt_trusted { gpu_rt_trusted() {} };
#endif

GPU_RT_UNWATCHED inline unsigned gpu_rt_thread() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
inline int gpu_rt_wavefront_lane() { return gpu_rt_thread() % GPU_RT_HARDWARE_WARP_SIZE; }

// survey.rs knows this name: a kernel that cannot reach it never waits.
extern "C" GPU_RT_UNWATCHED inline const gpu_rt_block *gpu_rt_wait(gpu_rt_reason reason, unsigned line, gpu_rt_u64 mask, gpu_rt_u64 value) {
    gpu_rt_block *block = gpu_rt_this_block;
    const unsigned x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
    const gpu_rt_request request = {reason, line, mask, value, {GPU_RT_FRAME, block->outermost_frame}};
    // Other threads change shared memory meanwhile, though its address may never have escaped.
    __asm__ volatile("" ::: "memory");
    block->suspend(block->fiber, &request);
    __asm__ volatile("" ::: "memory");
    threadIdx.x = x, threadIdx.y = y, threadIdx.z = z;
    return block;
}

GPU_RT_UNWATCHED inline int __syncthreads_count(int predicate) { return int(gpu_rt_wait(gpu_rt_at_barrier, 0, 0, predicate != 0)->ayes); }
inline void __syncthreads() { __syncthreads_count(0); }
inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
inline int __syncthreads_and(int predicate) { return !__syncthreads_or(!predicate); }
inline void gpu_rt_grid_sync() { gpu_rt_wait(gpu_rt_at_grid, 0, 0, 0); }

inline void __threadfence_block() {
    GPU_RT_OBSERVE(gpu_rt_fence, nullptr, 0);
    __asm__ volatile("" ::: "memory");
}
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __threadfence(); }

[[noreturn]] __attribute__((cold)) GPU_RT_UNWATCHED inline void gpu_rt_fail(const gpu_rt_assertion *assertion) {
    gpu_rt_block *block = gpu_rt_this_block;
    // A module's initialiser has no thread to stop.
    if (!block) __builtin_trap();
    block->index[0] = blockIdx.x, block->thread = gpu_rt_thread();
    const gpu_rt_request request = {gpu_rt_trapped, 0, 0, gpu_rt_u64(assertion), {GPU_RT_FRAME, block->outermost_frame}};
    for (;;) block->suspend(block->fiber, &request);
}
[[noreturn]] inline void __trap() { gpu_rt_fail(nullptr); }
inline void __brkpt() { __trap(); }

[[noreturn]] inline void gpu_rt_assert_fail(const char *text, const char *file, unsigned line) {
    const gpu_rt_assertion assertion = {text, file, line};
    gpu_rt_fail(&assertion);
}
