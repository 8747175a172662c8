// nvcuda::wmma in every shape and type, against a serial product. Each warp has its own matrices.
// launch: 1 64 0
// right: 0
#include <mma.h>

#include "../check.cuh"

using namespace nvcuda::wmma;

constexpr int STRIDE = 48;
// Room for two matrices of 32 rows of floats, for each warp.
__shared__ __align__(32) float memory[2][2][32 * STRIDE];

__device__ int lane() { return threadIdx.x % 32; }
__device__ int entry(int matrix, int row, int column) { return (row * 7 + column * (3 + matrix) + row * column / 3 + threadIdx.x / 32) % 9; }
__device__ int offset(int row, int column, bool by_rows) { return by_rows ? row * STRIDE + column : column * STRIDE + row; }
__device__ constexpr bool is_by_rows(row_major *) { return true; }
__device__ constexpr bool is_by_rows(col_major *) { return false; }

template <class T> __device__ T *written(int matrix, int rows, int columns, bool by_rows, int least) {
    T *p = (T *)memory[threadIdx.x / 32][matrix % 2];
    __syncwarp();
    for (int i = lane(); i < rows * columns; i += 32) p[offset(i / columns, i % columns, by_rows)] = T(float(least + entry(matrix, i / columns, i % columns)));
    __syncwarp();
    return p;
}

template <int M, int N, int K, class T, class LayoutA, class LayoutB, class C, class D = C> __device__ void multiply(int *out, int elements, int least = -4) {
    fragment<matrix_a, M, N, K, T, LayoutA> a;
    fragment<matrix_b, M, N, K, T, LayoutB> b;
    fragment<accumulator, M, N, K, C> c;
    fragment<accumulator, M, N, K, D> d;
    typedef typename decltype(a)::storage_element_type Stored;
    const bool by_rows = is_by_rows((LayoutA *)nullptr);
    CHECK(int(a.num_elements) + int(b.num_elements) == elements && c.num_elements == M * N / 32);

    load_matrix_sync(a, written<Stored>(0, M, K, by_rows, least), STRIDE);
    load_matrix_sync(b, written<Stored>(1, K, N, is_by_rows((LayoutB *)nullptr), least), STRIDE);
    load_matrix_sync(c, written<C>(2, M, N, !by_rows, 0), STRIDE, by_rows ? mem_col_major : mem_row_major);
    for (int i = 0; i < b.num_elements; i++) b.x[i] = Stored(float(b.x[i]) + 1);
    mma_sync(c, a, b, c);
    mma_sync(d, a, b, c);
    D *p = (D *)memory[threadIdx.x / 32][1];
    store_matrix_sync(p, d, STRIDE, by_rows ? mem_row_major : mem_col_major);
    __syncwarp();
    for (int i = lane(); i < M * N; i += 32) {
        int sum = entry(2, i / N, i % N);
        for (int k = 0; k < K; k++) sum += 2 * (least + entry(0, i / N, k)) * (least + entry(1, k, i % N) + 1);
        CHECK(float(p[offset(i / N, i % N, by_rows)]) == sum);
    }
}

template <int M, int N> __device__ void shape(int *out) {
    multiply<M, N, 16, half, row_major, col_major, float>(out, 32);
    multiply<M, N, 16, __nv_bfloat16, col_major, row_major, float>(out, (M + N) / 2);
    multiply<M, N, 16, signed char, row_major, row_major, int>(out, (M + N) / 2);
}

__device__ void accumulator_layout(int *out) {
    fragment<accumulator, 16, 16, 16, float> c;
    load_matrix_sync(c, written<float>(2, 16, 16, true, 0), STRIDE, mem_row_major);
    for (int i = 0; i < 8; i++) CHECK(c.x[i] == entry(2, lane() / 4 + (i & 2) * 4, lane() % 4 * 2 + (i & 1) + (i & 4) * 2));
}

__device__ void saturation(int *out) {
    fragment<matrix_a, 16, 16, 16, signed char, row_major> a;
    fragment<matrix_b, 16, 16, 16, signed char, col_major> b;
    fragment<accumulator, 16, 16, 16, int> c, d;
    fill_fragment(a, 2), fill_fragment(b, 3), fill_fragment(c, 0x7ffffff0);
    mma_sync(d, a, b, c, true);
    CHECK(d.x[0] == 0x7fffffff);
    mma_sync(d, a, b, c);
    CHECK(d.x[1] == int(0x7ffffff0u + 96));
    fill_fragment(b, -3), fill_fragment(c, -0x7ffffff0);
    mma_sync(d, a, b, c, true);
    CHECK(d.x[2] == -0x7fffffff - 1);
}

__device__ void tf32_rounding(int *out) {
    CHECK(__float_to_tf32(1 + 0x1p-11f) == 1 + 0x1p-10f && __float_to_tf32(-1 - 0x1p-11f) == -1 - 0x1p-10f && __float_to_tf32(1 + 0x1p-12f) == 1);
    fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> a;
    fragment<matrix_b, 16, 16, 8, precision::tf32, col_major> b;
    fragment<accumulator, 16, 16, 8, float> c;
    fill_fragment(a, 1 + 0x1p-10f + 0x1p-12f), fill_fragment(b, 1), fill_fragment(c, 0);
    mma_sync(c, a, b, c);
    CHECK(c.x[0] == 8 + 0x1p-7f);
}

__global__ void k(int *out) {
    shape<16, 16>(out), shape<32, 8>(out), shape<8, 32>(out);
    multiply<16, 16, 16, half, col_major, col_major, half, float>(out, 32);
    multiply<32, 8, 16, half, row_major, row_major, float, half>(out, 32);
    multiply<16, 16, 16, unsigned char, col_major, col_major, int>(out, 16, 200);
    multiply<16, 16, 8, precision::tf32, row_major, col_major, float>(out, 8);
    multiply<8, 8, 4, double, col_major, row_major, double>(out, 2);
    accumulator_layout(out);
    // The other warp of a wavefront of 64 need not take part.
    if (threadIdx.x < 32) saturation(out);
    else tf32_rounding(out);
}
