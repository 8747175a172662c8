// A stub for mma.h, used when the toolkit's header is unavailable. Including it is harmless, and
// using a fragment is a compile error.
#pragma once

#include <cuda_bf16.h>

namespace nvcuda {
namespace wmma {
struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision { struct tf32; }
enum layout_t { mem_row_major, mem_col_major };

template <class _Use, int, int, int, class _T, class = void> struct fragment {
    static_assert(sizeof(_Use *) == 0, "tensor-core intrinsics (nvcuda::wmma) are not portable: they need CUDA and its toolkit's headers");
    enum { num_elements = 1 };
    float x[1];
};
template <class... _A> __device__ void fill_fragment(const _A &...);
template <class... _A> __device__ void load_matrix_sync(const _A &...);
template <class... _A> __device__ void store_matrix_sync(const _A &...);
template <class... _A> __device__ void mma_sync(const _A &...);
} // namespace wmma
} // namespace nvcuda
