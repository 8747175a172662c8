// Correct kernels that resemble those of bugs.cu, and run as they do. Each leaves 7 in out[0].
#include <algorithm>
#include <cooperative_groups.h>

#define KERNEL(name) extern "C" __global__ void name(const float *in, float *out, int n)
#define t threadIdx.x
#define i int(blockIdx.x * blockDim.x + threadIdx.x)

__device__ void halve(float *tile, int n) {
    if (i >= n) return;
    for (int step = 32; step > 0; step /= 2) {
        __syncthreads();
        if (t >= step) return;
        tile[t] += tile[t + step];
    }
}
KERNEL(threads_leave_between_barriers) {
    __shared__ float tile[128];
    tile[t] = t < 7;
    halve(tile, n);
    if (i == 0) out[0] = tile[0];
}

KERNEL(threads_finish_a_loop_early) {
    __shared__ float count;
    if (t == 0) count = 0;
    for (int round = 0; round < (t < 64 ? 7 : 2); round++) {
        __syncthreads();
        if (t == 0) count++;
    }
    if (i == 0) out[0] = count;
}

KERNEL(all_write_the_same_value) {
    __shared__ float value;
    value = 7;
    if (i == 100) out[0] = value;
}

KERNEL(neighbouring_bytes) {
    __shared__ char bytes[128];
    bytes[t] = 7;
    if (i == 1) out[0] = bytes[t];
}

KERNEL(a_chain_of_warp_barriers) {
    __shared__ float value;
    if (t == 0) value = 7;
    if (t == 0 || t == 1) __syncwarp(3);
    if (t == 1 || t == 2) __syncwarp(6);
    if (i == 2) out[0] = value;
}

KERNEL(a_tile_of_threads_synchronises) {
    __shared__ float tile[128];
    tile[t] = t;
    cooperative_groups::tiled_partition<8>(cooperative_groups::this_thread_block()).sync();
    if (i == 0) out[0] = tile[7];
}

KERNEL(a_maximum_by_compare_and_swap) {
    __shared__ int largest;
    if (t == 0) largest = 0;
    __syncthreads();
    for (int seen = largest, old = -1; seen != old && seen < int(t % 8);) old = seen, seen = atomicCAS(&largest, old, t % 8);
    __syncthreads();
    if (i == 0) out[0] = largest;
}

KERNEL(a_lock) {
    __shared__ int lock, count;
    if (t == 0) lock = count = 0;
    __syncthreads();
    if (t % 20 == 0) {
        while (atomicCAS(&lock, 0, 1) != 0) {}
        count++;
        __threadfence_block();
        atomicExch(&lock, 0);
    }
    __syncthreads();
    if (i == 0) out[0] = count;
}

struct Shape { __device__ virtual float size() const { return 0; } };
struct Seven : Shape { __device__ float size() const override { return 7; } };
__device__ int calls;
KERNEL(locals_constants_and_the_heap) {
    if (i > 0) return;
    const float table[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    float copy[9] = {};
    memcpy(copy, table, sizeof table);
    std::swap(copy[0], copy[6]);
    Shape *shape = new Seven;
    char *text = (char *)malloc(3);
    text[2] = "abc"[n % 3];
    calls++;
    out[0] = text[2] == 'c' ? std::min(copy[0], shape->size()) : 0;
    free(text);
    delete (Seven *)shape;
}
