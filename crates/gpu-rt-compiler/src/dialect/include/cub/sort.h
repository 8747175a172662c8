// BlockRadixSort, BlockMergeSort and WarpMergeSort. A stable sort has only one right result, so one
// merge sort serves all three.
#pragma once

#include <driver_types.h>

#include <gpu_rt/cub/exchange.h>
#include <gpu_rt/cub/scan.h>

#ifndef __DRIVER_TYPES_H__
enum cudaSharedMemConfig { cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeFourByte, cudaSharedMemBankSizeEightByte };
#endif

namespace gpu_rt_cub {

template <class _Key, class _Value, int _Threads, int _N> union gpu_rt_sort_room {
    Uninitialized<gpu_rt_tile_room<_Key, _Threads, _N>> keys;
    Uninitialized<gpu_rt_tile_room<_Value, _Threads, _N>> values;
};

template <class _Self, class _Group, class _Key, class _Value, int _N>
class gpu_rt_sorter : public gpu_rt_collective<_Self, _Group, gpu_rt_sort_room<_Key, _Value, _Group::threads, _N>> {
    // Finds the place of each key in the sorted tile. The keys stay with their threads, and each
    // round merges two sorted runs: a key moves up by the number that precede it in the other run.
    // Keys from `valid` on keep their places.
    template <class _Less> __device__ void rank(_Key (&keys)[_N], int (&places)[_N], _Less &less, int valid) {
        auto &tile = this->room.keys.Alias();
        const int own = this->group.rank * _N;
        for (int i = 0; i < _N; i++) places[i] = own + i;
        for (int later = 1; later < _N; later++)
            for (int i = 0; i < later; i++)
                if (own + later < valid && less(keys[later], keys[i])) places[i]++, places[later]--;

        for (int threads = 1; threads < _Group::threads; threads *= 2) {
            this->group.sync();
            for (int i = 0; i < _N; i++) tile[places[i]] = keys[i];
            this->group.sync();
            const bool is_second = this->group.rank & threads;
            const int run = threads * _N, begin = ((this->group.rank & -threads) ^ threads) * _N, end = begin + run < valid ? begin + run : valid;
            for (int i = 0; i < _N; i++) {
                if (own + i >= valid) continue;
                // Of equal keys, those of the first run go first.
                const auto precedes = [&](int at) { return is_second ? !less(keys[i], tile[at]) : bool(less(tile[at], keys[i])); };
                places[i] += gpu_rt_partition_point(begin, end, precedes) - begin - (is_second ? run : 0);
            }
        }
    }

protected:
    static constexpr int all = _Group::threads * _N;

