// AMD's warp primitives, which core/warp.h lists and builds on. A wavefront runs in lockstep, so a
// mask only selects among the active lanes.

GPU_RT_FN gpu_rt_wavefront_lanes gpu_rt_ballot_all(bool is_yes) {
#if GPU_RT_HARDWARE_WARP_SIZE == 64
    return __builtin_amdgcn_ballot_w64(is_yes);
#else
    return __builtin_amdgcn_ballot_w32(is_yes);
#endif
}

template <class _Word> __device__ inline _Word gpu_rt_exchange(gpu_rt_mask, _Word bits, int source) {
    const auto from_source = [=](unsigned word) -> gpu_rt_u64 { return unsigned(__builtin_amdgcn_ds_bpermute(4 * source, word)); };
    return _Word(from_source(unsigned(bits)) | (sizeof bits > 4 ? from_source(gpu_rt_u64(bits) >> 32) << 32 : 0));
}

GPU_RT_FN gpu_rt_votes gpu_rt_vote(gpu_rt_mask mask, bool is_yes) {
    return {gpu_rt_ballot_all(true) & mask.lanes, gpu_rt_ballot_all(is_yes) & mask.lanes};
}

GPU_RT_FN void gpu_rt_meet(gpu_rt_mask) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// Every active lane runs every iteration, since a lane that had left the loop could not be read.
template <class _Word, class _Visit> __device__ inline void gpu_rt_visit(gpu_rt_mask mask, _Word bits, _Visit visit) {
    for (gpu_rt_u64 left = gpu_rt_ballot_all(true); left != 0; left &= left - 1) {
        const int lane = __builtin_ctzll(left);
        const _Word other = gpu_rt_exchange(mask, bits, lane);
        if (mask.lanes >> lane & 1) visit(lane, other);
    }
}

template <class _T, class _Combine> __device__ inline _T gpu_rt_reduce(gpu_rt_mask mask, _T value, _Combine combine) {
    const int own = gpu_rt_wavefront_lane();
    const bool is_whole_warp = gpu_rt_in_own_warp(gpu_rt_vote(mask, true).present) == ~gpu_rt_lanes(0);
    if (is_whole_warp)
        for (int flip = 1; flip < GPU_RT_WARP_SIZE; flip *= 2) value = combine(value, gpu_rt_exchange(mask, value, own ^ flip));
    else
        gpu_rt_visit(mask, value, [&](int lane, _T other) { value = lane == own ? value : combine(value, other); });
    return value;
}
