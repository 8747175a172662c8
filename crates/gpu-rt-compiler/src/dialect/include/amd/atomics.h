// AMD's atomics, on which core/memory.h builds CUDA's. Each is relaxed, and returns the old value.

// From LLVM 21 on, clang assumes that an atomic's memory is the device's own, and may pick an
// instruction that does nothing on other memory.
#if __has_extension(clang_atomic_attributes)
#define GPU_RT_ANY_MEMORY [[clang::atomic(fine_grained_memory, remote_memory)]]
#else
#define GPU_RT_ANY_MEMORY
#endif

template <gpu_rt_scope _Scope> constexpr int gpu_rt_hip_scope =
    _Scope == gpu_rt_block_scope ? __HIP_MEMORY_SCOPE_WORKGROUP : _Scope == gpu_rt_device_scope ? __HIP_MEMORY_SCOPE_AGENT : __HIP_MEMORY_SCOPE_SYSTEM;

// Integer atomics of device scope work on every kind of memory, so they keep their fast
// instructions. `_T(0.5) != 0` tests for a floating-point type.
#define GPU_RT_NATIVE(name, builtin, operand) \
    template <gpu_rt_scope _Scope, class _T> __device__ inline _T gpu_rt_native_##name(_T *address, _T value) { \
        if (_Scope == gpu_rt_system_scope || _T(0.5) != 0) GPU_RT_ANY_MEMORY { \
            return builtin(address, operand, __ATOMIC_RELAXED, gpu_rt_hip_scope<_Scope>); \
        } \
        return builtin(address, operand, __ATOMIC_RELAXED, gpu_rt_hip_scope<_Scope>); \
    }
GPU_RT_NATIVE(atomicAdd, __hip_atomic_fetch_add, value)
GPU_RT_NATIVE(atomicSub, __hip_atomic_fetch_add, 0 - value)
GPU_RT_NATIVE(atomicAnd, __hip_atomic_fetch_and, value)
GPU_RT_NATIVE(atomicOr, __hip_atomic_fetch_or, value)
GPU_RT_NATIVE(atomicXor, __hip_atomic_fetch_xor, value)
GPU_RT_NATIVE(atomicMin, __hip_atomic_fetch_min, value)
GPU_RT_NATIVE(atomicMax, __hip_atomic_fetch_max, value)
GPU_RT_NATIVE(atomicExch, __hip_atomic_exchange, value)
#undef GPU_RT_NATIVE

#define GPU_RT_COUNTER(name, builtin) \
    template <gpu_rt_scope _Scope> __device__ inline unsigned gpu_rt_native_##name(unsigned *address, unsigned limit) { \
        if (_Scope == gpu_rt_system_scope) GPU_RT_ANY_MEMORY { return builtin(address, limit, __ATOMIC_RELAXED, ""); } \
        return builtin(address, limit, __ATOMIC_RELAXED, "agent"); \
    }
GPU_RT_COUNTER(atomicInc, __builtin_amdgcn_atomic_inc32)
GPU_RT_COUNTER(atomicDec, __builtin_amdgcn_atomic_dec32)
#undef GPU_RT_COUNTER
#undef GPU_RT_ANY_MEMORY

template <gpu_rt_scope _Scope, class _T> __device__ inline _T gpu_rt_native_atomicCAS(_T *address, _T expected, _T value) {
    __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED, gpu_rt_hip_scope<_Scope>);
    return expected;
}
