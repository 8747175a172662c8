// Asynchronous copies through each kind of pipeline, and through a barrier.
// launch: 2 192 0
// right: 0
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda_pipeline.h>
#include "../check.cuh"
namespace cg = cooperative_groups;
#ifdef GPU_RT_CUDA
#pragma nv_diag_suppress static_var_with_dynamic_init
#endif

constexpr int THREADS = 192, BATCHES = 7, STAGES = 2;
__device__ __align__(16) int source[2][BATCHES][THREADS];
__device__ int input(int batch, int i) { return 0x01010101 + 1000 * batch + i; }

// The first 64 threads produce, and the rest consume.
__device__ void specialised(int *out, cuda::pipeline<cuda::thread_scope_block> &pipe, int (*staged)[THREADS]) {
    const int t = threadIdx.x;
    for (int batch = 0; batch < BATCHES; batch++) {
        if (t < 64) {
            pipe.producer_acquire();
            cuda::memcpy_async(&staged[batch % STAGES][3 * t], &source[blockIdx.x][batch][3 * t], 3 * sizeof(int), pipe);
            pipe.producer_commit();
        } else {
            pipe.consumer_wait();
            CHECK(staged[batch % STAGES][THREADS - 1 - t] == input(batch, THREADS - 1 - t));
            pipe.consumer_release();
        }
    }
    __syncthreads();
}

__global__ void k(int *out) {
    __shared__ __align__(16) int staged[STAGES][THREADS];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, STAGES> states[3];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    const cg::thread_block block = cg::this_thread_block();
    const int t = threadIdx.x, other = THREADS - 1 - t;
    int(*from)[THREADS] = source[blockIdx.x];
    for (int batch = 0; batch < BATCHES; batch++) from[batch][t] = input(batch, t);
    if (t == 0) init(&barrier, THREADS);
    block.sync();

    auto unified = cuda::make_pipeline(block, &states[0]);
    for (int batch = 0, fetched = 0; batch < BATCHES; batch++) {
        for (; fetched < BATCHES && fetched < batch + STAGES; fetched++) {
            unified.producer_acquire();
            cuda::memcpy_async(block, staged[fetched % STAGES], from[fetched], sizeof staged[0], unified);
            unified.producer_commit();
        }
        unified.consumer_wait();
        CHECK(staged[batch % STAGES][other] == input(batch, other));
        unified.consumer_release();
    }
    CHECK(__syncthreads_count(unified.quit()) == 1);

    auto by_role = cuda::make_pipeline(block, &states[1], t < 64 ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer);
    specialised(out, by_role, staged);
    auto by_count = cuda::make_pipeline(block, &states[2], size_t(64));
    specialised(out, by_count, staged);

    cuda::pipeline<cuda::thread_scope_thread> own = cuda::make_pipeline();
    for (int stage = 0; stage < STAGES; stage++) {
        own.producer_acquire();
        cuda::memcpy_async(&staged[stage][t], &from[stage][other], cuda::aligned_size_t<4>(4), own);
        own.producer_commit();
    }
    cuda::pipeline_consumer_wait_prior<1>(own);
    CHECK(staged[0][t] == input(0, other));
    own.consumer_wait();
    CHECK(staged[1][t] == input(1, other));
    block.sync();

    cuda::memcpy_async(block, (void *)staged[0], (const void *)from[3], sizeof staged[0], barrier);
    barrier.arrive_and_wait();
    CHECK(staged[0][other] == input(3, other));

    // Thread `t` clears the last `t % 17` of its 16 bytes.
    if (t < THREADS / 4) {
        __pipeline_memcpy_async(&staged[1][4 * t], &from[5][4 * t], 16, t % 17);
        __pipeline_commit();
        __pipeline_wait_prior(0);
        for (int i = 0; i < 16; i++) CHECK(((char *)&staged[1][4 * t])[i] == (i < 16 - t % 17 ? ((char *)&from[5][4 * t])[i] : 0));
    }
    block.sync();

    nvcuda::experimental::pipeline older;
    nvcuda::experimental::memcpy_async(staged[0][t], from[6][other], older);
    older.commit_and_wait();
    CHECK(staged[0][t] == input(6, other));
}
