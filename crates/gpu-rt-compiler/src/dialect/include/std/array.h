// <array>.
#pragma once

#include <gpu_rt/std/iterator.h>
#include <gpu_rt/std/minmax.h>

namespace std {

template <class _T, size_t _N> struct array {
    typedef _T value_type, &reference, *pointer, *iterator;
    typedef const _T &const_reference, *const_pointer, *const_iterator;
    typedef std::reverse_iterator<_T *> reverse_iterator;
    typedef std::reverse_iterator<const _T *> const_reverse_iterator;
    typedef size_t size_type;
    typedef ptrdiff_t difference_type;
    _T gpu_rt_items[_N ? _N : 1];

    GPU_RT_CONSTEXPR size_t size() const noexcept { return _N; }
    GPU_RT_CONSTEXPR size_t max_size() const noexcept { return _N; }
    GPU_RT_CONSTEXPR bool empty() const noexcept { return _N == 0; }
    GPU_RT_CONSTEXPR void fill(const _T &value) { for (_T &item : *this) item = value; }
    GPU_RT_CONSTEXPR void swap(array &other) { std::swap(gpu_rt_items, other.gpu_rt_items); }
    GPU_RT_CONSTEXPR const _T *cbegin() const noexcept { return begin(); }
    GPU_RT_CONSTEXPR const _T *cend() const noexcept { return end(); }
#define GPU_RT_ACCESS(qualifier) \
    GPU_RT_CONSTEXPR qualifier _T &operator[](size_t i) qualifier { return gpu_rt_items[i]; } \
    GPU_RT_CONSTEXPR qualifier _T &at(size_t i) qualifier { return i < size() ? void() : __trap(), gpu_rt_items[i]; } \
    GPU_RT_CONSTEXPR qualifier _T &front() qualifier { return gpu_rt_items[0]; } \
    GPU_RT_CONSTEXPR qualifier _T &back() qualifier { return gpu_rt_items[_N - 1]; } \
    GPU_RT_CONSTEXPR qualifier _T *data() qualifier noexcept { return gpu_rt_items; } \
    GPU_RT_CONSTEXPR qualifier _T *begin() qualifier noexcept { return gpu_rt_items; } \
    GPU_RT_CONSTEXPR qualifier _T *end() qualifier noexcept { return gpu_rt_items + _N; } \
    GPU_RT_CONSTEXPR auto rbegin() qualifier noexcept { return std::make_reverse_iterator(end()); } \
    GPU_RT_CONSTEXPR auto rend() qualifier noexcept { return std::make_reverse_iterator(begin()); }
    GPU_RT_ACCESS()
    GPU_RT_ACCESS(const)
#undef GPU_RT_ACCESS
};
template <class _T, class... _Rest> GPU_RT_GUIDE array(_T, _Rest...) -> array<_T, 1 + sizeof...(_Rest)>;

#define GPU_RT_ARRAY array<_T, _N>
template <class _T, size_t _N> GPU_RT_CONSTEXPR bool operator==(const GPU_RT_ARRAY &a, const GPU_RT_ARRAY &b) {
    for (size_t i = 0; i != _N; i++) if (!(a[i] == b[i])) return false;
    return true;
}
template <class _T, size_t _N> GPU_RT_CONSTEXPR bool operator<(const GPU_RT_ARRAY &a, const GPU_RT_ARRAY &b) {
    for (size_t i = 0; i != _N; i++) if (a[i] < b[i] || b[i] < a[i]) return a[i] < b[i];
    return false;
}
GPU_RT_OTHER_RELATIONS(GPU_RT_ARRAY, GPU_RT_ARRAY, template <class _T, size_t _N>)

template <class _T, size_t _N> struct tuple_size<GPU_RT_ARRAY> : integral_constant<size_t, _N> {};
template <size_t _I, class _T, size_t _N> struct tuple_element<_I, GPU_RT_ARRAY> : enable_if<(_I < _N), _T> {};
#define GPU_RT_GET(qualifier, reference) \
    template <size_t _I, class _T, size_t _N> GPU_RT_CONSTEXPR qualifier _T reference get(qualifier GPU_RT_ARRAY reference a) noexcept { \
        static_assert(_I < _N, "the index is out of range"); \
        return static_cast<qualifier _T reference>(a[_I]); \
    }
GPU_RT_GET(, &) GPU_RT_GET(const, &) GPU_RT_GET(, &&)
#undef GPU_RT_GET
#undef GPU_RT_ARRAY

} // namespace std
