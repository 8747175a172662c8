// BlockDiscontinuity, BlockAdjacentDifference and BlockShuffle, which pair each item of a blocked
// tile with a neighbour. An output may be the same array as the input.
#pragma once

#include <gpu_rt/cub/threads.h>

namespace gpu_rt_cub {

// Each thread's first and last item. The two `each_` functions call `visit(i, neighbour)` for each
// of the caller's items, in an order that lets it overwrite item `i`. At the tile's edge the
// neighbour is `edge`, which may be null.
template <class _T, int _Threads> struct gpu_rt_edges {
    _T first[_Threads], last[_Threads];

    template <int _N, class _Visit> __device__ void each_with_previous(int rank, _T (&items)[_N], _T *edge, _Visit visit) {
        last[rank] = items[_N - 1];
        __syncthreads();
        for (int i = _N - 1; i > 0; i--) visit(i, &items[i - 1]);
        if (rank > 0) visit(0, &last[rank - 1]);
        else visit(0, edge);
    }
    template <int _N, class _Visit> __device__ void each_with_next(int rank, _T (&items)[_N], _T *edge, _Visit visit) {
        first[rank] = items[0];
        __syncthreads();
        for (int i = 0; i < _N - 1; i++) visit(i, &items[i + 1]);
        if (rank < _Threads - 1) visit(_N - 1, &first[rank + 1]);
        else visit(_N - 1, edge);
    }
};

template <class _T, int _X, int _Y = 1, int _Z = 1>
class BlockDiscontinuity : public gpu_rt_collective<BlockDiscontinuity<_T, _X, _Y, _Z>, gpu_rt_block_group<_X, _Y, _Z>, gpu_rt_edges<_T, _X * _Y * _Z>> {
    // An operator may take the place of `b` in the tile as a third argument.
    template <class _Op> __device__ static auto differs(_Op &op, const _T &a, const _T &b, int place) -> decltype(bool(op(a, b, place))) {
        return op(a, b, place);
    }
    template <class _Op> __device__ static bool differs(_Op &op, const _T &a, const _T &b, long) { return op(a, b); }

