// <cuda/std/complex>. Unlike `std::complex`, its numbers are aligned to their whole size.
#pragma once

#include <complex>
#include <gpu_rt/cuda/std.h>
#include <gpu_rt/std/complex_maths.h>

namespace cuda {
namespace std {

struct gpu_rt_complex_rules : ::std::gpu_rt_complex_kind<true, false> {};
template <class _T> using complex = ::std::gpu_rt_complex<_T, gpu_rt_complex_rules>;

template <class _T> __device__ complex<_T> polar(const _T &size, const _T &angle = _T()) {
    if (::std::signbit(size)) return {_T(NAN), _T(NAN)};
    if (::std::isinf(size) && !::std::isfinite(angle)) return {size, _T(NAN)};
    return {size * ::std::cos(angle), angle == 0 && size == size ? angle : size * ::std::sin(angle)};
}

} // namespace std
} // namespace cuda
