// <complex>: the functions of complex numbers. Branch cuts and infinities are as in C.
#pragma once

#include <gpu_rt/std/complex.h>

namespace std {

// Defines a function of `z`, whose parts are `x` and `y`, and whose type is `_Z`.
#define GPU_RT_OF_COMPLEX(specifier, Result, name, ...) \
    template <class _T, class _Kind, class _Z = gpu_rt_complex<_T, _Kind>> specifier Result name(const gpu_rt_complex<_T, _Kind> &z) { \
        [[maybe_unused]] _T x = z.real(), y = z.imag(); \
        __VA_ARGS__ \
    }
#define GPU_RT_MATHS(name, ...) GPU_RT_OF_COMPLEX(__device__, _Z, name, static_assert(is_floating_point_v<_T>, "this needs float or double"); __VA_ARGS__)

GPU_RT_OF_COMPLEX(GPU_RT_CONSTEXPR, _T, real, return x;)
GPU_RT_OF_COMPLEX(GPU_RT_CONSTEXPR, _T, imag, return y;)
GPU_RT_OF_COMPLEX(GPU_RT_CONSTEXPR, _Z, conj, return {x, -y};)
GPU_RT_OF_COMPLEX(GPU_RT_CONSTEXPR, _Z, gpu_rt_mirror, return {y, x};)
GPU_RT_OF_COMPLEX(GPU_RT_CONSTEXPR, _T, norm,
    _T sum = x * x + y * y;
    if constexpr (!_Kind::light && is_floating_point_v<_T>) if (sum != sum && (std::isinf(x) || std::isinf(y))) return INFINITY;
    return sum;)
GPU_RT_OF_COMPLEX(__device__, _T, abs, return std::hypot(x, y);)
GPU_RT_OF_COMPLEX(__device__, _T, arg, return std::atan2(y, x);)
GPU_RT_MATHS(proj, return std::isinf(x) || std::isinf(y) ? _Z(INFINITY, std::copysign(_T(0), y)) : z;)

// A product in which a zero wins over an infinity or a NaN, so that the axes map to axes.
template <class _T> __device__ _T gpu_rt_times(_T a, _T b) { return a == 0 || b == 0 ? std::copysign(_T(0), a) * std::copysign(_T(1), b) : a * b; }

GPU_RT_MATHS(exp,
    if (std::isinf(x) && !std::isfinite(y)) return x < 0 ? _Z(0, 0) : _Z(x, NAN);
    // The parts may be finite even if the magnitude is not, so a large one is applied in halves.
    _T size = std::exp(x > 80 ? x / 2 : x), again = x > 80 ? size : 1;
    return {size * std::cos(y) * again, y == 0 ? y : size * std::sin(y) * again};)
GPU_RT_MATHS(log,
    _T large = std::fmax(std::fabs(x), std::fabs(y)), small = std::fabs(x) < std::fabs(y) ? x : y;
    // Near the unit circle, rounding the magnitude would lose the digits of its logarithm.
    if (x == x && large > _T(0.5) && large < 2) return {std::log1p((large - 1) * (large + 1) + small * small) / 2, std::arg(z)};
    return {large > 2 ? std::log(std::abs(z / _T(2))) + _T(M_LN2) : std::log(std::abs(z)), std::arg(z)};)
GPU_RT_MATHS(log10, return std::log(z) / _T(M_LN10);)
GPU_RT_MATHS(sqrt,
    if (std::isinf(y) || (x == 0 && y == 0)) return {std::fabs(y), y};
    _T scale = std::fabs(x) > 1 || std::fabs(y) > 1 ? _T(0.5) : _T(4096);
    _T large = std::sqrt((std::fabs(x) * (scale * scale) + std::abs(z * (scale * scale))) / 2) / scale, small = std::fabs(y) / (2 * large);
    return {x < 0 ? small : large, std::copysign(x < 0 ? large : small, y)};)

GPU_RT_MATHS(sinh,
    if (std::isinf(x) && !std::isfinite(y)) return {x, NAN};
    return {gpu_rt_times(std::sinh(x), std::cos(y)), gpu_rt_times(std::cosh(x), std::sin(y))};)
GPU_RT_MATHS(cosh,
    if (std::isinf(x) && !std::isfinite(y)) return {INFINITY, NAN};
    return {std::cosh(x) * std::cos(y), gpu_rt_times(std::sinh(x), std::sin(y))};)
GPU_RT_MATHS(tanh,
    if (y == 0) return {std::tanh(x), y};
    if (std::isinf(x)) return {std::copysign(_T(1), x), gpu_rt_times(_T(0), std::sin(2 * y))};
    if (std::fabs(x) > 20 && std::isfinite(y)) return {std::copysign(_T(1), x), 4 * std::sin(y) * std::cos(y) * std::exp(-2 * std::fabs(x))};
    _T t = std::tan(y), s = std::sinh(x), stretched = (1 + t * t) * s, divisor = 1 + stretched * s;
    return {stretched * std::cosh(x) / divisor, t / divisor};)
GPU_RT_MATHS(sin, return gpu_rt_mirror(std::sinh(gpu_rt_mirror(z)));)
GPU_RT_MATHS(cos, return std::cosh(_Z(-y, x));)
GPU_RT_MATHS(tan, return gpu_rt_mirror(std::tanh(gpu_rt_mirror(z)));)

// The inverses use Kahan's formulas. For a huge argument, whose square could overflow, they use
// the first term of their expansion at infinity.
#define GPU_RT_IS_HUGE (std::fabs(x) > _T(1e9) || std::fabs(y) > _T(1e9))
GPU_RT_MATHS(asin,
    if (GPU_RT_IS_HUGE) return {std::atan2(x, std::fabs(y)), std::copysign(std::log(z).real() + _T(M_LN2), y)};
    if (x == 0) return {x, std::asinh(y)};
    if (y == 0 && x != x) return {x, x};
    _Z a = std::sqrt(_Z(1 - x, -y)), b = std::sqrt(_Z(1 + x, y));
    return {std::atan2(x, a.real() * b.real() - a.imag() * b.imag()), std::asinh(a.real() * b.imag() - a.imag() * b.real())};)
GPU_RT_MATHS(acos,
    if (GPU_RT_IS_HUGE || x == 0) return {x == 0 ? _T(M_PI_2) : std::atan2(std::fabs(y), x), -std::asin(z).imag()};
    _Z a = std::sqrt(_Z(1 - x, -y)), b = std::sqrt(_Z(1 + x, y));
    return {2 * std::atan2(a.real(), b.real()), std::asinh(b.real() * a.imag() - b.imag() * a.real())};)
GPU_RT_MATHS(atanh,
    if (x != x && !std::isinf(y)) return {x, x};
    if (GPU_RT_IS_HUGE) {
        _T size = std::abs(z);
        return {std::isinf(size) ? std::copysign(_T(0), x) : x / size / size, y != y ? y : std::copysign(_T(M_PI_2), y)};
    }
    _T gap = std::hypot(1 - std::fabs(x), y), re = gap < _T(1e-9) ? (_T(M_LN2) - std::log(gap)) / 2 : std::log1p(4 * std::fabs(x) / (gap * gap)) / 4;
    return {x == 0 ? x : std::copysign(re, x), std::atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2};)
#undef GPU_RT_IS_HUGE
GPU_RT_MATHS(asinh, return gpu_rt_mirror(std::asin(gpu_rt_mirror(z)));)
GPU_RT_MATHS(acosh, _Z w = std::acos(z); return {std::fabs(w.imag()), std::copysign(w.real(), y)};)
GPU_RT_MATHS(atan, return gpu_rt_mirror(std::atanh(gpu_rt_mirror(z)));)
#undef GPU_RT_MATHS
#undef GPU_RT_OF_COMPLEX

template <class _A, class _B, class _Kind, class _Z = gpu_rt_complex<common_type_t<_A, _B>, _Kind>>
__device__ _Z pow(const gpu_rt_complex<_A, _Kind> &x, const gpu_rt_complex<_B, _Kind> &y) { return std::exp(_Z(y) * std::log(_Z(x))); }
template <class _A, class _B, class _Kind, class _T = gpu_rt_with_real<_A, _B>, class _Z = gpu_rt_complex<_T, _Kind>>
__device__ _Z pow(const gpu_rt_complex<_A, _Kind> &x, const _B &y) { return _Kind::light ? std::exp(_T(y) * std::log(_Z(x))) : std::pow(x, _Z(_T(y))); }
template <class _A, class _B, class _Kind, class _T = gpu_rt_with_real<_B, _A>, class _Z = gpu_rt_complex<_T, _Kind>>
__device__ _Z pow(const _A &x, const gpu_rt_complex<_B, _Kind> &y) { return std::pow(_Z(_T(x)), y); }

#ifndef GPU_RT_CPU
template <class _T> using complex = gpu_rt_complex<_T, gpu_rt_complex_kind<false, false>>;
template <class _T> __device__ complex<_T> polar(const _T &size, const _T &angle = _T()) { return {size * std::cos(angle), size * std::sin(angle)}; }

// A real number counts as a complex one, and an integer as a double.
template <class _T> using gpu_rt_real = enable_if_t<is_arithmetic_v<_T>, conditional_t<is_integral_v<_T>, double, _T>>;
template <class _T> GPU_RT_CONSTEXPR gpu_rt_real<_T> real(_T x) { return x; }
template <class _T> GPU_RT_CONSTEXPR gpu_rt_real<_T> imag(_T) { return 0; }
template <class _T> GPU_RT_CONSTEXPR gpu_rt_real<_T> norm(_T x) { return std::real(x) * std::real(x); }
template <class _T> __device__ gpu_rt_real<_T> arg(_T x) { return std::atan2(std::imag(x), std::real(x)); }
template <class _T> GPU_RT_CONSTEXPR complex<gpu_rt_real<_T>> conj(_T x) { return std::real(x); }
#endif

} // namespace std
