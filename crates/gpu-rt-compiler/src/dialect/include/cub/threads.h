// CUB's shuffles, and the two kinds of group that its algorithms run on: logical warps and blocks.
#pragma once

#include <gpu_rt/cub/operators.h>

namespace gpu_rt_cub {

GPU_RT_FN int RowMajorTid(int x, int y, int z) { return (z == 1 ? 0 : threadIdx.z * x * y) + (y == 1 ? 0 : threadIdx.y * x) + threadIdx.x; }

// Returns the mask of `count` lanes from `first` on. `count` is at least 1.
GPU_RT_FN gpu_rt_lane_mask gpu_rt_lane_range(int first, int count) { return ~gpu_rt_lane_mask(0) >> (GPU_RT_WARP_SIZE - count) << first; }

template <int _Size> __device__ inline gpu_rt_lane_mask WarpMask(unsigned warp) {
    return gpu_rt_lane_range(PowerOfTwo<_Size>::VALUE && _Size < GPU_RT_WARP_SIZE ? warp * _Size : 0, _Size);
}

// Shuffles a value of any size.
template <class _T, class _Mask> __device__ inline _T gpu_rt_from_lane(_T value, int lane, _Mask mask) {
    constexpr int count = (sizeof(_T) + 3) / 4;
    unsigned words[count] = {};
    memcpy(words, (const void *)&value, sizeof(_T));
    for (int i = 0; i < count; i++) words[i] = __shfl_sync(mask, words[i], lane);
    memcpy((void *)&value, words, sizeof(_T));
    return value;
}

template <int _Size, class _T, class _Mask> __device__ inline _T ShuffleUp(_T value, int offset, int first_lane, _Mask mask) {
    const int lane = LaneId();
    return gpu_rt_from_lane(value, lane % _Size - offset >= first_lane % _Size ? lane - offset : lane, mask);
}
template <int _Size, class _T, class _Mask> __device__ inline _T ShuffleDown(_T value, int offset, int last_lane, _Mask mask) {
    const int lane = LaneId();
    return gpu_rt_from_lane(value, lane % _Size + offset <= last_lane % _Size ? lane + offset : lane, mask);
}
template <int _Size, class _T, class _Mask> __device__ inline _T ShuffleIndex(_T value, int source, _Mask mask) {
    return gpu_rt_from_lane(value, LaneId() / _Size * _Size + unsigned(source) % _Size, mask);
}

// Adjacent lanes of a warp: `size` of them from lane `first` on. The caller is number `rank`.
struct gpu_rt_lane_group {
    int first, size, rank;

    __device__ gpu_rt_lane_mask mask() const { return gpu_rt_lane_range(first, size); }
    __device__ void sync() const { __syncwarp(mask()); }
    template <class _T> __device__ _T from(int source, const _T &value) const { return gpu_rt_from_lane<_T>(value, first + source, mask()); }
};

// The caller's logical warp.
template <int _Size> struct gpu_rt_subwarp : gpu_rt_lane_group {
    static_assert(_Size >= 1 && _Size <= GPU_RT_WARP_SIZE, "a logical warp has from 1 to warpSize threads");
    static constexpr int threads = _Size;
    __device__ gpu_rt_subwarp() : gpu_rt_lane_group{int(LaneId() / _Size * _Size), _Size, int(LaneId() % _Size)} {}
};

template <int _X, int _Y, int _Z> struct gpu_rt_block_group {
    static constexpr int threads = _X * _Y * _Z, warps = (threads + GPU_RT_WARP_SIZE - 1) / GPU_RT_WARP_SIZE;
    int rank;

    __device__ gpu_rt_block_group() : rank(RowMajorTid(_X, _Y, _Z)) {}
    __device__ void sync() const { __syncthreads(); }
    __device__ int warp_index() const { return unsigned(rank) / GPU_RT_WARP_SIZE; }
    // The caller's warp. The last one may be short.
    __device__ gpu_rt_lane_group warp() const {
        constexpr int rest = threads % GPU_RT_WARP_SIZE;
        return {0, rest != 0 && rank >= threads - rest ? rest : GPU_RT_WARP_SIZE, int(unsigned(rank) % GPU_RT_WARP_SIZE)};
    }
};

// The base of each collective class, `_Self`. `_Room` is what it keeps in shared memory.
template <class _Self, class _Group, class _Room> class gpu_rt_collective {
public:
    struct TempStorage : Uninitialized<_Room> {};
    __device__ gpu_rt_collective(TempStorage &storage) : room(storage.Alias()) {}
    __device__ gpu_rt_collective() : room(private_storage().Alias()) {}

protected:
    _Room &room;
    _Group group;

private:
    __device__ static TempStorage &private_storage() {
        static_assert(!__is_base_of(gpu_rt_lane_group, _Group) || __is_empty(_Room), "each logical warp needs a TempStorage of its own");
        __shared__ TempStorage storage;
        return storage;
    }
};

} // namespace gpu_rt_cub
