// Prefix sums, stream compaction and sorts.
#include <assert.h>
#include <limits>

#include "common.cuh"

// An exclusive scan of two values a thread, in place. `totals` may be null.
extern "C" __global__ void blelloch_scan(uint32_t *values, uint32_t *totals, int n) {
    extern __shared__ uint32_t tree[];
    const int t = threadIdx.x, span = 2 * blockDim.x, base = blockIdx.x * span;
    assert((span & (span - 1)) == 0 && "the tree needs a power of two");
    for (int i = t; i < span; i += blockDim.x) tree[i] = base + i < n ? values[base + i] : 0;

    for (int stride = 1; stride < span; stride *= 2) {
        __syncthreads();
        const int right = 2 * stride * (t + 1) - 1;
        if (right < span) tree[right] += tree[right - stride];
    }
    // This thread wrote the root itself, so it needs no barrier.
    if (t == 0) {
        if (totals != nullptr) totals[blockIdx.x] = tree[span - 1];
        tree[span - 1] = 0;
    }
    for (int stride = span / 2; stride > 0; stride /= 2) {
        __syncthreads();
        const int right = 2 * stride * (t + 1) - 1;
        if (right < span) {
            const uint32_t left = tree[right - stride];
            tree[right - stride] = tree[right];
            tree[right] += left;
        }
    }
    __syncthreads();
    for (int i = t; i < span && base + i < n; i += blockDim.x) values[base + i] = tree[i];
}

extern "C" __global__ void add_offsets(uint32_t *__restrict__ values, const uint32_t *__restrict__ offsets, int span,
                                       int n) {
    GRID_STRIDE_LOOP(i, n) values[i] += __ldg(&offsets[i / span]);
}

// A warp walks along a row, and carries the total from one stretch to the next.
extern "C" __global__ void cumulative_rows(const int *__restrict__ in, long long *__restrict__ out, int rows,
                                           int cols) {
    const int lane = lane_id(), warps = blockDim.x / warpSize;
    for (int row = blockIdx.x * warps + warp_id(); row < rows; row += gridDim.x * warps) {
        long long carry = 0;
        for (int start = 0; start < cols; start += warpSize) {
            const int col = start + lane;
            long long sum = col < cols ? in[row * cols + col] : 0;
            for (int delta = 1; delta < warpSize; delta <<= 1) {
                const long long before = __shfl_up_sync(FULL_MASK, sum, delta);
                if (lane >= delta) sum += before;
            }
            if (col < cols) out[row * cols + col] = carry + sum;
            carry += __shfl_sync(FULL_MASK, sum, warpSize - 1);
        }
    }
}

// Each warp claims room for its kept values with one atomic, so warps write in any order.
extern "C" __global__ void compact_above(const float *__restrict__ scores, float threshold, int *__restrict__ kept,
                                         int *count, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const bool keep = i < n && scores[i] > threshold;
    const auto votes = __ballot_sync(FULL_MASK, keep);
    if (votes == 0) return;
    const int leader = __ffsll((long long)votes) - 1;
    int base = 0;
    if (lane_id() == leader) base = atomicAdd(count, __popcll(votes));
    base = __shfl_sync(FULL_MASK, base, leader);
    if (keep) kept[base + __popcll(votes & lanes_below())] = i;
}

template <typename T> __device__ __forceinline__ void exchange(T &a, T &b) {
    const T held = a;
    a = b;
    b = held;
}

// A block gives the stable ascending order of a row, padded to `padded`, a power of two.
extern "C" __global__ void bitonic_argsort(const float *__restrict__ in, int *__restrict__ order, int cols,
                                           int padded) {
    extern __shared__ __align__(16) unsigned char storage[];
    float *keys = reinterpret_cast<float *>(storage);
    int *places = reinterpret_cast<int *>(keys + padded);
    for (int i = threadIdx.x; i < padded; i += blockDim.x) {
        keys[i] = i < cols ? in[blockIdx.x * cols + i] : std::numeric_limits<float>::infinity();
        places[i] = i;
    }
    __syncthreads();
    for (int run = 2; run <= padded; run <<= 1) {
        for (int gap = run >> 1; gap > 0; gap >>= 1) {
            for (int pair = threadIdx.x; pair < padded / 2; pair += blockDim.x) {
                const int low = pair / gap * 2 * gap + pair % gap, high = low + gap;
                const bool falls = keys[low] > keys[high] || (keys[low] == keys[high] && places[low] > places[high]);
                if (falls == ((low & run) == 0)) {
                    exchange(keys[low], keys[high]);
                    exchange(places[low], places[high]);
                }
            }
            __syncthreads();
        }
    }
    for (int i = threadIdx.x; i < cols; i += blockDim.x) order[blockIdx.x * cols + i] = places[i];
}

enum { RADIX_BITS = 4, RADIX = 1 << RADIX_BITS };

// The counts go digit by digit, so that their scan says where each block's share of a digit starts.
extern "C" __global__ void radix_count(const uint32_t *__restrict__ keys, uint32_t *__restrict__ counts, int shift,
                                       int n) {
    __shared__ uint32_t bins[RADIX];
    if (threadIdx.x < RADIX) bins[threadIdx.x] = 0;
    __syncthreads();
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&bins[keys[i] >> shift & (RADIX - 1)], 1u);
    __syncthreads();
    if (threadIdx.x < RADIX) counts[threadIdx.x * gridDim.x + blockIdx.x] = bins[threadIdx.x];
}

extern "C" __global__ void radix_scatter(const uint32_t *__restrict__ keys, const uint32_t *__restrict__ starts,
                                         uint32_t *__restrict__ sorted, int shift, int n) {
    __shared__ uint16_t in_warp[MAX_WARPS][RADIX];
    if (lane_id() < RADIX) in_warp[warp_id()][lane_id()] = 0;
    __syncwarp();

    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const uint32_t key = i < n ? keys[i] : 0;
    // Lanes past the end match only each other.
    const unsigned digit = i < n ? key >> shift & (RADIX - 1) : (unsigned)RADIX;
    const auto peers = __match_any_sync(FULL_MASK, digit);
    unsigned rank = __popcll(peers & lanes_below());
    if (i < n && rank == 0) in_warp[warp_id()][digit] = __popcll(peers);
    __syncthreads();

    if (i >= n) return;
    for (int warp = 0; warp < warp_id(); ++warp) rank += in_warp[warp][digit];
    sorted[starts[digit * gridDim.x + blockIdx.x] + rank] = key;
}
