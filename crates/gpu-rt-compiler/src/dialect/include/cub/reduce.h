// WarpReduce and BlockReduce. Operands keep their order, so an operator need not commute.
#pragma once

#include <gpu_rt/cub/threads.h>

namespace gpu_rt_cub {

// Combines the values from the caller's up to that of rank `end`, which is left out.
template <class _T, class _Op> __device__ inline _T gpu_rt_lane_reduce(const gpu_rt_lane_group &lanes, _T value, _Op &op, int end) {
    for (int step = 1; step < lanes.size; step *= 2) {
        const bool has_partner = lanes.rank + step < end && lanes.rank + step < lanes.size;
        _T later = lanes.from(has_partner ? lanes.rank + step : lanes.rank, value);
        if (has_partner) value = op(value, later);
    }
    return value;
}

// The result is in the first lane of the logical warp, or of each segment.
template <class _T, int _Size = GPU_RT_WARP_SIZE> class WarpReduce : public gpu_rt_collective<WarpReduce<_T, _Size>, gpu_rt_subwarp<_Size>, NullType> {
    // `after` is 1 if a flag marks the lane after a segment, and 0 if it marks the last lane.
    template <class _Op> __device__ _T segmented(_T input, bool is_flagged, int after, _Op &op) {
        const auto &lanes = this->group;
        const gpu_rt_u64 flags = gpu_rt_u64(__ballot_sync(lanes.mask(), is_flagged)) >> (lanes.first + lanes.rank) >> after;
        return gpu_rt_lane_reduce(lanes, input, op, flags != 0 ? lanes.rank + __ffsll((long long)flags) : _Size);
    }

public:
    using WarpReduce::gpu_rt_collective::gpu_rt_collective;

    template <class _Op> __device__ _T Reduce(_T input, _Op op, int valid = _Size) { return gpu_rt_lane_reduce(this->group, input, op, valid); }
    template <class _Op, class _Flag> __device__ _T HeadSegmentedReduce(_T input, _Flag is_head, _Op op) { return segmented(input, bool(is_head), 1, op); }
    template <class _Op, class _Flag> __device__ _T TailSegmentedReduce(_T input, _Flag is_tail, _Op op) { return segmented(input, bool(is_tail), 0, op); }

    __device__ _T Sum(_T input, int valid = _Size) { return Reduce(input, gpu_rt_cub::Sum(), valid); }
    template <class _Flag> __device__ _T HeadSegmentedSum(_T input, _Flag is_head) { return HeadSegmentedReduce(input, is_head, gpu_rt_cub::Sum()); }
    template <class _Flag> __device__ _T TailSegmentedSum(_T input, _Flag is_tail) { return TailSegmentedReduce(input, is_tail, gpu_rt_cub::Sum()); }
};

// All the algorithms give the same result, so they share one implementation.
enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };

// The result is in the first thread. Shared memory holds each warp's total.
template <class _T, int _X, BlockReduceAlgorithm _How = BLOCK_REDUCE_WARP_REDUCTIONS, int _Y = 1, int _Z = 1>
class BlockReduce : public gpu_rt_collective<BlockReduce<_T, _X, _How, _Y, _Z>, gpu_rt_block_group<_X, _Y, _Z>, _T[gpu_rt_block_group<_X, _Y, _Z>::warps]> {
public:
    using BlockReduce::gpu_rt_collective::gpu_rt_collective;

    template <class _Op> __device__ _T Reduce(_T input, _Op op, int valid = _X * _Y * _Z) {
        const auto &block = this->group;
        const gpu_rt_lane_group warp = block.warp();
        _T total = gpu_rt_lane_reduce(warp, input, op, valid - (block.rank - warp.rank));
        if (warp.rank == 0) this->room[block.warp_index()] = total;
        block.sync();
        if (block.rank == 0)
            for (int i = 1; i < block.warps && i * GPU_RT_WARP_SIZE < valid; i++) total = op(total, this->room[i]);
        return total;
    }
    template <int _N, class _Op> __device__ _T Reduce(_T (&items)[_N], _Op op) { return Reduce(gpu_rt_total(items[0], items, 1, op), op); }

    __device__ _T Sum(_T input, int valid = _X * _Y * _Z) { return Reduce(input, gpu_rt_cub::Sum(), valid); }
    template <int _N> __device__ _T Sum(_T (&items)[_N]) { return Reduce(items, gpu_rt_cub::Sum()); }
};

} // namespace gpu_rt_cub
