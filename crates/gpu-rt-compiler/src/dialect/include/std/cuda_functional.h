// What <cuda/functional> adds to `cuda::std`.
#pragma once

#include <cuda/std/functional>
#include <gpu_rt/std/macros.h>

namespace cuda {

// For a tie or a NaN, the toolkit's `minimum` gives the second operand, and `maximum` the first.
#define GPU_RT_EXTREME(name, ...) \
    template <class _T = void> struct name { GPU_RT_CONSTEXPR _T operator()(const _T &a, const _T &b) const { return __VA_ARGS__; } }; \
    template <> struct name<void> { \
        template <class _A, class _B> GPU_RT_CONSTEXPR ::std::common_type_t<_A, _B> operator()(const _A &a, const _B &b) const { return __VA_ARGS__; } \
    };
GPU_RT_EXTREME(maximum, a < b ? b : a)
GPU_RT_EXTREME(minimum, a < b ? a : b)
#undef GPU_RT_EXTREME

template <class _R, class _F> struct gpu_rt_returning {
    mutable _F f;
    template <class... _A> __device__ _R operator()(_A &&...a) const { return f(static_cast<_A &&>(a)...); }
};
template <class _R, class _F> __device__ gpu_rt_returning<_R, _F> proclaim_return_type(_F f) { return {f}; }

} // namespace cuda
