// The part of <algorithm> that finds extremes. Sources expect it from other headers too.
#pragma once

#include <gpu_rt/std/utility.h>

namespace std {

// The default comparisons of the algorithms.
struct gpu_rt_less { template <class _A, class _B> GPU_RT_CONSTEXPR bool operator()(const _A &a, const _B &b) const { return a < b; } };
struct gpu_rt_equal { template <class _A, class _B> GPU_RT_CONSTEXPR bool operator()(const _A &a, const _B &b) const { return a == b; } };

template <class _I, class _Less = gpu_rt_less> GPU_RT_CONSTEXPR _I min_element(_I first, _I last, _Less less = {}) {
    _I best = first;
    for (; first != last; ++first) if (less(*first, *best)) best = first;
    return best;
}
template <class _I, class _Less = gpu_rt_less> GPU_RT_CONSTEXPR _I max_element(_I first, _I last, _Less less = {}) {
    _I best = first;
    for (; first != last; ++first) if (less(*best, *first)) best = first;
    return best;
}
// Unlike `max_element`, this finds the last of the largest.
template <class _I, class _Less = gpu_rt_less> GPU_RT_CONSTEXPR pair<_I, _I> minmax_element(_I first, _I last, _Less less = {}) {
    pair<_I, _I> best(first, first);
    for (; first != last; ++first) {
        if (less(*first, *best.first)) best.first = first;
        if (!less(*first, *best.second)) best.second = first;
    }
    return best;
}

template <class _T> GPU_RT_CONSTEXPR const _T &(min)(const _T &a, const _T &b) { return b < a ? b : a; }
template <class _T> GPU_RT_CONSTEXPR const _T &(max)(const _T &a, const _T &b) { return a < b ? b : a; }
template <class _T, class _Less> GPU_RT_CONSTEXPR const _T &(min)(const _T &a, const _T &b, _Less less) { return less(b, a) ? b : a; }
template <class _T, class _Less> GPU_RT_CONSTEXPR const _T &(max)(const _T &a, const _T &b, _Less less) { return less(a, b) ? b : a; }
template <class _T, class _Less = gpu_rt_less> GPU_RT_CONSTEXPR pair<const _T &, const _T &> minmax(const _T &a, const _T &b, _Less less = {}) {
    return {less(b, a) ? b : a, less(b, a) ? a : b};
}
template <class _T, class _Less = gpu_rt_less> GPU_RT_CONSTEXPR const _T &clamp(const _T &x, const _T &low, const _T &high, _Less less = {}) {
    return less(x, low) ? low : less(high, x) ? high : x;
}

template <class _T, class _Less = gpu_rt_less> GPU_RT_CONSTEXPR _T (min)(initializer_list<_T> list, _Less less = {}) {
    return *std::min_element(list.begin(), list.end(), less);
}
template <class _T, class _Less = gpu_rt_less> GPU_RT_CONSTEXPR _T (max)(initializer_list<_T> list, _Less less = {}) {
    return *std::max_element(list.begin(), list.end(), less);
}
template <class _T, class _Less = gpu_rt_less> GPU_RT_CONSTEXPR pair<_T, _T> minmax(initializer_list<_T> list, _Less less = {}) {
    auto best = std::minmax_element(list.begin(), list.end(), less);
    return {*best.first, *best.second};
}

} // namespace std
