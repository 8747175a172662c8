// The plain types that kernels take from the headers of host libraries.
// launch: 1 1 0
// right: 0
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cufft.h>
#include <driver_functions.h>

#include "../check.cuh"

static_assert(sizeof(cufftReal) == 4 && sizeof(cufftDoubleReal) == 8 && alignof(cufftComplex) == 8 && alignof(cufftDoubleComplex) == 16, "");
static_assert(sizeof(cudaExtent) == 24 && sizeof(cudaPos) == 24 && sizeof(cudaPitchedPtr) == 32, "");
static_assert(sizeof(cudaArray_t) == 8 && sizeof(cudaMipmappedArray_t) == 8, "");

__global__ void k(int *out) {
    const cudaExtent extent = make_cudaExtent(1, 2, 3);
    const cudaPos position = make_cudaPos(4, 5, 6);
    const cudaPitchedPtr rows = make_cudaPitchedPtr(out, 7, 8, 9);
    CHECK(extent.width == 1 && extent.height == 2 && extent.depth == 3 && position.x == 4 && position.y == 5 && position.z == 6);
    CHECK(rows.ptr == out && rows.pitch == 7 && rows.xsize == 8 && rows.ysize == 9);

    const cufftComplex product = cuCmulf(cufftComplex{1, 2}, make_cuComplex(3, 4));
    CHECK(product.x == -5 && product.y == 10);
    CHECK(__half2float(__float2half(2)) == __bfloat162float(__float2bfloat16(2)));
}
