// Matrices are stored row by row. Products are of m x k by k x n.
#include <assert.h>

#include "common.cuh"

#define TILE 16

extern "C" __global__ void tiled_product(const float *__restrict__ a, const float *__restrict__ b,
                                         float *__restrict__ c, int m, int n, int k) {
    __shared__ float a_tile[TILE][TILE];
    __shared__ float b_tile[TILE][TILE];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
    float sum = 0.0f;
    for (int step = 0; step < ceil_div(k, TILE); ++step) {
        const int depth = step * TILE;
        a_tile[ty][tx] = row < m && depth + tx < k ? a[row * k + depth + tx] : 0.0f;
        b_tile[ty][tx] = col < n && depth + ty < k ? b[(depth + ty) * n + col] : 0.0f;
        __syncthreads();
#pragma unroll 4
        for (int i = 0; i < TILE; ++i) sum += a_tile[ty][i] * b_tile[i][tx];
        __syncthreads();
    }
    if (row < m && col < n) c[row * n + col] = sum;
}

namespace {

constexpr int SIDE = 32, DEPTH = 8, PATCH = 4, THREADS = (SIDE / PATCH) * (SIDE / PATCH);

__device__ __forceinline__ float4 load4(const float *from, int at, bool inside) {
    return inside ? __ldg(reinterpret_cast<const float4 *>(from + at)) : make_float4(0.0f, 0.0f, 0.0f, 0.0f);
}

}  // namespace

// c = alpha a b + beta c. A thread keeps a 4 x 4 patch in registers.
extern "C" __global__ __launch_bounds__(THREADS) void register_tiled_product(
    const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ c, int m, int n, int k, float alpha,
    float beta) {
    assert(n % 4 == 0 && k % 4 == 0);
    // The tile of a is transposed, so that both are read four at a time.
    __shared__ __align__(16) float a_tile[DEPTH][SIDE];
    __align__(16) __shared__ float b_tile[DEPTH][SIDE];
    const int t = threadIdx.x, top = blockIdx.y * SIDE, left = blockIdx.x * SIDE;
    const int a_row = t / 2, a_col = t % 2 * 4, b_row = t / 8, b_col = t % 8 * 4;
    const int patch_row = t / 8 * PATCH, patch_col = t % 8 * PATCH;

    float sums[PATCH][PATCH] = {{0.0f}};
    for (int depth = 0; depth < k; depth += DEPTH) {
        const float4 from_a = load4(a, (top + a_row) * k + depth + a_col, top + a_row < m && depth + a_col < k);
        a_tile[a_col + 0][a_row] = from_a.x;
        a_tile[a_col + 1][a_row] = from_a.y;
        a_tile[a_col + 2][a_row] = from_a.z;
        a_tile[a_col + 3][a_row] = from_a.w;
        *reinterpret_cast<float4 *>(&b_tile[b_row][b_col]) =
            load4(b, (depth + b_row) * n + left + b_col, depth + b_row < k && left + b_col < n);
        __syncthreads();
#pragma unroll
        for (int d = 0; d < DEPTH; ++d) {
            alignas(16) float down[PATCH], across[PATCH];
            *(float4 *)down = *(const float4 *)&a_tile[d][patch_row];
            *(float4 *)across = *(const float4 *)&b_tile[d][patch_col];
#pragma unroll
            for (int i = 0; i < PATCH; ++i)
#pragma unroll
                for (int j = 0; j < PATCH; ++j) sums[i][j] = __fmaf_rn(down[i], across[j], sums[i][j]);
        }
        __syncthreads();
    }

    for (int i = 0; i < PATCH; ++i) {
        const int row = top + patch_row + i, col = left + patch_col;
        if (row >= m || col >= n) break;
        float4 &to = reinterpret_cast<float4 &>(c[row * n + col]);
        to = {alpha * sums[i][0] + beta * to.x, alpha * sums[i][1] + beta * to.y, alpha * sums[i][2] + beta * to.z,
              alpha * sums[i][3] + beta * to.w};
    }
}

// Blocks are 32 wide, and of any height.
extern "C" __global__ void transpose(const uint32_t *__restrict__ in, uint32_t *__restrict__ out, int rows, int cols) {
    // The extra column spreads a column's words over the banks.
    __shared__ uint32_t tile[32][32 + 1];
    const int top = blockIdx.y * 32, left = blockIdx.x * 32, x = threadIdx.x;
    for (int y = threadIdx.y; y < 32; y += blockDim.y)
        if (top + y < rows && left + x < cols) tile[y][x] = in[(top + y) * cols + left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += blockDim.y)
        if (left + y < cols && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
}

// Eight lanes share a row. Those past the last row stay for the shuffles.
extern "C" __global__ void csr_product(const int *__restrict__ row_starts, const int *__restrict__ columns,
                                       const double *__restrict__ entries, const double *__restrict__ x,
                                       double *__restrict__ y, int rows) {
    constexpr int GROUP = 8;
    const int row = (blockIdx.x * blockDim.x + threadIdx.x) / GROUP, member = threadIdx.x % GROUP;
    double sum = 0.0;
    if (row < rows)
        for (int i = row_starts[row] + member; i < row_starts[row + 1]; i += GROUP)
            sum = fma(entries[i], __ldg(x + columns[i]), sum);
#pragma unroll
    for (int offset = GROUP / 2; offset > 0; offset /= 2) sum += __shfl_down_sync(FULL_MASK, sum, offset, GROUP);
    if (row < rows && member == 0) y[row] = sum;
}
