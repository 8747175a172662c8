// The source of release_0_1_0.gpurt, which stands for files that users have: do not remake it with a
// later release. The `gpu-rt` command of 0.1.0 (commit 58f2ad0) wrote it on x86-64 Debian 12 with
// g++ 12, run in this folder as:
//
//   gpu-rt compile release_0_1_0.cu -t cpu --option cpu=-nostartfiles -o release_0_1_0.gpurt
#include <cooperative_groups.h>

__global__ void saxpy(float a, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

// Each thread gives the sum of its mirror's value and its next neighbour's, in blocks of 64.
__global__ void trade(unsigned *values) {
    __shared__ unsigned fixed[64];
    extern __shared__ unsigned dynamic[];
    unsigned &value = values[blockIdx.x * 64 + threadIdx.x];
    fixed[threadIdx.x] = value;
    __syncthreads();
    dynamic[threadIdx.x] = value, value = fixed[63 - threadIdx.x];
    __syncthreads();
    value += dynamic[(threadIdx.x + 1) % 64];
}

// Each thread gives its warp's sum, which lanes are odd, and how many threads of the block are.
__global__ void poll(const unsigned *values, unsigned *out) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned sum = values[i];
    for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    out[3 * i] = sum;
    out[3 * i + 1] = __ballot_sync(~0u, values[i] % 2);
    out[3 * i + 2] = __syncthreads_count(values[i] % 2);
}

__constant__ unsigned weights[4] = {1, 1, 1, 1};
__global__ void tally(unsigned *totals) { atomicAdd(&totals[threadIdx.x % 4], weights[threadIdx.x % 4]); }

__global__ void maths(float *values) {
    const float x = values[threadIdx.x];
    values[threadIdx.x] = sinf(x) + expf(-x) + powf(x, 1.5f);
}

__global__ void insist(unsigned culprit) {
    __syncthreads();
    assert(threadIdx.x != culprit);
}

// In each of these three, every block gives the number of blocks that had arrived when it went on.
__global__ void meet_at_grid_sync(unsigned *arrived, unsigned *seen) {
    if (threadIdx.x == 0) atomicAdd(arrived, 1);
    cooperative_groups::this_grid().sync();
    if (threadIdx.x == 1) seen[blockIdx.x] = atomicAdd(arrived, 0);
}

__device__ void spin(unsigned *arrived) {
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x) {}
}

__global__ void meet_by_spinning(unsigned *arrived, unsigned *seen) {
    if (threadIdx.x == 0) spin(arrived);
    __syncthreads();
    if (threadIdx.x == 1) seen[blockIdx.x] = atomicAdd(arrived, 0);
}

// With no barrier, this one takes the row loop.
__global__ void meet_without_barriers(unsigned *arrived, unsigned *seen) {
    if (threadIdx.x == 0) spin(arrived), seen[blockIdx.x] = atomicAdd(arrived, 0);
}
