// The CPU's atomics, on which core/memory.h builds CUDA's. Each returns the old value and, as on a
// GPU, is relaxed.

// Returns whether the address is in the block's shared memory. A block's threads run on one core,
// so that memory needs no atomic instruction. Instrumented code always gets false, since the hooks
// in hooks.cpp must see each atomic.
inline bool gpu_rt_is_blocks_own(const void *address) {
#if defined(GPU_RT_INSTRUMENTED) || defined(GPU_RT_FIRST_PASS)
    return false;
#else
    const gpu_rt_block *block = gpu_rt_this_block;
    return block && size_t(address) - block->storage_start < block->storage_bytes;
#endif
}

// Atomically replaces the value by `change(value)`, and returns the old value.
template <class _T, class _Change> inline _T gpu_rt_update(_T *address, _Change change) {
    // Report one update and hide the loop below, whose compare-and-swap the race checker would
    // mistake for a lock.
    GPU_RT_OBSERVE(gpu_rt_atomic_update, address, sizeof(_T));
    _T old, next;
    bool has_changed;
    if (gpu_rt_is_blocks_own(address)) {
        old = *address, *address = next = change(old);
        has_changed = __builtin_memcmp(&old, &next, sizeof old) != 0;
    } else {
        const gpu_rt_trusted trusted;
        // Hide this load from the first pass, which would take it for polling and make the kernel
        // run in lockstep.
#ifndef GPU_RT_FIRST_PASS
        __atomic_load(address, &old, __ATOMIC_RELAXED);
#endif
        do next = change(old);
        while (!__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
        has_changed = __builtin_memcmp(&old, &next, sizeof old) != 0;
    }
    gpu_rt_poll(has_changed);
    return old;
}

// The scope is ignored: every atomic has system scope.
#define GPU_RT_ATOMIC template <gpu_rt_scope, class _T> inline _T
#define GPU_RT_NATIVE(name, builtin, next) \
    GPU_RT_ATOMIC gpu_rt_native_##name(_T *address, _T value) { \
        _T old; \
        if (gpu_rt_is_blocks_own(address)) old = *address, *address = next; \
        else old = builtin(address, value, __ATOMIC_RELAXED); \
        gpu_rt_poll(_T(next) != old); \
        return old; \
    }
#define GPU_RT_LOOPED(name, ...) \
    GPU_RT_ATOMIC gpu_rt_native_##name(_T *address, _T value) { return gpu_rt_update(address, [=](_T old) -> _T { return __VA_ARGS__; }); }
GPU_RT_NATIVE(atomicAdd, __atomic_fetch_add, gpu_rt_u64(old) + value)
GPU_RT_NATIVE(atomicSub, __atomic_fetch_sub, gpu_rt_u64(old) - value)
GPU_RT_NATIVE(atomicAnd, __atomic_fetch_and, old & value)
GPU_RT_NATIVE(atomicOr, __atomic_fetch_or, old | value)
GPU_RT_NATIVE(atomicXor, __atomic_fetch_xor, old ^ value)
GPU_RT_NATIVE(atomicExch, __atomic_exchange_n, value)
GPU_RT_LOOPED(atomicMin, value < old ? value : old)
GPU_RT_LOOPED(atomicMax, value > old ? value : old)
GPU_RT_LOOPED(atomicInc, old >= value ? 0 : old + 1)
GPU_RT_LOOPED(atomicDec, old == 0 || old > value ? value : old - 1)

#define GPU_RT_REAL_SUM(T) \
    template <gpu_rt_scope> inline T gpu_rt_native_atomicAdd(T *address, T value) { return gpu_rt_update(address, [=](T old) { return old + value; }); }
GPU_RT_REAL_SUM(float)
GPU_RT_REAL_SUM(double)
template <gpu_rt_scope _Scope> inline float gpu_rt_native_atomicExch(float *address, float value) {
    return gpu_rt_bits<float>(gpu_rt_native_atomicExch<_Scope>((unsigned *)address, gpu_rt_bits<unsigned>(value)));
}

GPU_RT_ATOMIC gpu_rt_native_atomicCAS(_T *address, _T expected, _T value) {
    const bool has_swapped = __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    gpu_rt_poll(has_swapped && value != expected);
    return expected;
}
#undef GPU_RT_REAL_SUM
#undef GPU_RT_LOOPED
#undef GPU_RT_NATIVE
#undef GPU_RT_ATOMIC
