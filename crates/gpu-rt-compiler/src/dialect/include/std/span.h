// <span>.
#pragma once

#include <array>
#include <cstddef>
#include <gpu_rt/std/newer.h>

#if !defined(GPU_RT_CPU) || __cplusplus <= 201703L
namespace gpu_rt_newer {

constexpr size_t dynamic_extent = size_t(-1);

// A span of a fixed size is only a pointer, as in the toolkit.
template <class _T, size_t _N> struct gpu_rt_span_fields {
    _T *gpu_rt_first;
    GPU_RT_CONSTEXPR gpu_rt_span_fields(_T *first, size_t) : gpu_rt_first(first) {}
    GPU_RT_CONSTEXPR size_t size() const noexcept { return _N; }
};
template <class _T> struct gpu_rt_span_fields<_T, dynamic_extent> {
    _T *gpu_rt_first;
    size_t gpu_rt_size;
    GPU_RT_CONSTEXPR gpu_rt_span_fields(_T *first, size_t size) : gpu_rt_first(first), gpu_rt_size(size) {}
    GPU_RT_CONSTEXPR size_t size() const noexcept { return gpu_rt_size; }
};

template <class _T, size_t _N = dynamic_extent> class span;
template <class _C> constexpr size_t gpu_rt_extent = dynamic_extent;
template <class _T, size_t _N> constexpr size_t gpu_rt_extent<_T[_N]> = _N;
template <class _T, size_t _N> constexpr size_t gpu_rt_extent<std::array<_T, _N>> = _N;
template <class _T, size_t _N> constexpr size_t gpu_rt_extent<span<_T, _N>> = _N;
template <class _C> using gpu_rt_element = std::remove_pointer_t<decltype(std::data(std::declval<_C &>()))>;

template <class _T, size_t _N> class span : public gpu_rt_span_fields<_T, _N> {
    typedef gpu_rt_span_fields<_T, _N> _Fields;

public:
    typedef _T element_type, *pointer, &reference, *iterator;
    typedef const _T *const_pointer, &const_reference;
    typedef std::remove_cv_t<_T> value_type;
    typedef std::reverse_iterator<_T *> reverse_iterator;
    typedef size_t size_type;
    typedef ptrdiff_t difference_type;
    static constexpr size_t extent = _N;
    using _Fields::size;

    template <size_t _M = _N, std::enable_if_t<_M == 0 || _M == dynamic_extent, int> = 0> GPU_RT_CONSTEXPR span() noexcept : _Fields(nullptr, 0) {}
    GPU_RT_CONSTEXPR span(_T *first, size_t count) : _Fields(first, count) {}
    template <class _U> GPU_RT_CONSTEXPR span(_T *first, _U *last) : _Fields(first, last - first) {}
    template <class _C, size_t _M = gpu_rt_extent<remove_cvref_t<_C>>,
              std::enable_if_t<std::is_convertible_v<gpu_rt_element<_C> (*)[], _T (*)[]> &&
                               (_N == dynamic_extent || _M == dynamic_extent || _N == _M), int> = 0>
    GPU_RT_CONSTEXPR span(_C &&items) : _Fields(std::data(items), std::size(items)) {}

    GPU_RT_CONSTEXPR size_t size_bytes() const noexcept { return size() * sizeof(_T); }
    GPU_RT_CONSTEXPR bool empty() const noexcept { return size() == 0; }
    GPU_RT_CONSTEXPR _T *data() const noexcept { return this->gpu_rt_first; }
    GPU_RT_CONSTEXPR _T *begin() const noexcept { return data(); }
    GPU_RT_CONSTEXPR _T *end() const noexcept { return data() + size(); }
    GPU_RT_CONSTEXPR reverse_iterator rbegin() const noexcept { return reverse_iterator(end()); }
    GPU_RT_CONSTEXPR reverse_iterator rend() const noexcept { return reverse_iterator(begin()); }
    GPU_RT_CONSTEXPR _T &operator[](size_t i) const { return data()[i]; }
    GPU_RT_CONSTEXPR _T &front() const { return data()[0]; }
    GPU_RT_CONSTEXPR _T &back() const { return data()[size() - 1]; }

    GPU_RT_CONSTEXPR span<_T> first(size_t count) const { return {data(), count}; }
    GPU_RT_CONSTEXPR span<_T> last(size_t count) const { return {end() - count, count}; }
    GPU_RT_CONSTEXPR span<_T> subspan(size_t start, size_t count = dynamic_extent) const {
        return {data() + start, count == dynamic_extent ? size() - start : count};
    }
    template <size_t _Count> GPU_RT_CONSTEXPR span<_T, _Count> first() const { return first(_Count); }
    template <size_t _Count> GPU_RT_CONSTEXPR span<_T, _Count> last() const { return last(_Count); }
    template <size_t _Start, size_t _Count = dynamic_extent>
    GPU_RT_CONSTEXPR span<_T, _Count == dynamic_extent && _N != dynamic_extent ? _N - _Start : _Count> subspan() const { return subspan(_Start, _Count); }
};
template <class _T, class _End> GPU_RT_GUIDE span(_T *, _End) -> span<_T>;
template <class _C> GPU_RT_GUIDE span(_C &&) -> span<gpu_rt_element<_C>, gpu_rt_extent<remove_cvref_t<_C>>>;

template <class _T, size_t _N> __device__ span<const std::byte, _N == dynamic_extent ? _N : _N * sizeof(_T)> as_bytes(span<_T, _N> s) noexcept {
    return {reinterpret_cast<const std::byte *>(s.data()), s.size_bytes()};
}
template <class _T, size_t _N> __device__ span<std::byte, _N == dynamic_extent ? _N : _N * sizeof(_T)> as_writable_bytes(span<_T, _N> s) noexcept {
    return {reinterpret_cast<std::byte *>(s.data()), s.size_bytes()};
}

} // namespace gpu_rt_newer
#endif
