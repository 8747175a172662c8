// The parts of the C library that a GPU has, its clock, and its faults.

extern "C" {
__device__ int printf(const char *, ...);
__device__ gpu_rt_u64 __ockl_dm_alloc(gpu_rt_u64 bytes);
__device__ void __ockl_dm_dealloc(gpu_rt_u64 address);
__device__ gpu_rt_u64 __ockl_fprintf_stderr_begin();
__device__ gpu_rt_u64 __ockl_fprintf_append_string_n(gpu_rt_u64 message, const char *text, gpu_rt_u64 bytes, unsigned is_last);

// Virtual function tables refer to these.
__device__ __attribute__((weak)) void __cxa_pure_virtual() { __builtin_trap(); }
__device__ __attribute__((weak)) void __cxa_deleted_virtual() { __builtin_trap(); }

GPU_RT_STATIC_FN void *malloc(size_t bytes) { return (void *)__ockl_dm_alloc(bytes); }
GPU_RT_STATIC_FN void free(void *address) { __ockl_dm_dealloc(gpu_rt_u64(address)); }
}

__device__ inline void *operator new(size_t bytes) { return malloc(bytes); }
__device__ inline void *operator new[](size_t bytes) { return malloc(bytes); }
__device__ inline void operator delete(void *address) noexcept { free(address); }
__device__ inline void operator delete[](void *address) noexcept { free(address); }
__device__ inline void operator delete(void *address, size_t) noexcept { free(address); }
__device__ inline void operator delete[](void *address, size_t) noexcept { free(address); }

GPU_RT_FN void *memcpy(void *to, const void *from, size_t bytes) { return __builtin_memcpy(to, from, bytes); }
GPU_RT_FN void *memset(void *to, int byte, size_t bytes) { return __builtin_memset(to, byte, bytes); }

GPU_RT_FN long long clock64() { return __builtin_readcyclecounter(); }
GPU_RT_FN clock_t clock() { return clock64(); }
// Each `s_sleep(1)` lasts 64 clock cycles.
GPU_RT_FN void __nanosleep(unsigned nanoseconds) {
    for (unsigned step = 0; step <= umin(nanoseconds, 1000000) / 64; step++) __builtin_amdgcn_s_sleep(1);
}

[[noreturn]] __device__ inline void __trap() { __builtin_trap(); }
GPU_RT_FN void __brkpt() { __builtin_debugtrap(); }

GPU_RT_FN gpu_rt_u64 gpu_rt_append(gpu_rt_u64 message, const char *text, bool is_last = false) {
    gpu_rt_u64 bytes = 0;
    while (text[bytes++] != 0) {}
    return __ockl_fprintf_append_string_n(message, text, bytes, is_last);
}

// On Windows, a kernel cannot write to standard error.
template <int = 0> [[noreturn]] __device__ __attribute__((noinline)) void gpu_rt_assert_fail(const char *text, const char *file, const char *line) {
#ifndef _WIN32
    const gpu_rt_u64 message = gpu_rt_append(__ockl_fprintf_stderr_begin(), "%s:%s: a kernel failed the assertion `%s`\n");
    gpu_rt_append(gpu_rt_append(gpu_rt_append(message, file), line), text, true);
#endif
    __trap();
}
