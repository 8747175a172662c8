// CUDA's atomics, built on the `gpu_rt_native_` functions in the backend's atomics.h. Also the
// loads and stores with cache hints, which HIP and the CPU treat as ordinary accesses.

// Defines an atomic and its `_block` and `_system` variants.
#define GPU_RT_SCOPES(T, name, parameters, arguments) \
    GPU_RT_FN T name parameters { return (T)gpu_rt_native_##name<gpu_rt_device_scope> arguments; } \
    GPU_RT_FN T name##_block parameters { return (T)gpu_rt_native_##name<gpu_rt_block_scope> arguments; } \
    GPU_RT_FN T name##_system parameters { return (T)gpu_rt_native_##name<gpu_rt_system_scope> arguments; }
#define GPU_RT_ATOMIC_AS(T, Native, name) GPU_RT_SCOPES(T, name, (T *address, T value), ((Native *)address, (Native)value))
#define GPU_RT_ATOMIC(T, name) GPU_RT_ATOMIC_AS(T, T, name)
#define GPU_RT_CAS(T, Native) GPU_RT_SCOPES(T, atomicCAS, (T *address, T expected, T value), ((Native *)address, (Native)expected, (Native)value))
#define GPU_RT_INTEGER_ATOMICS(T, Bits) \
    GPU_RT_ATOMIC_AS(T, Bits, atomicAdd) GPU_RT_ATOMIC_AS(T, Bits, atomicSub) GPU_RT_ATOMIC_AS(T, Bits, atomicExch) \
    GPU_RT_ATOMIC_AS(T, Bits, atomicAnd) GPU_RT_ATOMIC_AS(T, Bits, atomicOr) GPU_RT_ATOMIC_AS(T, Bits, atomicXor) \
    GPU_RT_ATOMIC(T, atomicMin) GPU_RT_ATOMIC(T, atomicMax) GPU_RT_CAS(T, Bits)
GPU_RT_INTEGER_ATOMICS(int, unsigned)
GPU_RT_INTEGER_ATOMICS(unsigned, unsigned)
GPU_RT_INTEGER_ATOMICS(long long, gpu_rt_u64)
GPU_RT_INTEGER_ATOMICS(gpu_rt_u64, gpu_rt_u64)
GPU_RT_CAS(unsigned short, unsigned short)
GPU_RT_ATOMIC(unsigned, atomicInc)
GPU_RT_ATOMIC(unsigned, atomicDec)
GPU_RT_ATOMIC(float, atomicAdd)
GPU_RT_ATOMIC(double, atomicAdd)
GPU_RT_ATOMIC(float, atomicExch)
#undef GPU_RT_INTEGER_ATOMICS
#undef GPU_RT_CAS
#undef GPU_RT_ATOMIC
#undef GPU_RT_ATOMIC_AS
#undef GPU_RT_SCOPES

GPU_RT_FN float2 atomicAdd(float2 *address, float2 v) { return {atomicAdd(&address->x, v.x), atomicAdd(&address->y, v.y)}; }
GPU_RT_FN float4 atomicAdd(float4 *address, float4 v) {
    return {atomicAdd(&address->x, v.x), atomicAdd(&address->y, v.y), atomicAdd(&address->z, v.z), atomicAdd(&address->w, v.w)};
}

#define GPU_RT_LOAD(name) template <class _Pointer> __device__ inline auto name(_Pointer address) { return *address; }
#define GPU_RT_STORE(name) \
    template <class _T> __device__ inline void name(_T *address, typename gpu_rt_if<true, _T>::type value) { *address = value; }
GPU_RT_LOAD(__ldg) GPU_RT_LOAD(__ldca) GPU_RT_LOAD(__ldcg) GPU_RT_LOAD(__ldcs) GPU_RT_LOAD(__ldlu)
GPU_RT_STORE(__stwb) GPU_RT_STORE(__stcg) GPU_RT_STORE(__stcs) GPU_RT_STORE(__stwt)
#undef GPU_RT_STORE
#undef GPU_RT_LOAD

// This load must not be cached in a register.
template <class _T> __device__ inline _T __ldcv(const _T *address) {
    __threadfence();
    return *address;
}

// An address in shared memory's own space is the low 32 bits of the pointer, as on NVIDIA's GPUs.
GPU_RT_FN size_t __cvta_generic_to_shared(const volatile void *pointer) { return unsigned(size_t(pointer)); }
#ifdef GPU_RT_HIP
GPU_RT_FN void *__cvta_shared_to_generic(size_t address) { return (void *)(__attribute__((address_space(3))) char *)size_t(unsigned(address)); }
GPU_RT_FN unsigned __isShared(const void *pointer) { return __cvta_shared_to_generic(size_t(pointer)) == pointer; }
#else
// Shared memory is thread-local, so it is near any other thread-local variable of the module.
GPU_RT_FN void *__cvta_shared_to_generic(size_t address) {
    size_t near = size_t(&gpu_rt_this_block);
    // Without this, the compiler could assume that the result points into that variable.
    __asm__("" : "+r"(near));
    return (void *)(near + int(unsigned(address - near)));
}
template <int = 0> GPU_RT_NO_HOOKS inline unsigned __isShared(const void *pointer) {
    return size_t(pointer) - gpu_rt_this_block->storage_start < gpu_rt_this_block->storage_bytes;
}
#endif

// Addresses in the other spaces are whole pointers.
#define GPU_RT_SPACE(name) \
    GPU_RT_FN size_t __cvta_generic_to_##name(const void *pointer) { return size_t(pointer); } \
    GPU_RT_FN void *__cvta_##name##_to_generic(size_t address) { return (void *)address; }
GPU_RT_SPACE(global) GPU_RT_SPACE(constant) GPU_RT_SPACE(local)
#undef GPU_RT_SPACE
