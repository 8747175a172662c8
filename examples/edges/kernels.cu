// The kernels of the `edges` example. main.rs defines TILE, the side of a block in pixels.
#define RADIUS 2
#define SIDE (TILE + 2 * RADIUS)

// Returns the pixel nearest to (x, y) that is inside the picture.
__device__ float nearest(const float *picture, int x, int y, int width, int height) {
    return picture[(size_t)min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)];
}

// Draws the Mandelbrot set, which is the input when no image is given.
extern "C" __global__ void render(uchar4 *colours, int width, int height) {
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    if (x >= width || y >= height) return;
    float real = (x - 0.68f * width) * 2.5f / height, imaginary = (y - 0.5f * height) * 2.5f / height;
    float a = 0, b = 0;
    int steps = 0;
    for (; steps < 48 && a * a + b * b < 4; steps++) {
        float next = a * a - b * b + real;
        b = 2 * a * b + imaginary;
        a = next;
    }
    int shade = steps == 48 ? 0 : 255 - steps % 4 * 45;
    colours[(size_t)y * width + x] = make_uchar4(shade, shade, shade / 2, 255);
}

// Converts colours to brightness, blending transparent pixels with a white background.
extern "C" __global__ void grey(const uchar4 *colours, float *picture, int width, int height) {
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    if (x >= width || y >= height) return;
    uchar4 colour = colours[(size_t)y * width + x];
    float brightness = 0.299f * colour.x + 0.587f * colour.y + 0.114f * colour.z;
    picture[(size_t)y * width + x] = 255 + (brightness - 255) * colour.w / 255;
}

// Applies a 5 x 5 binomial blur. Each block reads its pixels and their border once, into shared
// memory.
extern "C" __global__ void blur(const float *picture, float *blurred, int width, int height) {
    __shared__ float tile[SIDE][SIDE];
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    for (int i = threadIdx.y * TILE + threadIdx.x; i < SIDE * SIDE; i += TILE * TILE)
        tile[i / SIDE][i % SIDE] = nearest(picture, left + i % SIDE - RADIUS, top + i / SIDE - RADIUS, width, height);
    __syncthreads();

    int x = left + threadIdx.x, y = top + threadIdx.y;
    if (x >= width || y >= height) return;
    const float weights[] = {1, 4, 6, 4, 1};
    float sum = 0;
    for (int row = 0; row <= 2 * RADIUS; row++)
        for (int column = 0; column <= 2 * RADIUS; column++)
            sum += weights[row] * weights[column] * tile[threadIdx.y + row][threadIdx.x + column];
    blurred[(size_t)y * width + x] = sum / 256;
}

// Computes the magnitude of the Sobel gradient, which is the strength of the edge at each pixel.
extern "C" __global__ void sobel(const float *picture, unsigned char *edges, int width, int height) {
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    if (x >= width || y >= height) return;
    float across = 0, down = 0;
    for (int i = -1; i <= 1; i++) {
        float weight = i == 0 ? 2 : 1;
        across += weight * (nearest(picture, x + 1, y + i, width, height) - nearest(picture, x - 1, y + i, width, height));
        down += weight * (nearest(picture, x + i, y + 1, width, height) - nearest(picture, x + i, y - 1, width, height));
    }
    edges[(size_t)y * width + x] = (unsigned char)min(sqrtf(across * across + down * down) + 0.5f, 255.0f);
}

// Counts the pixels of each strength. Each block counts in shared memory, then adds its counts to
// `bins`.
extern "C" __global__ void histogram(const unsigned char *edges, size_t pixels, unsigned *bins) {
    __shared__ unsigned counts[256];
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) counts[bin] = 0;
    __syncthreads();
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < pixels; i += gridDim.x * blockDim.x)
        atomicAdd(&counts[edges[i]], 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) atomicAdd(&bins[bin], counts[bin]);
}
