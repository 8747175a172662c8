// cooperative_groups.h: the grid, the block, tiles, and other groups within a warp.
#pragma once

#include <cuda/atomic>

#ifdef GPU_RT_CUDA
typedef unsigned gpu_rt_lanes;
GPU_RT_FN int gpu_rt_lane() { return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % 32; }

// A cooperative launch passes the address of a counter in two registers. Together, the blocks add
// 2^31 to the counter, so its top bit flips when the last block arrives.
GPU_RT_FN void gpu_rt_grid_sync() {
    __syncthreads();
    if (threadIdx.x + threadIdx.y + threadIdx.z == 0) {
        unsigned high, low;
        asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
        if ((high | low) == 0) __trap();
        volatile unsigned *counter = (unsigned *)(gpu_rt_u64(high) << 32 | low) + 1;
        const unsigned others = gridDim.x * gridDim.y * gridDim.z - 1;
        __threadfence();
        const unsigned before = atomicAdd((unsigned *)counter, blockIdx.x + blockIdx.y + blockIdx.z == 0 ? (1u << 31) - others : 1);
        while ((*counter ^ before) >> 31 == 0) {}
        __threadfence();
    }
    __syncthreads();
}
// GPU_RT_ACTIVE gives the active lanes. On HIP and the CPU it needs the caller's source line, which
// the default argument GPU_RT_HERE captures.
#define GPU_RT_HERE
#define GPU_RT_ACTIVE __activemask()
#else
#define GPU_RT_HERE gpu_rt_mask here = gpu_rt_converged()
#define GPU_RT_ACTIVE __activemask(here)
#endif

#include <gpu_rt/groups/large_tiles.h>

namespace cooperative_groups {

// The base of every group. A group within a warp is described by a mask of its lanes.
class thread_group {
public:
    enum gpu_rt_kinds { gpu_rt_in_warp, gpu_rt_block, gpu_rt_grid } gpu_rt_kind;
    gpu_rt_lanes gpu_rt_members;
    static constexpr cuda::thread_scope thread_scope = cuda::thread_scope_device;

