// Thrust's iterators that calculate or combine their items.
#pragma once

#include <cuda/std/iterator>
#include <new>
#include <thrust/tuple.h>

namespace thrust {

using ::std::iterator_traits, ::std::distance, ::std::advance, ::std::next, ::std::prev, ::std::reverse_iterator, ::std::make_reverse_iterator;
template <class _I> using gpu_rt_reference = typename iterator_traits<_I>::reference;

// Everything but `operator*`. The position is a number or another iterator.
template <class _Self, class _Position, class _Reference, class _Value = ::std::decay_t<_Reference>> class gpu_rt_iterator {
    _Position position;
    __device__ _Self &self() { return static_cast<_Self &>(*this); }
    __device__ _Self copy() const { return static_cast<const _Self &>(*this); }

public:
    typedef ::std::random_access_iterator_tag iterator_category;
    typedef _Value value_type;
    typedef _Reference reference;
    typedef void pointer;
    typedef ptrdiff_t difference_type;

    __device__ explicit gpu_rt_iterator(_Position position = {}) : position(position) {}
    __device__ const _Position &base() const { return position; }
    __device__ _Reference operator[](ptrdiff_t n) const { return *(*this + n); }
    __device__ _Self &operator+=(ptrdiff_t n) { return position += n, self(); }
    __device__ _Self &operator-=(ptrdiff_t n) { return *this += -n; }
    __device__ _Self &operator++() { return *this += 1; }
    __device__ _Self &operator--() { return *this -= 1; }
    __device__ _Self operator++(int) { return ++*this - 1; }
    __device__ _Self operator--(int) { return --*this + 1; }
    __device__ _Self operator+(ptrdiff_t n) const { return copy() += n; }
    __device__ _Self operator-(ptrdiff_t n) const { return copy() -= n; }
    __device__ friend _Self operator+(ptrdiff_t n, const _Self &i) { return i + n; }
    __device__ friend ptrdiff_t operator-(const _Self &a, const _Self &b) {
        if constexpr (::std::is_integral_v<_Position>) return ptrdiff_t(a.base()) - ptrdiff_t(b.base());
        else return a.base() - b.base();
    }
#define GPU_RT_COMPARE(op) __device__ friend bool operator op(const _Self &a, const _Self &b) { return a - b op 0; }
    GPU_RT_COMPARE(==) GPU_RT_COMPARE(!=) GPU_RT_COMPARE(<) GPU_RT_COMPARE(>) GPU_RT_COMPARE(<=) GPU_RT_COMPARE(>=)
#undef GPU_RT_COMPARE
};

template <class _T> struct counting_iterator : gpu_rt_iterator<counting_iterator<_T>, _T, _T> {
    __device__ explicit counting_iterator(_T first = {}) : counting_iterator::gpu_rt_iterator(first) {}
    __device__ _T operator*() const { return this->base(); }
};
template <class _T> __device__ counting_iterator<_T> make_counting_iterator(_T first) { return counting_iterator<_T>(first); }

template <class _T> struct constant_iterator : gpu_rt_iterator<constant_iterator<_T>, ptrdiff_t, _T> {
    _T gpu_rt_value;
    __device__ constant_iterator(_T value = {}, ptrdiff_t index = 0) : constant_iterator::gpu_rt_iterator(index), gpu_rt_value(value) {}
    __device__ _T operator*() const { return gpu_rt_value; }
};
template <class _T> __device__ constant_iterator<_T> make_constant_iterator(_T value, ptrdiff_t index = 0) { return {value, index}; }

struct gpu_rt_sink { template <class _T> __device__ const gpu_rt_sink &operator=(const _T &) const { return *this; } };
template <class _Unused = void> struct discard_iterator : gpu_rt_iterator<discard_iterator<_Unused>, ptrdiff_t, gpu_rt_sink> {
    __device__ discard_iterator(ptrdiff_t index = 0) : discard_iterator::gpu_rt_iterator(index) {}
    __device__ gpu_rt_sink operator*() const { return {}; }
};
template <class _Unused = void> __device__ discard_iterator<_Unused> make_discard_iterator(ptrdiff_t index = 0) { return index; }

template <class _F, class _I> using gpu_rt_transformed = ::std::invoke_result_t<_F &, typename iterator_traits<_I>::value_type &>;
template <class _F, class _I, class _R = ::std::decay_t<gpu_rt_transformed<_F, _I>>, class _Value = ::std::decay_t<_R>>
struct transform_iterator : gpu_rt_iterator<transform_iterator<_F, _I, _R, _Value>, _I, _R, _Value> {
    mutable _F gpu_rt_function;
    __device__ explicit transform_iterator(_I i = {}) : transform_iterator(i, _F()) {}
    __device__ transform_iterator(_I i, _F f) : transform_iterator::gpu_rt_iterator(i), gpu_rt_function(f) {}
    transform_iterator(const transform_iterator &) = default;
    // A lambda cannot be assigned, but algorithms assign iterators.
    __device__ transform_iterator &operator=(transform_iterator other) { return this->~transform_iterator(), *new (this) transform_iterator(other); }
    __device__ _F functor() const { return gpu_rt_function; }
    __device__ _R operator*() const {
        auto &&item = *this->base();
        return gpu_rt_function(item);
    }
};
template <class _F, class _I> __device__ transform_iterator<_F, _I> make_transform_iterator(_I i, _F f) { return {i, f}; }

template <class _I, class _Index> struct permutation_iterator
    : gpu_rt_iterator<permutation_iterator<_I, _Index>, _Index, gpu_rt_reference<_I>, typename iterator_traits<_I>::value_type> {
    _I gpu_rt_items;
    __device__ permutation_iterator(_I items = {}, _Index index = {}) : permutation_iterator::gpu_rt_iterator(index), gpu_rt_items(items) {}
    __device__ gpu_rt_reference<_I> operator*() const { return gpu_rt_items[*this->base()]; }
};
template <class _I, class _Index> __device__ permutation_iterator<_I, _Index> make_permutation_iterator(_I items, _Index index) { return {items, index}; }

// Only the first iterator moves. The others are offset by as much when they are read.
template <class _Tuple> struct zip_iterator;
template <class... _I> struct zip_iterator<tuple<_I...>> : gpu_rt_iterator<zip_iterator<tuple<_I...>>, ::std::tuple_element_t<0, tuple<_I...>>,
                                                                           tuple<gpu_rt_reference<_I>...>, tuple<typename iterator_traits<_I>::value_type...>> {
    tuple<_I...> gpu_rt_starts;
    __device__ zip_iterator(tuple<_I...> starts = {}) : zip_iterator::gpu_rt_iterator(get<0>(starts)), gpu_rt_starts(starts) {}
    __device__ tuple<_I...> get_iterator_tuple() const {
        return ::cuda::std::apply([n = this->base() - get<0>(gpu_rt_starts)](_I... i) { return tuple<_I...>(i + n...); }, gpu_rt_starts);
    }
    __device__ tuple<gpu_rt_reference<_I>...> operator*() const {
        return ::cuda::std::apply([](_I... i) { return tuple<gpu_rt_reference<_I>...>(*i...); }, get_iterator_tuple());
    }
};
template <class... _I> __device__ zip_iterator<tuple<_I...>> make_zip_iterator(tuple<_I...> starts) { return starts; }
template <class... _I> __device__ zip_iterator<tuple<_I...>> make_zip_iterator(_I... starts) { return tuple<_I...>(starts...); }

} // namespace thrust
