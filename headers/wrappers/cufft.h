#include "cuda_types.h"

#include <cufft.h>
