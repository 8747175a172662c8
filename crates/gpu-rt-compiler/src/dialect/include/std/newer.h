// The small additions of C++20 and C++23. `cuda::std` has them even in C++17, but `std` must not,
// since a source with `using namespace std` may declare the same names. So they have a namespace
// of their own, which bit.h and span.h add to.
#pragma once

#include <type_traits>
#include <gpu_rt/std/macros.h>

namespace gpu_rt_newer {

// The CPU's own library has these in C++20.
#if !defined(GPU_RT_CPU) || __cplusplus <= 201703L
template <class _T> struct type_identity { typedef _T type; };
template <class _T> using type_identity_t = typename type_identity<_T>::type;
template <class _T> using remove_cvref_t = std::remove_cv_t<std::remove_reference_t<_T>>;
template <class _T> struct remove_cvref { typedef remove_cvref_t<_T> type; };
template <class _T> constexpr bool is_bounded_array_v = std::extent_v<_T> != 0;
template <class _T> struct is_bounded_array : std::bool_constant<is_bounded_array_v<_T>> {};
template <class _T> constexpr bool is_unbounded_array_v = std::is_array_v<_T> && !is_bounded_array_v<_T>;
template <class _T> struct is_unbounded_array : std::bool_constant<is_unbounded_array_v<_T>> {};
template <class _From, class _To> constexpr bool is_nothrow_convertible_v =
    std::is_convertible_v<_From, _To> && (std::is_void_v<_To> || std::is_nothrow_constructible_v<_To, _From>);
template <class _From, class _To> struct is_nothrow_convertible : std::bool_constant<is_nothrow_convertible_v<_From, _To>> {};
template <int = 0> GPU_RT_CONSTEXPR bool is_constant_evaluated() noexcept { return __builtin_is_constant_evaluated(); }

struct identity {
    typedef void is_transparent;
    template <class _T> GPU_RT_CONSTEXPR _T &&operator()(_T &&x) const noexcept { return static_cast<_T &&>(x); }
};

template <class _T> GPU_RT_CONSTEXPR bool gpu_rt_negative(_T x) { return x != 0 && !(x > 0); }
template <class _A, class _B> GPU_RT_CONSTEXPR bool cmp_less(_A a, _B b) noexcept {
    static_assert(std::is_integral_v<_A> && std::is_integral_v<_B> && sizeof(a + b) <= 8, "the operands must be integers of up to 64 bits");
    return gpu_rt_negative(a) != gpu_rt_negative(b) ? gpu_rt_negative(a) : gpu_rt_u64(a) < gpu_rt_u64(b);
}
template <class _A, class _B> GPU_RT_CONSTEXPR bool cmp_greater(_A a, _B b) noexcept { return cmp_less(b, a); }
template <class _A, class _B> GPU_RT_CONSTEXPR bool cmp_less_equal(_A a, _B b) noexcept { return !cmp_less(b, a); }
template <class _A, class _B> GPU_RT_CONSTEXPR bool cmp_greater_equal(_A a, _B b) noexcept { return !cmp_less(a, b); }
template <class _A, class _B> GPU_RT_CONSTEXPR bool cmp_not_equal(_A a, _B b) noexcept { return cmp_less(a, b) || cmp_less(b, a); }
template <class _A, class _B> GPU_RT_CONSTEXPR bool cmp_equal(_A a, _B b) noexcept { return !cmp_not_equal(a, b); }
template <class _To, class _T> GPU_RT_CONSTEXPR bool in_range(_T x) noexcept { return cmp_equal(x, _To(x)); }

template <class _C> GPU_RT_CONSTEXPR auto ssize(const _C &c) -> decltype(ptrdiff_t(c.size())) { return c.size(); }
template <class _T, ptrdiff_t _N> GPU_RT_CONSTEXPR ptrdiff_t ssize(const _T (&)[_N]) noexcept { return _N; }

template <class _T> GPU_RT_CONSTEXPR _T midpoint(_T a, _T b) noexcept {
    if constexpr (std::is_integral_v<_T>) {
        typedef std::make_unsigned_t<_T> _U;
        return a < b ? _T(a + _U(_U(b) - _U(a)) / 2) : _T(a - _U(_U(a) - _U(b)) / 2);
    } else if constexpr (std::is_pointer_v<_T>) {
        return a + (b - a) / 2;
    } else {
        // Halving first would lose a bit of tiny numbers, and adding first could overflow.
        return a > -1 && a < 1 ? (a + b) / 2 : a / 2 + b / 2;
    }
}
#endif

#if !defined(GPU_RT_CPU) || __cplusplus <= 202002L
template <class _T> GPU_RT_CONSTEXPR std::underlying_type_t<_T> to_underlying(_T x) noexcept { return std::underlying_type_t<_T>(x); }
#endif

#if !defined(GPU_RT_CPU) && __cplusplus > 201703L
template <class _A, class _B> concept same_as = std::is_same_v<_A, _B> && std::is_same_v<_B, _A>;
template <class _A, class _B> concept derived_from = std::is_base_of_v<_B, _A> && std::is_convertible_v<const volatile _A *, const volatile _B *>;
template <class _A, class _B> concept convertible_to = std::is_convertible_v<_A, _B>;
template <class _T> concept integral = std::is_integral_v<_T>;
template <class _T> concept signed_integral = integral<_T> && std::is_signed_v<_T>;
template <class _T> concept unsigned_integral = integral<_T> && !std::is_signed_v<_T>;
template <class _T> concept floating_point = std::is_floating_point_v<_T>;
template <class _F, class... _A> concept invocable = std::is_invocable_v<_F, _A...>;
#endif

} // namespace gpu_rt_newer

#if !defined(GPU_RT_CPU) && __cplusplus > 201703L
namespace std { using namespace gpu_rt_newer; }
#endif
