/* All that RCCL takes from HIP's headers, which are empty here so that they are not bound again. */
typedef struct ihipStream_t *hipStream_t;

#include <stddef.h>

#include <rccl/rccl.h>
