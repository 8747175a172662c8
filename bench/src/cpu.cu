// The kernels of the CPU benchmarks. They share one module, so that saxpy and the stencil get
// slower if support for the sums' barriers costs them anything.

template <class Index> __global__ void saxpy(float a, const float *x, float *y, Index n) {
    Index i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

template <class Index> __global__ void stencil(const float *in, float *out, Index width, Index height) {
    Index x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x > 0 && y > 0 && x < width - 1 && y < height - 1) {
        Index i = y * width + x;
        out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
    }
}

// This kernel and the next each sum blocks of 256 values. In both, every thread waits 8 times, at
// barriers or shuffles.
__global__ void sum_with_barriers(const unsigned *in, unsigned *sums) {
    __shared__ unsigned partial[256];
    partial[threadIdx.x] = in[blockIdx.x * 256 + threadIdx.x];
    for (unsigned step = 128; step > 0; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

__global__ void sum_with_shuffles(const unsigned *in, unsigned *sums) {
    __shared__ unsigned partial[8];
    unsigned sum = in[blockIdx.x * 256 + threadIdx.x];
    for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
    __syncthreads();
    sum = partial[threadIdx.x % 4] + partial[threadIdx.x % 4 + 4];
    for (int step = 2; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

// The first warp finishes the sum without barriers, since its lanes move together.
__global__ void sum_through_volatile(const unsigned *in, unsigned *sums) {
    __shared__ unsigned partial[256];
    partial[threadIdx.x] = in[blockIdx.x * 256 + threadIdx.x];
    for (unsigned step = 128; step > 32; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
    }
    __syncthreads();
    if (threadIdx.x >= 32) return;
    volatile unsigned *lanes = partial;
    for (unsigned step = 32; step > 0; step /= 2) lanes[threadIdx.x] += lanes[threadIdx.x + step];
    if (threadIdx.x == 0) sums[blockIdx.x] = lanes[0];
}
