// What core/memory.h needs. Each returns the old value and, as on a GPU, orders no other memory.

template <class _T, class _Change> inline _T gpu_rt_update(_T *address, _Change change) {
    // To the checker, a swap would look like a lock.
    GPU_RT_OBSERVE(gpu_rt_atomic_update, address, sizeof(_T));
    const gpu_rt_trusted trusted;
    _T old, next;
    __atomic_load(address, &old, __ATOMIC_RELAXED);
    do next = change(old);
    while (!__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return old;
}

#define GPU_RT_NATIVE(name, builtin) \
    template <class _T> inline _T gpu_rt_native_##name(_T *address, _T value) { return builtin(address, value, __ATOMIC_RELAXED); }
#define GPU_RT_LOOPED(name, ...) \
    template <class _T> inline _T name(_T *address, _T value) { return gpu_rt_update(address, [=](_T old) -> _T { return __VA_ARGS__; }); }
GPU_RT_NATIVE(atomicAdd, __atomic_fetch_add)
GPU_RT_NATIVE(atomicSub, __atomic_fetch_sub)
GPU_RT_NATIVE(atomicAnd, __atomic_fetch_and)
GPU_RT_NATIVE(atomicOr, __atomic_fetch_or)
GPU_RT_NATIVE(atomicXor, __atomic_fetch_xor)
GPU_RT_NATIVE(atomicExch, __atomic_exchange_n)
GPU_RT_LOOPED(gpu_rt_native_atomicMin, value < old ? value : old)
GPU_RT_LOOPED(gpu_rt_native_atomicMax, value > old ? value : old)
GPU_RT_LOOPED(gpu_rt_native_atomicInc, old >= value ? 0 : old + 1)
GPU_RT_LOOPED(gpu_rt_native_atomicDec, old == 0 || old > value ? value : old - 1)
GPU_RT_LOOPED(gpu_rt_add_reals, old + value)
#undef GPU_RT_LOOPED
#undef GPU_RT_NATIVE

GPU_RT_FN float gpu_rt_native_atomicAdd(float *address, float value) { return gpu_rt_add_reals(address, value); }
GPU_RT_FN double gpu_rt_native_atomicAdd(double *address, double value) { return gpu_rt_add_reals(address, value); }
GPU_RT_FN float gpu_rt_native_atomicExch(float *address, float value) {
    return gpu_rt_bits<float>(gpu_rt_native_atomicExch((unsigned *)address, gpu_rt_bits<unsigned>(value)));
}

template <class _T> inline _T gpu_rt_native_atomicCAS(_T *address, _T expected, _T value) {
    __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
}
