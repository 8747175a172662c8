// CUDA's shuffles, votes and reductions. They are built on five functions in the backend's warp.h:
// - gpu_rt_meet waits for the lanes of a mask.
// - gpu_rt_exchange returns another lane's value.
// - gpu_rt_vote returns the lanes that took part, and those that voted yes.
// - gpu_rt_visit calls a function with each lane and its value.
// - gpu_rt_reduce combines the values of all the lanes.

template <class _T> __device__ inline _T gpu_rt_shuffle(gpu_rt_mask mask, _T value, int source) {
    static_assert(sizeof(_T) <= 8, "a shuffle moves at most 8 bytes");
    typename gpu_rt_word<(sizeof(_T) > 4)>::type bits = 0;
    __builtin_memcpy(&bits, (const void *)&value, sizeof(_T));
    bits = gpu_rt_exchange(mask, bits, gpu_rt_warp_start() + (source & (GPU_RT_WARP_SIZE - 1)));
    __builtin_memcpy((void *)&value, &bits, sizeof(_T));
    return value;
}

template <class _T> __device__ inline _T __shfl_sync(gpu_rt_mask mask, _T value, int source, int width = GPU_RT_WARP_SIZE) {
    return gpu_rt_shuffle(mask, value, (gpu_rt_lane() & -width) | (source & (width - 1)));
}

template <class _T> __device__ inline _T __shfl_up_sync(gpu_rt_mask mask, _T value, unsigned delta, int width = GPU_RT_WARP_SIZE) {
    const int lane = gpu_rt_lane(), source = lane - int(delta % GPU_RT_WARP_SIZE);
    return gpu_rt_shuffle(mask, value, source >= (lane & -width) ? source : lane);
}

template <class _T> __device__ inline _T __shfl_down_sync(gpu_rt_mask mask, _T value, unsigned delta, int width = GPU_RT_WARP_SIZE) {
    const int lane = gpu_rt_lane(), source = lane + int(delta % GPU_RT_WARP_SIZE);
    return gpu_rt_shuffle(mask, value, source < min((lane & -width) + width, GPU_RT_WARP_SIZE) ? source : lane);
}

template <class _T> __device__ inline _T __shfl_xor_sync(gpu_rt_mask mask, _T value, int flip, int width = GPU_RT_WARP_SIZE) {
    const int lane = gpu_rt_lane(), source = lane ^ (flip & (GPU_RT_WARP_SIZE - 1));
    return gpu_rt_shuffle(mask, value, source < min((lane & -width) + width, GPU_RT_WARP_SIZE) ? source : lane);
}

GPU_RT_FN void __syncwarp(gpu_rt_mask mask = ~gpu_rt_lanes(0)) { gpu_rt_meet(mask); }
GPU_RT_FN gpu_rt_lanes __ballot_sync(gpu_rt_mask mask, int predicate) { return gpu_rt_in_own_warp(gpu_rt_vote(mask, predicate != 0).yes_votes); }
GPU_RT_FN int __any_sync(gpu_rt_mask mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
GPU_RT_FN int __all_sync(gpu_rt_mask mask, int predicate) { return !__any_sync(mask, !predicate); }
GPU_RT_FN int __uni_sync(gpu_rt_mask mask, int predicate) {
    const gpu_rt_votes votes = gpu_rt_vote(mask, predicate != 0);
    return votes.yes_votes == 0 || votes.yes_votes == votes.present;
}
GPU_RT_FN gpu_rt_lanes __activemask(gpu_rt_mask here = gpu_rt_converged()) { return __ballot_sync(here, true); }

template <class _T> __device__ inline gpu_rt_lanes __match_any_sync(gpu_rt_mask mask, _T value) {
    typename gpu_rt_word<(sizeof(_T) > 4)>::type own = 0;
    __builtin_memcpy(&own, &value, sizeof(_T));
    gpu_rt_wavefront_lanes same = 0;
    gpu_rt_visit(mask, own, [&](int lane, decltype(own) other) { same |= gpu_rt_wavefront_lanes(other == own) << lane; });
    return gpu_rt_in_own_warp(same);
}

template <class _T> __device__ inline gpu_rt_lanes __match_all_sync(gpu_rt_mask mask, _T value, int *are_all_same) {
    const gpu_rt_lanes same = __match_any_sync(mask, value);
    *are_all_same = same == __ballot_sync(mask, true);
    return *are_all_same ? same : 0;
}

#define GPU_RT_REDUCE(name, T, ...) \
    GPU_RT_FN T __reduce_##name##_sync(gpu_rt_mask mask, T value) { \
        return gpu_rt_reduce(mask, value, [](T a, T b) -> T { return __VA_ARGS__; }); \
    }
GPU_RT_REDUCE(add, int, unsigned(a) + b)
GPU_RT_REDUCE(min, int, b < a ? b : a)
GPU_RT_REDUCE(max, int, b > a ? b : a)
GPU_RT_REDUCE(add, unsigned, a + b)
GPU_RT_REDUCE(min, unsigned, b < a ? b : a)
GPU_RT_REDUCE(max, unsigned, b > a ? b : a)
GPU_RT_REDUCE(and, unsigned, a & b)
GPU_RT_REDUCE(or, unsigned, a | b)
GPU_RT_REDUCE(xor, unsigned, a ^ b)
#undef GPU_RT_REDUCE
