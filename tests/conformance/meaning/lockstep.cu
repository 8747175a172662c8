// Kernels that count on a warp's lanes moving together. Each runs as 3 blocks of 128 threads, and each thread
// gives one result. A thread's input is its rank in the block, plus 1.
#define KERNEL(name) extern "C" __global__ void name(int *out)
#define t threadIdx.x
#define lane int(t % 32)
#define RESULT out[blockIdx.x * blockDim.x + t]

KERNEL(block_sum) {
    __shared__ int part[128 + 16];
    part[t] = t + 1;
    __syncthreads();
    if (t < 64) part[t] += part[t + 64];
    __syncthreads();
    volatile int *shared = part;
    if (t < 32)
        for (unsigned half = 32; half; half /= 2) shared[t] += shared[t + half];
    if (t == 0) RESULT = part[0];
}

template <int Half> __device__ void fold(volatile int *own) {
    if (lane < Half) own[0] = own[0] + own[Half];
    if constexpr (Half > 1) fold<Half / 2>(own);
}
KERNEL(guarded_sum) {
    __shared__ volatile int part[128];
    part[t] = t + 1;
    fold<16>(part + t);
    RESULT = part[t - lane];
}

KERNEL(scan) {
    __shared__ volatile int part[128];
    part[t] = t + 1;
    for (int step = 1; step < 32; step *= 2)
        if (lane >= step) part[t] += part[t - step];
    RESULT = lane == 0 ? part[t + 31] : part[t - 1];
}

// Lanes that have no part in the end of one row must not start on the next.
KERNEL(rows) {
    __shared__ volatile int part[128];
    int total = 0;
#pragma unroll 1
    for (int row = 1; row <= 3; row++) {
        int sum = 0;
        for (int i = 0; i < (lane % 3 + 1) * 100; i++) sum += i < 1 ? row * (t + 1) : 0;
        part[t] = sum;
        fold<16>(part + t);
        if (lane == 0) total += part[t];
    }
    RESULT = total;
}

KERNEL(last_lane_first) {
    __shared__ volatile int order[4];
    if (lane == 0) order[t / 32] = 0;
    int place = 0;
    for (int turn = 31; turn >= 0; turn--)
        if (lane == turn) place = order[t / 32], order[t / 32] = place + 1;
    RESULT = place;
}

// This kernel shares variables and a function with one that has no volatile access.
static __device__ int rounds = 5;
__device__ int offsets[2] = {10, 20};
__device__ __noinline__ int own_rank() { return t; }
__device__ int (*rank_of)() = own_rank;
KERNEL(prepare) {
    if (t == 0 && blockIdx.x == 0) rounds = 7, offsets[1] = 30;
    RESULT = own_rank();
}
KERNEL(prepared) {
    extern __shared__ int dynamic[];
    volatile int *part = dynamic;
    part[t] = rank_of();
    RESULT = part[t ^ 1] + rounds + offsets[1];
}
