// CUDA's execution model on the CPU. A block runs on one system thread, so `thread_local` storage is
// the block's. Its threads run in a loop, on a fiber; one that must wait suspends that fiber, and
// block.rs carries on with the loop on another.

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#define __host__
#define __device__
#define __constant__
#define __grid_constant__
#define __shared__ thread_local
// Here it would promise that no other thread of the block touches the memory across a barrier.
#define __restrict__
#define __restrict
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))

#ifdef GPU_RT_FIRST_PASS
// This object is only read, by compiler.rs. A kernel shows by its section's alignment, and its
// launch bound by the padding in front of it.
#define __global__ __attribute__((used, aligned(GPU_RT_FIRST_PASS)))
#define __launch_bounds__(threads, ...) __attribute__((patchable_function_entry((threads), (threads))))
#else
#define __global__
#define __launch_bounds__(...)
#endif

struct uint3 { unsigned x, y, z; };
struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    constexpr operator uint3() const { return uint3{x, y, z}; }
};

// These three mirror their namesakes in block.rs.
enum gpu_rt_reason : unsigned { gpu_rt_barrier, gpu_rt_warp, gpu_rt_trap };
struct gpu_rt_request { gpu_rt_reason reason; unsigned thread, mask; uint64_t value; };
struct gpu_rt_block {
    uint3 index, size, grid, next_index;
    unsigned unstarted;
    uint64_t (*suspend)(const void *fiber, const gpu_rt_request *request);
    const uint64_t *lanes;
};

static thread_local uint3 threadIdx, blockIdx;
static thread_local dim3 blockDim, gridDim;
static thread_local gpu_rt_block *gpu_rt_this_block;
static thread_local const void *gpu_rt_this_fiber;
static constexpr int warpSize = 32;

static inline unsigned gpu_rt_thread() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

static inline uint64_t gpu_rt_suspend(gpu_rt_reason reason, unsigned mask, uint64_t value) {
    const uint3 index = threadIdx;
    const void *fiber = gpu_rt_this_fiber;
    const gpu_rt_request request = {reason, gpu_rt_thread(), mask, value};
    // Other threads change shared memory meanwhile, though its address may never have escaped.
    asm volatile("" ::: "memory");
    const uint64_t reply = gpu_rt_this_block->suspend(fiber, &request);
    asm volatile("" ::: "memory");
    threadIdx = index;
    gpu_rt_this_fiber = fiber;
    return reply;
}

// Arguments arrive packed, with no padding between them.
template <class T> static inline T gpu_rt_argument(const char *&packed) {
    alignas(T) char aligned[sizeof(T)];
    __builtin_memcpy(aligned, packed, sizeof(T));
    packed += sizeof(T);
    return *reinterpret_cast<T *>(aligned);
}

// A constructor, because braces make the arguments unpack from left to right.
struct gpu_rt_thread_loop {
    template <class... A> gpu_rt_thread_loop(gpu_rt_block *block, void (*kernel)(A...), A... arguments) {
        while (block->unstarted > 0) {
            block->unstarted--;
            uint3 &next = block->next_index;
            threadIdx = next;
            if (++next.x == blockDim.x) {
                next.x = 0;
                if (++next.y == blockDim.y) next.y = 0, next.z++;
            }
            kernel(arguments...);
        }
    }
};

template <class... A>
static inline void gpu_rt_run(void (*kernel)(A...), gpu_rt_block *block, const void *fiber, const char *packed) {
    gpu_rt_this_block = block;
    gpu_rt_this_fiber = fiber;
    blockIdx = block->index;
    blockDim = block->size;
    gridDim = block->grid;
    gpu_rt_thread_loop{block, kernel, gpu_rt_argument<A>(packed)...};
}

// A barrier replies with the number of true predicates.
static inline void __syncthreads() { gpu_rt_suspend(gpu_rt_barrier, 0, 0); }
static inline int __syncthreads_count(int predicate) { return (int)gpu_rt_suspend(gpu_rt_barrier, 0, predicate != 0); }
static inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
static inline int __syncthreads_and(int predicate) { return !__syncthreads_or(!predicate); }

static inline void __threadfence_block() { asm volatile("" ::: "memory"); }
static inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
static inline void __threadfence_system() { __threadfence(); }

[[noreturn]] static inline void __trap() {
    for (;;) gpu_rt_suspend(gpu_rt_trap, 0, 0);
}

extern "C" int printf(const char *, ...);
