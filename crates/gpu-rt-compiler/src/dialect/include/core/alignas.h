// CUDA allows `alignas` after `__shared__`, where C++ allows only the compiler's own attributes. This is
// not in the prelude, since it cannot take an expression with a bare `>`.

#ifndef GPU_RT_CUDA
template <class _T> constexpr int gpu_rt_alignment() { return alignof(_T); }
template <int _Bytes> constexpr int gpu_rt_alignment() { return _Bytes; }
#define alignas(...) __align__(::gpu_rt_alignment<__VA_ARGS__>())
#endif
