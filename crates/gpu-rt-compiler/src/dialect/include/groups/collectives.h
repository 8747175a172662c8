// cooperative_groups/reduce.h, scan.h and memcpy_async.h.
#pragma once

#include <gpu_rt/groups/copy.h>
#include <gpu_rt/groups/groups.h>

namespace cooperative_groups {

#define GPU_RT_COMBINER(name, ...) template <class _T> struct name { __device__ _T operator()(_T a, _T b) const { return __VA_ARGS__; } };
GPU_RT_COMBINER(plus, a + b)
GPU_RT_COMBINER(less, b < a ? b : a)
GPU_RT_COMBINER(greater, a < b ? b : a)
GPU_RT_COMBINER(bit_and, a & b)
GPU_RT_COMBINER(bit_or, a | b)
GPU_RT_COMBINER(bit_xor, a ^ b)
#undef GPU_RT_COMBINER

template <class _Group> constexpr bool gpu_rt_is_large_tile = false;
template <unsigned _Size, class _Parent> constexpr bool gpu_rt_is_large_tile<thread_block_tile<_Size, _Parent>> = _Size > GPU_RT_WARP_SIZE;

// Scans a group within a warp. As in the toolkit, the later value is the first operand.
template <class _Group, class _T, class _Combine> __device__ inline _T gpu_rt_scan_lanes(const _Group &group, _T value, _Combine combine) {
    for (unsigned delta = 1; delta < group.size(); delta *= 2) {
        const _T earlier = group.shfl_up(value, delta);
        if (delta <= group.thread_rank()) value = combine(value, earlier);
    }
    return value;
}

template <class _T> struct gpu_rt_scans { _T inclusive, exclusive; };

// Returns the inclusive scan. Also returns the exclusive one if `_IsExclusive`, except at rank 0.
template <bool _IsExclusive, class _Group, class _T, class _Combine>
__device__ inline gpu_rt_scans<_T> gpu_rt_scan(const _Group &group, _T value, _Combine combine) {
    if constexpr (gpu_rt_is_large_tile<_Group>) {
        const unsigned warp = group.thread_rank() / GPU_RT_WARP_SIZE;
        const gpu_rt_scans<_T> own = gpu_rt_scan<_IsExclusive>(thread_block_tile<GPU_RT_WARP_SIZE>(0, 1), value, combine);
        const _T earlier = group.gpu_rt_fold(own.inclusive, GPU_RT_WARP_SIZE - 1, 0, warp, combine);
        if (warp == 0) return own;
        return {combine(own.inclusive, earlier), _IsExclusive && gpu_rt_lane() != 0 ? _T(combine(own.exclusive, earlier)) : earlier};
    } else {
        value = gpu_rt_scan_lanes(group, value, combine);
        return {value, _IsExclusive ? group.shfl_up(value, 1) : value};
    }
}

template <class _Group, class _T, class _Combine = plus<_T>>
__device__ inline _T inclusive_scan(const _Group &group, _T value, _Combine combine = _Combine()) {
    return gpu_rt_scan<false>(group, value, combine).inclusive;
}

template <class _Group, class _T, class _Combine = plus<_T>>
__device__ inline _T exclusive_scan(const _Group &group, _T value, _Combine combine = _Combine()) {
    const _T earlier = gpu_rt_scan<true>(group, value, combine).exclusive;
    return group.thread_rank() == 0 ? _T() : earlier;
}

template <class _T, class _Combine> __device__ inline _T reduce(const coalesced_group &group, _T value, _Combine combine) {
    return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
}

template <unsigned _Size, class _Parent, class _T, class _Combine>
__device__ inline _T reduce(const thread_block_tile<_Size, _Parent> &tile, _T value, _Combine combine) {
    if constexpr (_Size > GPU_RT_WARP_SIZE) {
        return tile.gpu_rt_fold(reduce(thread_block_tile<GPU_RT_WARP_SIZE>(0, 1), value, combine), 0, 0, _Size / GPU_RT_WARP_SIZE, combine);
    } else {
        for (unsigned flip = _Size / 2; flip > 0; flip /= 2) value = combine(value, tile.shfl_xor(value, flip));
        return value;
    }
}

// Combines a value into a `cuda::atomic` or `cuda::atomic_ref`, and returns the old value.
template <class _Total, class _T, class _Combine> __device__ inline _T gpu_rt_combine_into(_Total &total, _T value, _Combine combine) {
    constexpr cuda::memory_order relaxed = cuda::memory_order_relaxed;
    constexpr bool has_fetch_add = gpu_rt_same<_T, int>::value || gpu_rt_same<_T, unsigned>::value || gpu_rt_same<_T, gpu_rt_u64>::value ||
                                   gpu_rt_same<_T, float>::value || gpu_rt_same<_T, double>::value;
    if constexpr (has_fetch_add && gpu_rt_same<_Combine, plus<_T>>::value) {
        return total.fetch_add(value, relaxed);
    } else {
        _T old = total.load(relaxed);
        while (!total.compare_exchange_weak(old, combine(old, value), relaxed)) {}
        return old;
    }
}

template <class _Group, class _Total, class _T, class _Combine>
__device__ inline void reduce_update_async(const _Group &group, _Total &&total, _T value, _Combine combine) {
    value = reduce(group, value, combine);
    if (group.thread_rank() == 0) gpu_rt_combine_into(total, value, combine);
}

template <class _Group, class _Total, class _T, class _Combine>
__device__ inline auto reduce_store_async(const _Group &group, _Total &&total, _T value, _Combine combine) -> decltype(total.store(value)) {
    value = reduce(group, value, combine);
    if (group.thread_rank() == 0) total.store(value, cuda::memory_order_relaxed);
}

template <class _Group, class _T, class _Combine> __device__ inline void reduce_store_async(const _Group &group, _T *total, _T value, _Combine combine) {
    value = reduce(group, value, combine);
    if (group.thread_rank() == 0) *total = value;
}

// Combines the last thread's value into `total`, and returns the old total to every thread.
template <class _Group, class _Total, class _T, class _Combine>
__device__ inline _T gpu_rt_claim(const _Group &group, _Total &total, _T value, _Combine combine) {
    if (group.thread_rank() == group.size() - 1) value = gpu_rt_combine_into(total, value, combine);
    return group.shfl(value, group.size() - 1);
}

template <class _Group, class _Total, class _T, class _Combine = plus<_T>>
__device__ inline _T inclusive_scan_update(const _Group &group, _Total &&total, _T value, _Combine combine = _Combine()) {
    value = inclusive_scan(group, value, combine);
    return combine(gpu_rt_claim(group, total, value, combine), value);
}

template <class _Group, class _Total, class _T, class _Combine = plus<_T>>
__device__ inline _T exclusive_scan_update(const _Group &group, _Total &&total, _T value, _Combine combine = _Combine()) {
    const gpu_rt_scans<_T> scans = gpu_rt_scan<true>(group, value, combine);
    const _T old = gpu_rt_claim(group, total, scans.inclusive, combine);
    if (group.thread_rank() != 0) return combine(old, scans.exclusive);
    // The toolkit combines the old total with a zero, but only in groups of up to 32 threads.
    return group.size() > 32 ? old : _T(combine(old, _T()));
}

// The copy has finished when this returns, so `wait` is only a barrier.
template <class _Group, class _T, class _Size> __device__ inline void memcpy_async(const _Group &group, _T *to, const _T *from, const _Size &bytes) {
    gpu_rt_copy_share<_T, _Size>(group.thread_rank(), group.size(), to, from, bytes);
}
template <class _Group, class _T, class _Room, class _Count>
__device__ inline void memcpy_async(const _Group &group, _T *to, const _Room &room, const _T *from, const _Count &count) {
    const size_t elements = size_t(room) < size_t(count) ? size_t(room) : size_t(count);
    gpu_rt_copy_share<_T, _Count>(group.thread_rank(), group.size(), to, from, elements * sizeof(_T));
}
template <class _Group> __device__ inline void wait(const _Group &group) { group.sync(); }
template <unsigned, class _Group> __device__ inline void wait_prior(const _Group &group) { group.sync(); }

} // namespace cooperative_groups
