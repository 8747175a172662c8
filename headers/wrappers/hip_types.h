/* What hipBLAS and hipFFT take from HIP's headers, besides library_types.h. Those headers are empty
 * here so that they are not bound again. */
#define __HIP_PLATFORM_AMD__
typedef struct ihipStream_t *hipStream_t;
typedef struct hipComplex { float x, y; } hipComplex;
typedef struct hipDoubleComplex { double x, y; } hipDoubleComplex;

#include <stddef.h>
