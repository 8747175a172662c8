// <algorithm>.
#pragma once

#include <gpu_rt/std/iterator.h>
#include <gpu_rt/std/minmax.h>
#include <gpu_rt/std/sort.h>

// Each starts a function whose first iterator has the type `_I`. The last two add a comparison.
#define GPU_RT_ALGORITHM(...) template <class _I, __VA_ARGS__> GPU_RT_CONSTEXPR
#define GPU_RT_ORDERED(...) template <__VA_ARGS__, class _Less = gpu_rt_less> GPU_RT_CONSTEXPR
#define GPU_RT_MATCHING(...) template <__VA_ARGS__, class _Equal = gpu_rt_equal> GPU_RT_CONSTEXPR

namespace std {

GPU_RT_ALGORITHM(class _F) _F for_each(_I first, _I last, _F f) { for (; first != last; ++first) f(*first); return f; }
GPU_RT_ALGORITHM(class _N, class _F) _I for_each_n(_I first, _N n, _F f) { for (; n > 0; --n, ++first) f(*first); return first; }
GPU_RT_ALGORITHM(class _F) _I find_if(_I first, _I last, _F test) { while (first != last && !test(*first)) ++first; return first; }
GPU_RT_ALGORITHM(class _F) _I find_if_not(_I first, _I last, _F test) { while (first != last && test(*first)) ++first; return first; }
GPU_RT_ALGORITHM(class _T) _I find(_I first, _I last, const _T &value) { while (first != last && !(*first == value)) ++first; return first; }
GPU_RT_ALGORITHM(class _F) bool all_of(_I first, _I last, _F test) { return std::find_if_not(first, last, test) == last; }
GPU_RT_ALGORITHM(class _F) bool any_of(_I first, _I last, _F test) { return std::find_if(first, last, test) != last; }
GPU_RT_ALGORITHM(class _F) bool none_of(_I first, _I last, _F test) { return std::find_if(first, last, test) == last; }
GPU_RT_ALGORITHM(class _F) auto count_if(_I first, _I last, _F test) {
    typename iterator_traits<_I>::difference_type n = 0;
    for (; first != last; ++first) if (test(*first)) n++;
    return n;
}
GPU_RT_ALGORITHM(class _T) auto count(_I first, _I last, const _T &value) { return std::count_if(first, last, [&](const auto &x) { return x == value; }); }
GPU_RT_MATCHING(class _I, class _J) pair<_I, _J> mismatch(_I first, _I last, _J other, _Equal equal = {}) {
    while (first != last && equal(*first, *other)) ++first, ++other;
    return {first, other};
}
GPU_RT_MATCHING(class _I, class _J) bool equal(_I first, _I last, _J other, _Equal same = {}) { return std::mismatch(first, last, other, same).first == last; }
GPU_RT_ALGORITHM(class _J) bool equal(_I first, _I last, _J other, _J end) {
    return std::distance(first, last) == std::distance(other, end) && std::equal(first, last, other);
}
GPU_RT_MATCHING(class _I) _I adjacent_find(_I first, _I last, _Equal equal = {}) {
    if (first != last) for (_I next = first; ++next != last; first = next) if (equal(*first, *next)) return first;
    return last;
}
GPU_RT_ORDERED(class _I, class _J) bool lexicographical_compare(_I first, _I last, _J other, _J end, _Less less = {}) {
    for (; first != last && other != end; ++first, ++other) if (less(*first, *other) || less(*other, *first)) return less(*first, *other);
    return other != end;
}

GPU_RT_ALGORITHM(class _O) _O copy(_I first, _I last, _O out) { for (; first != last; ++first, ++out) *out = *first; return out; }
GPU_RT_ALGORITHM(class _N, class _O) _O copy_n(_I first, _N n, _O out) { for (; n > 0; --n, ++first, ++out) *out = *first; return out; }
GPU_RT_ALGORITHM(class _O, class _F) _O copy_if(_I first, _I last, _O out, _F test) {
    for (; first != last; ++first) if (test(*first)) *out = *first, ++out;
    return out;
}
GPU_RT_ALGORITHM(class _O) _O copy_backward(_I first, _I last, _O end) { while (first != last) *--end = *--last; return end; }
GPU_RT_ALGORITHM(class _O) _O move(_I first, _I last, _O out) { for (; first != last; ++first, ++out) *out = std::move(*first); return out; }
GPU_RT_ALGORITHM(class _O) _O move_backward(_I first, _I last, _O end) { while (first != last) *--end = std::move(*--last); return end; }
GPU_RT_ALGORITHM(class _O) _O reverse_copy(_I first, _I last, _O out) { for (; first != last; ++out) *out = *--last; return out; }
GPU_RT_ALGORITHM(class _T) void fill(_I first, _I last, const _T &value) { for (; first != last; ++first) *first = value; }
GPU_RT_ALGORITHM(class _N, class _T) _I fill_n(_I first, _N n, const _T &value) { for (; n > 0; --n, ++first) *first = value; return first; }
GPU_RT_ALGORITHM(class _F) void generate(_I first, _I last, _F f) { for (; first != last; ++first) *first = f(); }
GPU_RT_ALGORITHM(class _N, class _F) _I generate_n(_I first, _N n, _F f) { for (; n > 0; --n, ++first) *first = f(); return first; }
GPU_RT_ALGORITHM(class _O, class _F) _O transform(_I first, _I last, _O out, _F f) { for (; first != last; ++first, ++out) *out = f(*first); return out; }
GPU_RT_ALGORITHM(class _J, class _O, class _F) _O transform(_I first, _I last, _J other, _O out, _F f) {
    for (; first != last; ++first, ++other, ++out) *out = f(*first, *other);
    return out;
}
GPU_RT_ALGORITHM(class _F, class _T) void replace_if(_I first, _I last, _F test, const _T &value) {
    for (; first != last; ++first) if (test(*first)) *first = value;
}
GPU_RT_ALGORITHM(class _T) void replace(_I first, _I last, const _T &old, const _T &value) { for (; first != last; ++first) if (*first == old) *first = value; }
GPU_RT_ALGORITHM(class _F) _I remove_if(_I first, _I last, _F test) {
    _I out = first = std::find_if(first, last, test);
    if (first != last) while (++first != last) if (!test(*first)) *out = std::move(*first), ++out;
    return out;
}
GPU_RT_ALGORITHM(class _T) _I remove(_I first, _I last, const _T &value) { return std::remove_if(first, last, [&](const auto &x) { return x == value; }); }
GPU_RT_MATCHING(class _I) _I unique(_I first, _I last, _Equal equal = {}) {
    if (first == last) return last;
    _I kept = first;
    while (++first != last) if (!equal(*kept, *first) && ++kept != first) *kept = std::move(*first);
    return ++kept;
}

GPU_RT_ALGORITHM(class _J) void iter_swap(_I a, _J b) { swap(*a, *b); }
GPU_RT_ALGORITHM(class _J) _J swap_ranges(_I first, _I last, _J other) { for (; first != last; ++first, ++other) swap(*first, *other); return other; }
template <class _I> GPU_RT_CONSTEXPR void reverse(_I first, _I last) { for (; first != last && first != --last; ++first) swap(*first, *last); }
template <class _I> GPU_RT_CONSTEXPR _I rotate(_I first, _I middle, _I last) {
    std::reverse(first, middle), std::reverse(middle, last), std::reverse(first, last);
    return std::next(first, std::distance(middle, last));
}
// Works inwards from both ends, which leaves the items in the order that other libraries do.
GPU_RT_ALGORITHM(class _F) _I partition(_I first, _I last, _F test) {
    for (; (first = std::find_if_not(first, last, test)) != last; ++first) {
        do if (first == --last) return first; while (!test(*last));
        swap(*first, *last);
    }
    return first;
}

GPU_RT_ALGORITHM(class _F) _I partition_point(_I first, _I last, _F test) {
    for (auto n = std::distance(first, last); n > 0;) {
        _I middle = std::next(first, n / 2);
        if (test(*middle)) first = ++middle, n -= n / 2 + 1;
        else n /= 2;
    }
    return first;
}
GPU_RT_ORDERED(class _I, class _T) _I lower_bound(_I first, _I last, const _T &value, _Less less = {}) {
    return std::partition_point(first, last, [&](auto &&x) { return less(x, value); });
}
GPU_RT_ORDERED(class _I, class _T) _I upper_bound(_I first, _I last, const _T &value, _Less less = {}) {
    return std::partition_point(first, last, [&](auto &&x) { return !less(value, x); });
}
GPU_RT_ORDERED(class _I, class _T) pair<_I, _I> equal_range(_I first, _I last, const _T &value, _Less less = {}) {
    return {std::lower_bound(first, last, value, less), std::upper_bound(first, last, value, less)};
}
GPU_RT_ORDERED(class _I, class _T) bool binary_search(_I first, _I last, const _T &value, _Less less = {}) {
    first = std::lower_bound(first, last, value, less);
    return first != last && !less(value, *first);
}
GPU_RT_ORDERED(class _I, class _J, class _O) _O merge(_I first, _I last, _J other, _J end, _O out, _Less less = {}) {
    for (; first != last && other != end; ++out) {
        if (less(*other, *first)) *out = *other, ++other;
        else *out = *first, ++first;
    }
    return std::copy(other, end, std::copy(first, last, out));
}

GPU_RT_ORDERED(class _I) _I is_sorted_until(_I first, _I last, _Less less = {}) {
    if (first != last) for (_I before = first; ++first != last && !less(*first, *before);) before = first;
    return first;
}
GPU_RT_ORDERED(class _I) bool is_sorted(_I first, _I last, _Less less = {}) { return std::is_sorted_until(first, last, less) == last; }
GPU_RT_ORDERED(class _I) void stable_sort(_I first, _I last, _Less less = {}) {
    gpu_rt_stable_sort(last - first, [&](ptrdiff_t i, ptrdiff_t j) { return less(first[i], first[j]); },
                       [&](ptrdiff_t i, ptrdiff_t j) { swap(first[i], first[j]); });
}
GPU_RT_ORDERED(class _I) void sort(_I first, _I last, _Less less = {}) { std::stable_sort(first, last, less); }
GPU_RT_ORDERED(class _I) void partial_sort(_I first, _I, _I last, _Less less = {}) { std::stable_sort(first, last, less); }
GPU_RT_ORDERED(class _I) void nth_element(_I first, _I, _I last, _Less less = {}) { std::stable_sort(first, last, less); }

} // namespace std

#undef GPU_RT_MATCHING
#undef GPU_RT_ORDERED
#undef GPU_RT_ALGORITHM
