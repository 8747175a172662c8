// CUDART_VERSION is 13000 on HIP and the CPU, which promises this header. No kernel uses it.
// launch: 1 4 0
// right: 0 2 4 6
#include <cuda_runtime.h>
#if CUDART_VERSION >= 12080
#include <cuda_fp4.h>
#endif
__global__ void k(int *out) { out[threadIdx.x] = 2 * threadIdx.x; }
