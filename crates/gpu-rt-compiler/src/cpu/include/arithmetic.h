// Functions that give a GPU's results where C++ leaves them undefined: shifts by the width or more,
// casts out of range, and division by zero. The code in cpu/arithmetic/ rewrites a source to use
// these. It leaves functions with `gpu_rt_exact` in their names unchanged.

template <class _T> constexpr _T gpu_rt_exact_left(_T value, unsigned count) { return count < 8 * sizeof(_T) ? value << count : 0; }
template <class _T> constexpr _T gpu_rt_exact_right(_T value, unsigned count) {
    if (_T(-1) > 0) return count < 8 * sizeof(_T) ? value >> count : 0;
    return value >> (count < 8 * sizeof(_T) ? count : 8 * sizeof(_T) - 1);
}

// In the source, `a << n` becomes `a << 0 << gpu_rt_shift << n`, and `a <<= n` becomes `a <<= gpu_rt_shift <<= n`.
// The operands then group as before, and the first shift promotes `a` as the real one would.
enum gpu_rt_shift_mark { gpu_rt_shift };
template <class _T> struct gpu_rt_operand { _T value; };
#define GPU_RT_SHIFT(op, assign, exact) \
    template <class _T> constexpr gpu_rt_operand<_T> operator op(_T value, gpu_rt_shift_mark) { return {value}; } \
    template <class _T, class _Count> constexpr auto operator op(gpu_rt_operand<_T> left, _Count count) { \
        if constexpr (__is_class(_T)) return left.value op count; \
        else return exact(+left.value, unsigned(count)); \
    } \
    template <class _Count> constexpr gpu_rt_operand<_Count> operator assign(gpu_rt_shift_mark, _Count count) { return {count}; } \
    template <class _T, class _Count> constexpr _T &operator assign(_T &left, gpu_rt_operand<_Count> count) { \
        if constexpr (__is_class(_T)) left assign count.value; \
        else left = exact(+left, unsigned(count.value)); \
        return left; \
    }
GPU_RT_SHIFT(<<, <<=, gpu_rt_exact_left)
GPU_RT_SHIFT(>>, >>=, gpu_rt_exact_right)
#undef GPU_RT_SHIFT

// A cast to a narrow type saturates to 32 bits, and then keeps the low bits.
template <class _Integer, class _Real> inline _Integer gpu_rt_exact_cast(_Real x) {
    if constexpr (sizeof(_Integer) >= 4) return gpu_rt_to_integer<_Integer>(x, cudaRoundZero);
    else if constexpr (_Integer(-1) < 0) return _Integer(gpu_rt_to_integer<int>(x, cudaRoundZero));
    else return _Integer(gpu_rt_to_integer<unsigned>(x, cudaRoundZero));
}

#ifndef GPU_RT_FIRST_PASS
// The linker redirects calls of the compiler's 128-bit division routines to these wrappers.
#define GPU_RT_WIDE_DIVISION(T, sign) \
    extern "C" T __real___##sign##divti3(T, T); \
    extern "C" GPU_RT_NO_HOOKS T __wrap___##sign##divti3(T a, T b) { return b == 0 ? -1 : __real___##sign##divti3(a, b); } \
    extern "C" GPU_RT_NO_HOOKS T __wrap___##sign##divmodti4(T a, T b, T *rest) { \
        const T quotient = __wrap___##sign##divti3(a, b); \
        *rest = b == 0 ? -1 : __uint128_t(a) - __uint128_t(quotient) * b; \
        return quotient; \
    } \
    extern "C" GPU_RT_NO_HOOKS T __wrap___##sign##modti3(T a, T b) { return __wrap___##sign##divmodti4(a, b, &a), a; }
GPU_RT_WIDE_DIVISION(__int128_t, )
GPU_RT_WIDE_DIVISION(__uint128_t, u)
#undef GPU_RT_WIDE_DIVISION

#ifdef __clang__
#include <gpu_rt/cpu/arithmetic_clang.h>
#else
#include <gpu_rt/cpu/arithmetic_gcc.h>
#endif
#endif
