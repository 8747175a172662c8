#include "cuda_types.h"

#include <cublas_v2.h>

/* These rename functions that do not exist. */
#undef cublasCrotg_64
#undef cublasDrotg_64
#undef cublasDrotmg_64
#undef cublasSrotg_64
#undef cublasSrotmg_64
#undef cublasZrotg_64
