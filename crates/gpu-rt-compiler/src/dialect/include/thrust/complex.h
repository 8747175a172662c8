// thrust/complex.h.
#pragma once

#include <complex>
#include <gpu_rt/std/complex_maths.h>

namespace thrust {

struct gpu_rt_complex_rules : ::std::gpu_rt_complex_kind<true, true> {};
template <class _T> using complex = ::std::gpu_rt_complex<_T, gpu_rt_complex_rules>;

using ::std::abs, ::std::arg, ::std::norm, ::std::conj, ::std::proj, ::std::exp, ::std::log, ::std::log10, ::std::pow, ::std::sqrt;
using ::std::sin, ::std::cos, ::std::tan, ::std::sinh, ::std::cosh, ::std::tanh;
using ::std::asin, ::std::acos, ::std::atan, ::std::asinh, ::std::acosh, ::std::atanh;

template <class _A, class _B = _A, class _T = ::std::common_type_t<_A, _B>> __device__ complex<_T> polar(const _A &size, const _B &angle = _B()) {
    return {_T(size * ::std::cos(angle)), _T(size * ::std::sin(angle))};
}

} // namespace thrust
