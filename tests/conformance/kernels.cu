// Kernels for kernels.rs.
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

extern "C" __global__ void block_sums(const unsigned *values, unsigned *sums, unsigned n) {
    __shared__ unsigned partial[1024];
    partial[threadIdx.x] = INDEX < n ? values[INDEX] : 0;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

extern __shared__ unsigned words[];

extern "C" __global__ void reverse_blocks(unsigned *values) {
    extern __shared__ int same_words[];
    words[threadIdx.x] = values[INDEX];
    __syncthreads();
    values[INDEX] = same_words[blockDim.x - 1 - threadIdx.x];
}

template <class T> __device__ T neighbour(T value) {
    extern __shared__ unsigned char bytes[];
    T *values = reinterpret_cast<T *>(bytes);
    values[threadIdx.x] = value;
    __syncthreads();
    return values[threadIdx.x ^ 1];
}

__device__ void sum_in_place(unsigned *__restrict__ values) {
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) values[threadIdx.x] += values[threadIdx.x + half];
        __syncthreads();
    }
}

extern "C" __global__ void swap_and_sum(unsigned *__restrict__ values, unsigned *__restrict__ sums) {
    values[threadIdx.x] = neighbour(values[threadIdx.x]);
    sums[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    sum_in_place(sums);
    if (threadIdx.x == 1) sums[1] = sums[0];
}

extern "C" __global__ void count_odd(const unsigned *values, int *counts) {
    if (threadIdx.x >= 64) return;
    int odd = __syncthreads_count(values[INDEX] & 1);
    if (threadIdx.x == 63) counts[blockIdx.x] = odd;
}

extern "C" __global__ void atomics(const unsigned *values, unsigned *words, unsigned long long *sum, float *halves) {
    unsigned value = values[INDEX];
    atomicAdd(&words[value % 4], 1);
    atomicMax(&words[4], value);
    atomicXor(&words[5], value);
    for (unsigned old = words[6], seen; (seen = atomicCAS(&words[6], old, old + 3)) != old;) old = seen;
    atomicAdd(sum, value);
    atomicAdd(halves, 0.5f);
}

extern "C" __global__ void warps(const unsigned *values, unsigned *out) {
    unsigned value = values[INDEX], sum = value, lane = threadIdx.x % 32;
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    out[4 * INDEX] = sum;
    if (lane < 16) value = __shfl_down_sync(0xffff, value, 1, 8);
    out[4 * INDEX + 1] = value;
    out[4 * INDEX + 2] = __shfl_sync(~0u, values[INDEX], 5);
    out[4 * INDEX + 3] = __ballot_sync(~0u, values[INDEX] & 1);
}

__device__ unsigned calls = 10;
__constant__ float weights[2] = {0.25f, 4};

extern "C" __global__ void globals(float2 *out) {
    *out = make_float2(calls++, fmaxf(weights[0], sqrtf(weights[1])));
}
