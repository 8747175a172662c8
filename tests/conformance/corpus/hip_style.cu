// Kernels in the style of AMD's GPUs: no masks on warp operations, and ballots of 64 bits.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

// A block takes a row, with a float of shared memory for each wavefront.
extern "C" __global__ void __launch_bounds__(256) row_dots(const __half *__restrict__ matrix,
                                                           const __half *__restrict__ vector,
                                                           float *__restrict__ out, int cols) {
    HIP_DYNAMIC_SHARED(float, wave_sums)
    const __half *row = matrix + hipBlockIdx_x * cols;
    float sum = 0.0f;
    for (int col = hipThreadIdx_x; col < cols; col += hipBlockDim_x)
        sum += __half2float(row[col]) * __half2float(vector[col]);
    for (int offset = warpSize / 2; offset > 0; offset /= 2) sum += __shfl_down(sum, offset);
    if (hipThreadIdx_x % warpSize == 0) wave_sums[hipThreadIdx_x / warpSize] = sum;
    __syncthreads();
    if (hipThreadIdx_x == 0) {
        for (unsigned wave = 1; wave < hipBlockDim_x / warpSize; ++wave) sum += wave_sums[wave];
        out[hipBlockIdx_x] = sum;
    }
}

// Sets a bit for each value that differs from the one before, in words of 32, and counts them.
extern "C" __global__ void mark_run_starts(const int *values, unsigned *bitmap, unsigned *runs, int n) {
    const int lane = hipThreadIdx_x % warpSize;
    for (int base = hipBlockIdx_x * hipBlockDim_x; base < n; base += hipGridDim_x * hipBlockDim_x) {
        const int i = base + hipThreadIdx_x;
        const int value = i < n ? values[i] : 0;
        int previous = __shfl_up(value, 1);
        if (lane == 0 && i > 0 && i < n) previous = values[i - 1];
        const unsigned long long starts = __ballot(i < n && (i == 0 || value != previous));
        if (lane % 32 == 0 && i < n) bitmap[i / 32] = (unsigned)(starts >> lane);
        if (lane == 0) atomicAdd(runs, (unsigned)__popcll(starts));
    }
}
