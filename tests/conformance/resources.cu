// Kernels for resources.rs.

__constant__ unsigned table[100];

extern "C" __global__ void __launch_bounds__(128) hungry(unsigned *x) {
    __shared__ unsigned tile[1000];
    // The array is indexed by data, so it cannot be kept in registers.
    unsigned own[64] = {};
    for (unsigned i = 0; i < x[68]; i++) own[x[i]] += i;
    tile[x[64]] = own[x[65]];
    __syncthreads();
    x[threadIdx.x] = tile[x[66]] + table[x[67]];
}

extern "C" __global__ void reverse(unsigned *x, unsigned n) {
    extern __shared__ unsigned staged[];
    for (unsigned i = threadIdx.x; i < n; i += blockDim.x) staged[i] = x[i];
    __syncthreads();
    for (unsigned i = threadIdx.x; i < n; i += blockDim.x) x[i] = staged[n - 1 - i];
}

// Each block takes the value that the next one wrote, so it ends only if all run at once.
extern "C" __global__ void pass_on(unsigned *arrived, volatile unsigned *posted, unsigned *taken) {
    if (threadIdx.x == 0) {
        posted[blockIdx.x] = blockIdx.x + 100;
        __threadfence();
        atomicAdd(arrived, 1u);
        while (atomicAdd(arrived, 0u) < gridDim.x) {}
        __threadfence();
    }
    __syncthreads();
    if (threadIdx.x == 1) taken[blockIdx.x] = posted[(blockIdx.x + 1) % gridDim.x];
}
