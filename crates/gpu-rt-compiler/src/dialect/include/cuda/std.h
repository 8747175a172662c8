// The namespace `cuda::std`. Ours is `std`, plus the names of later standards and `numeric_limits`
// for the 16-bit floats.
#pragma once

#ifdef GPU_RT_CCCL
// The toolkit has `cuda::std`, but lacks the header that was asked for. Its names take precedence.
#include <cuda/std/type_traits>
#if __has_include(<cuda/std/__algorithm_>)
#include <cuda/std/__algorithm_>
#endif
namespace cuda { namespace std { using namespace ::std; } }
#else
#include <cstddef>
#include <limits>
#include <nv/target>
#include <gpu_rt/std/cuda_version.h>
#include <gpu_rt/std/newer.h>

struct __half;
struct __nv_bfloat16;

template <class _T, int _Fraction> struct gpu_rt_float16_limits {
    static constexpr bool is_specialized = true, is_signed = true, is_integer = false, has_infinity = true, has_quiet_NaN = true;
    static constexpr int digits = _Fraction + 1;
    __device__ static _T of(int bits) { return gpu_rt_bits<_T>((unsigned short)bits); }
    __device__ static _T infinity() { return of(0x8000 - (1 << _Fraction)); }
    __device__ static _T quiet_NaN() { return of(0x7fff); }
    __device__ static _T (max)() { return of(0x7fff - (1 << _Fraction)); }
    __device__ static _T lowest() { return of(0xffff - (1 << _Fraction)); }
    __device__ static _T (min)() { return of(1 << _Fraction); }
    __device__ static _T denorm_min() { return of(1); }
    __device__ static _T epsilon() { return of(0x4000 - ((_Fraction + 1) << _Fraction)); }
};

namespace cuda {
namespace std {
using namespace ::std;
using namespace ::gpu_rt_newer;
template <class _T> struct numeric_limits : ::std::numeric_limits<_T> {};
template <class _T> struct numeric_limits<const _T> : numeric_limits<_T> {};
template <> struct numeric_limits<__half> : gpu_rt_float16_limits<__half, 10> {};
template <> struct numeric_limits<__nv_bfloat16> : gpu_rt_float16_limits<__nv_bfloat16, 7> {};
} // namespace std
} // namespace cuda
#endif
