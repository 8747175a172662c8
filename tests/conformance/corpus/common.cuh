// Helpers for the corpus's kernels. Blocks must be one-dimensional, and made of whole warps.
#pragma once

#include <cuda_runtime.h>
#include <stdint.h>

#define FULL_MASK 0xffffffffu
#define MAX_WARPS 32

#define GRID_STRIDE_LOOP(i, n) \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)

template <typename T> __host__ __device__ constexpr T ceil_div(T a, T b) { return (a + b - 1) / b; }

struct SumOp {
    template <typename T> __device__ __forceinline__ T operator()(T a, T b) const { return a + b; }
};

struct MaxOp {
    template <typename T> __device__ __forceinline__ T operator()(T a, T b) const { return max(a, b); }
};

static __device__ __forceinline__ int lane_id() { return threadIdx.x % warpSize; }
static __device__ __forceinline__ int warp_id() { return threadIdx.x / warpSize; }
static __device__ __forceinline__ unsigned long long lanes_below() { return (1ull << lane_id()) - 1; }

// Every lane gets the result.
template <typename T, typename Op> __device__ __forceinline__ T warp_reduce(T value, Op op) {
#pragma unroll
    for (int offset = warpSize / 2; offset > 0; offset >>= 1)
        value = op(value, __shfl_xor_sync(FULL_MASK, value, offset));
    return value;
}

// Every thread gets the result.
template <typename T, typename Op> __device__ T block_reduce(T value, Op op, T identity) {
    __shared__ T partial[MAX_WARPS];
    value = warp_reduce(value, op);
    // Slower warps may still be reading what an earlier call left.
    __syncthreads();
    if (lane_id() == 0) partial[warp_id()] = value;
    __syncthreads();
    const int warps = blockDim.x / warpSize;
    return warp_reduce(lane_id() < warps ? partial[lane_id()] : identity, op);
}

template <typename T> __device__ __forceinline__ T block_sum(T value) { return block_reduce(value, SumOp(), T(0)); }
