// BlockExchange and WarpExchange, which move a tile's items between threads through shared memory.
#pragma once

#include <gpu_rt/cub/threads.h>

namespace gpu_rt_cub {

// An arrangement gives the place in the tile of each of the caller's items.
struct gpu_rt_arrangement {
    int first, stride;
    __device__ int operator[](int item) const { return first + item * stride; }
};
template <int _N> __device__ inline gpu_rt_arrangement gpu_rt_blocked(int rank) { return {rank * _N, 1}; }
GPU_RT_FN gpu_rt_arrangement gpu_rt_striped(int rank, int threads) { return {rank, threads}; }
template <int _N> __device__ inline gpu_rt_arrangement gpu_rt_warp_striped(int rank, int lanes = GPU_RT_WARP_SIZE) {
    const int lane = unsigned(rank) % GPU_RT_WARP_SIZE;
    return {(rank - lane) * _N + lane, lanes};
}

// Shared memory for a tile of `_N` items a thread. If `_IsSliced`, it has room for only one warp's
// items, and the tile passes through it in slices.
template <class _T, int _Threads, int _N, bool _IsSliced = false> struct alignas(_T) alignas(16) gpu_rt_tile_room {
    static constexpr int all = _Threads * _N, size = _IsSliced && _Threads > GPU_RT_WARP_SIZE ? GPU_RT_WARP_SIZE * _N : all;
    // Padding spreads a blocked arrangement over the memory's banks.
    static constexpr bool is_padded = _N > 4 && PowerOfTwo<_N>::VALUE;
    _T items[size + (is_padded ? size / 32 : 0)];

    __device__ _T &operator[](unsigned place) { return items[place + (is_padded ? place / 32 : 0)]; }

    // Puts `in[i]` at place `to[i]`, unless that is negative, then gets `out[i]` from `from[i]`.
    template <class _Group, class _Out, class _To> __device__ void pass(const _Group &group, const _T (&in)[_N], const _To &to, _Out (&out)[_N],
                                                                       gpu_rt_arrangement from) {
        if constexpr (size == all) {
            for (int i = 0; i < _N; i++)
                if (int(to[i]) >= 0) (*this)[to[i]] = in[i];
            group.sync();
            for (int i = 0; i < _N; i++) out[i] = (*this)[from[i]];
        } else {
            // `in`, and even `to`, may be the same array as `out`.
            _T got[_N];
            for (int start = 0; start < all; start += size) {
                group.sync();
                for (int i = 0; i < _N; i++)
                    if (unsigned(to[i] - start) < unsigned(size)) (*this)[to[i] - start] = in[i];
                group.sync();
                for (int i = 0; i < _N; i++)
                    if (unsigned(from[i] - start) < unsigned(size)) got[i] = (*this)[from[i] - start];
            }
            for (int i = 0; i < _N; i++) out[i] = got[i];
        }
    }

    // The same, where each item stays in its warp.
    template <class _Block, class _Out>
    __device__ void pass_in_warps(const _Block &block, const _T (&in)[_N], gpu_rt_arrangement to, _Out (&out)[_N], gpu_rt_arrangement from) {
        if constexpr (size == all) pass(block.warp(), in, to, out, from);
        else pass(block, in, to, out, from);
    }
};

template <class _Self, class _Group, class _T, int _N, bool _IsSliced>
class gpu_rt_exchanger : public gpu_rt_collective<_Self, _Group, gpu_rt_tile_room<_T, _Group::threads, _N, _IsSliced>> {
protected:
    __device__ gpu_rt_arrangement blocked() const { return gpu_rt_blocked<_N>(this->group.rank); }
    __device__ gpu_rt_arrangement striped() const { return gpu_rt_striped(this->group.rank, _Group::threads); }

public:
    using gpu_rt_exchanger::gpu_rt_collective::gpu_rt_collective;

    template <class _Out> __device__ void BlockedToStriped(const _T (&in)[_N], _Out (&out)[_N]) { this->room.pass(this->group, in, blocked(), out, striped()); }
    template <class _Out> __device__ void StripedToBlocked(const _T (&in)[_N], _Out (&out)[_N]) { this->room.pass(this->group, in, striped(), out, blocked()); }
    template <class _Out, class _Rank> __device__ void ScatterToStriped(const _T (&in)[_N], _Out (&out)[_N], _Rank (&ranks)[_N]) {
        this->room.pass(this->group, in, ranks, out, striped());
    }

