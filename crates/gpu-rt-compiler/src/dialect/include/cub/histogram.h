// BlockHistogram.
#pragma once

#include <gpu_rt/cub/threads.h>

namespace gpu_rt_cub {

enum BlockHistogramAlgorithm { BLOCK_HISTO_SORT, BLOCK_HISTO_ATOMIC };

// BLOCK_HISTO_SORT takes counters that have no atomics, so it counts in shared memory first.
template <class _T, int _X, int _N, int _Bins, BlockHistogramAlgorithm _How = BLOCK_HISTO_SORT, int _Y = 1, int _Z = 1>
class BlockHistogram : public gpu_rt_collective<BlockHistogram<_T, _X, _N, _Bins, _How, _Y, _Z>, gpu_rt_block_group<_X, _Y, _Z>,
                                                unsigned[_How == BLOCK_HISTO_SORT ? _Bins : 1]> {
    template <class _Counter> __device__ static void count(_T (&items)[_N], _Counter *bins) {
        for (int i = 0; i < _N; i++) atomicAdd(bins + items[i], _Counter(1));
    }

public:
    using BlockHistogram::gpu_rt_collective::gpu_rt_collective;

    template <class _Counter> __device__ void InitHistogram(_Counter *bins) {
        for (int bin = this->group.rank; bin < _Bins; bin += _X * _Y * _Z) bins[bin] = 0;
    }

    template <class _Counter> __device__ void Composite(_T (&items)[_N], _Counter *bins) {
        if constexpr (_How == BLOCK_HISTO_ATOMIC) {
            count(items, bins);
        } else {
            InitHistogram(this->room);
            this->group.sync();
            count(items, this->room);
            this->group.sync();
            for (int bin = this->group.rank; bin < _Bins; bin += _X * _Y * _Z) bins[bin] += _Counter(this->room[bin]);
        }
    }

    template <class _Counter> __device__ void Histogram(_T (&items)[_N], _Counter *bins) {
        InitHistogram(bins);
        this->group.sync();
        Composite(items, bins);
    }
};

} // namespace gpu_rt_cub
