// Thrust's algorithms, for kernels. Each runs in the calling thread, as the toolkit's do when they
// are given `thrust::seq`, or `thrust::device` in a kernel.
#pragma once

#include <algorithm>
#include <cuda/std/functional>
#include <numeric>
#include <thrust/distance.h>
#include <thrust/functional.h>
#include <thrust/pair.h>
#include <thrust/tuple.h>
#include <gpu_rt/std/sort.h>

namespace thrust {

struct gpu_rt_policy {};
constexpr gpu_rt_policy seq{}, device{};

using ::cuda::std::swap, ::cuda::std::min, ::cuda::std::max;

template <class _I> using gpu_rt_value = typename ::std::iterator_traits<_I>::value_type;
#define GPU_RT_ALGORITHM(...) template <class _I, __VA_ARGS__> __device__
#define GPU_RT_RANGE gpu_rt_policy, _I first, _I last

// These take the same arguments as in `std`. The second macro's return Thrust's pair.
#define GPU_RT_AS_STD(name) template <class... _A> __device__ auto name(gpu_rt_policy, _A... a) -> decltype(::std::name(a...)) { return ::std::name(a...); }
#define GPU_RT_PAIR_AS_STD(name) \
    template <class... _A> __device__ auto name(gpu_rt_policy, _A... a) { auto p = ::std::name(a...); return ::thrust::make_pair(p.first, p.second); }
GPU_RT_AS_STD(all_of) GPU_RT_AS_STD(any_of) GPU_RT_AS_STD(none_of) GPU_RT_AS_STD(count) GPU_RT_AS_STD(count_if) GPU_RT_AS_STD(equal)
GPU_RT_AS_STD(find) GPU_RT_AS_STD(find_if) GPU_RT_AS_STD(find_if_not) GPU_RT_AS_STD(for_each_n) GPU_RT_AS_STD(min_element) GPU_RT_AS_STD(max_element)
GPU_RT_AS_STD(copy) GPU_RT_AS_STD(copy_n) GPU_RT_AS_STD(copy_if) GPU_RT_AS_STD(fill) GPU_RT_AS_STD(fill_n) GPU_RT_AS_STD(generate) GPU_RT_AS_STD(generate_n)
GPU_RT_AS_STD(transform) GPU_RT_AS_STD(replace) GPU_RT_AS_STD(replace_if) GPU_RT_AS_STD(remove) GPU_RT_AS_STD(remove_if) GPU_RT_AS_STD(unique)
GPU_RT_AS_STD(reverse_copy) GPU_RT_AS_STD(merge) GPU_RT_AS_STD(is_sorted) GPU_RT_AS_STD(is_sorted_until) GPU_RT_AS_STD(partition_point)
GPU_RT_AS_STD(lower_bound) GPU_RT_AS_STD(upper_bound) GPU_RT_AS_STD(binary_search) GPU_RT_AS_STD(adjacent_difference)
GPU_RT_PAIR_AS_STD(equal_range) GPU_RT_PAIR_AS_STD(mismatch)
#undef GPU_RT_PAIR_AS_STD
#undef GPU_RT_AS_STD

GPU_RT_ALGORITHM(class _F) _I for_each(GPU_RT_RANGE, _F f) { return ::std::for_each(first, last, f), last; }
GPU_RT_ALGORITHM(class _F) void tabulate(GPU_RT_RANGE, _F f) { for (ptrdiff_t i = 0; first != last; ++first) *first = f(i++); }
GPU_RT_ALGORITHM(class _T = gpu_rt_value<_I>) void sequence(GPU_RT_RANGE, _T start = 0, _T step = 1) {
    for (ptrdiff_t i = 0; first != last; ++first) *first = _T(start + step * _T(i++));
}
GPU_RT_ALGORITHM(class _J, class _O) _O gather(GPU_RT_RANGE, _J items, _O out) { for (; first != last; ++first, ++out) *out = items[*first]; return out; }
GPU_RT_ALGORITHM(class _J, class _O) void scatter(GPU_RT_RANGE, _J map, _O out) { for (; first != last; ++first, ++map) out[*map] = *first; }
GPU_RT_ALGORITHM(class _J, class _O, class _F) _O copy_if(GPU_RT_RANGE, _J stencil, _O out, _F test) {
    for (; first != last; ++first, ++stencil) if (test(*stencil)) *out = *first, ++out;
    return out;
}
// Unlike `std`, Thrust finds the first of the largest.
GPU_RT_ALGORITHM(class _Less = less<>) pair<_I, _I> minmax_element(GPU_RT_RANGE, _Less before = {}) {
    return {::std::min_element(first, last, before), ::std::max_element(first, last, before)};
}

// By default these convert each item to the type of the sum before they add it.
GPU_RT_ALGORITHM(class _T = gpu_rt_value<_I>, class _Add = plus<_T>) _T reduce(GPU_RT_RANGE, _T sum = {}, _Add add = {}) {
    for (; first != last; ++first) sum = add(sum, *first);
    return sum;
}
GPU_RT_ALGORITHM(class _J, class _T, class _Add = plus<_T>, class _Multiply = multiplies<_T>)
_T inner_product(GPU_RT_RANGE, _J other, _T sum, _Add add = {}, _Multiply multiply = {}) {
    return ::std::inner_product(first, last, other, sum, add, multiply);
}
GPU_RT_ALGORITHM(class _F, class _T, class _Add) _T transform_reduce(GPU_RT_RANGE, _F f, _T sum, _Add add) {
    for (; first != last; ++first) sum = add(sum, _T(f(*first)));
    return sum;
}
GPU_RT_ALGORITHM(class _O, class _Add = plus<>) _O inclusive_scan(GPU_RT_RANGE, _O out, _Add add = {}) { return ::std::partial_sum(first, last, out, add); }
GPU_RT_ALGORITHM(class _O, class _T = gpu_rt_value<_I>, class _Add = plus<>) _O exclusive_scan(GPU_RT_RANGE, _O out, _T sum = {}, _Add add = {}) {
    for (; first != last; ++first, ++out) *out = ::std::exchange(sum, add(sum, _T(*first)));
    return out;
}
GPU_RT_ALGORITHM(class _J, class _K, class _O, class _Equal = equal_to<>, class _Add = plus<>)
pair<_K, _O> reduce_by_key(GPU_RT_RANGE, _J values, _K keys_out, _O out, _Equal same = {}, _Add add = {}) {
    for (; first != last; ++keys_out, ++out) {
        gpu_rt_value<_I> key = *first;
        gpu_rt_value<_J> sum = *values;
        while (++values, ++first != last && same(key, *first)) sum = add(sum, *values);
        *keys_out = key, *out = sum;
    }
    return {keys_out, out};
}

// Swaps through a copy of the value, since a zip iterator's items are tuples of references.
GPU_RT_ALGORITHM(class _J) void gpu_rt_swap_items(_I a, _J b) {
    gpu_rt_value<_I> old = *a;
    *a = *b, *b = old;
}
GPU_RT_ALGORITHM(class _J) _J swap_ranges(GPU_RT_RANGE, _J other) { for (; first != last; ++first, ++other) gpu_rt_swap_items(first, other); return other; }
template <class _I> __device__ void reverse(GPU_RT_RANGE) { for (; first != last && first != --last; ++first) gpu_rt_swap_items(first, last); }
GPU_RT_ALGORITHM(class _F) _I partition(GPU_RT_RANGE, _F test) {
    _I end = first;
    for (; first != last; ++first) if (test(*first)) gpu_rt_swap_items(end, first), ++end;
    return end;
}

// The toolkit's sorts are all stable. Each of `values` is moved along with its key.
GPU_RT_ALGORITHM(class _Less, class... _J) void gpu_rt_sort(_I first, _I last, _Less before, _J... values) {
    gpu_rt_stable_sort(last - first, [&](ptrdiff_t i, ptrdiff_t j) { return before(first[i], first[j]); },
                       [&](ptrdiff_t i, ptrdiff_t j) { (gpu_rt_swap_items(first + i, first + j), ..., gpu_rt_swap_items(values + i, values + j)); });
}
#define GPU_RT_SORTS(name) \
    GPU_RT_ALGORITHM(class _Less = less<>) void name(GPU_RT_RANGE, _Less before = {}) { gpu_rt_sort(first, last, before); } \
    GPU_RT_ALGORITHM(class _J, class _Less = less<>) \
    void name##_by_key(GPU_RT_RANGE, _J values, _Less before = {}) { gpu_rt_sort(first, last, before, values); }
GPU_RT_SORTS(sort) GPU_RT_SORTS(stable_sort)

#undef GPU_RT_SORTS
#undef GPU_RT_RANGE
#undef GPU_RT_ALGORITHM

} // namespace thrust
