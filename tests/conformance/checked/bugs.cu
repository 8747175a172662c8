// A bug in each kernel. Its line ends in a comment with the kernel's name, which is where the report must point.
// Each runs as 2 blocks of 128 threads, with 200 elements in each buffer and 128 floats of dynamic shared memory.
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <string.h>

#define KERNEL(name) extern "C" __global__ void name(const float *in, float *out, int n)
#define t threadIdx.x
#define i int(blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(off_by_one) {
    if (i <= n) out[i] = 1; // off_by_one
}

KERNEL(left_neighbour) {
    if (i < n) out[i] = in[i - 1]; // left_neighbour
}

KERNEL(wide_tail) {
    if (i == 7) out[0] = ((const float4 *)in)[n / 4].x + ((const float4 *)in)[0].x; // wide_tail
}

__device__ float4 spread(float x) { return make_float4(x, x, x, x); }
KERNEL(returned_struct) {
    if (i <= n / 4) ((float4 *)out)[i] = spread(1); // returned_struct
}

KERNEL(passed_struct) {
    if (i == 8) out[0] = __half2float(((const half *)in)[2 * n]); // passed_struct
}

KERNEL(stray_atomic) {
    if (i == 9) atomicAdd(out + n + 3, 1.0f); // stray_atomic
}

KERNEL(long_copy) {
    if (i == 3) memcpy(out + 1, in, n * sizeof(float)); // long_copy
}

KERNEL(writes_its_input) {
    if (i == 130) const_cast<float *>(in)[4] = 0; // writes_its_input
}

KERNEL(null_pointer) {
    float *missing = nullptr;
    if (i == 1) missing[2] = 0; // null_pointer
}

KERNEL(below_null) {
    float *missing = nullptr;
    if (i == 0) out[0] = missing[i - 1]; // below_null
}

__device__ int is_ready;
KERNEL(awaited_block_strays) {
    if (i == 0) out[n] = 0, atomicExch(&is_ready, 1); // awaited_block_strays
    if (i == 128) while (atomicAdd(&is_ready, 0) == 0) {}
}

KERNEL(misaligned) {
    if (i == 2) out[0] = ((const float2 *)(in + 1))->y; // misaligned
}

__constant__ float weights[4] = {1, 2, 3, 4};
KERNEL(past_a_variable) {
    if (i < 5) out[i] = weights[i]; // past_a_variable
}

KERNEL(past_the_heap) {
    if (i > 0) return;
    int *block = (int *)malloc(8);
    block[2] = 1; // past_the_heap
}

KERNEL(short_tile) {
    __shared__ float tile[127], next[128];
    next[t] = 0;
    tile[t] = 1; // short_tile
}

KERNEL(halo_before_the_tile) {
    __shared__ float first[128], tile[128];
    first[t] = tile[t] = 1;
    __syncthreads();
    if (i < n) out[i] = tile[int(t) - 1]; // halo_before_the_tile
}

KERNEL(short_dynamic) {
    extern __shared__ float scratch[];
    scratch[t + 1] = 1; // short_dynamic
}

KERNEL(read_before_the_barrier) {
    __shared__ float tile[128];
    tile[t] = t;
    atomicExch(out + 9, 1.0f);
    if (t == 100) out[blockIdx.x] = tile[3]; // read_before_the_barrier
}

KERNEL(reused_too_soon) {
    __shared__ float tile[128];
    tile[t] = t;
    __syncthreads();
    const float right = tile[t < 127 ? t + 1 : t];
    tile[t] = right; // reused_too_soon
}

KERNEL(lost_update) {
    __shared__ float sum;
    if (t == 0) sum = 0;
    __syncthreads();
    if (t == 5) sum = 1;
    if (t == 70) sum = 2; // lost_update
}

KERNEL(bins_not_yet_cleared) {
    __shared__ unsigned bins[4];
    if (t < 4) bins[t] = 0;
    if (t == 90) atomicAdd(&bins[1], 1); // bins_not_yet_cleared
}

KERNEL(bins_not_yet_counted) {
    __shared__ float bins[4];
    if (t < 4) bins[t] = 0;
    __syncthreads();
    atomicAdd(&bins[t % 4], 1.0f);
    if (t == 127) out[blockIdx.x] = bins[3]; // bins_not_yet_counted
}

KERNEL(warp_barrier_for_a_block) {
    __shared__ half tile[128];
    tile[t] = __float2half(t);
    __syncwarp();
    if (t == 64) out[blockIdx.x] = __half2float(tile[0]); // warp_barrier_for_a_block
}

KERNEL(counts_on_lockstep) {
    __shared__ float tile[32];
    if (t < 32) tile[t] = t;
    if (t == 31) out[blockIdx.x] = tile[30]; // counts_on_lockstep
}

KERNEL(barrier_in_a_branch) {
    if (t < 40) {
        __syncthreads(); // barrier_in_a_branch
    }
    if (i < n) out[i] = 1;
}

