// The names that CUB 3 removed, which sources for CUDA 12 use. They are added to the toolkit's CUB
// too. `cub` gets them by a using-directive, so a source may still declare its own `cub::Sum`.
#pragma once

#include <gpu_rt/cub/iterator.h>

namespace gpu_rt_cub_legacy {

#define GPU_RT_OPERATOR(name, ...) \
    struct name { template <class _A, class _B> __device__ constexpr auto operator()(const _A &a, const _B &b) const { return __VA_ARGS__; } };
GPU_RT_OPERATOR(Sum, a + b)
GPU_RT_OPERATOR(Difference, a - b)
GPU_RT_OPERATOR(Division, a / b)
GPU_RT_OPERATOR(Max, b > a ? b : a)
GPU_RT_OPERATOR(Min, b < a ? b : a)
GPU_RT_OPERATOR(Equality, bool(a == b))
GPU_RT_OPERATOR(Inequality, bool(a != b))
#undef GPU_RT_OPERATOR

template <int _Value> struct Int2Type { enum { VALUE = _Value }; };

#if GPU_RT_WARP_SIZE == 64
typedef gpu_rt_u64 gpu_rt_lane_mask;
#else
typedef unsigned gpu_rt_lane_mask;
#endif

GPU_RT_FN unsigned gpu_rt_thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
GPU_RT_FN unsigned LaneId() { return gpu_rt_thread_rank() % GPU_RT_WARP_SIZE; }
GPU_RT_FN unsigned WarpId() { return gpu_rt_thread_rank() / GPU_RT_WARP_SIZE; }
GPU_RT_FN gpu_rt_lane_mask LaneMaskLt() { return (gpu_rt_lane_mask(1) << LaneId()) - 1; }
GPU_RT_FN gpu_rt_lane_mask LaneMaskLe() { return (gpu_rt_lane_mask(2) << LaneId()) - 1; }
GPU_RT_FN gpu_rt_lane_mask LaneMaskGt() { return ~LaneMaskLe(); }
GPU_RT_FN gpu_rt_lane_mask LaneMaskGe() { return ~LaneMaskLt(); }

GPU_RT_FN void CTA_SYNC() { __syncthreads(); }
template <class _Mask> __device__ inline void WARP_SYNC(_Mask mask) { __syncwarp(mask); }
template <class _Mask> __device__ inline int WARP_ANY(int predicate, _Mask mask) { return __any_sync(mask, predicate); }
template <class _Mask> __device__ inline int WARP_ALL(int predicate, _Mask mask) { return __all_sync(mask, predicate); }
template <class _Mask> __device__ inline gpu_rt_lane_mask WARP_BALLOT(int predicate, _Mask mask) { return __ballot_sync(mask, predicate); }

template <class _T, class _Offset = long long> struct ConstantInputIterator : gpu_rt_cub_iterator<ConstantInputIterator<_T, _Offset>, _T, _Offset> {
    _T value;
    __device__ ConstantInputIterator(_T value, _Offset offset = 0) : value(value) { this->offset = offset; }
    __device__ _T at(_Offset) const { return value; }
};

template <class _T, class _Offset = long long> struct CountingInputIterator : gpu_rt_cub_iterator<CountingInputIterator<_T, _Offset>, _T, _Offset> {
    _T first;
    __device__ CountingInputIterator(_T first) : first(first) {}
    __device__ _T at(_Offset index) const { return first + _T(index); }
    __device__ _Offset distance(const CountingInputIterator &other) const { return _Offset(first) - _Offset(other.first); }
};

template <class _T, class _Op, class _Input, class _Offset = long long>
struct TransformInputIterator : gpu_rt_cub_iterator<TransformInputIterator<_T, _Op, _Input, _Offset>, _T, _Offset> {
    _Input input;
    _Op op;
    __device__ TransformInputIterator(_Input input, _Op op) : input(input), op(op) {}
    __device__ _T at(_Offset index) const { return op(input[index]); }
    __device__ _Offset distance(const TransformInputIterator &other) const { return input - other.input; }
};

} // namespace gpu_rt_cub_legacy
