// What all of our headers build on. Their template parameters have reserved names, since a user's
// macros, such as T or N, come before some of them.

// A function that gives way to any other with its signature: the vendor's, the C library's or the
// user's own. It is a template for that reason, and costs little to compile where it is not called.
#define GPU_RT_FN template <int = 0> __device__ inline

#define GPU_RT_PASTE_EXPANDED(a, b, c) a##b##c
#define GPU_RT_PASTE(a, b, c) GPU_RT_PASTE_EXPANDED(a, b, c)

typedef unsigned long long gpu_rt_u64;

template <bool, class _T = void> struct gpu_rt_if {};
template <class _T> struct gpu_rt_if<true, _T> { typedef _T type; };
template <class, class> struct gpu_rt_same { static constexpr bool value = false; };
template <class _T> struct gpu_rt_same<_T, _T> { static constexpr bool value = true; };

template <class _To, class _From> __device__ inline _To gpu_rt_bits(const _From &from) {
    static_assert(sizeof(_To) == sizeof(_From), "the sizes differ");
    _To to;
#ifdef GPU_RT_CUDA
    memcpy(&to, &from, sizeof to);
#else
    __builtin_memcpy((void *)&to, (const void *)&from, sizeof to);
#endif
    return to;
}
