// Gives GCC's code a GPU's results for division, casts and shifts. Unlike clang, GCC has no
// intermediate form that can be edited, so each kind of operation needs its own technique.

// Division. These assembler macros replace x86's instructions, which would trap. Arm's do not trap.
// Inside a macro, the ignored `ds` prefix selects the real instruction.
#ifdef __x86_64__
#define GPU_RT_DIVISION(size, quotient, rest) \
    ".macro div" size " divisor:vararg\n" GPU_RT_BY_ZERO(size, quotient, rest) \
    "ds div" size " \\divisor\n.Lgpu_rt_done\\@:\n.endm\n" \
    ".macro idiv" size " divisor:vararg\n" GPU_RT_BY_ZERO(size, quotient, rest) \
    "cmp" size " $-1, \\divisor; jne .Lgpu_rt_other\\@; neg" size " " quotient "; mov" size " $0, " rest "; jmp .Lgpu_rt_done\\@\n" \
    ".Lgpu_rt_other\\@: ds idiv" size " \\divisor\n.Lgpu_rt_done\\@:\n.endm\n"
#define GPU_RT_BY_ZERO(size, quotient, rest) \
    "cmp" size " $0, \\divisor; jne .Lgpu_rt_not_zero\\@; mov" size " $-1, " quotient "; mov" size " $-1, " rest "; jmp .Lgpu_rt_done\\@\n" \
    ".Lgpu_rt_not_zero\\@:\n"
__asm__(GPU_RT_DIVISION("b", "%al", "%ah") GPU_RT_DIVISION("w", "%ax", "%dx") GPU_RT_DIVISION("l", "%eax", "%edx") GPU_RT_DIVISION("q", "%rax", "%rdx"));
#undef GPU_RT_BY_ZERO
#undef GPU_RT_DIVISION
#endif

// Casts. The sanitizer calls `gpu_rt_judge_cast` before a cast that is out of range, but that call
// cannot change the result. So the kernel traps, unless this processor happens to give the same
// result as a GPU.
struct gpu_rt_type { unsigned short kind, info; char name[1]; };
struct gpu_rt_place { const char *file; unsigned line, column; };
struct gpu_rt_cast { gpu_rt_place place; const gpu_rt_type *from, *to; };

// Returns whether a kernel is running and the place is in the user's source. Our own headers get a
// GPU's results by other means.
GPU_RT_NO_HOOKS inline bool gpu_rt_is_users(const gpu_rt_place &place) {
    return gpu_rt_this_block && __builtin_strncmp(place.file, "gpu_rt/", 7) != 0;
}

// Returns whether this processor's cast gives the same result as a GPU's.
template <class _Integer, class _Real> __attribute__((no_sanitize("float-cast-overflow", "thread"), noinline)) inline bool gpu_rt_is_exact(_Real x) {
    return _Integer(x) == gpu_rt_exact_cast<_Integer>(x);
}
// An integer type's `info` is twice the logarithm of its bits, and 1 more if it is signed.
template <class _Real> inline bool gpu_rt_is_exact(_Real x, unsigned info) {
#define GPU_RT_CASES(power, T) case 2 * power: return gpu_rt_is_exact<unsigned T>(x); case 2 * power + 1: return gpu_rt_is_exact<signed T>(x);
    switch (info) { GPU_RT_CASES(3, char) GPU_RT_CASES(4, short) GPU_RT_CASES(5, int) GPU_RT_CASES(6, long long) }
#undef GPU_RT_CASES
    return false;
}

extern "C" void gpu_rt_judge_cast(const gpu_rt_cast *, gpu_rt_u64) __asm__("__ubsan_handle_float_cast_overflow");
extern "C" __attribute__((cold)) GPU_RT_NO_HOOKS void gpu_rt_judge_cast(const gpu_rt_cast *cast, gpu_rt_u64 bits) {
    const unsigned from = cast->from->info, to = cast->to->info;
    if (!gpu_rt_is_users(cast->place)) return;
    {
        const gpu_rt_trusted trusted;
        if (from == 32 ? gpu_rt_is_exact(gpu_rt_bits<float>(unsigned(bits)), to) : from == 64 && gpu_rt_is_exact(gpu_rt_bits<double>(bits), to)) return;
    }
    const gpu_rt_assertion place = {cast->to->name, cast->place.file, cast->place.line};
    gpu_rt_fail(&place, gpu_rt_cast_out_of_range);
}

// Shifts. If a shift could not be rewritten in the source (see arithmetic/shifts.rs) and its count
// is too large, the sanitizer calls `gpu_rt_refuse_shift`, which traps.
struct gpu_rt_wide_shift { gpu_rt_place place; const gpu_rt_type *value; };
extern "C" void gpu_rt_refuse_shift(const gpu_rt_wide_shift *) __asm__("__ubsan_handle_shift_out_of_bounds");
extern "C" __attribute__((cold)) GPU_RT_NO_HOOKS void gpu_rt_refuse_shift(const gpu_rt_wide_shift *shift) {
    if (!gpu_rt_is_users(shift->place)) return;
    const gpu_rt_assertion place = {shift->value->name, shift->place.file, shift->place.line};
    gpu_rt_fail(&place, gpu_rt_shift_out_of_range);
}