    __device__ thread_group(gpu_rt_kinds kind, gpu_rt_lanes members = 0) : gpu_rt_kind(kind), gpu_rt_members(members) {}
    __device__ static unsigned gpu_rt_block_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
    __device__ static unsigned gpu_rt_block_size() { return blockDim.x * blockDim.y * blockDim.z; }
    __device__ static gpu_rt_u64 gpu_rt_grid_rank() { return (gpu_rt_u64(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
    __device__ static gpu_rt_u64 gpu_rt_grid_size() { return gpu_rt_u64(gridDim.x) * gridDim.y * gridDim.z; }

    __device__ gpu_rt_u64 num_threads() const {
        if (gpu_rt_kind == gpu_rt_in_warp) return __popcll(gpu_rt_members);
        return gpu_rt_block_size() * (gpu_rt_kind == gpu_rt_grid ? gpu_rt_grid_size() : 1);
    }
    __device__ gpu_rt_u64 size() const { return num_threads(); }
    __device__ gpu_rt_u64 thread_rank() const {
        if (gpu_rt_kind == gpu_rt_in_warp) return __popcll(gpu_rt_members & (1ull << gpu_rt_lane()) - 1);
        return gpu_rt_block_rank() + (gpu_rt_kind == gpu_rt_grid ? gpu_rt_grid_rank() * gpu_rt_block_size() : 0);
    }
    __device__ void sync() const {
        if (gpu_rt_kind == gpu_rt_in_warp) __syncwarp(gpu_rt_members);
        else if (gpu_rt_kind == gpu_rt_block) __syncthreads();
        else gpu_rt_grid_sync();
    }
};

class thread_block : public thread_group {
public:
    static constexpr cuda::thread_scope thread_scope = cuda::thread_scope_block;
    struct arrival_token {};
    __device__ thread_block() : thread_group(gpu_rt_block) {}
    __device__ static void sync() { __syncthreads(); }
    __device__ static arrival_token barrier_arrive() { return {}; }
    __device__ static void barrier_wait(arrival_token) { __syncthreads(); }
    __device__ static unsigned thread_rank() { return gpu_rt_block_rank(); }
    __device__ static unsigned num_threads() { return gpu_rt_block_size(); }
    __device__ static unsigned size() { return num_threads(); }
    __device__ static dim3 group_index() { return blockIdx; }
    __device__ static dim3 thread_index() { return threadIdx; }
    __device__ static dim3 dim_threads() { return blockDim; }
    __device__ static dim3 group_dim() { return blockDim; }
};

class grid_group : public thread_group {
public:
    __device__ grid_group() : thread_group(gpu_rt_grid) {}
    __device__ static void sync() { gpu_rt_grid_sync(); }
    // The backends' barriers cannot be split. Arriving is what waits, since every block must
    // arrive, but need not call `barrier_wait`.
    typedef unsigned arrival_token;
    __device__ static arrival_token barrier_arrive() { return gpu_rt_grid_sync(), 0; }
    __device__ static void barrier_wait(arrival_token) { __syncthreads(); }
    __device__ static gpu_rt_u64 thread_rank() { return gpu_rt_grid_rank() * gpu_rt_block_size() + gpu_rt_block_rank(); }
    __device__ static gpu_rt_u64 num_threads() { return gpu_rt_grid_size() * gpu_rt_block_size(); }
    __device__ static gpu_rt_u64 size() { return num_threads(); }
    __device__ static dim3 dim_threads() { return dim3(gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z); }
    __device__ static dim3 thread_index() {
        return dim3(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y, blockIdx.z * blockDim.z + threadIdx.z);
    }
    __device__ static gpu_rt_u64 block_rank() { return gpu_rt_grid_rank(); }
    __device__ static gpu_rt_u64 num_blocks() { return gpu_rt_grid_size(); }
    __device__ static dim3 block_index() { return blockIdx; }
    __device__ static dim3 dim_blocks() { return gridDim; }
    __device__ static dim3 group_dim() { return gridDim; }
};

// A group within a warp. If `_Size` is not 0, the group is that many consecutive lanes, so a rank's
// lane is found without searching the mask.
template <unsigned _Size> class gpu_rt_warp_group : public thread_group {
    unsigned meta_rank, meta_size;

    __device__ int first() const { return gpu_rt_lane() & -int(_Size); }
    __device__ int lane_of(unsigned rank) const {
        if (_Size) return first() + rank;
        gpu_rt_u64 rest = gpu_rt_members;
        for (; rank > 0; rank--) rest &= rest - 1;
        return __ffsll(rest) - 1;
    }
    // Converts a mask indexed by lane into one indexed by rank in the group.
    __device__ gpu_rt_lanes by_rank(gpu_rt_lanes lanes) const {
        if (_Size) return (lanes & gpu_rt_members) >> first();
        gpu_rt_lanes ranks = 0, rest = gpu_rt_members;
        for (int rank = 0; rest != 0; rank++, rest &= rest - 1) ranks |= gpu_rt_lanes((lanes & rest & (0 - rest)) != 0) << rank;
        return ranks;
    }

public:
    static constexpr cuda::thread_scope thread_scope = cuda::thread_scope_block;
    __device__ gpu_rt_warp_group(gpu_rt_lanes members, unsigned rank, unsigned size)
        : thread_group(gpu_rt_in_warp, members), meta_rank(rank), meta_size(size) {}
    __device__ unsigned thread_rank() const { return _Size ? gpu_rt_lane() - first() : unsigned(thread_group::thread_rank()); }
    __device__ unsigned num_threads() const { return _Size ? _Size : __popcll(gpu_rt_members); }
    __device__ unsigned size() const { return num_threads(); }
    __device__ unsigned meta_group_rank() const { return meta_rank; }
    __device__ unsigned meta_group_size() const { return meta_size; }
    __device__ void sync() const { __syncwarp(gpu_rt_members); }

    template <class _T> __device__ _T shfl(_T value, unsigned rank) const {
        const int lane = lane_of(rank % size());
        for (unsigned offset = 0; offset < sizeof(_T); offset += 4) {
            const unsigned bytes = sizeof(_T) - offset < 4 ? sizeof(_T) - offset : 4;
            unsigned word = 0;
            memcpy(&word, (const char *)&value + offset, bytes);
            word = __shfl_sync(gpu_rt_members, word, lane);
            memcpy((char *)&value + offset, &word, bytes);
        }
        return value;
    }
    template <class _T> __device__ _T shfl_down(_T value, unsigned delta) const {
        return shfl(value, thread_rank() + (delta < size() - thread_rank() ? delta : 0));
    }
    template <class _T> __device__ _T shfl_up(_T value, unsigned delta) const {
        return shfl(value, thread_rank() - (delta <= thread_rank() ? delta : 0));
    }
    template <class _T> __device__ _T shfl_xor(_T value, unsigned flip) const { return shfl(value, thread_rank() ^ flip); }

    __device__ int any(int predicate) const { return __any_sync(gpu_rt_members, predicate); }
    __device__ int all(int predicate) const { return __all_sync(gpu_rt_members, predicate); }
    __device__ gpu_rt_lanes ballot(int predicate) const { return by_rank(__ballot_sync(gpu_rt_members, predicate)); }
    template <class _T> __device__ gpu_rt_lanes match_any(_T value) const { return by_rank(__match_any_sync(gpu_rt_members, value)); }
    template <class _T> __device__ gpu_rt_lanes match_all(_T value, int &are_all_same) const {
        return by_rank(__match_all_sync(gpu_rt_members, value, &are_all_same));
    }
};

class coalesced_group : public gpu_rt_warp_group<0> {
public:
    __device__ explicit coalesced_group(gpu_rt_lanes members, unsigned rank = 0, unsigned size = 1) : gpu_rt_warp_group<0>(members, rank, size) {}
};

template <unsigned _Size, bool _IsInWarp = _Size <= GPU_RT_WARP_SIZE> struct gpu_rt_tile : gpu_rt_warp_group<_Size> {
    __device__ gpu_rt_tile(unsigned rank, unsigned size)
        : gpu_rt_warp_group<_Size>(~gpu_rt_lanes(0) >> (GPU_RT_WARP_SIZE - _Size) << (gpu_rt_lane() & -int(_Size)), rank, size) {}
};
template <unsigned _Size> struct gpu_rt_tile<_Size, false> : gpu_rt_large_tile<_Size> {
    __device__ gpu_rt_tile(unsigned rank, unsigned size) : gpu_rt_large_tile<_Size>(rank, size) {}
};

template <unsigned _Size, class _Parent = void> class thread_block_tile : public gpu_rt_tile<_Size> {
    static_assert(_Size > 0 && _Size <= 1024 && (_Size & (_Size - 1)) == 0, "a tile's size must be a power of two, up to 1024");

public:
    __device__ thread_block_tile(unsigned rank, unsigned size) : gpu_rt_tile<_Size>(rank, size) {}
    template <class _Other> __device__ thread_block_tile(const thread_block_tile<_Size, _Other> &other) : gpu_rt_tile<_Size>(other) {}
    __device__ static constexpr unsigned num_threads() { return _Size; }
    __device__ static constexpr unsigned size() { return _Size; }
};

// Tiles have shared memory of their own, so this holds nothing, as on NVIDIA's GPUs from sm_80 on.
template <unsigned _MaxBlockSize = 1024> struct block_tile_memory {};

GPU_RT_FN grid_group this_grid() { return grid_group(); }
GPU_RT_FN thread_block this_thread_block() { return thread_block(); }
template <unsigned _MaxBlockSize> __device__ inline thread_block this_thread_block(block_tile_memory<_MaxBlockSize> &) { return thread_block(); }
GPU_RT_FN thread_block_tile<1> this_thread() { return {thread_block::thread_rank(), thread_block::size()}; }
GPU_RT_FN coalesced_group coalesced_threads(GPU_RT_HERE) { return coalesced_group(GPU_RT_ACTIVE); }

template <unsigned _Size, class _Parent> __device__ inline thread_block_tile<_Size, _Parent> tiled_partition(const _Parent &parent) {
    if constexpr (_Size > GPU_RT_WARP_SIZE) gpu_rt_large_tile<_Size>::gpu_rt_prepare(parent);
    return {unsigned(parent.thread_rank() / _Size), unsigned((parent.size() + _Size - 1) / _Size)};
}

template <class _Parent> __device__ inline coalesced_group tiled_partition(const _Parent &parent, unsigned size) {
    const unsigned rank = unsigned(parent.thread_rank()), threads = unsigned(parent.size());
    const bool is_in_warp = parent.gpu_rt_kind == thread_group::gpu_rt_in_warp;
    gpu_rt_lanes rest = is_in_warp ? parent.gpu_rt_members : ~gpu_rt_lanes(0), members = 0;
    for (unsigned other = is_in_warp ? 0 : rank - gpu_rt_lane(); rest != 0 && other < threads; other++, rest &= rest - 1)
        if (other / size == rank / size) members |= rest & (0 - rest);
    return coalesced_group(members, rank / size, (threads + size - 1) / size);
}

template <class _Group> __device__ inline coalesced_group binary_partition(const _Group &group, bool side) {
    const gpu_rt_lanes yes_votes = __ballot_sync(group.gpu_rt_members, side);
    return coalesced_group(side ? yes_votes : group.gpu_rt_members & ~yes_votes, side, 2);
}

template <class _Group, class _Label> __device__ inline coalesced_group labeled_partition(const _Group &group, _Label label) {
    const gpu_rt_lanes same = __match_any_sync(group.gpu_rt_members, label), first = same & (0 - same);
    const gpu_rt_lanes firsts = __ballot_sync(group.gpu_rt_members, first >> gpu_rt_lane() == 1);
    return coalesced_group(same, __popcll(firsts & (first - 1)), __popcll(firsts));
}

template <class _Group, class _F, class... _A> __device__ inline void invoke_one(const _Group &group, _F &&function, _A &&...arguments) {
    if (group.thread_rank() == 0) static_cast<_F &&>(function)(static_cast<_A &&>(arguments)...);
}

template <class _Group, class _F, class... _A> __device__ inline auto invoke_one_broadcast(const _Group &group, _F &&function, _A &&...arguments) {
    const auto call = [&] { return static_cast<_F &&>(function)(static_cast<_A &&>(arguments)...); };
    return group.shfl(group.thread_rank() == 0 ? call() : decltype(call())(), 0);
}

template <class _Group> __device__ inline void sync(const _Group &group) { group.sync(); }
template <class _Group> __device__ inline auto thread_rank(const _Group &group) -> decltype(group.thread_rank()) { return group.thread_rank(); }
template <class _Group> __device__ inline auto group_size(const _Group &group) -> decltype(group.size()) { return group.size(); }

} // namespace cooperative_groups

#undef GPU_RT_ACTIVE
#undef GPU_RT_HERE
