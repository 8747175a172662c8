// The hooks: functions that the compiler's sanitizer instrumentation calls, such as before each
// memory access. They are linked in place of the sanitizers' libraries. They keep a warp's lanes in
// step (lockstep.h), and report events to gpu-rt-cpu's checker if the device is checked. This file
// is not itself instrumented.

#include <gpu_rt/cpu/block.h>

typedef __SIZE_TYPE__ size_t;

#ifdef GPU_RT_LOCKSTEP
#include <gpu_rt/cpu/lockstep.h>
#endif

// With clang, checked/llvm.rs adds a margin on each side of a local array. While the array is live,
// each word of its margins holds a mark. The mark depends on the module, block and thread, so stale
// marks that another thread or a stopped kernel left on the stack do not match.
extern "C" int clock_gettime(int, long *);
static const size_t module_salt = [] {
    long time[2] = {};
    clock_gettime(0, time);
    return size_t(time[0]) << 30 | time[1];
}();
static inline size_t mark_for(const gpu_rt_block *block, const size_t *word) {
    const size_t owner = (size_t(block->index[2]) << 47 ^ size_t(block->index[1]) << 31 ^ block->index[0]) << 10 ^ block->thread;
    return (module_salt ^ size_t(word) ^ owner * 0xd6e8feb86659fd93) * 0x9e3779b97f4a7c15;
}

// Whether an access to the stack reaches a margin, a saved frame pointer or a return address.
static inline bool is_overrun(const gpu_rt_block *block, const char *frame, const char *at, size_t bytes) {
    for (const char *caller; frame < at + bytes; frame = caller) {
        if (at < frame + 2 * sizeof(void *)) return true;
        if ((caller = *(const char *const *)frame) <= frame) break;
    }
    // The padding in front of a margin is added to its mark, so the word after the access is
    // checked too.
    for (const size_t *word = (const size_t *)(size_t(at) & -sizeof(size_t)); (const char *)(word - 1) < at + bytes; word++) {
        const size_t padding = *word - mark_for(block, word);
        if (padding < sizeof(size_t) && (const char *)word - padding < at + bytes) return true;
    }
    return false;
}

// Handles one event: yields if the warp is in lockstep, passes the event to the checker, and traps
// if the checker objects. Accesses to the thread's own stack are skipped, unless they overrun an
// array.
// It must be inlined, so that `frame` is the hook's, whose caller is the code being checked.
__attribute__((always_inline)) static inline void report(gpu_rt_event event, const volatile void *address, size_t bytes) {
    gpu_rt_block *block = gpu_rt_this_block;
    if (!block || !block->is_checking) return;
    const char *frame = (const char *)__builtin_frame_address(0), *end = (const char *)block->outermost_frame, *at = (const char *)address;
    if (at >= frame && at < end && bytes <= size_t(end - at)) {
        if (!block->checker || !is_overrun(block, frame, at, bytes)) return;
        event = gpu_rt_overrun;
    }
#ifdef GPU_RT_LOCKSTEP
    step_before(event, at, (const frame_record *)frame);
#endif
    if (!block->checker || block->observe(block, event, at, bytes, frame)) return;
    const gpu_rt_request request = {gpu_rt_trapped, 0, 0, 0, {frame, block->outermost_frame}};
    for (;;) block->suspend(block->fiber, &request);
}

#define ACCESS(name, event, bytes) void __tsan_##name(const void *address) { report(event, address, bytes); }
#define SIZED(name, event, bytes) ACCESS(name##bytes, event, bytes) ACCESS(unaligned_##name##bytes, event, bytes)
#define ACCESSES(bytes) \
    SIZED(read, gpu_rt_read, bytes) SIZED(volatile_read, gpu_rt_volatile_read, bytes) \
    SIZED(write, gpu_rt_write, bytes) SIZED(volatile_write, gpu_rt_volatile_write, bytes)

// CUDA's atomics are relaxed. An atomic with release order or stronger is also reported as a fence.
#define RELEASE(order) if (((order) & 7) >= __ATOMIC_RELEASE) report(gpu_rt_fence, nullptr, 0)
#define UPDATE(bits, T, name, event, builtin) \
    T __tsan_atomic##bits##_##name(volatile T *address, T value, int order) { \
        RELEASE(order); \
        report(event, address, sizeof(T)); \
        return builtin(address, value, __ATOMIC_SEQ_CST); \
    }
#define FETCH(bits, T, name) UPDATE(bits, T, fetch_##name, gpu_rt_atomic_update, __atomic_fetch_##name)
#define COMPARE(bits, T, strength) \
    int __tsan_atomic##bits##_compare_exchange_##strength(volatile T *address, T *expected, T value, int order, int) { \
        RELEASE(order); \
        report(gpu_rt_atomic_swap, address, sizeof(T)); \
        return __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
    }
#define ATOMICS(bits, T) \
    FETCH(bits, T, add) FETCH(bits, T, sub) FETCH(bits, T, and) FETCH(bits, T, or) FETCH(bits, T, xor) FETCH(bits, T, nand) \
    UPDATE(bits, T, exchange, gpu_rt_atomic_swap, __atomic_exchange_n) \
    UPDATE(bits, T, store, gpu_rt_atomic_swap, __atomic_exchange_n) \
    COMPARE(bits, T, strong) COMPARE(bits, T, weak) \
    T __tsan_atomic##bits##_compare_exchange_val(volatile T *address, T expected, T value, int order, int) { \
        RELEASE(order); \
        report(gpu_rt_atomic_swap, address, sizeof(T)); \
        return __sync_val_compare_and_swap(address, expected, value); \
    } \
    T __tsan_atomic##bits##_load(const volatile T *address, int) { \
        report(gpu_rt_atomic_read, address, sizeof(T)); \
        return __atomic_load_n(address, __ATOMIC_SEQ_CST); \
    }

