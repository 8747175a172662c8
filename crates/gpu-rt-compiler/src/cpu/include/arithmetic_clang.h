// arithmetic/clang.rs replaces LLVM's division and cast instructions by calls of these functions,
// which give a GPU's results. Each is named after the instruction and its types.

#define GPU_RT_EXACT(T, name) extern "C" __attribute__((used, always_inline, no_sanitize("undefined"))) inline T gpu_rt_exact_##name

#define GPU_RT_OPERATIONS(bits, Signed, Unsigned) \
    GPU_RT_EXACT(Unsigned, udiv_i##bits)(Unsigned a, Unsigned b) { return b == 0 ? -1 : a / b; } \
    GPU_RT_EXACT(Unsigned, urem_i##bits)(Unsigned a, Unsigned b) { return b == 0 ? -1 : a % b; } \
    GPU_RT_EXACT(Signed, sdiv_i##bits)(Signed a, Signed b) { return b == 0 ? -1 : b == -1 ? (Signed)-(Unsigned)a : a / b; } \
    GPU_RT_EXACT(Signed, srem_i##bits)(Signed a, Signed b) { return b == 0 ? -1 : b == -1 ? 0 : a % b; }
GPU_RT_OPERATIONS(32, int, unsigned)
GPU_RT_OPERATIONS(64, long long, gpu_rt_u64)

#define GPU_RT_CASTS(bits, T, Real) \
    GPU_RT_EXACT(signed T, fptosi_##Real##_i##bits)(Real x) { return gpu_rt_exact_cast<signed T>(x); } \
    GPU_RT_EXACT(unsigned T, fptoui_##Real##_i##bits)(Real x) { return gpu_rt_exact_cast<unsigned T>(x); }
GPU_RT_CASTS(8, char, float) GPU_RT_CASTS(16, short, float) GPU_RT_CASTS(32, int, float) GPU_RT_CASTS(64, long long, float)
GPU_RT_CASTS(8, char, double) GPU_RT_CASTS(16, short, double) GPU_RT_CASTS(32, int, double) GPU_RT_CASTS(64, long long, double)

#undef GPU_RT_CASTS
#undef GPU_RT_OPERATIONS
#undef GPU_RT_EXACT
