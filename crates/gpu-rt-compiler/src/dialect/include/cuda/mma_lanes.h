// The loads, stores and products for mma.h, with each lane working on its own elements.
#pragma once

GPU_RT_FN int gpu_rt_wmma_lane() { return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % 32; }

// Kernels rely on a load or store coming after the warp's earlier accesses, and before later ones.
template <class _Fragment, class _T> __device__ inline void gpu_rt_wmma_load(_Fragment &f, const _T *p, unsigned stride, bool by_rows) {
    __syncwarp();
    for (int i = 0; i < f.gpu_rt_distinct; i++) f.x[i] = p[f.gpu_rt_offset(gpu_rt_wmma_lane(), i, stride, by_rows)];
    __syncwarp();
}

template <class _Fragment, class _T> __device__ inline void gpu_rt_wmma_store(const _Fragment &f, _T *p, unsigned stride, bool by_rows) {
    __syncwarp();
    for (int i = 0; i < f.num_elements; i++) p[f.gpu_rt_offset(gpu_rt_wmma_lane(), i, stride, by_rows)] = f.x[i];
    __syncwarp();
}

// Returns another lane's fragment, without the elements that repeat.
template <class _Fragment> __device__ inline _Fragment gpu_rt_wmma_shuffle(const _Fragment &own, int source) {
    unsigned words[_Fragment::gpu_rt_distinct * sizeof own.x[0] / 4];
    _Fragment other;
    memcpy(words, (const void *)own.x, sizeof words);
    for (unsigned &word : words) word = __shfl_sync(~decltype(__activemask())(0), word, source);
    memcpy((void *)other.x, words, sizeof words);
    return other;
}

// Stores this lane's elements of the product of `a` and `b`, in the order of the accumulator `_C`.
// Four neighbouring lanes hold a row of `a`, or a column of `b`, and both divide it up alike.
template <class _C, class _A, class _B, class _Sum> __device__ inline void gpu_rt_wmma_multiply(const _A &a, const _B &b, _Sum *product) {
    constexpr int bands = _A::gpu_rt_rows / 8, share = _A::gpu_rt_columns / 4, run = _A::gpu_rt_run;
    const int lane = gpu_rt_wmma_lane();
    for (int i = 0; i < _C::num_elements; i++) product[i] = 0;
    for (int holder = 0; holder < 4; holder++) {
        const _A rows = gpu_rt_wmma_shuffle(a, lane / 4 * 4 + holder);
        const _B columns[] = {gpu_rt_wmma_shuffle(b, lane % 4 * 8 + holder), gpu_rt_wmma_shuffle(b, lane % 4 * 8 + 4 + holder)};
#pragma unroll
        for (int i = 0; i < _C::num_elements; i++)
            for (int k = 0; k < share; k++)
                product[i] += rows.gpu_rt_value((k / run * bands + i / 2 % bands) * run + k % run) * columns[i % 2].gpu_rt_value(i / 2 / bands * share + k);
    }
}
