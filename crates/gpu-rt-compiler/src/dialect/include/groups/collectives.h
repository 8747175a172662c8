// cooperative_groups/reduce.h, scan.h and memcpy_async.h.
#pragma once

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

template <class _Group, class _T, class _Combine = plus<_T>>
__device__ inline _T inclusive_scan(const _Group &group, _T value, _Combine combine = _Combine()) {
    for (unsigned delta = 1; delta < group.size(); delta *= 2) {
        const _T earlier = group.shfl_up(value, delta);
        if (delta <= group.thread_rank()) value = combine(earlier, value);
    }
    return value;
}

template <class _Group, class _T, class _Combine = plus<_T>>
__device__ inline _T exclusive_scan(const _Group &group, _T value, _Combine combine = _Combine()) {
    const _T earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
    return group.thread_rank() == 0 ? _T() : earlier;
}

template <class _T, class _Combine> __device__ inline _T reduce(const coalesced_group &group, _T value, _Combine combine) {
    return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
}

template <unsigned _Size, class _Parent, class _T, class _Combine>
__device__ inline _T reduce(const thread_block_tile<_Size, _Parent> &tile, _T value, _Combine combine) {
    for (unsigned flip = _Size / 2; flip > 0; flip /= 2) value = combine(value, tile.shfl_xor(value, flip));
    return value;
}

// The copy has finished when this returns, so `wait` is only a barrier.
template <class _Group, class _T, class _Bytes> __device__ inline void memcpy_async(const _Group &group, _T *to, const _T *from, const _Bytes &bytes) {
    for (size_t i = group.thread_rank(); i < size_t(bytes); i += group.size()) ((char *)to)[i] = ((const char *)from)[i];
}
template <class _Group, class _T> __device__ inline void memcpy_async(const _Group &group, _T *to, size_t room, const _T *from, size_t count) {
    memcpy_async(group, to, from, (room < count ? room : count) * sizeof(_T));
}
template <class _Group> __device__ inline void wait(const _Group &group) { group.sync(); }
template <unsigned, class _Group> __device__ inline void wait_prior(const _Group &group) { group.sync(); }

} // namespace cooperative_groups