    template <int _N, class _Flag, class _Op> __device__ void heads(_Flag (&flags)[_N], _T (&in)[_N], _Op &op, _T *before) {
        const int rank = this->group.rank;
        this->room.each_with_previous(rank, in, before, [&](int i, _T *other) { flags[i] = !other || differs(op, *other, in[i], rank * _N + i); });
    }
    template <int _N, class _Flag, class _Op> __device__ void tails(_Flag (&flags)[_N], _T (&in)[_N], _Op &op, _T *after) {
        const int rank = this->group.rank;
        this->room.each_with_next(rank, in, after, [&](int i, _T *other) { flags[i] = !other || differs(op, in[i], *other, rank * _N + i + 1); });
    }

public:
    using BlockDiscontinuity::gpu_rt_collective::gpu_rt_collective;

#define GPU_RT_METHOD template <int _N, class _Flag, class _Op> __device__ void
    GPU_RT_METHOD FlagHeads(_Flag (&flags)[_N], _T (&in)[_N], _Op op) { heads(flags, in, op, nullptr); }
    GPU_RT_METHOD FlagHeads(_Flag (&flags)[_N], _T (&in)[_N], _Op op, _T before) { heads(flags, in, op, &before); }
    GPU_RT_METHOD FlagTails(_Flag (&flags)[_N], _T (&in)[_N], _Op op) { tails(flags, in, op, nullptr); }
    GPU_RT_METHOD FlagTails(_Flag (&flags)[_N], _T (&in)[_N], _Op op, _T after) { tails(flags, in, op, &after); }
    GPU_RT_METHOD FlagHeadsAndTails(_Flag (&is_head)[_N], _Flag (&is_tail)[_N], _T (&in)[_N], _Op op) {
        heads(is_head, in, op, nullptr), tails(is_tail, in, op, nullptr);
    }
    GPU_RT_METHOD FlagHeadsAndTails(_Flag (&is_head)[_N], _Flag (&is_tail)[_N], _T after, _T (&in)[_N], _Op op) {
        heads(is_head, in, op, nullptr), tails(is_tail, in, op, &after);
    }
    GPU_RT_METHOD FlagHeadsAndTails(_Flag (&is_head)[_N], _T before, _Flag (&is_tail)[_N], _T (&in)[_N], _Op op) {
        heads(is_head, in, op, &before), tails(is_tail, in, op, nullptr);
    }
    GPU_RT_METHOD FlagHeadsAndTails(_Flag (&is_head)[_N], _T before, _Flag (&is_tail)[_N], _T after, _T (&in)[_N], _Op op) {
        heads(is_head, in, op, &before), tails(is_tail, in, op, &after);
    }
#undef GPU_RT_METHOD
};

// An item is copied unchanged if it, or its neighbour, is missing or not valid.
template <class _T, int _X, int _Y = 1, int _Z = 1> class BlockAdjacentDifference
    : public gpu_rt_collective<BlockAdjacentDifference<_T, _X, _Y, _Z>, gpu_rt_block_group<_X, _Y, _Z>, gpu_rt_edges<_T, _X * _Y * _Z>> {
    // Subtracts only from the items before place `end`.
    template <bool _IsLeft, int _N, class _Out, class _Op> __device__ void subtract(_T (&in)[_N], _Out (&out)[_N], _Op &op, _T *edge, int end = 0x7fffffff) {
        const int rank = this->group.rank;
        const auto visit = [&](int i, _T *other) {
            if (other && rank * _N + i < end) out[i] = op(in[i], *other);
            else out[i] = in[i];
        };
        if (_IsLeft) this->room.each_with_previous(rank, in, edge, visit);
        else this->room.each_with_next(rank, in, edge, visit);
    }

public:
    using BlockAdjacentDifference::gpu_rt_collective::gpu_rt_collective;

#define GPU_RT_METHOD template <int _N, class _Out, class _Op> __device__ void
    GPU_RT_METHOD SubtractLeft(_T (&in)[_N], _Out (&out)[_N], _Op op) { subtract<true>(in, out, op, nullptr); }
    GPU_RT_METHOD SubtractLeft(_T (&in)[_N], _Out (&out)[_N], _Op op, _T before) { subtract<true>(in, out, op, &before); }
    GPU_RT_METHOD SubtractLeftPartialTile(_T (&in)[_N], _Out (&out)[_N], _Op op, int valid) { subtract<true>(in, out, op, nullptr, valid); }
    GPU_RT_METHOD SubtractLeftPartialTile(_T (&in)[_N], _Out (&out)[_N], _Op op, int valid, _T before) { subtract<true>(in, out, op, &before, valid); }
    GPU_RT_METHOD SubtractRight(_T (&in)[_N], _Out (&out)[_N], _Op op) { subtract<false>(in, out, op, nullptr); }
    GPU_RT_METHOD SubtractRight(_T (&in)[_N], _Out (&out)[_N], _Op op, _T after) { subtract<false>(in, out, op, &after); }
    GPU_RT_METHOD SubtractRightPartialTile(_T (&in)[_N], _Out (&out)[_N], _Op op, int valid) { subtract<false>(in, out, op, nullptr, valid - 1); }
#undef GPU_RT_METHOD
};

// An output that has no source is left as it was.
template <class _T, int _X, int _Y = 1, int _Z = 1>
class BlockShuffle : public gpu_rt_collective<BlockShuffle<_T, _X, _Y, _Z>, gpu_rt_block_group<_X, _Y, _Z>, _T[_X * _Y * _Z]> {
    static constexpr int threads = _X * _Y * _Z;

public:
    using BlockShuffle::gpu_rt_collective::gpu_rt_collective;

    __device__ void Offset(_T in, _T &out, int distance = 1) {
        const int source = this->group.rank + distance;
        this->room[this->group.rank] = in;
        this->group.sync();
        if (source >= 0 && source < threads) out = this->room[source];
    }
    __device__ void Rotate(_T in, _T &out, unsigned distance = 1) { Offset(in, out, int((this->group.rank + distance) % threads) - this->group.rank); }

    template <int _N> __device__ void Up(_T (&in)[_N], _T (&out)[_N]) {
        const _T last = in[_N - 1];
        for (int i = _N - 1; i > 0; i--) out[i] = in[i - 1];
        Offset(last, out[0], -1);
    }
    template <int _N> __device__ void Down(_T (&in)[_N], _T (&out)[_N]) {
        const _T first = in[0];
        for (int i = 0; i < _N - 1; i++) out[i] = in[i + 1];
        Offset(first, out[_N - 1], 1);
    }
    template <int _N> __device__ void Up(_T (&in)[_N], _T (&out)[_N], _T &last) { Up(in, out), last = this->room[threads - 1]; }
    template <int _N> __device__ void Down(_T (&in)[_N], _T (&out)[_N], _T &first) { Down(in, out), first = this->room[0]; }
};

} // namespace gpu_rt_cub
