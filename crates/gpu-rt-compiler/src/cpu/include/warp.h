// The CPU's warp primitives, which core/warp.h lists and builds on. Each lane of a mask posts a
// value and waits. The runtime then stores in the block which lanes took part, and their values.

GPU_RT_FN const gpu_rt_block *gpu_rt_meet(gpu_rt_mask mask, gpu_rt_u64 value = 0) { return gpu_rt_wait(gpu_rt_at_warp, mask.line, mask.lanes, value); }

// Reading from a lane that takes no part gives 0. GPUs do the same, though they do not promise it.
template <class _Word> GPU_RT_NO_HOOKS inline _Word gpu_rt_exchange(gpu_rt_mask mask, _Word bits, int source) {
    const gpu_rt_block *block = gpu_rt_meet(mask, bits);
    return block->present >> source & 1 ? _Word(block->posted[source]) : 0;
}

template <int = 0> GPU_RT_NO_HOOKS inline gpu_rt_votes gpu_rt_vote(gpu_rt_mask mask, bool is_yes) {
    const gpu_rt_block *block = gpu_rt_meet(mask, is_yes);
    return {gpu_rt_wavefront_lanes(block->present & mask.lanes), gpu_rt_wavefront_lanes(block->yes_votes & mask.lanes)};
}

template <class _Word, class _Visit> GPU_RT_NO_HOOKS inline void gpu_rt_visit(gpu_rt_mask mask, _Word bits, _Visit visit) {
    const gpu_rt_block *block = gpu_rt_meet(mask, bits);
    // Yielding inside the loop would let other lanes overwrite the posted values.
    const gpu_rt_trusted trusted;
    for (gpu_rt_u64 left = block->present & mask.lanes; left != 0; left &= left - 1) {
        const int lane = __builtin_ctzll(left);
        visit(lane, _Word(block->posted[lane]));
    }
}

template <class _T, class _Combine> inline _T gpu_rt_reduce(gpu_rt_mask mask, _T value, _Combine combine) {
    const int own = gpu_rt_wavefront_lane();
    gpu_rt_visit(mask, value, [&](int lane, _T other) { value = lane == own ? value : combine(value, other); });
    return value;
}
