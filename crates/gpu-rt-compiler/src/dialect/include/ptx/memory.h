// PTX's loads, stores, atomics and fences. Cache hints are ignored. An access that acquires or
// releases is a relaxed access and a fence.

template <class _M> constexpr gpu_rt_scope gpu_rt_ptx_scope = _M::has("cta") ? gpu_rt_block_scope : _M::has("sys") ? gpu_rt_system_scope : gpu_rt_device_scope;

template <class _M> __device__ inline void gpu_rt_ptx_fence() {
    if constexpr (gpu_rt_ptx_scope<_M> == gpu_rt_block_scope) __threadfence_block();
    else if constexpr (gpu_rt_ptx_scope<_M> == gpu_rt_device_scope) __threadfence();
    else __threadfence_system();
}
template <class _M> __device__ inline void gpu_rt_ptx_before_access() {
    if constexpr (_M::has("release") || _M::has("acq_rel")) gpu_rt_ptx_fence<_M>();
}
template <class _M> __device__ inline void gpu_rt_ptx_after_access() {
    if constexpr (_M::has("acquire") || _M::has("acq_rel")) gpu_rt_ptx_fence<_M>();
}

// Whether another thread may access the memory at the same time.
template <class _M> constexpr bool gpu_rt_ptx_is_strong = _M::has("relaxed") || _M::has("acquire") || _M::has("release") || _M::has("cv");

template <class _M, class _Word> __device__ inline _Word gpu_rt_ptx_relaxed_load(const _Word *address) {
#if defined(GPU_RT_HIP)
    return __hip_atomic_load(address, __ATOMIC_RELAXED, _M::has("cv") ? __HIP_MEMORY_SCOPE_SYSTEM : gpu_rt_hip_scope<gpu_rt_ptx_scope<_M>>);
#else
    gpu_rt_poll();
#ifdef GPU_RT_FIRST_PASS
    // An atomic load would make the kernel run in lockstep, which only `.volatile` needs.
    return *address;
#else
    return __atomic_load_n(address, __ATOMIC_RELAXED);
#endif
#endif
}

template <class _M, class _Word> __device__ inline void gpu_rt_ptx_relaxed_store(_Word *address, _Word word) {
#ifdef GPU_RT_HIP
    __hip_atomic_store(address, word, __ATOMIC_RELAXED, gpu_rt_hip_scope<gpu_rt_ptx_scope<_M>>);
#else
    __atomic_store_n(address, word, __ATOMIC_RELAXED);
#endif
}

// A vector moves as one word, since kernels rely on its parts arriving together. No atomic is wider
// than 8 bytes, so a wider word is volatile.
template <class _M, class _T, int _Count> __device__ inline gpu_rt_ptx_list<_T, _Count> gpu_rt_ptx_load(const void *address) {
    typedef gpu_rt_ptx_unsigned<gpu_rt_ptx_list<_T, _Count>> __attribute__((may_alias)) _Word;
    _Word word;
    if constexpr (_M::has("volatile") || (gpu_rt_ptx_is_strong<_M> && sizeof word > 8)) word = *(const volatile _Word *)address;
    // Older code waits for other blocks with `.cg`, which skips the first cache.
    else if constexpr (gpu_rt_ptx_is_strong<_M> || (_M::has("cg") && sizeof word <= 8)) word = gpu_rt_ptx_relaxed_load<_M>((const _Word *)address);
    else word = *(const _Word *)address;
    gpu_rt_ptx_after_access<_M>();
    return gpu_rt_bits<gpu_rt_ptx_list<_T, _Count>>(word);
}

template <class _M, class _List> __device__ inline void gpu_rt_ptx_store(void *address, const _List &values) {
    typedef gpu_rt_ptx_unsigned<_List> __attribute__((may_alias)) _Word;
    const _Word word = gpu_rt_bits<_Word>(values);
    gpu_rt_ptx_before_access<_M>();
    if constexpr (_M::has("volatile") || (gpu_rt_ptx_is_strong<_M> && sizeof word > 8)) *(volatile _Word *)address = word;
    else if constexpr (gpu_rt_ptx_is_strong<_M>) gpu_rt_ptx_relaxed_store<_M>((_Word *)address, word);
    else *(_Word *)address = word;
}

