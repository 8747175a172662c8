// <functional>, without `function`, `bind` and `hash`.
#pragma once

#include <gpu_rt/std/minmax.h>

#define GPU_RT_BINARY(name, Result, op) \
    template <class _T = void> struct name { GPU_RT_CONSTEXPR Result operator()(const _T &a, const _T &b) const { return a op b; } }; \
    template <> struct name<void> { \
        typedef void is_transparent; \
        template <class _A, class _B> GPU_RT_CONSTEXPR auto operator()(_A &&a, _B &&b) const -> decltype(declval<_A>() op declval<_B>()) { \
            return static_cast<_A &&>(a) op static_cast<_B &&>(b); \
        } \
    };
#define GPU_RT_UNARY(name, Result, op) \
    template <class _T = void> struct name { GPU_RT_CONSTEXPR Result operator()(const _T &x) const { return op x; } }; \
    template <> struct name<void> { \
        typedef void is_transparent; \
        template <class _T> GPU_RT_CONSTEXPR auto operator()(_T &&x) const -> decltype(op declval<_T>()) { return op static_cast<_T &&>(x); } \
    };

namespace std {

GPU_RT_BINARY(plus, _T, +) GPU_RT_BINARY(minus, _T, -) GPU_RT_BINARY(multiplies, _T, *) GPU_RT_BINARY(divides, _T, /) GPU_RT_BINARY(modulus, _T, %)
GPU_RT_BINARY(bit_and, _T, &) GPU_RT_BINARY(bit_or, _T, |) GPU_RT_BINARY(bit_xor, _T, ^)
GPU_RT_BINARY(equal_to, bool, ==) GPU_RT_BINARY(not_equal_to, bool, !=) GPU_RT_BINARY(logical_and, bool, &&) GPU_RT_BINARY(logical_or, bool, ||)
GPU_RT_BINARY(less, bool, <) GPU_RT_BINARY(greater, bool, >) GPU_RT_BINARY(less_equal, bool, <=) GPU_RT_BINARY(greater_equal, bool, >=)
GPU_RT_UNARY(negate, _T, -) GPU_RT_UNARY(bit_not, _T, ~) GPU_RT_UNARY(logical_not, bool, !)

template <class _F, class... _A> GPU_RT_CONSTEXPR invoke_result_t<_F, _A...> invoke(_F &&f, _A &&...a) {
    return gpu_rt_invoke(static_cast<_F &&>(f), static_cast<_A &&>(a)...);
}

template <class _T> class reference_wrapper {
    _T *target;

public:
    typedef _T type;
    GPU_RT_CONSTEXPR reference_wrapper(_T &x) noexcept : target(std::addressof(x)) {}
    reference_wrapper(_T &&) = delete;
    GPU_RT_CONSTEXPR operator _T &() const noexcept { return *target; }
    GPU_RT_CONSTEXPR _T &get() const noexcept { return *target; }
    template <class... _A> GPU_RT_CONSTEXPR invoke_result_t<_T &, _A...> operator()(_A &&...a) const { return std::invoke(get(), static_cast<_A &&>(a)...); }
};
template <class _T> GPU_RT_CONSTEXPR reference_wrapper<_T> ref(_T &x) noexcept { return x; }
template <class _T> GPU_RT_CONSTEXPR reference_wrapper<const _T> cref(const _T &x) noexcept { return x; }

template <class _F> struct gpu_rt_negated {
    _F f;
    template <class... _A> GPU_RT_CONSTEXPR auto operator()(_A &&...a) { return !std::invoke(f, static_cast<_A &&>(a)...); }
    template <class... _A> GPU_RT_CONSTEXPR auto operator()(_A &&...a) const -> decltype(!declval<invoke_result_t<const _F &, _A...>>()) {
        return !std::invoke(f, static_cast<_A &&>(a)...);
    }
};
template <class _F> GPU_RT_CONSTEXPR gpu_rt_negated<_F> not_fn(_F f) { return {f}; }

} // namespace std

#undef GPU_RT_UNARY
#undef GPU_RT_BINARY