__device__ void wait_for_all() { cooperative_groups::this_thread_block().sync(); }
KERNEL(two_barriers) {
    if (t < 100) wait_for_all(); // two_barriers
    else wait_for_all();
}

KERNEL(barrier_among_the_summing) {
    __shared__ float tile[128];
    tile[t] = t;
    __syncthreads();
    for (int step = 64; step > 0; step /= 2)
        if (t < step) tile[t] += tile[t + step], __syncthreads(); // barrier_among_the_summing
}

KERNEL(uneven_loop) {
    for (int row = t; row < n; row += 128) __syncthreads(); // uneven_loop
    __syncthreads();
}

KERNEL(mask_too_wide) {
    if (t < 16) out[blockIdx.x] = __shfl_down_sync(0xffffffff, 1.0f, 1); // mask_too_wide
    __syncthreads();
}

KERNEL(failed_assert) {
    assert(i != 133); // failed_assert
}

KERNEL(empty_division) {
    if (i == 6) out[0] = i / (n - 200); // empty_division
}

KERNEL(overflowing_division) {
    if (i == 6) out[0] = (-2147483647 - n / 200) / (199 - n); // overflowing_division
}

KERNEL(overflowing_remainder) {
    if (i == 6) out[0] = (-9223372036854775807LL - n / 200) % (199 - n); // overflowing_remainder
}

KERNEL(past_a_local) {
    float before[4] = {}, local[4], after[4] = {};
    for (int k = 0; k <= n / 50; k++) local[k] = k; // past_a_local
    if (i == 0) out[0] = before[n % 4] + local[n % 4] + after[n % 4];
}

KERNEL(far_past_a_local) {
    char local[8] = {}, other[1024] = {};
    if (i == 3) out[0] = local[n] + other[n]; // far_past_a_local
}

KERNEL(below_a_local) {
    float local[4] = {};
    if (i == 3) local[n - 201] = 1; // below_a_local
    if (i == 3) out[0] = local[n % 4];
}

struct Queue { int count, items[3]; };
KERNEL(past_a_local_struct) {
    Queue queue = {};
    while (queue.count < n / 50) queue.items[queue.count++] = 1; // past_a_local_struct
    if (i == 0) out[0] = queue.items[n % 3];
}

__device__ float total(const float *values, int count) {
    float sum = 0;
    for (int k = 0; k < count; k++) sum += values[k]; // read_past_a_lent_local
    return sum;
}
KERNEL(read_past_a_lent_local) {
    float local[5] = {1, 2, 3};
    if (i == 0) out[0] = total(local, n / 33);
}

__device__ __attribute__((noinline)) void clear(long long *values, int count) {
    while (count-- > 0) *values++ = 0; // far_past_a_lent_local
}
KERNEL(far_past_a_lent_local) {
    long long local[2];
    clear(local, n);
    if (i == 0) out[0] = local[1];
}

KERNEL(unset_shared) {
    __shared__ float tile[128];
    if (t < 127 || blockIdx.x == 0) tile[t] = 1;
    __syncthreads();
    if (t == 0) out[blockIdx.x] = tile[127]; // unset_shared
}

KERNEL(unset_sum) {
    extern __shared__ float sums[];
    sums[t] += 1; // unset_sum
}

KERNEL(unset_bins) {
    __shared__ unsigned bins[4];
    atomicAdd(&bins[2], 1); // unset_bins
}

KERNEL(unset_heap) {
    if (i > 0) return;
    char *text = (char *)malloc(8);
    text[0] = 1;
    out[0] = text[1]; // unset_heap
}

KERNEL(one_result_for_a_block) {
    if (blockIdx.x == 0) out[3] = t; // one_result_for_a_block
}

KERNEL(shift_in_place) {
    if (i < 100) out[i] = out[i + 1] + 1; // shift_in_place
}

__device__ int tally, tickets;
KERNEL(blocks_count_without_atomics) {
    for (int k = 0; t == 0 && k < n; k++) tally++; // blocks_count_without_atomics
}

KERNEL(total_not_yet_cleared) {
    if (t == 0) blockIdx.x == 0 ? out[0] = 0 : atomicAdd(out, 1.0f); // total_not_yet_cleared
}

KERNEL(ticket_without_a_fence) {
    if (t > 0) return;
    out[blockIdx.x] = 1;
    if (atomicAdd(&tickets, 1) == 1) out[2] = out[0] + out[1]; // ticket_without_a_fence
}

__device__ half halves[2];
KERNEL(neighbour_hides_nothing) {
    if (i < 2) halves[i] = __float2half(1);
    if (i == 40) out[0] = __half2float(halves[0]); // neighbour_hides_nothing
}

KERNEL(volatile_flag_without_a_fence) {
    __shared__ float value;
    __shared__ volatile int flag;
    if (t == 0) flag = 0;
    __syncthreads();
    if (t == 0) value = 1, flag = 1;
    if (t == 64) while (!flag) {}
    if (t == 64) out[blockIdx.x] = value; // volatile_flag_without_a_fence
}