// `cp.async`. It reads `present` bytes, and fills the rest of `bytes` with zeros.
GPU_RT_FN void gpu_rt_ptx_copy(void *to, const void *from, unsigned bytes, unsigned present) {
    if (present < bytes) {
        for (unsigned i = 0; i < bytes; i++) ((char *)to)[i] = i < present ? ((const char *)from)[i] : 0;
    } else if (bytes == 16) {
        gpu_rt_ptx_store<gpu_rt_ptx_plain>(to, gpu_rt_ptx_load<gpu_rt_ptx_plain, unsigned, 4>(from));
    } else if (bytes == 8) {
        gpu_rt_ptx_store<gpu_rt_ptx_plain>(to, gpu_rt_ptx_load<gpu_rt_ptx_plain, unsigned, 2>(from));
    } else {
        gpu_rt_ptx_store<gpu_rt_ptx_plain>(to, gpu_rt_ptx_load<gpu_rt_ptx_plain, unsigned, 1>(from));
    }
}

template <class _M, class _T> __device__ inline _T gpu_rt_ptx_update(_T *address, _T value) {
    constexpr gpu_rt_scope scope = gpu_rt_ptx_scope<_M>;
    typedef gpu_rt_ptx_unsigned<_T> _Word;
    if constexpr (__is_class(_T)) {
        _Word expected, old = 0;
        do {
            expected = old;
            const _T sum = gpu_rt_ptx_real<gpu_rt_ptx_name<gpu_rt_ptx_word("add")>>(gpu_rt_bits<_T>(old), value);
            old = gpu_rt_native_atomicCAS<scope>((_Word *)address, expected, gpu_rt_bits<_Word>(sum));
        } while (old != expected);
        return gpu_rt_bits<_T>(old);
    }
    else if constexpr (_M::has("add")) return gpu_rt_native_atomicAdd<scope>(address, value);
    else if constexpr (_M::has("and")) return gpu_rt_native_atomicAnd<scope>(address, value);
    else if constexpr (_M::has("or")) return gpu_rt_native_atomicOr<scope>(address, value);
    else if constexpr (_M::has("xor")) return gpu_rt_native_atomicXor<scope>(address, value);
    else if constexpr (_M::has("min")) return gpu_rt_native_atomicMin<scope>(address, value);
    else if constexpr (_M::has("max")) return gpu_rt_native_atomicMax<scope>(address, value);
    else if constexpr (_M::has("inc")) return gpu_rt_native_atomicInc<scope>(address, value);
    else if constexpr (_M::has("dec")) return gpu_rt_native_atomicDec<scope>(address, value);
    else return gpu_rt_native_atomicExch<scope>(address, value);
}

template <class _M, class _T> __device__ inline _T gpu_rt_ptx_update(_T *address, _T expected, _T value) {
    return gpu_rt_native_atomicCAS<gpu_rt_ptx_scope<_M>>(address, expected, value);
}

// Each element of a vector is updated separately.
template <class _M, class _T, int _Count>
__device__ inline gpu_rt_ptx_list<_T, _Count> gpu_rt_ptx_update(gpu_rt_ptx_list<_T, _Count> *address, gpu_rt_ptx_list<_T, _Count> values) {
    for (int i = 0; i < _Count; i++) values.at[i] = gpu_rt_ptx_update<_M>(address->at + i, values.at[i]);
    return values;
}

template <class _M, class _T, class... _Rest> __device__ inline _T gpu_rt_ptx_atomic(void *address, _T first, _Rest... rest) {
    gpu_rt_ptx_before_access<_M>();
    const _T old = gpu_rt_ptx_update<_M>((_T *)address, first, rest...);
    gpu_rt_ptx_after_access<_M>();
    return old;
}
