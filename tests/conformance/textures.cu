// Kernels that sample textures and access surfaces.
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// Each place is x, y, z or the layer, and the level.
#define SAMPLER(name, expression) \
    extern "C" __global__ void name(cudaTextureObject_t t, const float4 *places, float4 *values, unsigned n) { \
        if (INDEX >= n) return; \
        const float4 p = places[INDEX]; \
        values[INDEX] = expression; \
    }
SAMPLER(sample_1, tex1D<float4>(t, p.x))
SAMPLER(sample_2, tex2D<float4>(t, p.x, p.y))
SAMPLER(sample_3, tex3D<float4>(t, p.x, p.y, p.z))
SAMPLER(sample_1_layered, tex1DLayered<float4>(t, p.x, (int)p.z))
SAMPLER(sample_2_layered, tex2DLayered<float4>(t, p.x, p.y, (int)p.z))
SAMPLER(sample_1_levels, tex1DLod<float4>(t, p.x, p.w))
SAMPLER(sample_2_levels, tex2DLod<float4>(t, p.x, p.y, p.w))
SAMPLER(sample_3_levels, tex3DLod<float4>(t, p.x, p.y, p.z, p.w))
SAMPLER(sample_1_layered_levels, tex1DLayeredLod<float4>(t, p.x, (int)p.z, p.w))
SAMPLER(sample_2_layered_levels, tex2DLayeredLod<float4>(t, p.x, p.y, (int)p.z, p.w))

extern "C" __global__ void fetch(cudaTextureObject_t t, short2 *values) {
    values[threadIdx.x] = tex1Dfetch<short2>(t, threadIdx.x);
}

extern "C" __global__ void fetch_normalized(cudaTextureObject_t t, float *values) {
    values[threadIdx.x] = tex1Dfetch<float>(t, threadIdx.x);
}

extern "C" __global__ void look_up(cudaTextureObject_t t, unsigned *values) {
    values[threadIdx.x] = tex2D<unsigned>(t, threadIdx.x - 0.5f, 0.5f);
}

extern "C" __global__ void look_up_by_table(const cudaTextureObject_t *table, unsigned *values) {
    values[threadIdx.x] = tex2D<unsigned>(table[threadIdx.x], 0.5f, 0.5f);
}

// Each kernel triples its element and adds its index. A surface's x is in bytes.
#define STEPPER(name, function, ...) \
    extern "C" __global__ void name(cudaSurfaceObject_t s) { \
        unsigned value; \
        function##read(&value, s, __VA_ARGS__); \
        function##write(3 * value + (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x, s, __VA_ARGS__); \
    }
STEPPER(step_1, surf1D, 4 * threadIdx.x)
STEPPER(step_2, surf2D, 4 * threadIdx.x, blockIdx.x)
STEPPER(step_3, surf3D, 4 * threadIdx.x, blockIdx.x, blockIdx.y)
STEPPER(step_1_layered, surf1DLayered, 4 * threadIdx.x, blockIdx.y)
STEPPER(step_2_layered, surf2DLayered, 4 * threadIdx.x, blockIdx.x, blockIdx.y)
