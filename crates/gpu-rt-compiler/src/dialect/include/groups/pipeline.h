// <cuda/pipeline>. Copies finish at once, so a thread's own pipeline has nothing to do. A shared
// one still orders its producers and consumers, with two barriers for each stage.
#pragma once

#include <cuda/barrier>

namespace cuda {

enum class pipeline_role { producer, consumer };

template <thread_scope _Scope> struct gpu_rt_stage { barrier<_Scope> filled, emptied; };

template <thread_scope _Scope, unsigned char _Stages> struct pipeline_shared_state {
    gpu_rt_stage<_Scope> gpu_rt_stages[_Stages];
    // The number of threads that have not quit.
    atomic<unsigned, _Scope> gpu_rt_users;
};

template <thread_scope _Scope> class pipeline : public gpu_rt_copy_tracker {
    // A place in the ring of stages. `parity` is that of the barriers' phase to wait for there.
    struct cursor { unsigned char stage; bool parity; };

    gpu_rt_stage<_Scope> *stages;
    atomic<unsigned, _Scope> *users;
    unsigned char stage_count;
    // Every stage starts empty, so the producers' first round waits for a phase that is past.
    cursor head = {0, true}, tail = {0, false};

    __device__ void advance(cursor &place) const {
        if (++place.stage == stage_count) place = {0, !place.parity};
    }

public:
    // Every thread of the group calls this. Only the counts that its first thread passes are used.
    template <class _Group, unsigned char _Stages>
    __device__ pipeline(const _Group &group, pipeline_shared_state<_Scope, _Stages> *state, size_t producers, size_t consumers)
        : stages(state->gpu_rt_stages), users(&state->gpu_rt_users), stage_count(_Stages) {
        if (group.thread_rank() == 0) {
            for (gpu_rt_stage<_Scope> &stage : state->gpu_rt_stages) init(&stage.filled, producers), init(&stage.emptied, consumers);
            users->store(unsigned(group.size()), memory_order_relaxed);
        }
        group.sync();
    }
    __device__ pipeline(pipeline &&other) : stages(other.stages), users(other.users), stage_count(other.stage_count), head(other.head), tail(other.tail) {
        other.users = nullptr;
    }
    __device__ ~pipeline() {
        if (users) quit();
    }

    // Returns whether this thread was the last to use the shared state.
    __device__ bool quit() {
        const bool is_last = users->fetch_sub(1, memory_order_acq_rel) == 1;
        users = nullptr;
        return is_last;
    }

    __device__ void producer_acquire() { stages[head.stage].emptied.wait_parity(head.parity); }
    __device__ void producer_commit() { (void)stages[head.stage].filled.arrive(), advance(head); }
    __device__ void consumer_wait() { stages[tail.stage].filled.wait_parity(tail.parity); }
    __device__ void consumer_release() { (void)stages[tail.stage].emptied.arrive(), advance(tail); }
};

template <> class pipeline<thread_scope_thread> : public gpu_rt_copy_tracker {
public:
    __device__ bool quit() { return true; }
    __device__ void producer_acquire() {}
    __device__ void producer_commit() {}
    __device__ void consumer_wait() {}
    __device__ void consumer_release() {}
};

GPU_RT_FN pipeline<thread_scope_thread> make_pipeline() { return {}; }

template <class _Group, thread_scope _Scope, unsigned char _Stages>
__device__ inline pipeline<_Scope> make_pipeline(const _Group &group, pipeline_shared_state<_Scope, _Stages> *state) {
    return pipeline<_Scope>(group, state, group.size(), group.size());
}

template <class _Group, thread_scope _Scope, unsigned char _Stages>
__device__ inline pipeline<_Scope> make_pipeline(const _Group &group, pipeline_shared_state<_Scope, _Stages> *state, size_t producers) {
    return pipeline<_Scope>(group, state, producers, group.size() - producers);
}

template <class _Group, thread_scope _Scope, unsigned char _Stages>
__device__ inline pipeline<_Scope> make_pipeline(const _Group &group, pipeline_shared_state<_Scope, _Stages> *state, pipeline_role role) {
    // The count of users is free until the pipeline exists, so it counts the producers first.
    atomic<unsigned, _Scope> &producers = state->gpu_rt_users;
    if (group.thread_rank() == 0) producers.store(0, memory_order_relaxed);
    group.sync();
    if (role == pipeline_role::producer) producers.fetch_add(1, memory_order_relaxed);
    group.sync();
    return cuda::make_pipeline(group, state, size_t(group.thread_rank() == 0 ? producers.load(memory_order_relaxed) : 0));
}

template <unsigned char _Prior> __device__ inline void pipeline_consumer_wait_prior(pipeline<thread_scope_thread> &) {}
template <thread_scope _Scope> __device__ inline void pipeline_producer_commit(pipeline<thread_scope_thread> &, barrier<_Scope> &) {}

} // namespace cuda
