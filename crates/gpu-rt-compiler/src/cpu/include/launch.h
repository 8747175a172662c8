// The body of a kernel's entry point, which epilogue.rs generates. It runs a block's threads in a
// loop, until a thread has to wait. The runtime then calls the entry point again, and the loop
// continues with the next thread.

// Arguments arrive packed, with no padding between them.
template <class _T> static inline _T gpu_rt_argument(const char *&packed) {
    __align__(alignof(_T)) char aligned[sizeof(_T)];
    __builtin_memcpy(aligned, packed, sizeof(_T));
    packed += sizeof(_T);
    return *reinterpret_cast<_T *>(aligned);
}

#ifdef GPU_RT_LOCKSTEP
#define GPU_RT_KEEP_IN_STEP(is_in_step) if (block->is_lockstep) gpu_rt_keep_in_step(is_in_step)
#else
#define GPU_RT_KEEP_IN_STEP(is_in_step)
#endif

template <class _Kernel, class... _A> GPU_RT_NO_HOOKS static inline void gpu_rt_run_threads(gpu_rt_block *block, _Kernel kernel, _A &...arguments) {
    // `next_index` packs x, y and z in 10 bits each. That also tells the compiler that sums of them
    // do not wrap.
    for (unsigned index; (index = block->next_index) >> 20 < block->size[2];) {
        const unsigned x = index & 1023, y = index >> 10 & 1023;
        threadIdx.x = x, threadIdx.y = y, threadIdx.z = index >> 20;
        block->next_index = (x + 1 < block->size[0] ? index : y + 1 < block->size[1] ? index | 1023 : index | 0xfffff) + 1;
        block->thread = block->started++;
#ifdef GPU_RT_INSTRUMENTED
        // If this were set earlier, the hooks would attribute this loop to the thread that last
        // waited.
        block->is_checking = block->checker || block->is_lockstep;
#endif
        GPU_RT_OBSERVE(gpu_rt_begin, nullptr, 0);
        GPU_RT_KEEP_IN_STEP(true);
        kernel(arguments...);
        GPU_RT_KEEP_IN_STEP(false);
        GPU_RT_OBSERVE(gpu_rt_end, nullptr, 0);
    }
}

// The fast loop, for a kernel that neither waits nor has shared memory. It runs all the consecutive
// blocks that the runtime has offered, a row of threads at a time, for cache locality.
//
// The loop is shaped for the vectoriser. Its counter is the global thread index, in the kernel's
// own integer type, so the kernel's index arithmetic simplifies to the counter. The compiler can
// see that the counter does not wrap and is past any small lower bound. Only the kernel's test of
// the upper bound remains, and the loop is split there.
constexpr unsigned gpu_rt_left_border = 16, gpu_rt_index_mask = (1 << 30) - 1;
template <class _Index, class _Kernel, class... _A>
__attribute__((flatten, noinline)) static void gpu_rt_run_rows(unsigned blocks, _Kernel kernel, _A... arguments) {
    const unsigned first_block = blockIdx.x, width = blockDim.x;
    for (unsigned z = 0; z < blockDim.z; z++)
        for (unsigned y = 0; y < blockDim.y; y++)
            for (unsigned block = first_block; block < first_block + blocks; block++) {
                blockIdx.x = block;
                const unsigned first = block * width;
                _Index start = first & gpu_rt_index_mask;
                start = start < gpu_rt_left_border ? gpu_rt_left_border : start;
                const _Index end = start + (width & 0xffff);
                // The iterations are independent, unless the kernel has a data race.
#ifndef __clang__
#pragma GCC ivdep
#endif
                for (_Index index = start; index < end; index++) {
                    threadIdx = {unsigned(index) - first, y, z};
                    kernel(arguments...);
                }
            }
    // Overwriting the indices means that the loop need not keep their last values in registers.
    threadIdx = blockIdx = {};
}

// Guesses the type of the kernel's index arithmetic: `int` if any parameter is an `int`.
template <class... _A> struct gpu_rt_index { typedef unsigned type; };
template <class _First, class... _A> struct gpu_rt_index<_First, _A...> : gpu_rt_index<_A...> {};
template <class... _A> struct gpu_rt_index<int, _A...> { typedef int type; };

// Chooses the loop over threads. This is a constructor, because only a braced list guarantees that
// the arguments are unpacked from left to right.
template <bool _IsVectorisable> struct gpu_rt_loop {
    template <class _Kernel, class... _A> GPU_RT_NO_HOOKS gpu_rt_loop(gpu_rt_block *block, _Kernel kernel, _A... arguments) {
        gpu_rt_run_threads(block, kernel, arguments...);
    }
};
template <> struct gpu_rt_loop<true> {
    template <class _Kernel, class... _A> gpu_rt_loop(gpu_rt_block *block, _Kernel kernel, _A... arguments) {
        const gpu_rt_u64 width = blockDim.x, first = blockIdx.x;
        if (first * width < gpu_rt_left_border || (first + block->offered) * width > gpu_rt_index_mask)
            gpu_rt_run_threads(block, kernel, arguments...);
        else
            gpu_rt_run_rows<typename gpu_rt_index<_A...>::type>(block->taken = block->offered, kernel, arguments...);
    }
};

// Calls the kernel. The `int` gives different symbols to two declarations of one `extern "C"` name.
template <auto _Kernel, int> struct gpu_rt_call {
    template <class... _A> GPU_RT_INLINES_ALL void operator()(_A &...arguments) const { _Kernel(arguments...); }
};

// Compares the addresses at run time, since GCC assumes that two declarations are two functions.
template <class _One, class _Other> static inline bool gpu_rt_is_same(_One *one, _Other *other) {
    __asm__("" : "+r"(one));
    return one == other;
}

// Sets up the block on the first entry, then unpacks the arguments and runs threads.
template <bool _IsVectorisable, bool _IsLockstep, class _Kernel, class... _A>
GPU_RT_NO_HOOKS static inline void gpu_rt_enter(void (*)(_A...), _Kernel kernel, gpu_rt_block *block, const char *packed) {
    block->is_checking = 0;
    if (block->started == 0) {
        gpu_rt_this_block = block;
        block->storage = &gpu_rt_this_block;
        block->outermost_frame = GPU_RT_FRAME;
        block->is_lockstep = _IsLockstep;
        gpu_rt_spent = 0;
        block->next_index = 0;
        blockIdx.x = block->index[0], blockIdx.y = block->index[1], blockIdx.z = block->index[2];
        blockDim.x = block->size[0], blockDim.y = block->size[1], blockDim.z = block->size[2];
        gridDim.x = block->grid[0], gridDim.y = block->grid[1], gridDim.z = block->grid[2];
    }
    gpu_rt_loop<_IsVectorisable>{block, kernel, gpu_rt_argument<_A>(packed)...};
}

// Tells the runtime that no threads are left. It does not return, since after a wait the processor
// would mispredict the return.
[[noreturn]] GPU_RT_NO_HOOKS static inline void gpu_rt_leave(gpu_rt_block *block) {
    block->suspend(block->fiber, nullptr);
    __builtin_unreachable();
}
