// Image processing. With no includes, this uses only what the compiler provides by default.

typedef unsigned char uchar;

__device__ inline uchar luma(uchar4 pixel) { return (54 * pixel.x + 183 * pixel.y + 19 * pixel.z + 128) >> 8; }

// Each block counts in shared memory first, to spare the global atomics.
extern "C" __global__ void luma_histogram(const uchar4 *__restrict__ pixels, unsigned int *histogram, size_t n) {
    __shared__ unsigned int bins[256];
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) bins[bin] = 0;
    __syncthreads();
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += (size_t)gridDim.x * blockDim.x)
        atomicAdd(bins + luma(__ldg(pixels + i)), 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x)
        if (bins[bin]) atomicAdd(histogram + bin, bins[bin]);
}

// Replaces each pixel by the rounded mean of its block's pixels. Blocks are 16 x 12, and those on
// the edges lose threads before the barriers.
extern "C" __global__ void pixelate(uchar *image, int width, int height, size_t pitch) {
    __shared__ uchar cell[12][16];
    __shared__ int row_sums[12];
    const int left = blockIdx.x * blockDim.x, top = blockIdx.y * blockDim.y;
    const int x = left + threadIdx.x, y = top + threadIdx.y;
    if (x >= width || y >= height) return;

    const int cols = min(16, width - left), rows = min(12, height - top);
    cell[threadIdx.y][threadIdx.x] = image[y * pitch + x];
    __syncthreads();
    if (threadIdx.x == 0) {
        int sum = 0;
        for (int col = 0; col < cols; col++) sum += cell[threadIdx.y][col];
        row_sums[threadIdx.y] = sum;
    }
    __syncthreads();
    int total = 0;
    for (int row = 0; row < rows; row++) total += row_sums[row];
    image[y * pitch + x] = (total + rows * cols / 2) / (rows * cols);
}

// Mixes four channels at once, and turns RGBA into BGRA.
extern "C" __global__ void blend_to_bgra(const unsigned *a, const unsigned *b, unsigned glow, unsigned *out, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = __byte_perm(__vaddus4(__vavgu4(a[i], b[i]), glow), 0, 0x3012);
}
