// What all of the kernels share. The host defines THREADS, the size of a block.
//
// On the CPU a barrier is slow and a plain loop is fast. So a block has one thread there, which is
// also a whole warp, and that thread has more items.
#pragma once

typedef unsigned long long u64;

constexpr unsigned LANES = THREADS == 1 ? 1 : 32, WARPS = THREADS / LANES, ALL_LANES = ~0u;

#if THREADS == 1
#define UNROLL
#else
#define UNROLL _Pragma("unroll")
#endif
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
#define INLINE __device__ __forceinline__

INLINE unsigned thread_index() { return THREADS == 1 ? 0 : threadIdx.x; }
INLINE unsigned lane_index() { return thread_index() % LANES; }
INLINE unsigned warp_index() { return thread_index() / LANES; }

INLINE void sync_block() {
    if constexpr (THREADS > 1) __syncthreads();
}

INLINE void sync_warp() {
    if constexpr (LANES > 1) __syncwarp();
}

// Adds one to a counter in shared memory.
INLINE void increment(unsigned *counter) {
    if constexpr (THREADS > 1) atomicAdd(counter, 1u);
    else ++*counter;
}

// Returns how many of the `most` items from `first` on come before `end`.
INLINE unsigned items_before(u64 end, u64 first, unsigned most) {
    return first >= end ? 0 : end - first < most ? unsigned(end - first) : most;
}

// Calls `visit` with each index below `count`, shared out over a grid of any size.
template <unsigned PER_THREAD, class Visit> INLINE void for_each_index(u64 count, Visit visit) {
    constexpr u64 PER_BLOCK = THREADS * PER_THREAD;
    for (u64 first = blockIdx.x * PER_BLOCK; first < count; first += gridDim.x * PER_BLOCK) {
        if (count - first >= PER_BLOCK) {
            UNROLL for (unsigned item = 0; item < PER_THREAD; item++) visit(first + thread_index() + item * THREADS);
        } else {
            for (u64 index = first + thread_index(); index < count; index += THREADS) visit(index);
        }
    }
}

// Neighbouring elements, which a GPU moves with one instruction if they are aligned.
template <class T, unsigned N> struct alignas(THREADS == 1 ? alignof(T) : sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
    T items[N];
    static INLINE bool fits(const T *address) { return u64(address) % alignof(Vector) == 0; }
};

// The 16-bit floats are classes, which convert only through `float`.
template <class To, class From> INLINE To convert(From value) {
    if constexpr (__is_class(From) && sizeof(From) == 2) return To(float(value));
    else return To(value);
}
