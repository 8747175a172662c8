// The CPU's loads, stores and products for mma.h. Each wait switches through all of a warp's
// threads, so an operation waits only once, and one lane does the work of all.
#pragma once

// What a warp's lanes pass to the one that does the work, and what they get back. Lanes cannot use
// each other's stacks, since a waiting thread's frames are copied away.
struct gpu_rt_wmma_tray {
    __align__(64) char input[(32 + 8) * 16 * sizeof(float)], output[16 * 16 * sizeof(float)];
    unsigned arrived;
};
// The symbol's prefix keeps this from counting as shared memory.
static __thread gpu_rt_wmma_tray gpu_rt_wmma_trays[32] __asm__("gpu_rt_wmma_trays");

GPU_RT_FN gpu_rt_wmma_tray &gpu_rt_own_tray() { return gpu_rt_wmma_trays[gpu_rt_thread() / 32]; }

// Waits for the warp, and returns true to the first lane that resumes. That lane must use the input
// before it waits again. The output stays until every lane has reached the next operation.
GPU_RT_FN bool gpu_rt_resumes_first(gpu_rt_wmma_tray &tray) {
    tray.arrived |= 1u << gpu_rt_lane();
    const gpu_rt_block *block = gpu_rt_meet(~gpu_rt_lanes(0));
    if (gpu_rt_in_own_warp(block->present) != ~gpu_rt_lanes(0)) gpu_rt_assert_fail("all 32 lanes of a warp call each wmma function", __FILE__, __LINE__);
    if (tray.arrived != ~0u) return false;
    tray.arrived = 0;
    return true;
}

// Copies a fragment's matrix between two strides.
template <class _Fragment, class _T> __device__ inline void gpu_rt_wmma_copy(_T *to, size_t to_stride, const _T *from, size_t from_stride, bool by_rows) {
    const int lines = by_rows ? _Fragment::gpu_rt_rows : _Fragment::gpu_rt_columns, length = _Fragment::gpu_rt_distinct * 32 / lines;
    for (int line = 0; line < lines; line++) __builtin_memcpy((void *)(to + line * to_stride), (const void *)(from + line * from_stride), length * sizeof(_T));
}

template <class _Fragment, class _T> __device__ inline void gpu_rt_wmma_load(_Fragment &f, const _T *p, unsigned stride, bool by_rows) {
    const unsigned lane = gpu_rt_lane(), dense = by_rows ? f.gpu_rt_columns : f.gpu_rt_rows;
    gpu_rt_wmma_tray &tray = gpu_rt_own_tray();
    _T *matrix = (_T *)tray.output;
    if (gpu_rt_resumes_first(tray)) gpu_rt_wmma_copy<_Fragment>(matrix, dense, p, stride, by_rows);
    for (int i = 0; i < f.gpu_rt_distinct; i++) f.x[i] = matrix[f.gpu_rt_offset(lane, i, dense, by_rows)];
}

template <class _Fragment, class _T> __device__ inline void gpu_rt_wmma_store(const _Fragment &f, _T *p, unsigned stride, bool by_rows) {
    const unsigned lane = gpu_rt_lane(), dense = by_rows ? f.gpu_rt_columns : f.gpu_rt_rows;
    gpu_rt_wmma_tray &tray = gpu_rt_own_tray();
    _T *matrix = (_T *)tray.input;
    for (int i = 0; i < f.num_elements; i++) matrix[f.gpu_rt_offset(lane, i, dense, by_rows)] = f.x[i];
    if (gpu_rt_resumes_first(tray)) gpu_rt_wmma_copy<_Fragment>(p, stride, matrix, dense, by_rows);
}

// Inlining this would enlarge the frames that each wait copies.
template <int _Rows, int _Columns, int _Depth, class _Sum>
__device__ __attribute__((noinline)) void gpu_rt_dense_product(const _Sum *left, const _Sum *right, _Sum *product) {
    typedef _Sum line __attribute__((vector_size(_Columns * sizeof(_Sum)), aligned(32)));
    for (int row = 0; row < _Rows; row++) {
        line sums = {};
        for (int k = 0; k < _Depth; k++) sums += left[row * _Depth + k] * *(const line *)(right + k * _Columns);
        *(line *)(product + row * _Columns) = sums;
    }
}

template <class _C, class _A, class _B, class _Sum> __device__ inline void gpu_rt_wmma_multiply(const _A &a, const _B &b, _Sum *product) {
    constexpr int rows = _C::gpu_rt_rows, columns = _C::gpu_rt_columns, depth = _A::gpu_rt_columns;
    const unsigned lane = gpu_rt_lane();
    gpu_rt_wmma_tray &tray = gpu_rt_own_tray();
    _Sum *left = (_Sum *)tray.input, *right = left + rows * depth, *matrix = (_Sum *)tray.output;
    for (int i = 0; i < a.gpu_rt_distinct; i++) left[a.gpu_rt_offset(lane, i, depth, true)] = a.gpu_rt_value(i);
    for (int i = 0; i < b.gpu_rt_distinct; i++) right[b.gpu_rt_offset(lane, i, columns, true)] = b.gpu_rt_value(i);
    if (gpu_rt_resumes_first(tray)) gpu_rt_dense_product<rows, columns, depth>(left, right, matrix);
    for (int i = 0; i < _C::num_elements; i++) product[i] = matrix[_C::gpu_rt_offset(lane, i, columns, true)];
}
