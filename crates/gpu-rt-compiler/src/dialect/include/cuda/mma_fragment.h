// The fragments of mma.h: which exist, and which elements of a matrix each lane holds.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace nvcuda {
namespace wmma {
struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision { struct tf32; }
enum layout_t { mem_row_major, mem_col_major };

template <class _T> struct gpu_rt_storage { typedef _T type; };
template <> struct gpu_rt_storage<precision::tf32> { typedef float type; };
template <class _T> using gpu_rt_stored = typename gpu_rt_storage<_T>::type;

template <class _T, class... _Choices> constexpr bool gpu_rt_is_among = (gpu_rt_same<_T, _Choices>::value || ...);
// Whether an accumulator of `_T` can hold the products of `_Operand`, which are summed as `_Sum`.
template <class _T, class _Operand, class _Sum>
constexpr bool gpu_rt_accumulates = gpu_rt_same<_T, _Sum>::value || (gpu_rt_same<_T, __half>::value && gpu_rt_same<_Operand, __half>::value);

template <class _Use, int _Rows, int _Columns, int _Depth, class _T, class _Layout = void> class __align__(8) fragment {
    static constexpr bool is_a = gpu_rt_same<_Use, matrix_a>::value, is_b = gpu_rt_same<_Use, matrix_b>::value, is_operand = is_a || is_b;
    static constexpr bool is_16_deep = _Depth == 16 && _Rows * _Columns == 256 && (_Rows == 8 || _Rows == 16 || _Rows == 32);
    static constexpr bool is_for_tf32 = _Rows == 16 && _Columns == 16 && _Depth == 8, is_for_double = _Rows == 8 && _Columns == 8 && _Depth == 4;
    static_assert(is_for_double ? gpu_rt_is_among<_T, double>
                  : is_for_tf32 ? (is_operand ? gpu_rt_is_among<_T, precision::tf32> : gpu_rt_is_among<_T, float>)
                  : is_operand  ? is_16_deep && gpu_rt_is_among<_T, __half, __nv_bfloat16, signed char, unsigned char>
                                : is_16_deep && gpu_rt_is_among<_T, __half, float, int>,
                  "no fragment has this shape and element type");
    static_assert(is_operand ? gpu_rt_is_among<_Layout, row_major, col_major> : gpu_rt_is_among<_Use, accumulator> && gpu_rt_is_among<_Layout, void>,
                  "a fragment is a matrix_a or matrix_b with a layout, or an accumulator without one");
    static_assert(GPU_RT_WARP_SIZE == 32 || _Rows == 0, "nvcuda::wmma needs warps of 32: compile with WarpSize::Cuda");

public:
    typedef _T element_type;
    typedef gpu_rt_stored<_T> storage_element_type;

    static constexpr int gpu_rt_rows = is_b ? _Depth : _Rows, gpu_rt_columns = is_a ? _Depth : _Columns;
    // A lane holds this many different elements. The toolkit repeats half operands, to fill 16.
    static constexpr int gpu_rt_distinct = gpu_rt_rows * gpu_rt_columns / 32;
    // A lane's elements come in runs of this length, along a row, or down a column of a matrix_b.
    static constexpr int gpu_rt_run = !is_operand ? 2 : is_16_deep ? 4 / sizeof(storage_element_type) : 1;

    enum { num_elements = is_operand && gpu_rt_same<_T, __half>::value ? 16 : gpu_rt_distinct, num_storage_elements = num_elements };
    storage_element_type x[num_elements];

    // Where a lane's `x[i]` is in the matrix. The shape 16x16x16 is laid out as on sm_80 and later.
    __device__ static constexpr unsigned gpu_rt_row(unsigned lane, unsigned i) {
        return is_b ? along(lane, i, i % (_Depth / 4) / gpu_rt_run) : lane / 4 + i / gpu_rt_run % (_Rows / 8) * 8;
    }
    __device__ static constexpr unsigned gpu_rt_column(unsigned lane, unsigned i) {
        return is_b ? lane / 4 + i / (_Depth / 4) * 8 : along(lane, i, i / gpu_rt_run / (_Rows / 8));
    }
    __device__ static constexpr size_t gpu_rt_offset(unsigned lane, unsigned i, size_t stride, bool by_rows) {
        return by_rows ? gpu_rt_row(lane, i) * stride + gpu_rt_column(lane, i) : gpu_rt_column(lane, i) * stride + gpu_rt_row(lane, i);
    }

    // Returns `x[i]` in the type that sums are computed in. Tensor cores ignore a tf32's low bits.
    __device__ auto gpu_rt_value(int i) const {
        if constexpr (gpu_rt_same<_T, __half>::value) return __half2float(x[i]);
        else if constexpr (gpu_rt_same<_T, __nv_bfloat16>::value) return __bfloat162float(x[i]);
        else if constexpr (gpu_rt_same<_T, precision::tf32>::value) return gpu_rt_bits<float>(gpu_rt_bits<unsigned>(x[i]) & ~0x1fffu);
        else return +x[i];
    }

private:
    // Four neighbouring lanes take turns to hold a run.
    __device__ static constexpr unsigned along(unsigned lane, unsigned i, unsigned turn) { return (turn * 4 + lane % 4) * gpu_rt_run + i % gpu_rt_run; }
};
} // namespace wmma
} // namespace nvcuda
