// The names in hip/hip_runtime.h that stand for AMD's own instructions.

extern "C" __device__ gpu_rt_u64 __ockl_steadyctr_u64();
GPU_RT_FN long long wall_clock64() { return __ockl_steadyctr_u64(); }
GPU_RT_FN long long __clock64() { return clock64(); }
GPU_RT_FN long long __clock() { return clock64(); }

// These functions number the lanes of a whole wavefront, so they are unavailable if a warp is
// smaller.
#if GPU_RT_WARP_SIZE == GPU_RT_HARDWARE_WARP_SIZE
#define GPU_RT_OF_WAVEFRONT GPU_RT_FN
#else
#define GPU_RT_OF_WAVEFRONT GPU_RT_FN __attribute__((unavailable("this needs warps of 64: compile with WarpSize::Hardware")))
#endif
GPU_RT_OF_WAVEFRONT gpu_rt_u64 __ballot64(int predicate) { return gpu_rt_ballot_all(predicate); }
GPU_RT_OF_WAVEFRONT unsigned __mbcnt_lo(unsigned lanes, unsigned sum) { return __builtin_amdgcn_mbcnt_lo(lanes, sum); }
GPU_RT_OF_WAVEFRONT unsigned __mbcnt_hi(unsigned lanes, unsigned sum) { return __builtin_amdgcn_mbcnt_hi(lanes, sum); }
#define GPU_RT_PERMUTE(name) \
    GPU_RT_OF_WAVEFRONT unsigned __hip_##name(int address, unsigned x) { return __builtin_amdgcn_##name(address, x); } \
    GPU_RT_OF_WAVEFRONT float __hip_##name##f(int address, float x) { return __uint_as_float(__hip_##name(address, __float_as_uint(x))); }
GPU_RT_PERMUTE(ds_permute)
GPU_RT_PERMUTE(ds_bpermute)
#undef GPU_RT_PERMUTE
#undef GPU_RT_OF_WAVEFRONT
#define __hip_ds_swizzle(x, pattern) unsigned(__builtin_amdgcn_ds_swizzle(x, pattern))
#define __hip_ds_swizzlef(x, pattern) __int_as_float(__builtin_amdgcn_ds_swizzle(__float_as_int(x), pattern))
#define __hip_move_dpp __builtin_amdgcn_mov_dpp

GPU_RT_FN unsigned __lastbit_u32_u64(gpu_rt_u64 x) { return __ffsll(x) - 1; }
#define GPU_RT_FIELDS(T, bits) \
    GPU_RT_FN T __bitextract_u##bits(T x, unsigned start, unsigned width) { return x >> start % bits & (T(1) << width % bits) - 1; } \
    GPU_RT_FN T __bitinsert_u##bits(T x, T field, unsigned start, unsigned width) { \
        return x ^ __bitextract_u##bits(x >> start % bits ^ field, 0, width) << start % bits; \
    }
GPU_RT_FIELDS(unsigned, 32)
GPU_RT_FIELDS(gpu_rt_u64, 64)
#undef GPU_RT_FIELDS

#define GPU_RT_DOT(T, Operand, function, ...) \
    extern "C" __device__ T function(__VA_ARGS__, __VA_ARGS__, T sum, bool saturates); \
    GPU_RT_FN T amd_mixed_dot(Operand a, Operand b, T sum, bool saturates) { \
        return function(gpu_rt_bits<__VA_ARGS__>(a), gpu_rt_bits<__VA_ARGS__>(b), sum, saturates); \
    }
GPU_RT_DOT(int, short2, __ockl_sdot2, gpu_rt_packed<short, 2>)
GPU_RT_DOT(int, char4, __ockl_sdot4, gpu_rt_packed<char, 4>)
GPU_RT_DOT(int, int, __ockl_sdot8, int)
GPU_RT_DOT(unsigned, ushort2, __ockl_udot2, gpu_rt_packed<unsigned short, 2>)
GPU_RT_DOT(unsigned, uchar4, __ockl_udot4, gpu_rt_packed<unsigned char, 4>)
GPU_RT_DOT(unsigned, unsigned, __ockl_udot8, unsigned)
#undef GPU_RT_DOT
