#include "cuda_types.h"

typedef struct FILE FILE;

#include <cublasLt.h>
