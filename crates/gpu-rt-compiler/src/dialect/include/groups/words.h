// Relaxed atomic operations on values of 1, 2, 4 or 8 bytes, on which atomic.h builds.
#pragma once

namespace cuda {
enum thread_scope { thread_scope_system = 0, thread_scope_device = 1, thread_scope_block = 2, thread_scope_thread = 10 };
}

// The integer types that have the size of a value.
template <size_t _Bytes> struct gpu_rt_atomic_word { static_assert(_Bytes == 0, "an atomic's type must have 1, 2, 4 or 8 bytes"); };
template <> struct gpu_rt_atomic_word<1> { typedef unsigned char type; };
template <> struct gpu_rt_atomic_word<2> { typedef unsigned short type; };
template <> struct gpu_rt_atomic_word<4> { typedef unsigned type; typedef int signed_type; };
template <> struct gpu_rt_atomic_word<8> { typedef gpu_rt_u64 type; typedef long long signed_type; };

template <class _T, class... _Any> constexpr bool gpu_rt_is_one_of = (gpu_rt_same<_T, _Any>::value || ...);

enum class gpu_rt_atomic_op { add, subtract, bit_and, bit_or, bit_xor, least, greatest, exchange };

// Calls the variant of one of CUDA's atomics that has the scope `_Scope`.
#define GPU_RT_SCOPED(name, ...) \
    (_Scope == cuda::thread_scope_system ? name##_system(__VA_ARGS__) : _Scope == cuda::thread_scope_device ? name(__VA_ARGS__) : name##_block(__VA_ARGS__))

template <class _T, cuda::thread_scope _Scope> struct gpu_rt_relaxed {
    typedef typename gpu_rt_atomic_word<sizeof(_T)>::type word;

    // A GPU's atomic instructions cannot reach a thread's local variables, which need none.
    __device__ static bool is_local([[maybe_unused]] const void *address) {
#if defined(GPU_RT_CUDA)
        return __isLocal(address);
#elif defined(GPU_RT_HIP)
        return __builtin_amdgcn_is_private(address);
#else
        return false;
#endif
    }

    // Hides where an address came from. NVRTC would warn of an atomic on a local variable, even in
    // a branch that `is_local` rules out.
    __device__ static _T *untraced(_T *address) {
#ifdef GPU_RT_CUDA
        asm("" : "+l"(address));
#endif
        return address;
    }

#ifdef GPU_RT_HIP
    static constexpr gpu_rt_scope native_scope =
        _Scope == cuda::thread_scope_system ? gpu_rt_system_scope : _Scope == cuda::thread_scope_device ? gpu_rt_device_scope : gpu_rt_block_scope;
#endif

    __device__ static word load(const _T *address) {
#if defined(GPU_RT_CUDA)
        return *(const volatile word *)address;
#elif defined(GPU_RT_HIP)
        return __hip_atomic_load((const word *)address, __ATOMIC_RELAXED, gpu_rt_hip_scope<native_scope>);
#else
        gpu_rt_poll();
        // The first pass would take an atomic load as a reason to run the kernel in lockstep.
#ifdef GPU_RT_FIRST_PASS
        return *(const word *)address;
#else
        return __atomic_load_n((const word *)address, __ATOMIC_RELAXED);
#endif
#endif
    }

    __device__ static void store(_T *address, word value) {
#if defined(GPU_RT_CUDA)
        *(volatile word *)address = value;
#elif defined(GPU_RT_HIP)
        __hip_atomic_store((word *)address, value, __ATOMIC_RELAXED, gpu_rt_hip_scope<native_scope>);
#else
        // The checker would take the store for an exchange, which may not read unwritten memory.
        GPU_RT_OBSERVE(gpu_rt_volatile_write, address, sizeof(word));
        {
            const gpu_rt_trusted trusted;
            __atomic_store_n((word *)address, value, __ATOMIC_RELAXED);
        }
        gpu_rt_poll(true);
#endif
    }

    // Stores `value` if the old value is `expected`. Returns the old value.
    __device__ static word compare_exchange(_T *address, word expected, word value) {
        if (is_local(address)) {
            const word old = gpu_rt_bits<word>(*address);
            if (old == expected) memcpy((void *)address, &value, sizeof value);
            return old;
        }
#if defined(GPU_RT_CUDA)
        address = untraced(address);
        if constexpr (sizeof(word) >= 4) {
            return GPU_RT_SCOPED(atomicCAS, (word *)address, expected, value);
        } else {
            // Swaps the four bytes around the value, and retries if only its neighbours differed.
            const unsigned offset = size_t(address) % 4, shift = 8 * offset;
            unsigned *around = (unsigned *)((char *)address - offset);
            for (unsigned old = *(volatile unsigned *)around;;) {
                if (word(old >> shift) != expected) return word(old >> shift);
                const unsigned seen = GPU_RT_SCOPED(atomicCAS, around, old, old ^ unsigned(expected ^ value) << shift);
                if (seen == old) return expected;
                old = seen;
            }
        }
#elif defined(GPU_RT_HIP)
        return gpu_rt_native_atomicCAS<native_scope>((word *)address, expected, value);
#else
        return gpu_rt_native_atomicCAS<gpu_rt_system_scope>((word *)address, expected, value);
#endif
    }

    static constexpr bool is_wide_integer = gpu_rt_is_one_of<_T, int, unsigned, long, unsigned long, long long, gpu_rt_u64>;

    // Returns the value that an operation stores.
    template <gpu_rt_atomic_op _Op> __device__ static _T apply(_T old, _T value) {
        using op = gpu_rt_atomic_op;
        if constexpr (_Op == op::add && is_wide_integer) return _T(word(old) + word(value));
        else if constexpr (_Op == op::subtract && is_wide_integer) return _T(word(old) - word(value));
        else if constexpr (_Op == op::add) return _T(old + value);
        else if constexpr (_Op == op::subtract) return _T(old - value);
        else if constexpr (_Op == op::bit_and) return _T(old & value);
        else if constexpr (_Op == op::bit_or) return _T(old | value);
        else if constexpr (_Op == op::bit_xor) return _T(old ^ value);
        else if constexpr (_Op == op::least) return value < old ? value : old;
        else if constexpr (_Op == op::greatest) return old < value ? value : old;
        else return value;
    }

    // Applies an operation with one of CUDA's atomics.
    template <gpu_rt_atomic_op _Op, class _Native> __device__ static _T update_as(_T *address, _T operand) {
        using op = gpu_rt_atomic_op;
        _Native *at = (_Native *)untraced(address), value = gpu_rt_bits<_Native>(operand), old;
        if constexpr (_Op == op::add) old = GPU_RT_SCOPED(atomicAdd, at, value);
        else if constexpr (_Op == op::subtract) old = GPU_RT_SCOPED(atomicAdd, at, -value);
        else if constexpr (_Op == op::bit_and) old = GPU_RT_SCOPED(atomicAnd, at, value);
        else if constexpr (_Op == op::bit_or) old = GPU_RT_SCOPED(atomicOr, at, value);
        else if constexpr (_Op == op::bit_xor) old = GPU_RT_SCOPED(atomicXor, at, value);
        else if constexpr (_Op == op::least) old = GPU_RT_SCOPED(atomicMin, at, value);
        else if constexpr (_Op == op::greatest) old = GPU_RT_SCOPED(atomicMax, at, value);
        else old = GPU_RT_SCOPED(atomicExch, at, value);
        return gpu_rt_bits<_T>(old);
    }

    // Applies an operation, and returns the old value.
    template <gpu_rt_atomic_op _Op> __device__ static _T update(_T *address, _T value) {
        using op = gpu_rt_atomic_op;
        if (!is_local(address)) {
            if constexpr (gpu_rt_is_one_of<_T, int, long, long long> && (_Op == op::least || _Op == op::greatest))
                return update_as<_Op, typename gpu_rt_atomic_word<sizeof(_T)>::signed_type>(address, value);
            else if constexpr (is_wide_integer || (_Op == op::exchange && sizeof(_T) >= 4))
                return update_as<_Op, word>(address, value);
            else if constexpr (gpu_rt_is_one_of<_T, float, double> && (_Op == op::add || _Op == op::subtract))
                return update_as<_Op, _T>(address, value);
        }
        word old = load(address), expected;
        do {
            expected = old;
            old = compare_exchange(address, expected, gpu_rt_bits<word>(apply<_Op>(gpu_rt_bits<_T>(expected), value)));
        } while (old != expected);
        return gpu_rt_bits<_T>(old);
    }
};

#undef GPU_RT_SCOPED
