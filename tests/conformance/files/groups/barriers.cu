// `cuda::barrier`, its C form, latches and semaphores. Roles change only between sets of 64
// threads, since on AMD a thread cannot wait for its own wavefront.
// launch: 2 128 0
// right: 0
#include <cuda/barrier>
#include <cuda/latch>
#include <cuda/semaphore>
#include <cuda/std/utility>
#include <cuda_awbarrier_primitives.h>
#include "../check.cuh"

typedef cuda::barrier<cuda::thread_scope_block> barrier;

struct add_up {
    int *cells, *sum;
    __device__ void operator()() const {
        for (int i = 0; i < 128; i++) *sum += cells[i];
    }
};

// Storage for a type whose constructor a `__shared__` variable may not run.
template <class T> struct room {
    __align__(16) char bytes[sizeof(T)];
    __device__ T *operator->() { return (T *)bytes; }
};

__global__ void k(int *out) {
    __shared__ room<barrier> all, filled, emptied;
    __shared__ room<cuda::barrier<cuda::thread_scope_block, add_up>> summing;
    __shared__ room<cuda::latch<cuda::thread_scope_block>> latch;
    __shared__ room<cuda::binary_semaphore<cuda::thread_scope_block>> lock;
    __shared__ __mbarrier_t plain;
    __shared__ int cells[128], sum, guarded;
    static_assert(sizeof(barrier) == 8, "");
    const int t = threadIdx.x;
    if (t == 0) {
        init(all.operator->(), 128), init(filled.operator->(), 64), init(emptied.operator->(), 128);
        init(summing.operator->(), 128, add_up{cells, &sum});
        new (latch.bytes) cuda::latch<cuda::thread_scope_block>(128);
        new (lock.bytes) cuda::binary_semaphore<cuda::thread_scope_block>(1);
        __mbarrier_init(&plain, 128);
        sum = guarded = 0;
    }
    __syncthreads();

    for (int round = 0; round < 3; round++) {
        cells[t] = t + round;
        barrier::arrival_token token = all->arrive();
        all->wait(cuda::std::move(token));
        CHECK(cells[127 - t] == 127 - t + round);
        all->arrive_and_wait();
    }

    // The upper half produces. Each consumer arrives twice at once.
    for (int round = 0; round < 5; round++) {
        if (t >= 64) {
            cells[t] = t * round;
            (void)filled->arrive();
            emptied->wait_parity(round % 2);
        } else {
            filled->wait_parity(round % 2);
            CHECK(cells[127 - t] == (127 - t) * round);
            (void)emptied->arrive(2);
        }
    }
    __syncthreads();

    for (int round = 1; round <= 2; round++) {
        cells[t] = t;
        summing->arrive_and_wait();
        CHECK(sum == round * 8128);
    }

    if (t % 64 == 0)
        for (int round = 0; round < 20; round++) lock->acquire(), guarded++, lock->release();
    latch->arrive_and_wait();
    CHECK(guarded == 40 && latch->try_wait());

    cells[t] = -t;
    const __mbarrier_token_t token = __mbarrier_arrive(&plain);
    while (!__mbarrier_test_wait(&plain, token)) {}
    CHECK(cells[127 - t] == t - 127);

    // The barrier works on without the threads that leave.
    if (t >= 64) return all->arrive_and_drop();
    for (int round = 0; round < 3; round++) {
        all->arrive_and_wait();
        cells[t] = t + round;
        all->arrive_and_wait();
        CHECK(cells[63 - t] == 63 - t + round);
    }
}
