// CUB's function objects, and its algorithms for a single thread. legacy.h has `Sum` and `Max`.
#pragma once

#include <gpu_rt/cub/types.h>

namespace gpu_rt_cub {

// Of two equal values, the one with the lower key wins.
#define GPU_RT_ARG(name, beats) \
    struct name { \
        template <class _K, class _V> __device__ KeyValuePair<_K, _V> operator()(const KeyValuePair<_K, _V> &a, const KeyValuePair<_K, _V> &b) const { \
            if (b.value beats a.value || (b.value == a.value && b.key < a.key)) return b; \
            return a; \
        } \
    };
GPU_RT_ARG(ArgMax, >)
GPU_RT_ARG(ArgMin, <)
#undef GPU_RT_ARG

template <class _To> struct CastOp {
    template <class _From> __device__ _To operator()(const _From &from) const { return (_To)from; }
};

#define GPU_RT_ADAPTER(name, ...) \
    template <class _Op> struct name { \
        _Op op; \
        name() = default; \
        __device__ name(_Op op) : op(op) {} \
        template <class _A, class _B> __device__ auto operator()(const _A &a, const _B &b) { return __VA_ARGS__; } \
    };
GPU_RT_ADAPTER(InequalityWrapper, !op(a, b))
GPU_RT_ADAPTER(SwizzleScanOp, _A(op(b, a)))
GPU_RT_ADAPTER(ReduceBySegmentOp, _A(a.key + b.key, b.key ? b.value : decltype(b.value)(op(a.value, b.value))))
GPU_RT_ADAPTER(ReduceByKeyOp, _A(b.key, a.key == b.key ? decltype(b.value)(op(a.value, b.value)) : b.value))
#undef GPU_RT_ADAPTER

// Combines `total` with the items from `first` on.
template <class _Total, class _T, int _N, class _Op> __device__ inline _Total gpu_rt_total(_Total total, _T (&items)[_N], int first, _Op &op) {
    for (int i = first; i < _N; i++) total = op(total, items[i]);
    return total;
}

// The total has the type that the operator returns, so a sum of bytes does not wrap.
template <class _T, int _N, class _Op> __device__ inline auto ThreadReduce(const _T (&items)[_N], _Op op) {
    const auto combine = [&] { return op(items[0], items[0]); };
    return gpu_rt_total<decltype(combine())>(items[0], items, 1, op);
}
template <class _T, int _N, class _Op, class _Prefix> __device__ inline auto ThreadReduce(const _T (&items)[_N], _Op op, _Prefix prefix) {
    return gpu_rt_total(op(prefix, items[0]), items, 1, op);
}

// Returns the first index in [begin, end) that fails the test. All that pass must come first.
template <class _Index, class _Test> __device__ inline _Index gpu_rt_partition_point(_Index begin, _Index end, _Test passes) {
    while (begin < end) {
        const _Index middle = begin + (end - begin) / 2;
        if (passes(middle)) begin = middle + 1;
        else end = middle;
    }
    return begin;
}

template <class _Input, class _Index, class _T> __device__ inline _Index LowerBound(_Input input, _Index count, _T value) {
    return gpu_rt_partition_point(_Index(0), count, [&](_Index i) { return input[i] < value; });
}
template <class _Input, class _Index, class _T> __device__ inline _Index UpperBound(_Input input, _Index count, _T value) {
    return gpu_rt_partition_point(_Index(0), count, [&](_Index i) { return !(value < input[i]); });
}

} // namespace gpu_rt_cub