// The linker sends calls of `name` to `__wrap_name`. second_pass.rs and checked.rs list the names.
#define COPY(name) \
    void *name(void *to, const void *from, size_t bytes) { \
        if (bytes > 0) report(gpu_rt_read, from, bytes), report(gpu_rt_write, to, bytes); \
        return __real_memmove(to, from, bytes); \
    }
#define SET(name) \
    void *name(void *to, int byte, size_t bytes) { \
        if (bytes > 0) report(gpu_rt_write, to, bytes); \
        return __real_memset(to, byte, bytes); \
    }
#define ALLOCATE(name) \
    void *__wrap_##name(size_t bytes) { \
        void *address = __real_malloc(bytes); \
        report(gpu_rt_allocate, address, bytes); \
        return address; \
    }
#define FREE(name) \
    void __wrap_##name(void *address) { \
        report(gpu_rt_free, address, 0); \
        __real_free(address); \
    }

struct integer_type { unsigned short kind, is_signed : 1, bits_power : 15; };
struct overflow { const char *file; unsigned line, column; const integer_type *type; };
struct type_mismatch { const char *file; unsigned line, column; const void *type; unsigned char alignment_power; };

#ifndef GPU_RT_CHECKED
#define __real_memmove memmove
#define __real_memset memset
#endif

extern "C" {
void *__real_memmove(void *, const void *, size_t);
void *__real_memset(void *, int, size_t);
void *__real_malloc(size_t);
void __real_free(void *);

void gpu_rt_observe(gpu_rt_event event, const void *address, size_t bytes) { report(event, address, bytes); }

void __tsan_init() {}
void __tsan_func_entry(void *) {}
void __tsan_func_exit() {}
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)
ACCESS(vptr_read, gpu_rt_read, 8) ACCESS(vptr_update, gpu_rt_write, 8)
void __tsan_read_range(const void *address, size_t bytes) { report(gpu_rt_read, address, bytes); }
void __tsan_write_range(const void *address, size_t bytes) { report(gpu_rt_write, address, bytes); }

ATOMICS(8, unsigned char) ATOMICS(16, unsigned short) ATOMICS(32, unsigned) ATOMICS(64, unsigned long long)
void __tsan_atomic_signal_fence(int) {}
void __tsan_atomic_thread_fence(int) {
    report(gpu_rt_fence, nullptr, 0);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

COPY(__tsan_memcpy) COPY(__tsan_memmove) SET(__tsan_memset)

#ifdef GPU_RT_CHECKED
COPY(__wrap_memcpy) COPY(__wrap_memmove) SET(__wrap_memset)
// The mangled names are the forms of `new` and `delete`.
ALLOCATE(malloc) ALLOCATE(_Znwm) ALLOCATE(_Znam)
FREE(free) FREE(_ZdlPv) FREE(_ZdaPv) FREE(_ZdlPvm) FREE(_ZdaPvm)

// Writes or clears the marks around a local array. checked/llvm.rs inserts the calls.
void gpu_rt_mark_margins(size_t *start, size_t end, size_t bytes, int is_live) {
    const gpu_rt_block *block = gpu_rt_this_block;
    if (!block) return;
    const size_t words = bytes / sizeof(size_t), padding = -end % sizeof(size_t);
    size_t *before = start - words, *after = (size_t *)(end + padding);
    for (size_t index = 0; index < words; index++) {
        before[index] = is_live ? mark_for(block, before + index) : 0;
        after[index] = is_live ? mark_for(block, after + index) + padding : 0;
    }
}
void gpu_rt_check_index(const char *address, const char *start, const char *end) {
    if (address < start || address >= end) report(gpu_rt_overrun, nullptr, 0);
}

// Called for a misaligned access. GCC also calls it for an access past the end of an object whose
// size it knows. Only overruns on the stack are reported here, since other hooks check the rest.
void __ubsan_handle_type_mismatch_v1(const type_mismatch *data, const char *address) {
    const size_t alignment = size_t(1) << data->alignment_power;
    const gpu_rt_block *block = gpu_rt_this_block;
    if (size_t(address) % alignment != 0) report(gpu_rt_misalign, address, alignment);
    else if (block && address >= __builtin_frame_address(0) && address < block->outermost_frame) report(gpu_rt_overrun, nullptr, 0);
}
// A divisor that is wider than a pointer is passed by address.
void __ubsan_handle_divrem_overflow(const overflow *data, size_t, size_t divisor) {
    const bool is_zero = (data->type->bits_power > 6 ? *(const size_t *)divisor : divisor) == 0;
    report(is_zero ? gpu_rt_divide_by_zero : gpu_rt_division_overflow, nullptr, 0);
}
// The option that checks division overflow also calls these. They report nothing, since these
// operations wrap around on a GPU.
void __ubsan_handle_add_overflow() {}
void __ubsan_handle_sub_overflow() {}
void __ubsan_handle_mul_overflow() {}
void __ubsan_handle_negate_overflow() {}
#endif
}