    // `values` is null when only keys are sorted.
    template <class _Less> __device__ void sort(_Key (&keys)[_N], _Value (*values)[_N], _Less less, int valid, bool is_striped) {
        const auto &group = this->group;
        const gpu_rt_arrangement result = is_striped ? gpu_rt_striped(group.rank, _Group::threads) : gpu_rt_blocked<_N>(group.rank);
        int places[_N];
        rank(keys, places, less, valid < all ? valid : all);
        group.sync();
        this->room.keys.Alias().pass(group, keys, places, keys, result);
        if (!values) return;
        group.sync();
        this->room.values.Alias().pass(group, *values, places, *values, result);
    }

public:
    using gpu_rt_sorter::gpu_rt_collective::gpu_rt_collective;
};

template <class _Self, class _Group, class _Key, class _Value, int _N> struct gpu_rt_merge_sorter : gpu_rt_sorter<_Self, _Group, _Key, _Value, _N> {
    using gpu_rt_merge_sorter::gpu_rt_sorter::gpu_rt_sorter;

    __device__ unsigned get_linear_tid() const { return this->group.rank; }

// The last parameter is a key that sorts after all valid ones, which this algorithm does not need.
#define GPU_RT_SORT(name) \
    template <class _Less> __device__ void name(_Key (&keys)[_N], _Less less) { this->sort(keys, nullptr, less, this->all, false); } \
    template <class _Less> __device__ void name(_Key (&keys)[_N], _Less less, int valid, _Key) { this->sort(keys, nullptr, less, valid, false); } \
    template <class _Less> __device__ void name(_Key (&keys)[_N], _Value (&values)[_N], _Less less) { this->sort(keys, &values, less, this->all, false); } \
    template <class _Less> __device__ void name(_Key (&keys)[_N], _Value (&values)[_N], _Less less, int valid, _Key) { \
        this->sort(keys, &values, less, valid, false); \
    }
    GPU_RT_SORT(Sort)
    GPU_RT_SORT(StableSort)
#undef GPU_RT_SORT
};

template <class _Key, int _X, int _N, class _Value = NullType, int _Y = 1, int _Z = 1>
struct BlockMergeSort : gpu_rt_merge_sorter<BlockMergeSort<_Key, _X, _N, _Value, _Y, _Z>, gpu_rt_block_group<_X, _Y, _Z>, _Key, _Value, _N> {
    using BlockMergeSort::gpu_rt_merge_sorter::gpu_rt_merge_sorter;
};

template <class _Key, int _N, int _Size = GPU_RT_WARP_SIZE, class _Value = NullType>
struct WarpMergeSort : gpu_rt_merge_sorter<WarpMergeSort<_Key, _N, _Size, _Value>, gpu_rt_subwarp<_Size>, _Key, _Value, _N> {
    using WarpMergeSort::gpu_rt_merge_sorter::gpu_rt_merge_sorter;
    __device__ gpu_rt_lane_mask get_member_mask() const { return this->group.mask(); }
};

// The order in which a radix sort of bits [begin, end) leaves keys.
template <class _Key, bool _IsDescending> class gpu_rt_radix_order {
    typedef Traits<_Key> _Traits;
    static_assert(_Traits::CATEGORY != NOT_A_NUMBER, "BlockRadixSort's keys must be integers or floats");
    typedef typename _Traits::UnsignedBits _Bits;
    _Bits mask;

    __device__ static _Bits below(int bit) { return bit < int(8 * sizeof(_Bits)) ? _Bits((_Bits(1) << bit) - 1) : _Bits(~_Bits(0)); }
    __device__ _Bits digits(const _Key &key) const {
        const _Bits bits = gpu_rt_bits<_Bits>(key);
        const bool is_minus_zero = _Traits::CATEGORY == FLOATING_POINT && bits == _Traits::HIGH_BIT;
        return _Traits::TwiddleIn(is_minus_zero ? 0 : bits) & mask;
    }

public:
    __device__ gpu_rt_radix_order(int begin, int end) : mask(below(end) & ~below(begin)) {}
    __device__ bool operator()(const _Key &a, const _Key &b) const { return _IsDescending ? digits(b) < digits(a) : digits(a) < digits(b); }
};

// The four parameters after `_Value` only tune the toolkit's algorithm.
template <class _Key, int _X, int _N, class _Value = NullType, int _RadixBits = 4, bool _Memoizes = true, BlockScanAlgorithm _Scan = BLOCK_SCAN_WARP_SCANS,
          int _Banks = cudaSharedMemBankSizeFourByte, int _Y = 1, int _Z = 1>
struct BlockRadixSort
    : gpu_rt_sorter<BlockRadixSort<_Key, _X, _N, _Value, _RadixBits, _Memoizes, _Scan, _Banks, _Y, _Z>, gpu_rt_block_group<_X, _Y, _Z>, _Key, _Value, _N> {
    using BlockRadixSort::gpu_rt_sorter::gpu_rt_sorter;

#define GPU_RT_SORT(name, is_descending, is_striped) \
    __device__ void name(_Key (&keys)[_N], int begin = 0, int end = 8 * sizeof(_Key)) { \
        this->sort(keys, nullptr, gpu_rt_radix_order<_Key, is_descending>(begin, end), this->all, is_striped); \
    } \
    __device__ void name(_Key (&keys)[_N], _Value (&values)[_N], int begin = 0, int end = 8 * sizeof(_Key)) { \
        this->sort(keys, &values, gpu_rt_radix_order<_Key, is_descending>(begin, end), this->all, is_striped); \
    }
    GPU_RT_SORT(Sort, false, false)
    GPU_RT_SORT(SortDescending, true, false)
    GPU_RT_SORT(SortBlockedToStriped, false, true)
    GPU_RT_SORT(SortDescendingBlockedToStriped, true, true)
#undef GPU_RT_SORT
};

} // namespace gpu_rt_cub
