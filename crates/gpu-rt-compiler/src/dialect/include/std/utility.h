// What kernels use of <utility>, <algorithm>, <array>, <initializer_list> and <new>.
#pragma once

#include <gpu_rt/std/type_traits.h>

// NVRTC has these built in.
#ifndef GPU_RT_CUDA
__device__ inline void *operator new(size_t, void *place) noexcept { return place; }

namespace std {
template <class _T> constexpr remove_reference_t<_T> &&move(_T &&x) noexcept { return static_cast<remove_reference_t<_T> &&>(x); }
template <class _T> constexpr _T &&forward(remove_reference_t<_T> &x) noexcept { return static_cast<_T &&>(x); }

// The compiler sets the members itself, and relies on this layout.
template <class _T> class initializer_list {
    const _T *first = nullptr;
    size_t count = 0;

public:
    constexpr size_t size() const { return count; }
    constexpr const _T *begin() const { return first; }
    constexpr const _T *end() const { return first + count; }
};
}
#endif

namespace std {

template <class _T> __device__ constexpr void swap(_T &a, _T &b) {
    _T old = static_cast<_T &&>(a);
    a = static_cast<_T &&>(b);
    b = static_cast<_T &&>(old);
}

template <class _T> __device__ constexpr const _T &(min)(const _T &a, const _T &b) { return b < a ? b : a; }
template <class _T> __device__ constexpr const _T &(max)(const _T &a, const _T &b) { return a < b ? b : a; }
template <class _T> __device__ constexpr const _T &clamp(const _T &x, const _T &low, const _T &high) { return x < low ? low : high < x ? high : x; }

template <class _A, class _B> struct pair {
    _A first;
    _B second;

    __device__ constexpr pair() : first(), second() {}
    __device__ constexpr pair(const _A &first, const _B &second) : first(first), second(second) {}
};
template <class _A, class _B> __device__ constexpr pair<_A, _B> make_pair(_A first, _B second) { return {first, second}; }

template <class _T, _T... _Values> struct integer_sequence { __device__ static constexpr size_t size() { return sizeof...(_Values); } };
template <class _T, size_t _Left, _T... _Values> struct gpu_rt_count : gpu_rt_count<_T, _Left - 1, _T(_Left - 1), _Values...> {};
template <class _T, _T... _Values> struct gpu_rt_count<_T, 0, _Values...> { typedef integer_sequence<_T, _Values...> type; };
template <class _T, _T _N> using make_integer_sequence = typename gpu_rt_count<_T, _N>::type;
template <size_t... _Values> using index_sequence = integer_sequence<size_t, _Values...>;
template <size_t _N> using make_index_sequence = make_integer_sequence<size_t, _N>;

template <class _T, size_t _N> struct array {
    typedef _T value_type;
    _T gpu_rt_items[_N ? _N : 1];

    __device__ constexpr size_t size() const { return _N; }
    __device__ constexpr void fill(const _T &value) { for (size_t i = 0; i < _N; i++) gpu_rt_items[i] = value; }
#define GPU_RT_ACCESS(qualifier) \
    __device__ constexpr qualifier _T &operator[](size_t i) qualifier { return gpu_rt_items[i]; } \
    __device__ constexpr qualifier _T &front() qualifier { return gpu_rt_items[0]; } \
    __device__ constexpr qualifier _T &back() qualifier { return gpu_rt_items[_N - 1]; } \
    __device__ constexpr qualifier _T *data() qualifier { return gpu_rt_items; } \
    __device__ constexpr qualifier _T *begin() qualifier { return gpu_rt_items; } \
    __device__ constexpr qualifier _T *end() qualifier { return gpu_rt_items + _N; }
    GPU_RT_ACCESS()
    GPU_RT_ACCESS(const)
#undef GPU_RT_ACCESS
};

} // namespace std
