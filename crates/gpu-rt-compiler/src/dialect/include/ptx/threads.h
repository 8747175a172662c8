// PTX's special registers, carry flag and warp instructions.

GPU_RT_FN unsigned gpu_rt_ptx_thread() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

// A carry passes between statements, even in different functions, so each thread of the block has a
// flag in memory. Within a chain of additions, the compiler keeps the flag in a register.
#ifdef GPU_RT_HIP
GPU_RT_FN bool &gpu_rt_ptx_carry_flag() {
    __shared__ bool flags[1024];
    return flags[gpu_rt_ptx_thread()];
}
GPU_RT_FN bool gpu_rt_ptx_carry() { return gpu_rt_ptx_carry_flag(); }
GPU_RT_FN void gpu_rt_ptx_set_carry(bool carry) { gpu_rt_ptx_carry_flag() = carry; }

extern "C" __device__ gpu_rt_u64 __ockl_steadyctr_u64();
// The counter runs at 25 MHz up to gfx90c, and at 100 MHz on later GPUs.
GPU_RT_FN gpu_rt_u64 gpu_rt_ptx_nanoseconds() {
    constexpr const char *name = __amdgcn_processor__;
    return __ockl_steadyctr_u64() * (name[3] == '9' && name[4] == '0' ? 40 : 10);
}
#else
// The symbol's prefix keeps the flags from counting as shared memory.
extern "C" {
inline __thread bool gpu_rt_ptx_carry_flags[1024];
int gpu_rt_ptx_read_clock(int clock, long *time) __asm__("clock_gettime");
}
template <int = 0> GPU_RT_NO_HOOKS inline bool gpu_rt_ptx_carry() { return gpu_rt_ptx_carry_flags[gpu_rt_thread()]; }
template <int = 0> GPU_RT_NO_HOOKS inline void gpu_rt_ptx_set_carry(bool carry) { gpu_rt_ptx_carry_flags[gpu_rt_thread()] = carry; }

GPU_RT_FN gpu_rt_u64 gpu_rt_ptx_nanoseconds() {
    gpu_rt_poll();
    long time[2] = {};
    gpu_rt_ptx_read_clock(0, time);
    return time[0] * 1000000000ull + time[1];
}
#endif

GPU_RT_FN void gpu_rt_ptx_compiler_barrier() { __asm__ volatile("" ::: "memory"); }

// Every mask of lanes goes through this check.
template <class _T> __device__ inline gpu_rt_lanes gpu_rt_ptx_lanes(_T mask) {
    static_assert(8 * sizeof(_T) == GPU_RT_WARP_SIZE, "PTX's masks need warps of 32. Compile with WarpSize::Cuda");
    return mask;
}

template <class _M> __device__ inline unsigned gpu_rt_ptx_lane_mask() {
    const unsigned own = 1u << gpu_rt_lane(), below = own - 1;
    return gpu_rt_ptx_lanes(_M::is("%lanemask_eq") ? own : _M::is("%lanemask_lt") ? below : _M::is("%lanemask_le") ? below | own
                            : _M::is("%lanemask_ge") ? ~below : ~(below | own));
}

// The low byte of `limits` is the last lane of a segment, and the next byte masks the bits of a
// lane's number that select the segment. Returns the value, and whether its lane was in range.
template <class _M> __device__ inline gpu_rt_ptx_list<unsigned, 2> gpu_rt_ptx_shuffle(unsigned value, unsigned b, unsigned limits, gpu_rt_lanes mask) {
    const int lane = gpu_rt_lane(), step = b & 31, segment = limits >> 8 & 31, first = lane & segment, bound = first | (limits & 31 & ~segment);
    const int source = _M::has("up") ? lane - step : _M::has("down") ? lane + step : _M::has("bfly") ? lane ^ step : first | (step & ~segment);
    const bool is_in_range = _M::has("up") ? source >= bound : source <= bound;
    return {{gpu_rt_shuffle(mask, value, is_in_range ? source : lane), is_in_range}};
}

template <class _T> __device__ inline gpu_rt_ptx_list<unsigned, 2> gpu_rt_ptx_match_all(gpu_rt_lanes mask, _T value) {
    int are_all_same;
    const unsigned lanes = unsigned(__match_all_sync(mask, value, &are_all_same));
    return {{lanes, are_all_same != 0}};
}
