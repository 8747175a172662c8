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

KERNEL(other_overflows) {
    const int most = 2147483447 + n, least = -most - 1;
    if (i == 0) out[0] = (most + n < 0) + (least - n > 0) + (most * n != 1) + (-least != 1) + (least / -2 > 0) + (most / (199 - n) < 0) + 1;
}

struct Message { int length; float values[1]; };
struct Row { float cells[3]; };
__device__ float depth(int level) {
    float own[3] = {1, 1, 1};
    return level == 0 ? 0 : own[level % 3] + depth(level - 1);
}
KERNEL(arrays_are_flattened) {
    __shared__ float tile[4][32];
    float local[2][4];
    __align__(16) char bytes[32];
    tile[0][t] = 1;
    for (int k = 0; k < n / 25; k++) local[0][k] = 1;
    Message *message = (Message *)bytes;
    message->values[n / 50] = 1;
    __syncthreads();
    const float *end = &local[1][4];
    Row rows[2] = {{{1, 1, 1}}};
    rows[1] = rows[0];
    if (i == 0) out[0] = tile[3][31] + end[-1] + message->values[4] + rows[1].cells[n % 3] + depth(n / 66);
}

struct Padded { char tag; double value; };
struct Flags { unsigned low : 3, high : 5; };
KERNEL(partly_set_values_are_copied) {
    __shared__ Padded padded[2];
    __shared__ float4 wide;
    __shared__ Flags flags;
    if (i > 0) return;
    padded[0].tag = 1, padded[0].value = 2;
    padded[1] = padded[0];
    wide.y = 3;
    const float4 copy = wide;
    flags.high = 1;
    out[0] = padded[1].tag + padded[1].value + copy.y + flags.high;
}

KERNEL(the_maths_library_writes) {
    __shared__ float whole, sine, cosine;
    __shared__ int exponent;
    if (i > 0) return;
    modff(n / 60.0f, &whole), frexpf(n / 40.0f, &exponent), sincosf(n - 200.0f, &sine, &cosine);
    out[0] = whole + exponent + sine + cosine;
}

KERNEL(all_blocks_write_the_same_value) {
    for (int k = 0; k < n; k++) {
        out[k] = 7;
        __syncwarp();
        if (out[k] != 7) __trap();
    }
}

KERNEL(a_block_shares_global_memory) {
    float *own = out + 1 + blockIdx.x * 64;
    if (t < 64) own[t] = t;
    __syncthreads();
    const float other = t < 32 ? own[t ^ 7] : 0;
    __syncwarp();
    if (t < 32) own[t] = other;
    if (i == 0) out[0] = own[0];
}

__device__ unsigned tickets;
KERNEL(the_last_block_sums) {
    __shared__ bool is_last;
    if (t < 7) out[1 + blockIdx.x * 7 + t] = 0.5f;
    __syncthreads();
    if (t == 0) __threadfence(), is_last = atomicAdd(&tickets, 1) == gridDim.x - 1;
    __syncthreads();
    if (is_last && t >= 100 && t < 114) atomicAdd(out, out[t - 99]), out[t - 99] = 0;
    if (is_last && t == 50) tickets = 0;
}

// A whole warp works under the lock, which is released by a plain write.
__device__ int door;
KERNEL(a_lock_for_the_grid) {
    __syncthreads();
    if (t % 32 > 1 || i >= 7 * 32) return;
    if (t % 32 == 0) while (atomicCAS(&door, 0, 1) != 0) {}
    __syncwarp(3);
    if (t % 32 == 1) out[0]++;
    __syncwarp(3);
    if (t % 32 == 0) __threadfence(), door = 0;
}

__device__ volatile int states[2];
KERNEL(a_block_looks_back) {
    if (t == 0 && blockIdx.x == 0) out[1] = 7, __threadfence(), states[0] = 1;
    if (t == 0 && blockIdx.x == 1) while (states[0] == 0) {}
    __syncthreads();
    if (i == 200) out[0] = out[1];
}

KERNEL(volatile_accesses_meet) {
    __shared__ volatile int flag, last;
    __shared__ float value;
    if (t == 0) flag = 0;
    __syncthreads();
    last = t, states[1] = i;
    atomicAdd((int *)&last, last), atomicAdd((int *)&states[1], states[1]);
    if (t == 0) value = 7, __threadfence_block(), flag = 1;
    if (t == 64) while (!flag) {}
    if (i == 64) out[0] = value;
}

KERNEL(a_peek_spares_an_atomic) {
    if (out[0] < i % 8) atomicMax((int *)out, __float_as_int(i % 8));
}

KERNEL(threads_reuse_the_heap) {
    int *own = (int *)malloc(sizeof(int));
    *own = i;
    if (*own == 7) out[0] = *own;
    free(own);
}
