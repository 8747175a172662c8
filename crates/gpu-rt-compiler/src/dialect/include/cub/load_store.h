// BlockLoad, BlockStore, WarpLoad, WarpStore and the functions that load and store directly.
#pragma once

#include <gpu_rt/cub/exchange.h>
#include <gpu_rt/cub/memory.h>

namespace gpu_rt_cub {

// These three load the items at `places`: all of them, those before `valid`, or those before
// `valid` with `fill` for the rest.
template <class _Input, class _T, int _N> __device__ inline void gpu_rt_load(gpu_rt_arrangement places, _Input input, _T (&items)[_N]) {
    for (int i = 0; i < _N; i++) items[i] = input[places[i]];
}
template <class _Input, class _T, int _N> __device__ inline void gpu_rt_load(gpu_rt_arrangement places, _Input input, _T (&items)[_N], int valid) {
    for (int i = 0; i < _N; i++)
        if (places[i] < valid) items[i] = input[places[i]];
}
template <class _Input, class _T, int _N, class _Fill>
__device__ inline void gpu_rt_load(gpu_rt_arrangement places, _Input input, _T (&items)[_N], int valid, _Fill fill) {
    for (int i = 0; i < _N; i++) items[i] = fill;
    gpu_rt_load(places, input, items, valid);
}

template <class _Output, class _T, int _N> __device__ inline void gpu_rt_store(gpu_rt_arrangement places, _Output output, _T (&items)[_N]) {
    for (int i = 0; i < _N; i++) output[places[i]] = items[i];
}
template <class _Output, class _T, int _N> __device__ inline void gpu_rt_store(gpu_rt_arrangement places, _Output output, _T (&items)[_N], int valid) {
    for (int i = 0; i < _N; i++)
        if (places[i] < valid) output[places[i]] = items[i];
}

template <class _T, int _N, class _Input, class... _Limits>
__device__ inline void LoadDirectBlocked(int rank, _Input input, _T (&items)[_N], _Limits... limits) {
    gpu_rt_load(gpu_rt_blocked<_N>(rank), input, items, limits...);
}
template <int _Threads, class _T, int _N, class _Input, class... _Limits>
__device__ inline void LoadDirectStriped(int rank, _Input input, _T (&items)[_N], _Limits... limits) {
    gpu_rt_load(gpu_rt_striped(rank, _Threads), input, items, limits...);
}
template <class _T, int _N, class _Input, class... _Limits>
__device__ inline void LoadDirectWarpStriped(int rank, _Input input, _T (&items)[_N], _Limits... limits) {
    gpu_rt_load(gpu_rt_warp_striped<_N>(rank), input, items, limits...);
}
template <class _T, int _N> __device__ inline void LoadDirectBlockedVectorized(int rank, const _T *input, _T (&items)[_N]) {
    LoadDirectBlocked(rank, input, items);
}

template <class _T, int _N, class _Output, class... _Limits>
__device__ inline void StoreDirectBlocked(int rank, _Output output, _T (&items)[_N], _Limits... limits) {
    gpu_rt_store(gpu_rt_blocked<_N>(rank), output, items, limits...);
}
template <int _Threads, class _T, int _N, class _Output, class... _Limits>
__device__ inline void StoreDirectStriped(int rank, _Output output, _T (&items)[_N], _Limits... limits) {
    gpu_rt_store(gpu_rt_striped(rank, _Threads), output, items, limits...);
}
template <class _T, int _N, class _Output, class... _Limits>
__device__ inline void StoreDirectWarpStriped(int rank, _Output output, _T (&items)[_N], _Limits... limits) {
    gpu_rt_store(gpu_rt_warp_striped<_N>(rank), output, items, limits...);
}
template <class _T, int _N> __device__ inline void StoreDirectBlockedVectorized(int rank, _T *output, _T (&items)[_N]) {
    StoreDirectBlocked(rank, output, items);
}

// The four lists are in the same order, so the code below uses the first one's names for all.
enum BlockLoadAlgorithm {
    BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED
};
enum BlockStoreAlgorithm {
    BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED
};
enum WarpLoadAlgorithm { WARP_LOAD_DIRECT, WARP_LOAD_STRIPED, WARP_LOAD_VECTORIZE, WARP_LOAD_TRANSPOSE };
enum WarpStoreAlgorithm { WARP_STORE_DIRECT, WARP_STORE_STRIPED, WARP_STORE_VECTORIZE, WARP_STORE_TRANSPOSE };

template <class _T, int _Threads, int _N, int _How, bool = (_How >= BLOCK_LOAD_TRANSPOSE)> struct gpu_rt_transfer_room {};
template <class _T, int _Threads, int _N, int _How>
struct gpu_rt_transfer_room<_T, _Threads, _N, _How, true> : gpu_rt_tile_room<_T, _Threads, _N, _How == BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED> {};

// Moves a tile between memory and a group's threads.
template <class _Self, class _Group, class _T, int _N, int _How>
class gpu_rt_transfer : public gpu_rt_collective<_Self, _Group, gpu_rt_transfer_room<_T, _Group::threads, _N, _How>> {
    // The items that the caller reads or writes in memory.
    __device__ gpu_rt_arrangement accessed() const {
        if constexpr (_How >= BLOCK_LOAD_WARP_TRANSPOSE) return gpu_rt_warp_striped<_N>(this->group.rank, this->group.warp().size);
        else if constexpr (_How == BLOCK_LOAD_STRIPED || _How == BLOCK_LOAD_TRANSPOSE) return gpu_rt_striped(this->group.rank, _Group::threads);
        else return gpu_rt_blocked<_N>(this->group.rank);
    }

