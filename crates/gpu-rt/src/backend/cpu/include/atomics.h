// Atomics. Each returns the old value and, as on a GPU, orders no other memory.

template <class T, class Change> static inline T gpu_rt_update(T *address, Change change) {
    T old, next;
    __atomic_load(address, &old, __ATOMIC_RELAXED);
    do next = change(old);
    while (!__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return old;
}

#define GPU_RT_NATIVE(T, name, builtin) \
    static inline T name(T *address, T value) { return builtin(address, value, __ATOMIC_RELAXED); }
#define GPU_RT_LOOPED(T, name, next) \
    static inline T name(T *address, T value) { return gpu_rt_update(address, [=](T old) -> T { return next; }); }
#define GPU_RT_INTEGER(T) \
    GPU_RT_NATIVE(T, atomicAdd, __atomic_fetch_add) \
    GPU_RT_NATIVE(T, atomicSub, __atomic_fetch_sub) \
    GPU_RT_NATIVE(T, atomicAnd, __atomic_fetch_and) \
    GPU_RT_NATIVE(T, atomicOr, __atomic_fetch_or) \
    GPU_RT_NATIVE(T, atomicXor, __atomic_fetch_xor) \
    GPU_RT_NATIVE(T, atomicExch, __atomic_exchange_n) \
    GPU_RT_LOOPED(T, atomicMin, value < old ? value : old) \
    GPU_RT_LOOPED(T, atomicMax, value > old ? value : old) \
    static inline T atomicCAS(T *address, T expected, T value) { \
        __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
        return expected; \
    }

GPU_RT_INTEGER(int)
GPU_RT_INTEGER(unsigned)
GPU_RT_INTEGER(unsigned short)
GPU_RT_INTEGER(long long)
GPU_RT_INTEGER(unsigned long long)
GPU_RT_LOOPED(float, atomicAdd, old + value)
GPU_RT_LOOPED(double, atomicAdd, old + value)
GPU_RT_LOOPED(float, atomicExch, value)
GPU_RT_LOOPED(unsigned, atomicInc, old >= value ? 0 : old + 1)
GPU_RT_LOOPED(unsigned, atomicDec, old == 0 || old > value ? value : old - 1)

#undef GPU_RT_INTEGER
#undef GPU_RT_LOOPED
#undef GPU_RT_NATIVE
