// The parts of the C library that a GPU has, and its clock.

extern "C" {
int printf(const char *, ...);
int gpu_rt_flush(void *) __asm__("fflush");
// The linker sends the C library's `abort` here.
[[noreturn]] void __wrap_abort() { __trap(); }
}

GPU_RT_FN void *malloc(size_t bytes) { return __builtin_malloc(bytes); }
GPU_RT_FN void free(void *address) { __builtin_free(address); }

// The checker sees calls of `memcpy` and `memset` through the wrappers in hooks.cpp. Checked code
// calls those directly, since the compiler may expand a built-in inline.
#ifdef GPU_RT_CHECKED
extern "C" void *gpu_rt_copy(void *, const void *, size_t) __asm__("__wrap_memcpy");
extern "C" void *gpu_rt_set(void *, int, size_t) __asm__("__wrap_memset");
GPU_RT_FN void *memcpy(void *to, const void *from, size_t bytes) { return gpu_rt_copy(to, from, bytes); }
GPU_RT_FN void *memset(void *to, int byte, size_t bytes) { return gpu_rt_set(to, byte, bytes); }
#else
GPU_RT_FN void *memcpy(void *to, const void *from, size_t bytes) { return __builtin_memcpy(to, from, bytes); }
GPU_RT_FN void *memset(void *to, int byte, size_t bytes) { return __builtin_memset(to, byte, bytes); }
#endif

GPU_RT_FN long long clock64() {
    gpu_rt_poll();
#ifdef __aarch64__
    long long ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return __builtin_ia32_rdtsc();
#endif
}
GPU_RT_FN clock_t clock() { return clock64(); }
GPU_RT_FN void __nanosleep(unsigned) { gpu_rt_poll(); }
