// <utility>, <initializer_list> and <new>.
#pragma once

#include <gpu_rt/std/type_traits.h>

// NVRTC has these built in.
#ifndef GPU_RT_CUDA
__device__ inline void *operator new(size_t, void *place) noexcept { return place; }
__device__ inline void *operator new[](size_t, void *place) noexcept { return place; }

namespace std {
template <class _T> constexpr remove_reference_t<_T> &&move(_T &&x) noexcept { return static_cast<remove_reference_t<_T> &&>(x); }
template <class _T> constexpr _T &&forward(remove_reference_t<_T> &x) noexcept { return static_cast<_T &&>(x); }
template <class _T> constexpr _T &&forward(remove_reference_t<_T> &&x) noexcept { return static_cast<_T &&>(x); }

// The compiler sets the members itself, and relies on this layout.
template <class _T> class initializer_list {
    const _T *first = nullptr;
    size_t count = 0;

public:
    typedef _T value_type;
    typedef const _T *iterator, *const_iterator;
    constexpr size_t size() const { return count; }
    constexpr const _T *begin() const { return first; }
    constexpr const _T *end() const { return first + count; }
};
}
#endif

namespace std {

template <class _T> GPU_RT_CONSTEXPR const _T &as_const(_T &x) noexcept { return x; }
template <class _T> GPU_RT_CONSTEXPR _T *addressof(_T &x) noexcept { return __builtin_addressof(x); }
template <class _T, class _U = _T> GPU_RT_CONSTEXPR _T exchange(_T &x, _U &&value) {
    _T old = static_cast<_T &&>(x);
    x = static_cast<_U &&>(value);
    return old;
}

struct in_place_t { explicit in_place_t() = default; };
constexpr in_place_t in_place{};

template <class _T, _T... _Values> struct integer_sequence {
    typedef _T value_type;
    static GPU_RT_CONSTEXPR size_t size() noexcept { return sizeof...(_Values); }
};
// Doubles a shorter sequence, so that a long one stays within the limit on nested templates.
template <class _Half, bool _Odd> struct gpu_rt_doubled;
template <class _T, _T... _I> struct gpu_rt_doubled<integer_sequence<_T, _I...>, false> {
    typedef integer_sequence<_T, _I..., _T(sizeof...(_I) + _I)...> type;
};
template <class _T, _T... _I> struct gpu_rt_doubled<integer_sequence<_T, _I...>, true> {
    typedef integer_sequence<_T, _I..., _T(sizeof...(_I) + _I)..., _T(2 * sizeof...(_I))> type;
};
template <class _T, size_t _N> struct gpu_rt_count : gpu_rt_doubled<typename gpu_rt_count<_T, _N / 2>::type, _N % 2 == 1> {};
template <class _T> struct gpu_rt_count<_T, 0> { typedef integer_sequence<_T> type; };
template <class _T, _T _N> using make_integer_sequence = typename gpu_rt_count<_T, _N>::type;
template <size_t... _Values> using index_sequence = integer_sequence<size_t, _Values...>;
template <size_t _N> using make_index_sequence = make_integer_sequence<size_t, _N>;
template <class... _T> using index_sequence_for = make_index_sequence<sizeof...(_T)>;

#ifdef GPU_RT_CUDA
// The toolkit's headers declare these too, in this form.
template <class... _T> struct tuple_size;
template <size_t _I, class... _T> struct tuple_element;
#else
template <class _T> struct tuple_size;
template <size_t _I, class _T> struct tuple_element;
#endif
// Structured bindings take a plain struct apart only if its `tuple_size` is not defined.
template <class _T, size_t = tuple_size<_T>::value> using gpu_rt_if_tuple = _T;
template <class _T> struct tuple_size<const gpu_rt_if_tuple<_T>> : tuple_size<_T> {};
template <class _T> constexpr size_t tuple_size_v = tuple_size<_T>::value;
template <size_t _I, class _T> using tuple_element_t = typename tuple_element<_I, _T>::type;
template <size_t _I, class _T> struct tuple_element<_I, const _T> { typedef const tuple_element_t<_I, _T> type; };

template <class _A, class _B> struct pair {
    typedef _A first_type;
    typedef _B second_type;
    _A first;
    _B second;

    template <class _X, class _Y> using gpu_rt_from = enable_if_t<is_constructible_v<_A, _X> && is_constructible_v<_B, _Y>, int>;
    GPU_RT_CONSTEXPR pair() : first(), second() {}
    GPU_RT_CONSTEXPR pair(const _A &a, const _B &b) : first(a), second(b) {}
    template <class _X = _A, class _Y = _B, gpu_rt_from<_X, _Y> = 0>
    GPU_RT_CONSTEXPR pair(_X &&a, _Y &&b) : first(static_cast<_X &&>(a)), second(static_cast<_Y &&>(b)) {}
    template <class _X, class _Y, gpu_rt_from<const _X &, const _Y &> = 0> GPU_RT_CONSTEXPR pair(const pair<_X, _Y> &p) : first(p.first), second(p.second) {}
    template <class _X, class _Y> GPU_RT_CONSTEXPR pair &operator=(const pair<_X, _Y> &p) { return first = p.first, second = p.second, *this; }
    GPU_RT_CONSTEXPR void swap(pair &other) { using std::swap; swap(first, other.first), swap(second, other.second); }
};
template <class _A, class _B> GPU_RT_GUIDE pair(_A, _B) -> pair<_A, _B>;

template <class _T> struct gpu_rt_unwrap { typedef _T type; };
template <class _T> struct gpu_rt_unwrap<reference_wrapper<_T>> { typedef _T &type; };
template <class _A, class _B>
GPU_RT_CONSTEXPR pair<typename gpu_rt_unwrap<decay_t<_A>>::type, typename gpu_rt_unwrap<decay_t<_B>>::type> make_pair(_A &&a, _B &&b) {
    return {static_cast<_A &&>(a), static_cast<_B &&>(b)};
}

#define GPU_RT_PAIR pair<_A, _B>
template <class _A, class _B> GPU_RT_CONSTEXPR bool operator==(const GPU_RT_PAIR &a, const GPU_RT_PAIR &b) {
    return a.first == b.first && a.second == b.second;
}
template <class _A, class _B> GPU_RT_CONSTEXPR bool operator<(const GPU_RT_PAIR &a, const GPU_RT_PAIR &b) {
    return a.first < b.first || (!(b.first < a.first) && a.second < b.second);
}
GPU_RT_OTHER_RELATIONS(GPU_RT_PAIR, GPU_RT_PAIR, template <class _A, class _B>)

template <class _A, class _B> struct tuple_size<GPU_RT_PAIR> : integral_constant<size_t, 2> {};
template <class _A, class _B> struct tuple_element<0, GPU_RT_PAIR> { typedef _A type; };
template <class _A, class _B> struct tuple_element<1, GPU_RT_PAIR> { typedef _B type; };
#define GPU_RT_GET(qualifier, reference) \
    template <size_t _I, class _A, class _B> \
    GPU_RT_CONSTEXPR qualifier tuple_element_t<_I, pair<_A, _B>> reference get(qualifier pair<_A, _B> reference p) noexcept { \
        if constexpr (_I == 0) return static_cast<qualifier _A reference>(p.first); \
        else return static_cast<qualifier _B reference>(p.second); \
    }
GPU_RT_GET(, &) GPU_RT_GET(const, &) GPU_RT_GET(, &&)
#undef GPU_RT_GET
#undef GPU_RT_PAIR

} // namespace std
