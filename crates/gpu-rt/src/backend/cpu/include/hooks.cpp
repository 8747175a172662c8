// What a checked module is linked with, in place of the sanitizers' own libraries. The compiler's
// instrumentation calls these, and they tell the checker. Nothing here is instrumented.

#include <gpu_rt/cpu/block.h>

typedef __SIZE_TYPE__ size_t;

// It is inlined, so that the frame is the hook's, whose caller is the code that is being checked.
__attribute__((always_inline)) static inline void tell(gpu_rt_event event, const volatile void *address, size_t bytes) {
    gpu_rt_block *block = gpu_rt_this_block;
    if (!block || !block->is_checking) return;
    const char *frame = (const char *)__builtin_frame_address(0), *end = (const char *)block->outermost_frame, *at = (const char *)address;
    const bool is_local = at >= frame && at < end && bytes <= size_t(end - at);
    if (is_local || block->observe(block, event, at, bytes, frame)) return;
    const gpu_rt_request request = {gpu_rt_trapped, 0, 0, 0, {frame, block->outermost_frame}};
    for (;;) block->suspend(block->fiber, &request);
}

#define ACCESS(name, event, bytes) void __tsan_##name(const void *address) { tell(event, address, bytes); }
#define ACCESSES(bytes) \
    ACCESS(read##bytes, gpu_rt_read, bytes) ACCESS(unaligned_read##bytes, gpu_rt_read, bytes) \
    ACCESS(write##bytes, gpu_rt_write, bytes) ACCESS(unaligned_write##bytes, gpu_rt_write, bytes)

#define UPDATE(bits, T, name, event, builtin) \
    T __tsan_atomic##bits##_##name(volatile T *address, T value, int) { \
        tell(event, address, sizeof(T)); \
        return builtin(address, value, __ATOMIC_SEQ_CST); \
    }
#define FETCH(bits, T, name) UPDATE(bits, T, fetch_##name, gpu_rt_atomic_update, __atomic_fetch_##name)
#define COMPARE(bits, T, strength) \
    int __tsan_atomic##bits##_compare_exchange_##strength(volatile T *address, T *expected, T value, int, int) { \
        tell(gpu_rt_atomic_swap, address, sizeof(T)); \
        return __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
    }
#define ATOMICS(bits, T) \
    FETCH(bits, T, add) FETCH(bits, T, sub) FETCH(bits, T, and) FETCH(bits, T, or) FETCH(bits, T, xor) FETCH(bits, T, nand) \
    UPDATE(bits, T, exchange, gpu_rt_atomic_swap, __atomic_exchange_n) \
    UPDATE(bits, T, store, gpu_rt_atomic_swap, __atomic_exchange_n) \
    COMPARE(bits, T, strong) COMPARE(bits, T, weak) \
    T __tsan_atomic##bits##_compare_exchange_val(volatile T *address, T expected, T value, int, int) { \
        tell(gpu_rt_atomic_swap, address, sizeof(T)); \
        return __sync_val_compare_and_swap(address, expected, value); \
    } \
    T __tsan_atomic##bits##_load(const volatile T *address, int) { \
        tell(gpu_rt_atomic_read, address, sizeof(T)); \
        return __atomic_load_n(address, __ATOMIC_SEQ_CST); \
    }

// The linker sends calls of `name` to `__wrap_name`. The compiler's driver lists the names.
#define COPY(name) \
    void *name(void *to, const void *from, size_t bytes) { \
        if (bytes > 0) tell(gpu_rt_read, from, bytes), tell(gpu_rt_write, to, bytes); \
        return __real_memmove(to, from, bytes); \
    }
#define SET(name) \
    void *name(void *to, int byte, size_t bytes) { \
        if (bytes > 0) tell(gpu_rt_write, to, bytes); \
        return __real_memset(to, byte, bytes); \
    }
#define ALLOCATE(name) \
    void *__wrap_##name(size_t bytes) { \
        void *address = __real_malloc(bytes); \
        tell(gpu_rt_allocate, address, bytes); \
        return address; \
    }
#define FREE(name) \
    void __wrap_##name(void *address) { \
        tell(gpu_rt_free, address, 0); \
        __real_free(address); \
    }

struct type_mismatch { const char *file; unsigned line, column; const void *type; unsigned char alignment_power; };

extern "C" {
void *__real_memmove(void *, const void *, size_t);
void *__real_memset(void *, int, size_t);
void *__real_malloc(size_t);
void __real_free(void *);

void gpu_rt_observe(gpu_rt_event event, const void *address, size_t bytes) { tell(event, address, bytes); }

void __tsan_init() {}
void __tsan_func_entry(void *) {}
void __tsan_func_exit() {}
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)
ACCESS(vptr_read, gpu_rt_read, 8) ACCESS(vptr_update, gpu_rt_write, 8)
void __tsan_read_range(const void *address, size_t bytes) { tell(gpu_rt_read, address, bytes); }
void __tsan_write_range(const void *address, size_t bytes) { tell(gpu_rt_write, address, bytes); }

ATOMICS(8, unsigned char) ATOMICS(16, unsigned short) ATOMICS(32, unsigned) ATOMICS(64, unsigned long long)
void __tsan_atomic_signal_fence(int) {}
void __tsan_atomic_thread_fence(int) {
    tell(gpu_rt_fence, nullptr, 0);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

COPY(__wrap_memcpy) COPY(__wrap_memmove) COPY(__tsan_memcpy) COPY(__tsan_memmove)
SET(__wrap_memset) SET(__tsan_memset)
// With the forms of `new` and `delete`.
ALLOCATE(malloc) ALLOCATE(_Znwm) ALLOCATE(_Znam)
FREE(free) FREE(_ZdlPv) FREE(_ZdaPv) FREE(_ZdlPvm) FREE(_ZdaPvm)

void __ubsan_handle_type_mismatch_v1(const type_mismatch *data, const void *address) { tell(gpu_rt_misalign, address, size_t(1) << data->alignment_power); }
void __ubsan_handle_divrem_overflow() { tell(gpu_rt_divide_by_zero, nullptr, 0); }
}
