#include "hip_types.h"

/* In ROCm 6, this gives each function's name the meaning that it has in ROCm 7. */
#define HIPBLAS_V2
#include <hipblas/hipblas.h>

/* The first is a keyword, and the second is C++. */
#undef HIPBLAS_CLANG_STATIC
#undef HIPBLAS_DATATYPE_INVALID
