// Neural-network layers: softmax, normalisation and activations.
#include <cmath>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <type_traits>

#include "common.cuh"

template <typename T> __device__ __forceinline__ float widen(T value) {
    if constexpr (std::is_same_v<T, __half>) return __half2float(value);
    else if constexpr (std::is_same<T, __nv_bfloat16>::value) return __bfloat162float(value);
    else return value;
}

template <typename T> __device__ T narrow(float value);
template <> __device__ __forceinline__ float narrow<float>(float value) { return value; }
template <> __device__ __forceinline__ __half narrow<__half>(float value) { return __float2half_rn(value); }
template <> __device__ __forceinline__ __nv_bfloat16 narrow<__nv_bfloat16>(float value) {
    return __float2bfloat16(value);
}

// A block takes a row.
template <typename T> __device__ void softmax_row(const T *__restrict__ in, T *__restrict__ out, int cols) {
    in += (size_t)blockIdx.x * cols;
    out += (size_t)blockIdx.x * cols;
    float peak = -INFINITY;
    for (int col = threadIdx.x; col < cols; col += blockDim.x) peak = fmaxf(peak, widen(in[col]));
    peak = block_reduce(peak, MaxOp(), -INFINITY);

    float sum = 0.0f;
    for (int col = threadIdx.x; col < cols; col += blockDim.x) sum += std::exp(widen(in[col]) - peak);
    const float scale = 1.0f / block_sum(sum);
    for (int col = threadIdx.x; col < cols; col += blockDim.x)
        out[col] = narrow<T>(std::exp(widen(in[col]) - peak) * scale);
}

#define SOFTMAX(T, NAME) \
    extern "C" __global__ void __launch_bounds__(256, 2) NAME(const T *in, T *out, int cols) { \
        softmax_row<T>(in, out, cols); \
    }
SOFTMAX(float, softmax_f32)
SOFTMAX(half, softmax_f16)
SOFTMAX(nv_bfloat16, softmax_bf16)

// `beta` may be null.
extern "C" __global__ void layer_norm(const float *__restrict__ in, const float *__restrict__ gamma,
                                      const float *__restrict__ beta, float *__restrict__ out, int cols, float eps) {
    const float *x = in + blockIdx.x * cols;
    float sum = 0.0f;
    for (int col = threadIdx.x; col < cols; col += blockDim.x) sum += x[col];
    const float mean = block_sum(sum) / cols;

    float squares = 0.0f;
    for (int col = threadIdx.x; col < cols; col += blockDim.x) squares += (x[col] - mean) * (x[col] - mean);
    const float inverse_deviation = rsqrtf(block_sum(squares) / cols + eps);
    for (int col = threadIdx.x; col < cols; col += blockDim.x) {
        const float shift = beta ? __ldg(&beta[col]) : 0.0f;
        out[blockIdx.x * cols + col] = (x[col] - mean) * inverse_deviation * __ldg(&gamma[col]) + shift;
    }
}

// Adds `in` to the residual in place, and normalises the sum. `cols` is even.
extern "C" __global__ void add_rms_norm(const half *__restrict__ in, half *__restrict__ residual,
                                        const half *__restrict__ weight, half *__restrict__ out, int cols, float eps) {
    const int pairs = cols / 2, base = blockIdx.x * pairs;
    const half2 *in2 = reinterpret_cast<const half2 *>(in) + base;
    const half2 *weight2 = reinterpret_cast<const half2 *>(weight);
    half2 *residual2 = reinterpret_cast<half2 *>(residual) + base;
    half2 *out2 = reinterpret_cast<half2 *>(out) + base;

    float squares = 0.0f;
    for (int i = threadIdx.x; i < pairs; i += blockDim.x) {
        residual2[i] = __hadd2(residual2[i], in2[i]);
        const float2 wide = __half22float2(residual2[i]);
        squares += wide.x * wide.x + wide.y * wide.y;
    }
    const float scale = rsqrtf(block_sum(squares) / cols + eps);
    for (int i = threadIdx.x; i < pairs; i += blockDim.x) {
        const half2 sum = residual2[i];
        out2[i] = __floats2half2_rn(__low2float(sum) * scale, __high2float(sum) * scale) * __ldg(&weight2[i]);
    }
}

struct Layout {
    int64_t sizes[4], strides[4];
    int64_t rank;

    __device__ int64_t offset(int64_t index) const {
        int64_t at = 0;
        for (int axis = rank - 1; axis >= 0; --axis) {
            at += index % sizes[axis] * strides[axis];
            index /= sizes[axis];
        }
        return at;
    }
};

#define UNARY(T, NAME, EXPRESSION) \
    extern "C" __global__ void NAME(const T *in, const Layout layout, T *out, int n) { \
        GRID_STRIDE_LOOP(i, n) { \
            const float x = static_cast<float>(in[layout.offset(i)]); \
            out[i] = static_cast<T>(EXPRESSION); \
        } \
    }
#define UNARY_FOR_ALL(NAME, EXPRESSION) \
    UNARY(float, NAME##_f32, EXPRESSION) \
    UNARY(__half, NAME##_f16, EXPRESSION) \
    UNARY(__nv_bfloat16, NAME##_bf16, EXPRESSION)
UNARY_FOR_ALL(gelu, 0.5f * x * (1.0f + erff(x * (float)M_SQRT1_2)))
UNARY_FOR_ALL(gelu_tanh, 0.5f * x * (1.0f + tanhf(0.7978845608f * (x + 0.044715f * x * x * x))))
UNARY_FOR_ALL(silu, __fdividef(x, 1.0f + __expf(-x)))

extern "C" __global__ void relu6_f16(__half *values, int n) {
    GRID_STRIDE_LOOP(i, n) {
#if __CUDA_ARCH__ >= 800 && CUDART_VERSION >= 11070
        values[i] = __hmin(__hmax(values[i], __float2half(0.0f)), __int2half_rn(6));
#else
        values[i] = __float2half(fminf(fmaxf(__half2float(values[i]), 0.0f), 6.0f));
#endif
    }
}
