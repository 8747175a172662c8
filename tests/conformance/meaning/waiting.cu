// Kernels in which threads wait for others by spinning. `out` starts as zeros, and each leaves its count of threads in out[0].
#define KERNEL(name) extern "C" __global__ void name(int *out)
#define t threadIdx.x
#define ALL int(gridDim.x * blockDim.x)

// Within a block, the first threads wait for the last.
#define WAITS_FOR_THE_LAST(name, raise, is_raised) \
    KERNEL(name) { \
        __shared__ int flag, value; \
        if (t == 0) flag = 0; \
        __syncthreads(); \
        if (t == blockDim.x - 1) value = 1, __threadfence_block(), raise; \
        else while (!(is_raised)) {} \
        __threadfence_block(); \
        atomicAdd(out, value); \
    }
WAITS_FOR_THE_LAST(atomic_flag, atomicExch(&flag, 1), atomicAdd(&flag, 0))
WAITS_FOR_THE_LAST(swapped_flag, atomicExch(&flag, 1), atomicCAS(&flag, 1, 1))
WAITS_FOR_THE_LAST(largest_flag, atomicExch(&flag, 1), atomicMax(&flag, 0))
WAITS_FOR_THE_LAST(volatile_flag, *(volatile int *)&flag = 1, *(volatile int *)&flag)
WAITS_FOR_THE_LAST(counting_flag, atomicExch(&flag, 1), (atomicAdd(out + 1, 1), atomicOr(&flag, 0)))

KERNEL(lock) {
    while (atomicCAS(out + 1, 0, 1) != 0) {}
    __threadfence();
    *(volatile int *)out += 1;
    __threadfence();
    atomicExch(out + 1, 0);
}

KERNEL(backwards) {
    __shared__ volatile unsigned turn;
    if (t == 0) turn = blockDim.x - 1;
    __syncthreads();
    while (turn != t) {}
    atomicAdd(out, 1);
    turn = t - 1;
}

// All blocks meet, three times over.
#define MEETS(name, ...) \
    KERNEL(name) { \
        for (int goal = gridDim.x; goal <= 3 * gridDim.x; goal += gridDim.x) { \
            __syncthreads(); \
            if (t == 0) __threadfence(), atomicAdd(out + 1, 1); \
            __VA_ARGS__; \
            __syncthreads(); \
        } \
        atomicAdd(out, 1); \
    }
MEETS(leaders_meet, if (t == 0) while (atomicAdd(out + 1, 0) < goal) __nanosleep(20))
MEETS(leaders_watch, if (t == 0) while (*(volatile int *)(out + 1) < goal) {})
MEETS(all_watch, while (*(volatile int *)(out + 1) < goal) {})
MEETS(blocks_vote, while (!__syncthreads_or(t == 0 && atomicAdd(out + 1, 0) >= goal)) {})

KERNEL(last_block_first) {
    if (t == 0) while (atomicAdd(out + 1, 0) != gridDim.x - 1 - blockIdx.x) {}
    __syncthreads();
    atomicAdd(out, 1);
    if (t == 0) atomicAdd(out + 1, 1);
}
