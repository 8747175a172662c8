// Warps within wavefronts. A wavefront is what the hardware runs in step: one warp, or two warps of 32.
// A source counts lanes from the start of its warp, and a backend from the start of the wavefront.

template <bool _IsWide> struct gpu_rt_word { typedef unsigned type; };
template <> struct gpu_rt_word<true> { typedef gpu_rt_u64 type; };
// A bit for each lane.
typedef gpu_rt_word<GPU_RT_WARP_SIZE == 64>::type gpu_rt_lanes;
typedef gpu_rt_word<GPU_RT_HARDWARE_WARP_SIZE == 64>::type gpu_rt_wavefront_lanes;

GPU_RT_FN int gpu_rt_lane() { return gpu_rt_wavefront_lane() & (GPU_RT_WARP_SIZE - 1); }
GPU_RT_FN int gpu_rt_warp_start() { return GPU_RT_WARP_SIZE == GPU_RT_HARDWARE_WARP_SIZE ? 0 : gpu_rt_wavefront_lane() & GPU_RT_WARP_SIZE; }
// Converts a mask of the wavefront's lanes into a mask of the lanes of the caller's warp.
GPU_RT_FN gpu_rt_lanes gpu_rt_in_own_warp(gpu_rt_wavefront_lanes lanes) { return gpu_rt_lanes(lanes >> gpu_rt_warp_start()); }

// The lanes that take part in a warp operation. They are all in the caller's warp.
struct gpu_rt_mask {
    gpu_rt_wavefront_lanes lanes;
    // If not 0, the operation involves whichever of the lanes reach this source line together.
    unsigned line;

    template <class _T, class = typename gpu_rt_if<(sizeof(_T) > 4 || GPU_RT_WARP_SIZE == 32), decltype(gpu_rt_lanes(_T()))>::type>
    __device__ gpu_rt_mask(_T mask, unsigned line = 0) : lanes(gpu_rt_wavefront_lanes(gpu_rt_lanes(mask)) << gpu_rt_warp_start()), line(line) {}

#if GPU_RT_WARP_SIZE == 64 && __has_attribute(unavailable)
    template <class _T, typename gpu_rt_if<sizeof(_T) <= 4, int>::type = 0> __device__ gpu_rt_mask(_T)
        __attribute__((unavailable("a mask for a warp of 64 needs 64 bits, as in ~0ull. For warps of 32, compile with WarpSize::Cuda")));
#endif
};

// Returns a mask that stands for the lanes that reach the caller's line together.
GPU_RT_FN gpu_rt_mask gpu_rt_converged(unsigned line = __builtin_LINE()) { return gpu_rt_mask(~gpu_rt_lanes(0), line); }

struct gpu_rt_votes { gpu_rt_wavefront_lanes present, yes_votes; };
