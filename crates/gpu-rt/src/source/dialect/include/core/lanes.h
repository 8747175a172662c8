// Sets of a warp's lanes, for warps of 32 or 64.

template <bool _IsWide> struct gpu_rt_word { typedef unsigned type; };
template <> struct gpu_rt_word<true> { typedef gpu_rt_u64 type; };
typedef gpu_rt_word<GPU_RT_WARP_SIZE == 64>::type gpu_rt_lanes;

// The lanes that take part in a warp operation. CUDA's full mask of 32 bits names all of any warp.
struct gpu_rt_mask {
    gpu_rt_lanes lanes;
    // Where not 0, they are whichever lanes reach this line together.
    unsigned line;

    template <class _T, class = decltype(gpu_rt_u64(_T()))> __device__ gpu_rt_mask(_T mask, unsigned line = 0)
        : lanes(sizeof(_T) > 4 ? gpu_rt_lanes(mask) : unsigned(mask) == ~0u ? ~gpu_rt_lanes(0) : unsigned(mask)), line(line) {}
};

GPU_RT_FN gpu_rt_mask gpu_rt_converged(unsigned line = __builtin_LINE()) { return gpu_rt_mask(~0u, line); }

struct gpu_rt_votes { gpu_rt_lanes present, ayes; };
