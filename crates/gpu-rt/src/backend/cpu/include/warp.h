// Shuffles and votes. The lanes of a mask each post a value; the reply says which of them did.

static inline unsigned gpu_rt_post(unsigned mask, uint64_t value) {
    return (unsigned)gpu_rt_suspend(gpu_rt_warp, mask, value);
}

static inline uint64_t gpu_rt_posted(int lane) {
    return gpu_rt_this_block->lanes[gpu_rt_thread() / warpSize * warpSize + lane];
}

static inline int gpu_rt_lane() { return gpu_rt_thread() % warpSize; }

template <class T> static inline T gpu_rt_shuffle(unsigned mask, T value, int source) {
    static_assert(sizeof(T) <= sizeof(uint64_t), "a shuffle moves at most 8 bytes");
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof(T));
    if (gpu_rt_post(mask, bits) >> source & 1) bits = gpu_rt_posted(source);
    __builtin_memcpy(&value, &bits, sizeof(T));
    return value;
}

template <class T> static inline T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
    return gpu_rt_shuffle(mask, value, (gpu_rt_lane() & -width) | (source & (width - 1)));
}

template <class T> static inline T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
    const int lane = gpu_rt_lane(), source = lane - (int)(delta % warpSize);
    return gpu_rt_shuffle(mask, value, source >= (lane & -width) ? source : lane);
}

template <class T> static inline T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
    const int lane = gpu_rt_lane(), source = lane + (int)(delta % warpSize);
    return gpu_rt_shuffle(mask, value, source < (lane & -width) + width ? source : lane);
}

template <class T> static inline T __shfl_xor_sync(unsigned mask, T value, int lane_mask, int width = warpSize) {
    const int lane = gpu_rt_lane(), source = lane ^ (lane_mask & (warpSize - 1));
    return gpu_rt_shuffle(mask, value, source < (lane & -width) + width ? source : lane);
}

static inline unsigned __ballot_sync(unsigned mask, int predicate) {
    const unsigned present = gpu_rt_post(mask, predicate != 0);
    unsigned votes = 0;
    for (int lane = 0; lane < warpSize; lane++)
        if (present >> lane & 1) votes |= (unsigned)gpu_rt_posted(lane) << lane;
    return votes;
}

static inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
static inline int __all_sync(unsigned mask, int predicate) { return !__any_sync(mask, !predicate); }
static inline void __syncwarp(unsigned mask = 0xffffffff) { gpu_rt_post(mask, 0); }
