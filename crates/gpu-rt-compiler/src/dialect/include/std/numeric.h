// <numeric>.
#pragma once

#include <gpu_rt/std/functional.h>
#include <gpu_rt/std/iterator.h>

namespace std {

template <class _I, class _T> GPU_RT_CONSTEXPR void iota(_I first, _I last, _T value) { for (; first != last; ++first, ++value) *first = value; }

template <class _I, class _T, class _Add, class _F> GPU_RT_CONSTEXPR _T transform_reduce(_I first, _I last, _T sum, _Add add, _F f) {
    for (; first != last; ++first) sum = add(sum, f(*first));
    return sum;
}
template <class _I, class _T, class _Add = plus<>> GPU_RT_CONSTEXPR _T accumulate(_I first, _I last, _T sum, _Add add = {}) {
    for (; first != last; ++first) sum = add(sum, *first);
    return sum;
}
template <class _I, class _T = typename iterator_traits<_I>::value_type, class _Add = plus<>>
GPU_RT_CONSTEXPR _T reduce(_I first, _I last, _T sum = {}, _Add add = {}) { return std::accumulate(first, last, sum, add); }
template <class _I, class _J, class _T, class _Add = plus<>, class _Multiply = multiplies<>>
GPU_RT_CONSTEXPR _T inner_product(_I first, _I last, _J other, _T sum, _Add add = {}, _Multiply multiply = {}) {
    for (; first != last; ++first, ++other) sum = add(sum, multiply(*first, *other));
    return sum;
}
template <class _I, class _J, class _T> GPU_RT_CONSTEXPR _T transform_reduce(_I first, _I last, _J other, _T sum) {
    return std::inner_product(first, last, other, sum);
}
template <class _I, class _J, class _T, class _Add, class _Multiply>
GPU_RT_CONSTEXPR _T transform_reduce(_I first, _I last, _J other, _T sum, _Add add, _Multiply multiply) {
    return std::inner_product(first, last, other, sum, add, multiply);
}

// The scans read each item before they write its result, so they also work in place.
template <class _I, class _O, class _Add, class _T> GPU_RT_CONSTEXPR _O inclusive_scan(_I first, _I last, _O out, _Add add, _T sum) {
    for (; first != last; ++first, ++out) sum = add(sum, *first), *out = sum;
    return out;
}
template <class _I, class _O, class _Add = plus<>> GPU_RT_CONSTEXPR _O inclusive_scan(_I first, _I last, _O out, _Add add = {}) {
    if (first == last) return out;
    typename iterator_traits<_I>::value_type sum = *first;
    *out = sum;
    return std::inclusive_scan(++first, last, ++out, add, sum);
}
template <class _I, class _O, class _Add = plus<>> GPU_RT_CONSTEXPR _O partial_sum(_I first, _I last, _O out, _Add add = {}) {
    return std::inclusive_scan(first, last, out, add);
}
template <class _I, class _O, class _T, class _Add = plus<>> GPU_RT_CONSTEXPR _O exclusive_scan(_I first, _I last, _O out, _T sum, _Add add = {}) {
    for (; first != last; ++first, ++out) *out = std::exchange(sum, add(sum, *first));
    return out;
}
template <class _I, class _O, class _Subtract = minus<>> GPU_RT_CONSTEXPR _O adjacent_difference(_I first, _I last, _O out, _Subtract subtract = {}) {
    if (first == last) return out;
    typename iterator_traits<_I>::value_type before = *first;
    for (*out = before; ++out, ++first != last;) {
        decltype(before) item = *first;
        *out = subtract(item, before), before = item;
    }
    return out;
}

template <class _T> GPU_RT_CONSTEXPR make_unsigned_t<_T> gpu_rt_magnitude(_T x) { return x > 0 ? make_unsigned_t<_T>(x) : 0 - make_unsigned_t<_T>(x); }
template <class _A, class _B> GPU_RT_CONSTEXPR common_type_t<_A, _B> gcd(_A a, _B b) {
    make_unsigned_t<common_type_t<_A, _B>> x = gpu_rt_magnitude(a), y = gpu_rt_magnitude(b);
    while (y) x = std::exchange(y, x % y);
    return x;
}
template <class _A, class _B> GPU_RT_CONSTEXPR common_type_t<_A, _B> lcm(_A a, _B b) {
    return a && b ? gpu_rt_magnitude(a) / gpu_rt_magnitude(std::gcd(a, b)) * gpu_rt_magnitude(b) : 0;
}

} // namespace std