    __device__ void transpose(_T (&items)[_N], gpu_rt_arrangement before, gpu_rt_arrangement after) {
        if constexpr (_How == BLOCK_LOAD_TRANSPOSE) this->room.pass(this->group, items, before, items, after);
        else this->room.pass_in_warps(this->group, items, before, items, after);
    }

public:
    using gpu_rt_transfer::gpu_rt_collective::gpu_rt_collective;

    template <class _Input, class... _Limits> __device__ void Load(_Input input, _T (&items)[_N], _Limits... limits) {
        gpu_rt_load(accessed(), input, items, limits...);
        if constexpr (_How >= BLOCK_LOAD_TRANSPOSE) transpose(items, accessed(), gpu_rt_blocked<_N>(this->group.rank));
    }

    // As in the toolkit, transposing leaves `items` rearranged, and a guarded store then waits for
    // the whole group.
    template <class _Output, class... _Limits> __device__ void Store(_Output output, _T (&items)[_N], _Limits... limits) {
        if constexpr (_How >= BLOCK_LOAD_TRANSPOSE) {
            transpose(items, gpu_rt_blocked<_N>(this->group.rank), accessed());
            if (sizeof...(limits) != 0) this->group.sync();
        }
        gpu_rt_store(accessed(), output, items, limits...);
    }
};

template <class _T, int _X, int _N, BlockLoadAlgorithm _How = BLOCK_LOAD_DIRECT, int _Y = 1, int _Z = 1>
struct BlockLoad : gpu_rt_transfer<BlockLoad<_T, _X, _N, _How, _Y, _Z>, gpu_rt_block_group<_X, _Y, _Z>, _T, _N, _How> {
    using BlockLoad::gpu_rt_transfer::gpu_rt_transfer;
};
template <class _T, int _X, int _N, BlockStoreAlgorithm _How = BLOCK_STORE_DIRECT, int _Y = 1, int _Z = 1>
struct BlockStore : gpu_rt_transfer<BlockStore<_T, _X, _N, _How, _Y, _Z>, gpu_rt_block_group<_X, _Y, _Z>, _T, _N, _How> {
    using BlockStore::gpu_rt_transfer::gpu_rt_transfer;
};
template <class _T, int _N, WarpLoadAlgorithm _How = WARP_LOAD_DIRECT, int _Size = GPU_RT_WARP_SIZE>
struct WarpLoad : gpu_rt_transfer<WarpLoad<_T, _N, _How, _Size>, gpu_rt_subwarp<_Size>, _T, _N, _How> {
    using WarpLoad::gpu_rt_transfer::gpu_rt_transfer;
};
template <class _T, int _N, WarpStoreAlgorithm _How = WARP_STORE_DIRECT, int _Size = GPU_RT_WARP_SIZE>
struct WarpStore : gpu_rt_transfer<WarpStore<_T, _N, _How, _Size>, gpu_rt_subwarp<_Size>, _T, _N, _How> {
    using WarpStore::gpu_rt_transfer::gpu_rt_transfer;
};

} // namespace gpu_rt_cub
