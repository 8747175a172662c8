// Simulations: n-body, stencils and Monte Carlo.
#include <cuda_runtime.h>
#include <math.h>
#include <stdint.h>

#include "common.cuh"

inline __host__ __device__ float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }
inline __host__ __device__ float3 operator-(float3 a, float3 b) { return make_float3(a.x - b.x, a.y - b.y, a.z - b.z); }
inline __host__ __device__ float3 operator*(float3 a, float s) { return make_float3(a.x * s, a.y * s, a.z * s); }
inline __host__ __device__ void operator+=(float3 &a, const float3 &b) { a = a + b; }
inline __host__ __device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline __host__ __device__ float3 xyz(const float4 &v) { return {v.x, v.y, v.z}; }

// One step of gravity. A body is its place, with its mass in w.
extern "C" __global__ void nbody_step(const float4 *__restrict__ bodies, float3 *__restrict__ velocities,
                                      float4 *__restrict__ moved, float dt, float softening, int n) {
    extern __shared__ float4 others[];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const float4 me = bodies[min(i, n - 1)];
    float3 pull = {0.0f, 0.0f, 0.0f};
    for (int start = 0; start < n; start += blockDim.x) {
        const int count = min(blockDim.x, n - start);
        if (threadIdx.x < count) others[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
#pragma unroll 8
        for (int j = 0; j < count; j++) {
            const float3 apart = xyz(others[j]) - xyz(me);
            const float nearness = rsqrtf(dot(apart, apart) + softening);
            pull += apart * (others[j].w * nearness * nearness * nearness);
        }
        __syncthreads();
    }
    if (i < n) {
        velocities[i] += pull * dt;
        const float3 place = xyz(me) + velocities[i] * dt;
        moved[i] = make_float4(place.x, place.y, place.z, me.w);
    }
}

#define RADIUS 2
#define TILE_X 16
#define TILE_Y 8

__constant__ float plane_weights[2 * RADIUS + 1][2 * RADIUS + 1];

// The plane wraps around.
extern "C" __global__ void __launch_bounds__(TILE_X * TILE_Y)
stencil_2d(const float *__restrict__ in, float *__restrict__ out, int2 size) {
    __shared__ float tile[TILE_Y + 2 * RADIUS][TILE_X + 2 * RADIUS];
    const int left = blockIdx.x * TILE_X, top = blockIdx.y * TILE_Y;
    for (int y = threadIdx.y; y < TILE_Y + 2 * RADIUS; y += TILE_Y)
        for (int x = threadIdx.x; x < TILE_X + 2 * RADIUS; x += TILE_X)
            tile[y][x] = in[(top + y - RADIUS + size.y) % size.y * size.x + (left + x - RADIUS + size.x) % size.x];
    __syncthreads();

    const int x = left + threadIdx.x, y = top + threadIdx.y;
    if (x >= size.x || y >= size.y) return;
    float sum = 0.0f;
#pragma unroll
    for (int dy = 0; dy <= 2 * RADIUS; dy++)
#pragma unroll
        for (int dx = 0; dx <= 2 * RADIUS; dx++)
            sum += plane_weights[dy][dx] * tile[threadIdx.y + dy][threadIdx.x + dx];
    out[y * size.x + x] = sum;
}

// For the centre, and the neighbours along x, y and z.
static __constant__ double axis_weights[4] = {0.125, 0.25, 0.15, 0.0375};

// Blocks are 8 x 4 x 4. Outside the volume all is zero.
extern "C" __global__ void stencil_3d(const double *__restrict__ in, double *__restrict__ out, int3 size) {
    __shared__ double tile[4 + 2][4 + 2][8 + 2];
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    const int z = blockIdx.z * blockDim.z + threadIdx.z;
    const int tx = threadIdx.x + 1, ty = threadIdx.y + 1, tz = threadIdx.z + 1;
    auto inside = [=](int i, int j, int k) {
        return i >= 0 && i < size.x && j >= 0 && j < size.y && k >= 0 && k < size.z;
    };
    auto stage = [&](int dx, int dy, int dz) {
        const int i = x + dx, j = y + dy, k = z + dz;
        tile[tz + dz][ty + dy][tx + dx] = inside(i, j, k) ? in[(k * size.y + j) * size.x + i] : 0.0;
    };
    stage(0, 0, 0);
    if (threadIdx.x == 0) stage(-1, 0, 0), stage(8, 0, 0);
    if (threadIdx.y == 0) stage(0, -1, 0), stage(0, 4, 0);
    if (threadIdx.z == 0) stage(0, 0, -1), stage(0, 0, 4);
    __syncthreads();

    if (inside(x, y, z))
        out[(z * size.y + y) * size.x + x] = axis_weights[0] * tile[tz][ty][tx] +
                                             axis_weights[1] * (tile[tz][ty][tx - 1] + tile[tz][ty][tx + 1]) +
                                             axis_weights[2] * (tile[tz][ty - 1][tx] + tile[tz][ty + 1][tx]) +
                                             axis_weights[3] * (tile[tz - 1][ty][tx] + tile[tz + 1][ty][tx]);
}

// Numbers that depend only on a key and a counter, so that any thread can draw any sample.
class CounterRng {
  public:
    __device__ explicit CounterRng(uint64_t seed) : key_(make_uint2((uint32_t)seed, (uint32_t)(seed >> 32))) {}

    __device__ __noinline__ uint2 operator()(uint32_t counter) const {
        uint2 state = make_uint2(counter, key_.y);
#pragma unroll
        for (uint32_t round = 0; round < 8; ++round) {
            const uint32_t key = __funnelshift_l(key_.x, key_.x, 5 * round % 32) + round;
            state = make_uint2(__umulhi(MULTIPLIER, state.x) ^ state.y ^ key, MULTIPLIER * state.x);
        }
        return state;
    }

  private:
    static constexpr uint32_t MULTIPLIER = 0xb5ad4ecdu;
    uint2 key_;
};

// Counts the points in a quarter circle, in fixed point so that the count is exact.
extern "C" __global__ void monte_carlo_circle(uint64_t seed, unsigned long long *hits, int samples) {
    const CounterRng draw(seed);
    unsigned mine = 0;
    GRID_STRIDE_LOOP(i, samples) {
        const uint2 point = draw(i);
        mine += (uint64_t)__umulhi(point.x, point.x) + __umulhi(point.y, point.y) <= UINT32_MAX;
    }
    mine = block_sum(mine);
    if (threadIdx.x == 0) atomicAdd(hits, (unsigned long long)mine);
}
