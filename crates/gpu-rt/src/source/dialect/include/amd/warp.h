// What core/warp.h needs. A wavefront runs in lockstep, so a mask only picks among the active lanes.

GPU_RT_FN int gpu_rt_lane() { return __lane_id(); }

template <class _Word> __device__ inline _Word gpu_rt_exchange(gpu_rt_mask, _Word bits, int source) {
    return __shfl(bits, source, GPU_RT_WARP_SIZE);
}

GPU_RT_FN gpu_rt_votes gpu_rt_vote(gpu_rt_mask mask, bool is_aye) {
    return {gpu_rt_lanes(__ballot(1) & mask.lanes), gpu_rt_lanes(__ballot(is_aye) & mask.lanes)};
}

GPU_RT_FN void gpu_rt_meet(gpu_rt_mask) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// Every active lane takes each turn, since one that had left the loop could not be read.
template <class _Word, class _Visit> __device__ inline void gpu_rt_visit(gpu_rt_mask mask, _Word bits, _Visit visit) {
    for (gpu_rt_u64 left = __ballot(1); left != 0; left &= left - 1) {
        const int lane = __builtin_ctzll(left);
        const _Word other = gpu_rt_exchange(mask, bits, lane);
        if (mask.lanes >> lane & 1) visit(lane, other);
    }
}

template <class _T, class _Combine> __device__ inline _T gpu_rt_reduce(gpu_rt_mask mask, _T value, _Combine combine) {
    const int own = gpu_rt_lane();
    if (gpu_rt_lanes(__ballot(mask.lanes == ~gpu_rt_lanes(0))) == ~gpu_rt_lanes(0))
        for (int flip = 1; flip < GPU_RT_WARP_SIZE; flip *= 2) value = combine(value, gpu_rt_exchange(mask, value, own ^ flip));
    else
        gpu_rt_visit(mask, value, [&](int lane, _T other) { value = lane == own ? value : combine(value, other); });
    return value;
}
