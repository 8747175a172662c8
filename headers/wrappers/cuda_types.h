/* What cuBLAS and cuFFT take from CUDA's headers, besides library_types.h. Those headers are empty
 * here so that they are not bound again. */
typedef struct CUstream_st *cudaStream_t;
typedef struct __attribute__((aligned(8))) cuComplex { float x, y; } cuComplex;
typedef struct __attribute__((aligned(16))) cuDoubleComplex { double x, y; } cuDoubleComplex;

#include <stddef.h>
