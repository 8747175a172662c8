// The arrive-and-wait barrier behind `cuda::barrier` and `__mbarrier_t`. Its state is one word:
// - Bits 0 to 31 count the arrivals that the current phase still needs.
// - Bits 32 to 62 count those that the next phase will need.
// - Bit 63 is the parity of the current phase.
#pragma once

#include <cuda/atomic>

struct gpu_rt_no_completion {
    __device__ void operator()() const {}
};

template <cuda::thread_scope _Scope> struct gpu_rt_phases {
    typedef cuda::atomic_ref<gpu_rt_u64, _Scope> reference;

    __device__ static constexpr gpu_rt_u64 initial(gpu_rt_u64 count) { return count << 32 | count; }
    __device__ static bool parity(gpu_rt_u64 state) { return state >> 63; }

    // Returns the earlier state, which serves as the token. `dropped` threads leave for good.
    template <class _Complete = gpu_rt_no_completion>
    __device__ static gpu_rt_u64 arrive(gpu_rt_u64 &state, unsigned count, gpu_rt_u64 dropped, _Complete &&complete = _Complete()) {
        const gpu_rt_u64 before = reference(state).fetch_sub(dropped << 32 | count, cuda::memory_order_release);
        if (unsigned(before) == count) {
            cuda::atomic_thread_fence(cuda::memory_order_acquire, _Scope);
            complete();
            reference(state).fetch_add((1ull << 63) + (before << 1 >> 33) - dropped, cuda::memory_order_release);
        }
#ifdef GPU_RT_HIP
        // Rejoins the wavefront's lanes. Otherwise the compiler could start the other lanes' wait
        // before the last lane has ended the phase, and that lane would never run.
        __builtin_amdgcn_wave_barrier();
#endif
        return before;
    }

    // Returns whether the latest phase of this parity has ended.
    __device__ static bool has_ended(const gpu_rt_u64 &state, bool phase) {
        if (parity(reference(const_cast<gpu_rt_u64 &>(state)).load(cuda::memory_order_relaxed)) == phase) return false;
        cuda::atomic_thread_fence(cuda::memory_order_acquire, _Scope);
        return true;
    }
    __device__ static void wait(const gpu_rt_u64 &state, bool phase) {
        while (!has_ended(state, phase)) {}
    }
};
