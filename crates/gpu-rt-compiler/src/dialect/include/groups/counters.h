// <cuda/latch> and <cuda/semaphore>, and their forms in `cuda::std`.
#pragma once

#include <cuda/atomic>

namespace cuda {

template <thread_scope _Scope> class latch {
    atomic<ptrdiff_t, _Scope> gpu_rt_count;

public:
    __device__ constexpr latch(ptrdiff_t count) : gpu_rt_count(count) {}
    __device__ void count_down(ptrdiff_t count = 1) { gpu_rt_count.fetch_sub(count, memory_order_release); }
    __device__ bool try_wait() const { return gpu_rt_count.load(memory_order_acquire) == 0; }
    __device__ void wait() const {
        while (!try_wait()) {}
    }
    __device__ void arrive_and_wait(ptrdiff_t count = 1) { count_down(count), wait(); }
    __device__ static constexpr ptrdiff_t(max)() { return ptrdiff_t(~size_t(0) >> 1); }
};

template <thread_scope _Scope, ptrdiff_t _Most = 0x7fffffff> class counting_semaphore {
    atomic<ptrdiff_t, _Scope> gpu_rt_count;

public:
    __device__ constexpr counting_semaphore(ptrdiff_t count = 0) : gpu_rt_count(count) {}
    __device__ void release(ptrdiff_t count = 1) { gpu_rt_count.fetch_add(count, memory_order_release); }
    __device__ bool try_acquire() {
        for (ptrdiff_t count = gpu_rt_count.load(memory_order_relaxed); count > 0;)
            if (gpu_rt_count.compare_exchange_weak(count, count - 1, memory_order_acquire)) return true;
        return false;
    }
    __device__ void acquire() {
        while (!try_acquire()) {}
    }
    __device__ static constexpr ptrdiff_t(max)() { return _Most; }
};
template <thread_scope _Scope> using binary_semaphore = counting_semaphore<_Scope, 1>;

namespace std {
typedef cuda::latch<thread_scope_system> latch;
template <ptrdiff_t _Most = 0x7fffffff> using counting_semaphore = cuda::counting_semaphore<thread_scope_system, _Most>;
typedef counting_semaphore<1> binary_semaphore;
} // namespace std

} // namespace cuda
