// <cuda/barrier> and <cuda/std/barrier>, with `cuda::memcpy_async`.
#pragma once

#include <new>
#include <gpu_rt/groups/copy.h>
#include <gpu_rt/groups/phases.h>

namespace cuda {

// The base of barriers and pipelines. Copies finish at once, so there is nothing for it to track.
struct gpu_rt_copy_tracker {};

// Holds a barrier's completion function, and takes no room if there is none.
template <class _Complete> struct gpu_rt_completion { _Complete gpu_rt_complete; };
template <> struct gpu_rt_completion<gpu_rt_no_completion> {
    gpu_rt_completion() = default;
    __device__ constexpr gpu_rt_completion(gpu_rt_no_completion) {}
    __device__ static void gpu_rt_complete() {}
};

template <thread_scope _Scope, class _Complete = gpu_rt_no_completion> class barrier : public gpu_rt_copy_tracker, gpu_rt_completion<_Complete> {
    typedef gpu_rt_phases<_Scope> phases;
    gpu_rt_u64 gpu_rt_state;

    __device__ gpu_rt_u64 gpu_rt_arrive(ptrdiff_t count, bool is_dropping) {
        return phases::arrive(gpu_rt_state, unsigned(count), is_dropping, [this] { this->gpu_rt_complete(); });
    }

public:
    typedef gpu_rt_u64 arrival_token;

    // This is trivial, so that a barrier can be `__shared__`.
    barrier() = default;
    __device__ constexpr barrier(ptrdiff_t count, _Complete complete = _Complete())
        : gpu_rt_completion<_Complete>{complete}, gpu_rt_state(phases::initial(count)) {}
    barrier(const barrier &) = delete;
    barrier &operator=(const barrier &) = delete;
    __device__ friend void init(barrier *place, ptrdiff_t count) { ::new ((void *)place) barrier(count); }
    __device__ friend void init(barrier *place, ptrdiff_t count, _Complete complete) { ::new ((void *)place) barrier(count, complete); }

    __device__ arrival_token arrive(ptrdiff_t count = 1) { return gpu_rt_arrive(count, false); }
    __device__ void arrive_and_drop() { gpu_rt_arrive(1, true); }
    __device__ void wait(arrival_token token) const { wait_parity(phases::parity(token)); }
    __device__ void wait_parity(bool parity) const { phases::wait(gpu_rt_state, parity); }
    __device__ void arrive_and_wait() { wait(arrive()); }
    __device__ static constexpr ptrdiff_t(max)() {
        return _Scope == thread_scope_block && gpu_rt_same<_Complete, gpu_rt_no_completion>::value ? (1 << 20) - 1 : 0x7fffffff;
    }
};

namespace std {
template <class _Complete = gpu_rt_no_completion> struct barrier : cuda::barrier<thread_scope_system, _Complete> {
    __device__ constexpr barrier(ptrdiff_t count, _Complete complete = _Complete()) : cuda::barrier<thread_scope_system, _Complete>(count, complete) {}
};
} // namespace std

template <size_t _Alignment> struct aligned_size_t {
    static constexpr size_t align = _Alignment;
    size_t value;
    __device__ explicit constexpr aligned_size_t(size_t bytes) : value(bytes) {}
    __device__ constexpr operator size_t() const { return value; }
};

enum class async_contract_fulfillment { none, async };

// The type whose alignment a copy may rely on. Pointers of different types count as `void *`.
template <class _To, class _From> struct gpu_rt_copied { typedef void type; };
template <class _T> struct gpu_rt_copied<_T, _T> { typedef _T type; };

template <class _To, class _From, class _Size>
__device__ inline async_contract_fulfillment memcpy_async(_To *to, const _From *from, _Size bytes, gpu_rt_copy_tracker &) {
    gpu_rt_copy_share<typename gpu_rt_copied<_To, _From>::type, _Size>(0, 1, to, from, bytes);
    return async_contract_fulfillment::none;
}

template <class _Group, class _To, class _From, class _Size>
__device__ inline async_contract_fulfillment memcpy_async(const _Group &group, _To *to, const _From *from, _Size bytes, gpu_rt_copy_tracker &) {
    gpu_rt_copy_share<typename gpu_rt_copied<_To, _From>::type, _Size>(group.thread_rank(), group.size(), to, from, bytes);
    return async_contract_fulfillment::none;
}

} // namespace cuda
