// The complex numbers of `std`, `cuda::std` and `thrust`, and their arithmetic. On the CPU,
// `std::complex` is the system's instead.
#pragma once

#include <cmath>
#include <type_traits>
#include <gpu_rt/std/macros.h>

namespace std {

// How the three libraries differ. A `_Light` number is not zeroed by default, and its products and
// quotients may turn an infinity into NaNs.
template <bool _Aligned, bool _Light> struct gpu_rt_complex_kind { static constexpr bool aligned = _Aligned, light = _Light; };
template <class _T, bool _Light> struct gpu_rt_complex_parts { _T re, im; };
template <class _T> struct gpu_rt_complex_parts<_T, false> { _T re = _T(), im = _T(); };

template <class _T, class _Kind> class gpu_rt_complex;
template <class> constexpr bool gpu_rt_is_complex = false;
template <class _T, class _Kind> constexpr bool gpu_rt_is_complex<gpu_rt_complex<_T, _Kind>> = true;
// Removes an overload unless `_Z` is a complex number of any library.
template <class _Z> using gpu_rt_if_complex = decltype(void(declval<const _Z &>().imag()), 0);

template <class _T, class _Kind> class alignas(_Kind::aligned ? 2 * sizeof(_T) : alignof(_T)) gpu_rt_complex {
    gpu_rt_complex_parts<_T, _Kind::light> parts;

public:
    typedef _T value_type;
    gpu_rt_complex() = default;
    GPU_RT_CONSTEXPR gpu_rt_complex(const _T &re, const _T &im = _T()) : parts{re, im} {}
    template <class _Z, gpu_rt_if_complex<_Z> = 0> GPU_RT_CONSTEXPR gpu_rt_complex(const _Z &z) : parts{_T(z.real()), _T(z.imag())} {}
    template <class _Z, gpu_rt_if_complex<_Z> = 0, enable_if_t<!gpu_rt_is_complex<_Z>, int> = 0>
    GPU_RT_CONSTEXPR operator _Z() const { return _Z(parts.re, parts.im); }

    GPU_RT_CONSTEXPR _T real() const { return parts.re; }
    GPU_RT_CONSTEXPR _T imag() const { return parts.im; }
    GPU_RT_CONSTEXPR void real(_T x) { parts.re = x; }
    GPU_RT_CONSTEXPR void imag(_T x) { parts.im = x; }
#define GPU_RT_ASSIGN(op) \
    GPU_RT_CONSTEXPR gpu_rt_complex &operator op##=(const _T &x) { return *this = *this op x; } \
    template <class _U> GPU_RT_CONSTEXPR gpu_rt_complex &operator op##=(const gpu_rt_complex<_U, _Kind> &z) { return *this = *this op z; }
    GPU_RT_ASSIGN(+) GPU_RT_ASSIGN(-) GPU_RT_ASSIGN(*) GPU_RT_ASSIGN(/)
#undef GPU_RT_ASSIGN
};

// An infinite number's direction: 1 for an infinite part and 0 for any other, with the part's sign.
template <class _T> __device__ _T gpu_rt_direction(_T x) { return std::copysign(_T(std::isinf(x) ? 1 : 0), x); }
template <class _T> __device__ _T gpu_rt_nan_to_zero(_T x) { return x != x ? std::copysign(_T(0), x) : x; }

// As in C, a product with an infinite factor is infinite, even where the plain formula gives NaNs.
template <class _Z, class _T> __device__ _Z gpu_rt_infinite_product(_T a, _T b, _T c, _T d) {
    bool left = std::isinf(a) || std::isinf(b), right = std::isinf(c) || std::isinf(d);
    if (left || right || std::isinf(a * c) || std::isinf(b * d) || std::isinf(a * d) || std::isinf(b * c)) {
        a = left ? gpu_rt_direction(a) : gpu_rt_nan_to_zero(a), b = left ? gpu_rt_direction(b) : gpu_rt_nan_to_zero(b);
        c = right ? gpu_rt_direction(c) : gpu_rt_nan_to_zero(c), d = right ? gpu_rt_direction(d) : gpu_rt_nan_to_zero(d);
    }
    return _Z(_T(INFINITY) * (a * c - b * d), _T(INFINITY) * (a * d + b * c));
}
template <class _Z, bool _Light, class _T> GPU_RT_CONSTEXPR _Z gpu_rt_product(_T a, _T b, _T c, _T d) {
    _T re = a * c - b * d, im = a * d + b * c;
    if constexpr (!_Light && is_floating_point_v<_T>) if (re != re && im != im) return gpu_rt_infinite_product<_Z>(a, b, c, d);
    return _Z(re, im);
}

// The operands are scaled so that the divisor's square neither overflows nor vanishes.
template <class _Z, bool _Light, class _T> __device__ _Z gpu_rt_quotient(_T a, _T b, _T c, _T d) {
    static_assert(is_floating_point_v<_T>, "complex division needs float or double");
    _T size = std::fmax(std::fabs(c), std::fabs(d));
    int power = size > 0 && std::isfinite(size) ? -std::ilogb(size) : 0;
    c = std::scalbn(c, power), d = std::scalbn(d, power);
    _T square = c * c + d * d, re = std::scalbn((a * c + b * d) / square, power), im = std::scalbn((b * c - a * d) / square, power);
    if (_Light || re == re || im == im) return _Z(re, im);
    if (square == 0) return _Z(std::copysign(_T(INFINITY), c) * a, std::copysign(_T(INFINITY), c) * b);
    if (std::isfinite(square) && (std::isinf(a) || std::isinf(b))) return gpu_rt_infinite_product<_Z>(a, b, c, -d);
    if (!std::isinf(size) || !std::isfinite(a) || !std::isfinite(b)) return _Z(re, im);
    c = gpu_rt_direction(c), d = gpu_rt_direction(d);
    return _Z(0 * (a * c + b * d), 0 * (b * c - a * d));
}

// The type in which a part `_T` and a real number `_S` are combined.
template <class _T, class _S> using gpu_rt_with_real = enable_if_t<!is_class_v<_S> || is_same_v<_T, _S>, common_type_t<_T, _S>>;

// Defines `(a + bi) op (c + di)`, `(a + bi) op c` and `a op (c + di)`. `_Z` is the complex type.
#define GPU_RT_OPERATOR(op, Result, both, real_right, real_left) \
    template <class _A, class _B, class _Kind, class _T = common_type_t<_A, _B>, class _Z = gpu_rt_complex<_T, _Kind>> \
    GPU_RT_CONSTEXPR Result operator op(const gpu_rt_complex<_A, _Kind> &x, const gpu_rt_complex<_B, _Kind> &y) { \
        _T a = x.real(), b = x.imag(), c = y.real(), d = y.imag(); \
        return both; \
    } \
    template <class _A, class _B, class _Kind, class _T = gpu_rt_with_real<_A, _B>, class _Z = gpu_rt_complex<_T, _Kind>> \
    GPU_RT_CONSTEXPR Result operator op(const gpu_rt_complex<_A, _Kind> &x, const _B &y) { _T a = x.real(), b = x.imag(), c = y; return real_right; } \
    template <class _A, class _B, class _Kind, class _T = gpu_rt_with_real<_B, _A>, class _Z = gpu_rt_complex<_T, _Kind>> \
    GPU_RT_CONSTEXPR Result operator op(const _A &x, const gpu_rt_complex<_B, _Kind> &y) { _T a = x, c = y.real(), d = y.imag(); return real_left; }
GPU_RT_OPERATOR(+, _Z, _Z(a + c, b + d), _Z(a + c, b), _Z(a + c, d))
GPU_RT_OPERATOR(-, _Z, _Z(a - c, b - d), _Z(a - c, b), _Z(a - c, -d))
GPU_RT_OPERATOR(*, _Z, (gpu_rt_product<_Z, _Kind::light>(a, b, c, d)), _Z(a * c, b * c), _Z(a * c, a * d))
GPU_RT_OPERATOR(/, _Z, (gpu_rt_quotient<_Z, _Kind::light>(a, b, c, d)), _Z(a / c, b / c), (gpu_rt_quotient<_Z, _Kind::light>(a, _T(), c, d)))
GPU_RT_OPERATOR(==, bool, a == c && b == d, a == c && b == _T(), a == c && d == _T())
GPU_RT_OPERATOR(!=, bool, a != c || b != d, a != c || b != _T(), a != c || d != _T())
#undef GPU_RT_OPERATOR
template <class _T, class _Kind> GPU_RT_CONSTEXPR gpu_rt_complex<_T, _Kind> operator+(const gpu_rt_complex<_T, _Kind> &z) { return z; }
template <class _T, class _Kind> GPU_RT_CONSTEXPR gpu_rt_complex<_T, _Kind> operator-(const gpu_rt_complex<_T, _Kind> &z) { return {-z.real(), -z.imag()}; }

} // namespace std
