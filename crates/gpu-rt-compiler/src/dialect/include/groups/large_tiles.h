// The part of groups.h for tiles of several warps. `__syncthreads` would wait for the other tiles
// too, so each tile counts its warps' arrivals in shared memory.
#pragma once

#include <cuda/atomic>

namespace cooperative_groups {

// A slot for each warp of the block, through which it passes a value to the rest of its tile.
GPU_RT_FN gpu_rt_u64 *gpu_rt_warp_slots() {
    __shared__ gpu_rt_u64 slots[1024 / GPU_RT_WARP_SIZE];
    return slots;
}

template <unsigned _Size> class gpu_rt_large_tile {
    unsigned meta_rank, meta_size;

    __device__ static unsigned block_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
    __device__ static unsigned &arrivals() {
        __shared__ unsigned counts[1024 / _Size];
        return counts[block_rank() / _Size];
    }

public:
    static constexpr cuda::thread_scope thread_scope = cuda::thread_scope_block;
    static constexpr unsigned gpu_rt_warps = _Size / GPU_RT_WARP_SIZE;

    // Clears the counts. An earlier partition of the same size may use them until the first sync.
    template <class _Parent> __device__ static void gpu_rt_prepare(const _Parent &parent) {
        parent.sync();
        if (thread_rank() == 0) arrivals() = 0;
        parent.sync();
    }

    __device__ gpu_rt_large_tile(unsigned rank, unsigned size) : meta_rank(rank), meta_size(size) {}
    __device__ static unsigned thread_rank() { return block_rank() % _Size; }
    __device__ unsigned meta_group_rank() const { return meta_rank; }
    __device__ unsigned meta_group_size() const { return meta_size; }

    // The last warp's arrival carries into the bit that the others watch. No branch comes between
    // arriving and waiting, so two warps of one wavefront have both arrived before either waits.
    __device__ static void sync() {
        __syncwarp();
        if (thread_rank() % GPU_RT_WARP_SIZE == 0) {
            const cuda::atomic_ref<unsigned, cuda::thread_scope_block> count(arrivals());
            const unsigned before = count.fetch_add(1, cuda::memory_order_release);
            while (((count.load(cuda::memory_order_relaxed) ^ before) & gpu_rt_warps) == 0) {}
            __threadfence_block();
        }
        __syncwarp();
    }

    // Takes `value` from the lane `lane` of each warp. Combines the values of the tile's warps from
    // `first` up to but excluding `end`, or returns that of `first` if there are none.
    template <class _T, class _Combine> __device__ static _T gpu_rt_fold(_T value, unsigned lane, unsigned first, unsigned end, _Combine combine) {
        static_assert(sizeof(_T) <= 8, "a tile larger than a warp exchanges values of at most 8 bytes");
        gpu_rt_u64 *slots = gpu_rt_warp_slots() + block_rank() / _Size * gpu_rt_warps;
        if (thread_rank() % GPU_RT_WARP_SIZE == lane) memcpy(slots + thread_rank() / GPU_RT_WARP_SIZE, (const void *)&value, sizeof value);
        sync();
        memcpy((void *)&value, slots + first, sizeof value);
        for (unsigned warp = first + 1; warp < end; warp++) {
            _T later = value;
            memcpy((void *)&later, slots + warp, sizeof later);
            value = combine(later, value);
        }
        sync();
        return value;
    }

    template <class _T> __device__ static _T shfl(_T value, unsigned rank) {
        return gpu_rt_fold(value, rank % GPU_RT_WARP_SIZE, rank % _Size / GPU_RT_WARP_SIZE, 0, [](_T own, _T) { return own; });
    }
    __device__ static int any(int predicate) {
        return gpu_rt_fold(int(__any_sync(~gpu_rt_lanes(0), predicate) != 0), 0, 0, gpu_rt_warps, [](int a, int b) { return a | b; });
    }
    __device__ static int all(int predicate) { return !any(!predicate); }
};

} // namespace cooperative_groups
