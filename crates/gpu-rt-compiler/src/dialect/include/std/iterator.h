// <iterator>.
#pragma once

#include <gpu_rt/std/utility.h>

namespace std {

struct input_iterator_tag {};
struct output_iterator_tag {};
struct forward_iterator_tag : input_iterator_tag {};
struct bidirectional_iterator_tag : forward_iterator_tag {};
struct random_access_iterator_tag : bidirectional_iterator_tag {};

template <class _I, class = void> struct gpu_rt_iterator_types {};
template <class _I> struct gpu_rt_iterator_types<_I, void_t<typename _I::iterator_category>> {
    typedef typename _I::iterator_category iterator_category;
    typedef typename _I::value_type value_type;
    typedef typename _I::difference_type difference_type;
    typedef typename _I::pointer pointer;
    typedef typename _I::reference reference;
};
template <class _I> struct iterator_traits : gpu_rt_iterator_types<_I> {};
template <class _T> struct iterator_traits<_T *> {
    typedef random_access_iterator_tag iterator_category;
    typedef remove_cv_t<_T> value_type;
    typedef ptrdiff_t difference_type;
    typedef _T *pointer;
    typedef _T &reference;
};

// These test for the operators, since the toolkit's iterators have tags of their own.
template <class _I> using gpu_rt_subtracts = decltype(void(declval<_I>() - declval<_I>()), true_type());
template <class _I> using gpu_rt_decrements = decltype(void(--declval<_I &>()), true_type());
template <class _I> GPU_RT_CONSTEXPR typename iterator_traits<_I>::difference_type distance(_I first, _I last) {
    typename iterator_traits<_I>::difference_type n = 0;
    if constexpr (gpu_rt_or<false_type, gpu_rt_subtracts, _I>::value) n = last - first;
    else for (; first != last; ++first) n++;
    return n;
}
template <class _I, class _N> GPU_RT_CONSTEXPR void advance(_I &i, _N n) {
    if constexpr (gpu_rt_or<false_type, gpu_rt_subtracts, _I>::value) {
        i += n;
    } else {
        for (; n > 0; n--) ++i;
        if constexpr (gpu_rt_or<false_type, gpu_rt_decrements, _I>::value) for (; n != 0; n++) --i;
    }
}
template <class _I> GPU_RT_CONSTEXPR _I next(_I i, typename iterator_traits<_I>::difference_type n = 1) { return std::advance(i, n), i; }
template <class _I> GPU_RT_CONSTEXPR _I prev(_I i, typename iterator_traits<_I>::difference_type n = 1) { return std::advance(i, -n), i; }

template <class _I> class reverse_iterator : public iterator_traits<_I> {
    typedef typename iterator_traits<_I>::difference_type _N;
    _I after;

public:
    typedef _I iterator_type;
    GPU_RT_CONSTEXPR reverse_iterator() : after() {}
    GPU_RT_CONSTEXPR explicit reverse_iterator(_I i) : after(i) {}
    template <class _J> GPU_RT_CONSTEXPR reverse_iterator(const reverse_iterator<_J> &other) : after(other.base()) {}
    GPU_RT_CONSTEXPR _I base() const { return after; }
    GPU_RT_CONSTEXPR typename iterator_traits<_I>::reference operator*() const { _I i = after; return *--i; }
    GPU_RT_CONSTEXPR _I operator->() const { _I i = after; return --i; }
    GPU_RT_CONSTEXPR typename iterator_traits<_I>::reference operator[](_N n) const { return *(*this + n); }
    GPU_RT_CONSTEXPR reverse_iterator &operator++() { return --after, *this; }
    GPU_RT_CONSTEXPR reverse_iterator &operator--() { return ++after, *this; }
    GPU_RT_CONSTEXPR reverse_iterator operator++(int) { return reverse_iterator(after--); }
    GPU_RT_CONSTEXPR reverse_iterator operator--(int) { return reverse_iterator(after++); }
    GPU_RT_CONSTEXPR reverse_iterator &operator+=(_N n) { return after -= n, *this; }
    GPU_RT_CONSTEXPR reverse_iterator &operator-=(_N n) { return after += n, *this; }
    GPU_RT_CONSTEXPR reverse_iterator operator+(_N n) const { return reverse_iterator(after - n); }
    GPU_RT_CONSTEXPR reverse_iterator operator-(_N n) const { return reverse_iterator(after + n); }
};
template <class _I, class _J>
GPU_RT_CONSTEXPR auto operator-(const reverse_iterator<_I> &a, const reverse_iterator<_J> &b) -> decltype(b.base() - a.base()) { return b.base() - a.base(); }
template <class _I, class _J> GPU_RT_CONSTEXPR bool operator==(const reverse_iterator<_I> &a, const reverse_iterator<_J> &b) { return a.base() == b.base(); }
template <class _I, class _J> GPU_RT_CONSTEXPR bool operator<(const reverse_iterator<_I> &a, const reverse_iterator<_J> &b) { return b.base() < a.base(); }
GPU_RT_OTHER_RELATIONS(reverse_iterator<_I>, reverse_iterator<_J>, template <class _I, class _J>)
template <class _I> GPU_RT_CONSTEXPR reverse_iterator<_I> make_reverse_iterator(_I i) { return reverse_iterator<_I>(i); }

#define GPU_RT_ACCESS(name, ...) \
    template <class _C> GPU_RT_CONSTEXPR auto name(_C &c) -> decltype(c.name()) { return c.name(); } \
    template <class _C> GPU_RT_CONSTEXPR auto name(const _C &c) -> decltype(c.name()) { return c.name(); } \
    template <class _T, size_t _N> GPU_RT_CONSTEXPR auto name(_T (&items)[_N]) noexcept { return (void)items, __VA_ARGS__; }
GPU_RT_ACCESS(begin, items + 0) GPU_RT_ACCESS(end, items + _N) GPU_RT_ACCESS(data, items + 0) GPU_RT_ACCESS(size, _N) GPU_RT_ACCESS(empty, false)
GPU_RT_ACCESS(rbegin, reverse_iterator<_T *>(items + _N)) GPU_RT_ACCESS(rend, reverse_iterator<_T *>(items))
#undef GPU_RT_ACCESS
template <class _C> GPU_RT_CONSTEXPR auto cbegin(const _C &c) -> decltype(std::begin(c)) { return std::begin(c); }
template <class _C> GPU_RT_CONSTEXPR auto cend(const _C &c) -> decltype(std::end(c)) { return std::end(c); }

} // namespace std