    __device__ void BlockedToStriped(_T (&items)[_N]) { BlockedToStriped(items, items); }
    __device__ void StripedToBlocked(_T (&items)[_N]) { StripedToBlocked(items, items); }
    template <class _Rank> __device__ void ScatterToStriped(_T (&items)[_N], _Rank (&ranks)[_N]) { ScatterToStriped(items, items, ranks); }
};

template <class _T, int _X, int _N, bool _IsSliced = false, int _Y = 1, int _Z = 1>
class BlockExchange : public gpu_rt_exchanger<BlockExchange<_T, _X, _N, _IsSliced, _Y, _Z>, gpu_rt_block_group<_X, _Y, _Z>, _T, _N, _IsSliced> {
    __device__ gpu_rt_arrangement warp_striped() const { return gpu_rt_warp_striped<_N>(this->group.rank, this->group.warp().size); }

public:
    using BlockExchange::gpu_rt_exchanger::gpu_rt_exchanger;

    template <class _Out> __device__ void BlockedToWarpStriped(const _T (&in)[_N], _Out (&out)[_N]) {
        this->room.pass_in_warps(this->group, in, this->blocked(), out, warp_striped());
    }
    template <class _Out> __device__ void WarpStripedToBlocked(const _T (&in)[_N], _Out (&out)[_N]) {
        this->room.pass_in_warps(this->group, in, warp_striped(), out, this->blocked());
    }
    template <class _Out, class _Rank> __device__ void ScatterToBlocked(const _T (&in)[_N], _Out (&out)[_N], _Rank (&ranks)[_N]) {
        this->room.pass(this->group, in, ranks, out, this->blocked());
    }
    template <class _Out, class _Rank> __device__ void ScatterToStripedGuarded(const _T (&in)[_N], _Out (&out)[_N], _Rank (&ranks)[_N]) {
        this->ScatterToStriped(in, out, ranks);
    }
    template <class _Out, class _Rank, class _Flag>
    __device__ void ScatterToStripedFlagged(const _T (&in)[_N], _Out (&out)[_N], _Rank (&ranks)[_N], _Flag (&is_valid)[_N]) {
        int places[_N];
        for (int i = 0; i < _N; i++) places[i] = is_valid[i] ? int(ranks[i]) : -1;
        this->ScatterToStriped(in, out, places);
    }

    __device__ void BlockedToWarpStriped(_T (&items)[_N]) { BlockedToWarpStriped(items, items); }
    __device__ void WarpStripedToBlocked(_T (&items)[_N]) { WarpStripedToBlocked(items, items); }
    template <class _Rank> __device__ void ScatterToBlocked(_T (&items)[_N], _Rank (&ranks)[_N]) { ScatterToBlocked(items, items, ranks); }
    template <class _Rank> __device__ void ScatterToStripedGuarded(_T (&items)[_N], _Rank (&ranks)[_N]) { this->ScatterToStriped(items, ranks); }
    template <class _Rank, class _Flag> __device__ void ScatterToStripedFlagged(_T (&items)[_N], _Rank (&ranks)[_N], _Flag (&is_valid)[_N]) {
        ScatterToStripedFlagged(items, items, ranks, is_valid);
    }
};

enum WarpExchangeAlgorithm { WARP_EXCHANGE_SMEM, WARP_EXCHANGE_SHUFFLE };

template <class _T, int _N, int _Size = GPU_RT_WARP_SIZE, WarpExchangeAlgorithm _How = WARP_EXCHANGE_SMEM>
class WarpExchange : public gpu_rt_exchanger<WarpExchange<_T, _N, _Size, _How>, gpu_rt_subwarp<_Size>, _T, _N, false> {
public:
    using WarpExchange::gpu_rt_exchanger::gpu_rt_exchanger;
};

// Sources count on this algorithm to need no shared memory. It transposes a square tile.
template <class _T, int _N, int _Size> class WarpExchange<_T, _N, _Size, WARP_EXCHANGE_SHUFFLE>
    : public gpu_rt_collective<WarpExchange<_T, _N, _Size, WARP_EXCHANGE_SHUFFLE>, gpu_rt_subwarp<_Size>, NullType> {
    static_assert(_N == _Size && PowerOfTwo<_N>::VALUE, "WARP_EXCHANGE_SHUFFLE needs as many items as threads, and a power of two");

public:
    using WarpExchange::gpu_rt_collective::gpu_rt_collective;

    // Each round swaps one bit of an item's index with the same bit of its lane.
    template <class _Out> __device__ void BlockedToStriped(const _T (&in)[_N], _Out (&out)[_N]) {
        const auto &lanes = this->group;
        for (int i = 0; i < _N; i++) out[i] = in[i];
        for (int bit = 1; bit < _N; bit *= 2)
            for (int i = 0; i < _N; i++) {
                if (i & bit) continue;
                const _Out got = lanes.from(lanes.rank ^ bit, lanes.rank & bit ? out[i] : out[i | bit]);
                if (lanes.rank & bit) out[i] = got;
                else out[i | bit] = got;
            }
    }
    template <class _Out> __device__ void StripedToBlocked(const _T (&in)[_N], _Out (&out)[_N]) { BlockedToStriped(in, out); }
};

} // namespace gpu_rt_cub
