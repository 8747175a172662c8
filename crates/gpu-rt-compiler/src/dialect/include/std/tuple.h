// The tuple of `cuda::std`, and on GPUs of `std` too. The CPU's `std::tuple` cannot serve for
// both, since it stores its items in reverse order and is not trivially copyable.
#pragma once

#include <array>
#include <functional>
#include <utility>
#include <gpu_rt/std/macros.h>

namespace gpu_rt_tuples {

template <class... _T> class tuple;

// Holds item `_I`. Assigning a reference assigns what it refers to.
template <size_t _I, class _T> struct gpu_rt_item {
    _T value;
    GPU_RT_CONSTEXPR gpu_rt_item() : value() {}
    template <class _U> GPU_RT_CONSTEXPR gpu_rt_item(int, _U &&x) : value(static_cast<_U &&>(x)) {}
};
template <size_t _I, class _T> struct gpu_rt_item<_I, _T &> {
    _T &value;
    GPU_RT_CONSTEXPR gpu_rt_item(int, _T &x) : value(x) {}
    gpu_rt_item(const gpu_rt_item &) = default;
    GPU_RT_CONSTEXPR gpu_rt_item &operator=(const gpu_rt_item &other) { return value = other.value, *this; }
};
template <class _Indices, class... _T> struct gpu_rt_items;
template <size_t... _I, class... _T> struct gpu_rt_items<std::index_sequence<_I...>, _T...> : gpu_rt_item<_I, _T>... {
    gpu_rt_items() = default;
    template <class... _U> GPU_RT_CONSTEXPR gpu_rt_items(int, _U &&...x) : gpu_rt_item<_I, _T>(0, static_cast<_U &&>(x))... {}
};
template <size_t _I, class _T> __device__ std::enable_if<true, _T> gpu_rt_type_at(const gpu_rt_item<_I, _T> &);
template <class _T, size_t _I> __device__ std::integral_constant<size_t, _I> gpu_rt_index_of(const gpu_rt_item<_I, _T> &);
template <class... _T> using gpu_rt_items_of = gpu_rt_items<std::index_sequence_for<_T...>, _T...>;
template <size_t _I, class... _T> using gpu_rt_at = typename decltype(gpu_rt_type_at<_I>(std::declval<gpu_rt_items_of<_T...>>()))::type;

#define GPU_RT_GET(qualifier, reference) \
    template <size_t _I, class... _T> GPU_RT_CONSTEXPR qualifier gpu_rt_at<_I, _T...> reference get(qualifier tuple<_T...> reference t) noexcept { \
        typedef gpu_rt_at<_I, _T...> _Item; \
        return static_cast<qualifier _Item reference>(static_cast<qualifier gpu_rt_item<_I, _Item> &>(t.gpu_rt_all).value); \
    } \
    template <class _U, class... _T> GPU_RT_CONSTEXPR qualifier _U reference get(qualifier tuple<_T...> reference t) noexcept { \
        return get<decltype(gpu_rt_index_of<_U>(t.gpu_rt_all))::value>(static_cast<qualifier tuple<_T...> reference>(t)); \
    }
GPU_RT_GET(, &) GPU_RT_GET(const, &) GPU_RT_GET(, &&)
#undef GPU_RT_GET
using std::get;

template <class _Tuple> using gpu_rt_indices = std::make_index_sequence<std::tuple_size<std::remove_reference_t<_Tuple>>::value>;
template <class _F, class _Tuple, size_t... _I> GPU_RT_CONSTEXPR decltype(auto) gpu_rt_apply(_F &&f, _Tuple &&t, std::index_sequence<_I...>) {
    // The CPU's `std::invoke` is not constexpr in C++17.
    if constexpr (std::is_member_pointer_v<std::decay_t<_F>>) return std::invoke(f, get<_I>(static_cast<_Tuple &&>(t))...);
    else return static_cast<_F &&>(f)(get<_I>(static_cast<_Tuple &&>(t))...);
}
template <class _F, class _Tuple> GPU_RT_CONSTEXPR decltype(auto) apply(_F &&f, _Tuple &&t) {
    return gpu_rt_apply(static_cast<_F &&>(f), static_cast<_Tuple &&>(t), gpu_rt_indices<_Tuple>());
}

template <class... _T> class tuple {
    typedef std::index_sequence_for<_T...> _Indices;
    template <class... _U> static GPU_RT_CONSTEXPR bool accepts() {
        if constexpr (sizeof...(_U) != sizeof...(_T) || (std::is_same_v<std::decay_t<_U>, tuple> && ...)) return false;
        else return (std::is_constructible_v<_T, _U> && ...);
    }
    template <class _Tuple, size_t... _I>
    GPU_RT_CONSTEXPR tuple(std::index_sequence<_I...>, _Tuple &&t, tuple *) : gpu_rt_all(0, get<_I>(static_cast<_Tuple &&>(t))...) {}
    template <class _Tuple, size_t... _I> GPU_RT_CONSTEXPR tuple &assign(const _Tuple &t, std::index_sequence<_I...>) {
        static_assert(std::tuple_size<_Tuple>::value == sizeof...(_T), "the tuples differ in size");
        return (void(get<_I>(*this) = get<_I>(t)), ...), *this;
    }
    template <size_t... _I> GPU_RT_CONSTEXPR void swap(tuple &other, std::index_sequence<_I...>) {
        using std::swap;
        (swap(get<_I>(*this), get<_I>(other)), ...);
    }

public:
    gpu_rt_items_of<_T...> gpu_rt_all;

    tuple() = default;
    template <bool _Any = sizeof...(_T) != 0, std::enable_if_t<_Any, int> = 0> GPU_RT_CONSTEXPR tuple(const _T &...x) : gpu_rt_all(0, x...) {}
    template <class... _U, std::enable_if_t<accepts<_U...>(), int> = 0> GPU_RT_CONSTEXPR tuple(_U &&...x) : gpu_rt_all(0, static_cast<_U &&>(x)...) {}
    template <class... _U, std::enable_if_t<accepts<const _U &...>(), int> = 0> GPU_RT_CONSTEXPR tuple(const tuple<_U...> &t) : tuple(_Indices(), t, this) {}
    template <class _A, class _B, std::enable_if_t<accepts<const _A &, const _B &>(), int> = 0>
    GPU_RT_CONSTEXPR tuple(const std::pair<_A, _B> &p) : gpu_rt_all(0, p.first, p.second) {}
    template <class... _U> GPU_RT_CONSTEXPR tuple &operator=(const tuple<_U...> &t) { return assign(t, _Indices()); }
    template <class _A, class _B> GPU_RT_CONSTEXPR tuple &operator=(const std::pair<_A, _B> &p) { return assign(p, _Indices()); }
    GPU_RT_CONSTEXPR void swap(tuple &other) { swap(other, _Indices()); }
};
template <class... _T> GPU_RT_GUIDE tuple(_T...) -> tuple<_T...>;
template <class _A, class _B> GPU_RT_GUIDE tuple(std::pair<_A, _B>) -> tuple<_A, _B>;
template <class... _T> GPU_RT_CONSTEXPR void swap(tuple<_T...> &a, tuple<_T...> &b) { a.swap(b); }

template <class _A, class _B, size_t... _I> GPU_RT_CONSTEXPR bool gpu_rt_equal(const _A &a, const _B &b, std::index_sequence<_I...>) {
    return (... && bool(get<_I>(a) == get<_I>(b)));
}
template <class _A, class _B, size_t... _I> GPU_RT_CONSTEXPR bool gpu_rt_less(const _A &a, const _B &b, std::index_sequence<_I...>) {
    bool less = false;
    return void((... || ((less = get<_I>(a) < get<_I>(b)) || get<_I>(b) < get<_I>(a)))), less;
}
#define GPU_RT_HEADING template <class... _A, class... _B, std::enable_if_t<sizeof...(_A) == sizeof...(_B), int> = 0>
GPU_RT_HEADING GPU_RT_CONSTEXPR bool operator==(const tuple<_A...> &a, const tuple<_B...> &b) { return gpu_rt_equal(a, b, std::index_sequence_for<_A...>()); }
GPU_RT_HEADING GPU_RT_CONSTEXPR bool operator<(const tuple<_A...> &a, const tuple<_B...> &b) { return gpu_rt_less(a, b, std::index_sequence_for<_A...>()); }
GPU_RT_OTHER_RELATIONS(tuple<_A...>, tuple<_B...>, GPU_RT_HEADING)
#undef GPU_RT_HEADING

struct gpu_rt_ignore { template <class _T> GPU_RT_CONSTEXPR const gpu_rt_ignore &operator=(const _T &) const { return *this; } };
constexpr gpu_rt_ignore ignore{};

template <class _T> struct gpu_rt_stored { typedef _T type; };
template <class _T> struct gpu_rt_stored<std::reference_wrapper<_T>> { typedef _T &type; };
template <class... _T> GPU_RT_CONSTEXPR auto make_tuple(_T &&...x) {
    return tuple<typename gpu_rt_stored<std::decay_t<_T>>::type...>(static_cast<_T &&>(x)...);
}
template <class... _T> GPU_RT_CONSTEXPR tuple<_T &...> tie(_T &...x) noexcept { return tuple<_T &...>(x...); }
template <class... _T> GPU_RT_CONSTEXPR tuple<_T &&...> forward_as_tuple(_T &&...x) noexcept { return tuple<_T &&...>(static_cast<_T &&>(x)...); }
template <class _T, class _Tuple> GPU_RT_CONSTEXPR _T make_from_tuple(_Tuple &&t) {
    return gpu_rt_tuples::apply([](auto &&...x) { return _T(static_cast<decltype(x)>(x)...); }, static_cast<_Tuple &&>(t));
}

template <class _A, class _B, size_t... _I, size_t... _J>
GPU_RT_CONSTEXPR auto gpu_rt_join(_A &&a, _B &&b, std::index_sequence<_I...>, std::index_sequence<_J...>) {
    typedef tuple<std::tuple_element_t<_I, std::decay_t<_A>>..., std::tuple_element_t<_J, std::decay_t<_B>>...> _Both;
    return _Both(get<_I>(static_cast<_A &&>(a))..., get<_J>(static_cast<_B &&>(b))...);
}
template <class _A = tuple<>, class _B = tuple<>, class... _Rest> GPU_RT_CONSTEXPR auto tuple_cat(_A &&a = {}, _B &&b = {}, _Rest &&...rest) {
    auto both = gpu_rt_join(static_cast<_A &&>(a), static_cast<_B &&>(b), gpu_rt_indices<_A>(), gpu_rt_indices<_B>());
    if constexpr (sizeof...(_Rest) == 0) return both;
    else return gpu_rt_tuples::tuple_cat(std::move(both), static_cast<_Rest &&>(rest)...);
}

} // namespace gpu_rt_tuples

namespace std {
template <class... _T> struct tuple_size<gpu_rt_tuples::tuple<_T...>> : integral_constant<size_t, sizeof...(_T)> {};
template <size_t _I, class... _T> struct tuple_element<_I, gpu_rt_tuples::tuple<_T...>> { typedef gpu_rt_tuples::gpu_rt_at<_I, _T...> type; };
}

#define GPU_RT_TUPLE_NAMES \
    using gpu_rt_tuples::tuple, gpu_rt_tuples::get, gpu_rt_tuples::apply, gpu_rt_tuples::ignore, gpu_rt_tuples::make_tuple, gpu_rt_tuples::tie, \
        gpu_rt_tuples::forward_as_tuple, gpu_rt_tuples::make_from_tuple, gpu_rt_tuples::tuple_cat;
#ifdef GPU_RT_CPU
namespace cuda { namespace std { GPU_RT_TUPLE_NAMES } }
#else
namespace std { GPU_RT_TUPLE_NAMES }
#endif
#undef GPU_RT_TUPLE_NAMES
namespace std { using gpu_rt_tuples::swap; }
