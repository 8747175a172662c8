// thrust/functional.h, without the placeholders.
#pragma once

#include <cuda/functional>
#include <thrust/tuple.h>
#include <gpu_rt/std/macros.h>

namespace thrust {

using ::std::plus, ::std::minus, ::std::multiplies, ::std::divides, ::std::modulus, ::std::negate, ::std::bit_and, ::std::bit_or, ::std::bit_xor;
using ::std::equal_to, ::std::not_equal_to, ::std::less, ::std::greater, ::std::less_equal, ::std::greater_equal;
using ::std::logical_and, ::std::logical_or, ::std::logical_not, ::std::not_fn, ::cuda::maximum, ::cuda::minimum;

template <class _T = void> struct square { GPU_RT_CONSTEXPR _T operator()(const _T &x) const { return x * x; } };
template <> struct square<void> { template <class _T> GPU_RT_CONSTEXPR auto operator()(const _T &x) const { return x * x; } };

// CUDA 13 removed these, but many sources were written before it.
template <class _T = void> struct identity { GPU_RT_CONSTEXPR _T operator()(const _T &x) const { return x; } };
template <> struct identity<void> : ::cuda::std::identity {};
template <class _A, class _R> struct unary_function { typedef _A argument_type; typedef _R result_type; };
template <class _A, class _B, class _R> struct binary_function { typedef _A first_argument_type; typedef _B second_argument_type; typedef _R result_type; };

} // namespace thrust
