// WarpScan and BlockScan. An aggregate never includes the initial value. Without an initial value,
// the first result of an exclusive scan is unspecified.
#pragma once

#include <gpu_rt/cub/threads.h>

namespace gpu_rt_cub {

// Combines the values up to and including the caller's.
template <class _T, class _Op> __device__ inline _T gpu_rt_lane_scan(const gpu_rt_lane_group &lanes, _T value, _Op &op) {
    for (int step = 1; step < lanes.size; step *= 2) {
        _T earlier = lanes.from(lanes.rank >= step ? lanes.rank - step : lanes.rank, value);
        if (lanes.rank >= step) value = op(earlier, value);
    }
    return value;
}

template <class _T> __device__ inline _T gpu_rt_from_previous(const gpu_rt_lane_group &lanes, const _T &value) {
    return lanes.from(lanes.rank > 0 ? lanes.rank - 1 : 0, value);
}

template <class _T, int _Size = GPU_RT_WARP_SIZE> class WarpScan : public gpu_rt_collective<WarpScan<_T, _Size>, gpu_rt_subwarp<_Size>, NullType> {
    // Each pointer is null unless the caller gives or wants that value.
    template <class _Op> __device__ void scan(_T value, _Op op, _T *initial, _T *inclusive, _T *exclusive, _T *aggregate) {
        const auto &lanes = this->group;
        value = gpu_rt_lane_scan(lanes, value, op);
        if (aggregate) *aggregate = lanes.from(_Size - 1, value);
        if (initial) value = op(*initial, value);
        if (inclusive) *inclusive = value;
        if (!exclusive) return;
        value = gpu_rt_from_previous(lanes, value);
        *exclusive = initial && lanes.rank == 0 ? *initial : value;
    }

public:
    using WarpScan::gpu_rt_collective::gpu_rt_collective;

    template <class _Op> __device__ void InclusiveScan(_T in, _T &out, _Op op) { scan(in, op, nullptr, &out, nullptr, nullptr); }
    template <class _Op> __device__ void InclusiveScan(_T in, _T &out, _Op op, _T &total) { scan(in, op, nullptr, &out, nullptr, &total); }
    template <class _Op> __device__ void InclusiveScan(_T in, _T &out, _T initial, _Op op) { scan(in, op, &initial, &out, nullptr, nullptr); }
    template <class _Op> __device__ void InclusiveScan(_T in, _T &out, _T initial, _Op op, _T &total) { scan(in, op, &initial, &out, nullptr, &total); }
    template <class _Op> __device__ void ExclusiveScan(_T in, _T &out, _Op op) { scan(in, op, nullptr, nullptr, &out, nullptr); }
    template <class _Op> __device__ void ExclusiveScan(_T in, _T &out, _Op op, _T &total) { scan(in, op, nullptr, nullptr, &out, &total); }
    template <class _Op> __device__ void ExclusiveScan(_T in, _T &out, _T initial, _Op op) { scan(in, op, &initial, nullptr, &out, nullptr); }
    template <class _Op> __device__ void ExclusiveScan(_T in, _T &out, _T initial, _Op op, _T &total) { scan(in, op, &initial, nullptr, &out, &total); }
    template <class _Op> __device__ void Scan(_T in, _T &inclusive, _T &exclusive, _Op op) { scan(in, op, nullptr, &inclusive, &exclusive, nullptr); }
    template <class _Op> __device__ void Scan(_T in, _T &inclusive, _T &exclusive, _T initial, _Op op) {
        scan(in, op, &initial, &inclusive, &exclusive, nullptr);
    }

    __device__ void InclusiveSum(_T in, _T &out) { InclusiveScan(in, out, Sum()); }
    __device__ void InclusiveSum(_T in, _T &out, _T &total) { InclusiveScan(in, out, Sum(), total); }
    __device__ void ExclusiveSum(_T in, _T &out) { ExclusiveScan(in, out, _T{}, Sum()); }
    __device__ void ExclusiveSum(_T in, _T &out, _T &total) { ExclusiveScan(in, out, _T{}, Sum(), total); }

    __device__ _T Broadcast(_T value, unsigned source) { return this->group.from(source % _Size, value); }
};

// All the algorithms give the same result, so they share one implementation.
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

// `totals` is read before a scan's second barrier and the rest after it. So one scan may follow
// another with no barrier between them, which the toolkit's default algorithm also tolerates.
template <class _T, int _Warps> struct gpu_rt_scan_room { _T totals[_Warps], prefixes[_Warps], aggregate; };

template <class _T, int _X, BlockScanAlgorithm _How = BLOCK_SCAN_RAKING, int _Y = 1, int _Z = 1>
class BlockScan : public gpu_rt_collective<BlockScan<_T, _X, _How, _Y, _Z>, gpu_rt_block_group<_X, _Y, _Z>,
                                           gpu_rt_scan_room<_T, gpu_rt_block_group<_X, _Y, _Z>::warps>> {
    struct gpu_rt_no_prefix { __device__ _T operator()(_T aggregate) const { return aggregate; } };
    struct gpu_rt_constant {
        _T value;
        __device__ _T operator()(_T) const { return value; }
    };

    // The first warp calls `prefix_of` with the aggregate. Its first lane's result starts the scan.
    template <int _N, class _Op, class _Prefix> __device__ void scan(_T (&in)[_N], _T (&out)[_N], bool is_inclusive, _Op op, _Prefix &&prefix_of, _T *total) {
        constexpr bool has_prefix = !gpu_rt_same<_Prefix, gpu_rt_no_prefix>::value;
        const auto &block = this->group;
        const gpu_rt_lane_group warp = block.warp();
        auto &room = this->room;

        _T running = gpu_rt_lane_scan(warp, gpu_rt_total(in[0], in, 1, op), op);
        if (warp.rank == warp.size - 1) room.totals[block.warp_index()] = running;
        running = gpu_rt_from_previous(warp, running);
        block.sync();

        if (block.warp_index() == 0) {
            _T aggregate = room.totals[0];
            for (int i = 1; i < block.warps; i++) aggregate = op(aggregate, room.totals[i]);
            if (block.rank == 0) room.aggregate = aggregate;
            _T prefix = prefix_of(aggregate);
            for (int i = 0; block.rank == 0 && i < block.warps; i++) {
                room.prefixes[i] = prefix;
                if (has_prefix || i > 0) prefix = op(prefix, room.totals[i]);
                else prefix = room.totals[0];
            }
        }
        block.sync();

        if (has_prefix || block.warp_index() > 0) {
            _T prefix = room.prefixes[block.warp_index()];
            if (warp.rank > 0) running = op(prefix, running);
            else running = prefix;
        }
        for (int i = 0; i < _N; i++) {
            _T next = in[i];
            if (has_prefix || block.rank > 0 || i > 0) next = op(running, next);
            out[i] = is_inclusive ? next : running;
            running = next;
        }
        if (total) *total = room.aggregate;
    }

public:
    using BlockScan::gpu_rt_collective::gpu_rt_collective;

// Defines a method for an array of items and for a single item. `more` is its further parameters.
#define GPU_RT_UNWRAP(...) __VA_ARGS__
#define GPU_RT_SCAN(name, more, ...) \
    template <int _N, class _Op = void, class _Callback = void> __device__ void name(_T (&in)[_N], _T (&out)[_N] GPU_RT_UNWRAP more) { \
        scan(in, out, __VA_ARGS__); \
    } \
    template <class _Op = void, class _Callback = void> __device__ void name(_T in, _T &out GPU_RT_UNWRAP more) { \
        _T items[1] = {in}; \
        scan(items, items, __VA_ARGS__); \
        out = items[0]; \
    }
#define GPU_RT_SCANS(Kind, is_inclusive, sum_prefix) \
    GPU_RT_SCAN(Kind##Sum, (), is_inclusive, Sum(), sum_prefix, nullptr) \
    GPU_RT_SCAN(Kind##Sum, (, _T &total), is_inclusive, Sum(), sum_prefix, &total) \
    GPU_RT_SCAN(Kind##Sum, (, _Callback &callback), is_inclusive, Sum(), callback, nullptr) \
    GPU_RT_SCAN(Kind##Scan, (, _Op op), is_inclusive, op, gpu_rt_no_prefix(), nullptr) \
    GPU_RT_SCAN(Kind##Scan, (, _Op op, _T &total), is_inclusive, op, gpu_rt_no_prefix(), &total) \
    GPU_RT_SCAN(Kind##Scan, (, _Op op, _Callback &callback), is_inclusive, op, callback, nullptr) \
    GPU_RT_SCAN(Kind##Scan, (, _T initial, _Op op), is_inclusive, op, gpu_rt_constant{initial}, nullptr) \
    GPU_RT_SCAN(Kind##Scan, (, _T initial, _Op op, _T &total), is_inclusive, op, gpu_rt_constant{initial}, &total)
    GPU_RT_SCANS(Inclusive, true, gpu_rt_no_prefix())
    GPU_RT_SCANS(Exclusive, false, gpu_rt_constant{_T{}})
#undef GPU_RT_SCANS
#undef GPU_RT_SCAN
#undef GPU_RT_UNWRAP
};

} // namespace gpu_rt_cub
