// CUDA allows `alignas` after `__shared__`, where C++ allows only the compiler's own attributes. So
// this macro turns `alignas` into an attribute. The macro cannot take an expression with a bare
// `>`, so it is not in the prelude, and is included only when a failed compile is retried.

#ifndef GPU_RT_CUDA
template <class _T> constexpr int gpu_rt_alignment() { return alignof(_T); }
template <int _Bytes> constexpr int gpu_rt_alignment() { return _Bytes; }
#define alignas(...) __align__(::gpu_rt_alignment<__VA_ARGS__>())
#endif
