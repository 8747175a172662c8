// Kernels, and the host functions that launch them, as files for nvcc have both.
#include <cuda_runtime.h>
#include <iostream>
#include <vector>

#define INLINE __device__ __forceinline__
#define HELPER static INLINE
#define KERNEL(name, value) extern "C" __global__ void made_##name(int *out) { *out = value; }
#define LAUNCHER(name) \
    extern "C" void launch_##name(int *out, void *stream) { \
        made_##name<<<1, 1, 0, static_cast<cudaStream_t>(stream)>>>(out); /* { */ \
    }
#define CALL(n) ops::fill<n><<<1, 1>>>(out)

cudaError_t time_launch(cudaEvent_t start, cudaStream_t stream);

namespace ops {
struct __align__(8) Pair { int a, b; };
HELPER int twice(int x) { return 2 * x; }
template <int N> __global__ void __launch_bounds__(32) fill(int *out) { *out = twice(N); }

template <class T = int>
void run(std::vector<T> &out) {
    std::cout << "déjà vu }\n" << '}'; // }
#if CUDART_VERSION >= 12000
    fill<1><<<1, 1>>>(out.data());
#else
    throw 1;
#endif
}
} // namespace ops

KERNEL(one, 1)
KERNEL(two, 2)
static cudaError_t check(int *out) {
    CALL(2);
    return cudaGetLastError();
}
LAUNCHER(one)
LAUNCHER(two)

extern "C" {
void launch(int *out)
{
    if (check(out) != cudaSuccess) { exit(1); }
}
}

int main() {
    int *out;
    cudaMalloc(&out, sizeof(ops::Pair));
    launch(out);
}

__global__ void last(int *out) { *out = __LINE__; }
