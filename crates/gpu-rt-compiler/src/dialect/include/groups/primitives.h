// cuda_pipeline.h, cuda_pipeline_primitives.h and cuda_awbarrier_primitives.h: the older pipelines
// and barriers. Copies finish at once, so there are none to commit or wait for.
#pragma once

#include <stdint.h>
#include <gpu_rt/groups/copy.h>
#include <gpu_rt/groups/phases.h>

typedef uint64_t __mbarrier_t;
typedef uint64_t __mbarrier_token_t;
typedef gpu_rt_phases<cuda::thread_scope_block> gpu_rt_mbarrier;

GPU_RT_FN constexpr uint32_t __mbarrier_maximum_count() { return (1 << 14) - 1; }
GPU_RT_FN void __mbarrier_init(__mbarrier_t *barrier, uint32_t count) { *barrier = gpu_rt_mbarrier::initial(count); }
GPU_RT_FN void __mbarrier_inval(__mbarrier_t *) {}
GPU_RT_FN __mbarrier_token_t __mbarrier_arrive(__mbarrier_t *barrier) { return gpu_rt_mbarrier::arrive(*(gpu_rt_u64 *)barrier, 1, 0); }
GPU_RT_FN __mbarrier_token_t __mbarrier_arrive_and_drop(__mbarrier_t *barrier) { return gpu_rt_mbarrier::arrive(*(gpu_rt_u64 *)barrier, 1, 1); }
GPU_RT_FN uint32_t __mbarrier_token_pending_count(__mbarrier_token_t token) { return uint32_t(token); }
GPU_RT_FN bool __mbarrier_test_wait_parity(__mbarrier_t *barrier, bool parity) { return gpu_rt_mbarrier::has_ended(*(gpu_rt_u64 *)barrier, parity); }
GPU_RT_FN bool __mbarrier_test_wait(__mbarrier_t *barrier, __mbarrier_token_t token) {
    return __mbarrier_test_wait_parity(barrier, gpu_rt_mbarrier::parity(token));
}
// The time is only an upper limit on the wait.
GPU_RT_FN bool __mbarrier_try_wait(__mbarrier_t *barrier, __mbarrier_token_t token, uint32_t) { return __mbarrier_test_wait(barrier, token); }
GPU_RT_FN bool __mbarrier_try_wait_parity(__mbarrier_t *barrier, bool parity, uint32_t) { return __mbarrier_test_wait_parity(barrier, parity); }

// The last `zeros` bytes are cleared, and are not read from the source.
GPU_RT_FN void __pipeline_memcpy_async(void *to, const void *from, size_t bytes, size_t zeros = 0) {
    if ((bytes != 4 && bytes != 8 && bytes != 16) || zeros > bytes) __trap();
    if (zeros != 0)
        for (size_t i = 0; i < bytes; i++) ((char *)to)[i] = i < bytes - zeros ? ((const char *)from)[i] : 0;
    else if (bytes == 4) *(gpu_rt_copy_unit<4> *)to = *(const gpu_rt_copy_unit<4> *)from;
    else if (bytes == 8) *(gpu_rt_copy_unit<8> *)to = *(const gpu_rt_copy_unit<8> *)from;
    else *(gpu_rt_copy_unit<16> *)to = *(const gpu_rt_copy_unit<16> *)from;
}
GPU_RT_FN void __pipeline_commit() {}
GPU_RT_FN void __pipeline_wait_prior(size_t) {}
// This holds the barrier's phase open until the thread's copies finish. It is not an arrival.
GPU_RT_FN void __pipeline_arrive_on(__mbarrier_t *) {}

// The C++ pipeline that came before `cuda::pipeline`.
namespace nvcuda {
namespace experimental {

class pipeline {
    size_t gpu_rt_batches = 0;

public:
    __device__ size_t commit() { return gpu_rt_batches++; }
    __device__ void commit_and_wait() { commit(); }
    __device__ void wait(size_t) {}
    template <unsigned _Prior> __device__ void wait_prior() {}
};

template <class _T> __device__ inline void memcpy_async(_T &to, const _T &from, pipeline &) { to = from; }
template <class _T, size_t _Room, size_t _Count> __device__ inline void memcpy_async(_T (*to)[_Room], const _T (*from)[_Count], pipeline &) {
    static_assert(_Count <= _Room, "the source is larger than the destination");
    for (size_t i = 0; i < _Room; i++) (*to)[i] = i < _Count ? (*from)[i] : _T();
}

} // namespace experimental
} // namespace nvcuda
