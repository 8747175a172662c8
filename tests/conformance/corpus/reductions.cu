// Reductions with shared memory, shuffles, atomics and cooperative groups.
#include <assert.h>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/std/limits>
#include <float.h>

#include "common.cuh"

namespace cg = cooperative_groups;

constexpr unsigned TREE_THREADS = 128;

// A sum for each 256 values.
template <typename T>
__global__ void __launch_bounds__(TREE_THREADS) tree_sum(const T *__restrict__ in, T *__restrict__ sums, unsigned n) {
    __shared__ T tree[TREE_THREADS];
    assert(blockDim.x == TREE_THREADS);
    const unsigned t = threadIdx.x, i = blockIdx.x * 2 * TREE_THREADS + t;
    tree[t] = (i < n ? in[i] : T(0)) + (i + TREE_THREADS < n ? in[i + TREE_THREADS] : T(0));
    __syncthreads();
#pragma unroll
    for (unsigned active = TREE_THREADS / 2; active > 0; active /= 2) {
        if (t < active) tree[t] += tree[t + active];
        __syncthreads();
    }
    if (t == 0) sums[blockIdx.x] = tree[0];
}

template __global__ void tree_sum<int>(const int *, int *, unsigned);
template __global__ void tree_sum<double>(const double *, double *, unsigned);

extern "C" __global__ void shuffle_dot(const float *__restrict__ a, const float *__restrict__ b, float *total, int n) {
    float sum = 0.0f;
    GRID_STRIDE_LOOP(i, n) sum = fmaf(__ldg(a + i), __ldg(b + i), sum);
    for (int offset = warpSize / 2; offset > 0; offset /= 2) sum += __shfl_down_sync(FULL_MASK, sum, offset);
    if (lane_id() == 0) atomicAdd(total, sum);
}

// A tile takes a row, and gives its sum, least and greatest.
template <unsigned SIZE> __device__ void summarise_row(const int *in, int3 *out, int rows, int cols) {
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<SIZE> tile = cg::tiled_partition<SIZE>(block);
    const int row = block.group_index().x * tile.meta_group_size() + tile.meta_group_rank();
    if (row >= rows) return;

    using limits = cuda::std::numeric_limits<int>;
    int sum = 0, least = limits::max(), greatest = limits::lowest();
    for (int col = tile.thread_rank(); col < cols; col += tile.size()) {
        const int value = in[row * cols + col];
        sum += value;
        least = min(least, value);
        greatest = max(greatest, value);
    }
    sum = cg::reduce(tile, sum, cg::plus<int>());
    least = cg::reduce(tile, least, cg::less<int>());
    greatest = cg::reduce(tile, greatest, cg::greater<int>());
    if (tile.thread_rank() == tile.size() - 1) out[row] = make_int3(sum, least, greatest);
}

#define SUMMARISE_ROWS(SIZE) \
    extern "C" __global__ void summarise_rows_##SIZE(const int *in, int3 *out, int rows, int cols) { \
        summarise_row<SIZE>(in, out, rows, cols); \
    }
SUMMARISE_ROWS(8)
SUMMARISE_ROWS(32)

__device__ unsigned blocks_done = 0;

// The block that finishes last adds up what all have posted.
extern "C" __global__ void single_pass_sum(const uint32_t *__restrict__ in, volatile unsigned long long *posted,
                                           unsigned long long *total, int n) {
    __shared__ bool is_last;
    unsigned long long sum = 0;
    GRID_STRIDE_LOOP(i, n) sum += in[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) {
        posted[blockIdx.x] = sum;
        __threadfence();
        // The counter wraps to zero, ready for the next launch.
        is_last = atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (is_last) {
        sum = 0;
        for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x) sum += posted[block];
        sum = block_sum(sum);
        if (threadIdx.x == 0) *total = sum;
    }
}

struct __align__(8) Candidate {
    float value;
    int index;
};

static __device__ __forceinline__ Candidate better(const Candidate &a, const Candidate &b) {
    return b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a;
}

static __device__ Candidate warp_best(Candidate best) {
    for (int offset = warpSize / 2; offset > 0; offset /= 2) {
        Candidate other;
        other.value = __shfl_xor_sync(FULL_MASK, best.value, offset);
        other.index = __shfl_xor_sync(FULL_MASK, best.index, offset);
        best = better(best, other);
    }
    return best;
}

// A block takes a row. Of equal values the first wins.
extern "C" __global__ void argmax_rows(const float *__restrict__ logits, int64_t *__restrict__ chosen, int cols) {
    __shared__ Candidate finalists[MAX_WARPS];
    const Candidate none = {-FLT_MAX, INT32_MAX};
    const float *row = logits + (size_t)blockIdx.x * cols;
    Candidate best = none;
    for (int col = threadIdx.x; col < cols; col += blockDim.x) best = better(best, {row[col], col});
    best = warp_best(best);
    if (lane_id() == 0) finalists[warp_id()] = best;
    __syncthreads();
    if (warp_id() == 0) {
        best = warp_best(threadIdx.x < blockDim.x / warpSize ? finalists[threadIdx.x] : none);
        if (threadIdx.x == 0) chosen[blockIdx.x] = best.index;
    }
}

extern "C" __global__ void subtract_mean(double *values, double *posted, int n) {
    cg::grid_group grid = cg::this_grid();
    double sum = 0.0;
    for (int i = grid.thread_rank(); i < n; i += grid.size()) sum += values[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) posted[blockIdx.x] = sum;
    grid.sync();

    double total = 0.0;
    for (unsigned block = 0; block < gridDim.x; ++block) total += posted[block];
    for (int i = grid.thread_rank(); i < n; i += grid.size()) values[i] -= total / n;
}

extern "C" __global__ void hamming_distance(const uint32_t *a, const uint32_t *b, unsigned *distance, int n) {
    unsigned bits = 0;
    GRID_STRIDE_LOOP(i, n) bits += __popc(a[i] ^ b[i]);
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    bits = __reduce_add_sync(FULL_MASK, bits);
#else
    bits = warp_reduce(bits, SumOp());
#endif
    if (lane_id() == 0) atomicAdd(distance, bits);
}
