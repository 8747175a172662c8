// mma.h: nvcuda::wmma, computed with ordinary arithmetic.
#pragma once

#include <gpu_rt/cuda/mma_fragment.h>

// Instrumented code must see each lane make its own accesses.
#if defined(GPU_RT_CPU) && !defined(GPU_RT_INSTRUMENTED)
#include <gpu_rt/cuda/mma_cpu.h>
#else
#include <gpu_rt/cuda/mma_lanes.h>
#endif

namespace nvcuda {
namespace wmma {
// Rounds to 10 fraction bits, with ties away from zero.
GPU_RT_FN float __float_to_tf32(float x) { return gpu_rt_bits<float>((x != x ? 0x7fffffff : gpu_rt_bits<unsigned>(x) + 0x1000) & ~0x1fffu); }

template <class _Fragment> __device__ inline void fill_fragment(_Fragment &f, const typename _Fragment::storage_element_type &value) {
    for (auto &element : f.x) element = value;
}

template <class _Use, int _Rows, int _Columns, int _Depth, class _T, class _Layout>
__device__ inline void load_matrix_sync(fragment<_Use, _Rows, _Columns, _Depth, _T, _Layout> &f, const gpu_rt_stored<_T> *p, unsigned stride) {
    static_assert(!gpu_rt_same<_Use, accumulator>::value, "loading an accumulator needs a layout: mem_row_major or mem_col_major");
    gpu_rt_wmma_load(f, p, stride, gpu_rt_same<_Layout, row_major>::value);
    for (int i = f.gpu_rt_distinct; i < f.num_elements; i++) f.x[i] = f.x[i % f.gpu_rt_distinct];
}

template <int _Rows, int _Columns, int _Depth, class _T>
__device__ inline void load_matrix_sync(fragment<accumulator, _Rows, _Columns, _Depth, _T> &f, const gpu_rt_stored<_T> *p, unsigned stride, layout_t layout) {
    gpu_rt_wmma_load(f, p, stride, layout == mem_row_major);
}

template <int _Rows, int _Columns, int _Depth, class _T>
__device__ inline void store_matrix_sync(gpu_rt_stored<_T> *p, const fragment<accumulator, _Rows, _Columns, _Depth, _T> &f, unsigned stride, layout_t layout) {
    gpu_rt_wmma_store(f, p, stride, layout == mem_row_major);
}

// The last argument, which only integers take, says whether a sum that overflows saturates.
template <int _Rows, int _Columns, int _Depth, class _T, class _Result, class _Addend, class _LayoutA, class _LayoutB, class... _Flag>
__device__ inline void mma_sync(fragment<accumulator, _Rows, _Columns, _Depth, _Result> &d, const fragment<matrix_a, _Rows, _Columns, _Depth, _T, _LayoutA> &a,
                                const fragment<matrix_b, _Rows, _Columns, _Depth, _T, _LayoutB> &b,
                                const fragment<accumulator, _Rows, _Columns, _Depth, _Addend> &c, _Flag... saturates) {
    typedef decltype(a.gpu_rt_value(0)) _Sum;
    constexpr bool is_integer = gpu_rt_same<_Sum, int>::value;
    static_assert(gpu_rt_accumulates<_Result, _T, _Sum> && gpu_rt_accumulates<_Addend, _T, _Sum>, "an accumulator's type does not suit the operands");
    static_assert(sizeof...(_Flag) <= (is_integer ? 1 : 0), "only integer fragments can saturate");
    _Sum product[_Rows * _Columns / 32];
    gpu_rt_wmma_multiply<fragment<accumulator, _Rows, _Columns, _Depth, _Result>>(a, b, product);
    for (int i = 0; i < d.num_elements; i++) {
        if constexpr (is_integer) {
            const long long sum = (long long)c.x[i] + product[i];
            d.x[i] = sum == int(sum) || !(false || ... || bool(saturates)) ? int(sum) : sum < 0 ? -0x7fffffff - 1 : 0x7fffffff;
        } else if constexpr (gpu_rt_same<_Result, __half>::value) {
            d.x[i] = __float2half(c.gpu_rt_value(i) + product[i]);
        } else {
            d.x[i] = c.gpu_rt_value(i) + product[i];
        }
    }
}
} // namespace wmma
} // namespace nvcuda
