/* All that NCCL takes from CUDA's headers, which are empty here so that they are not bound again. */
typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;

#include <stddef.h>

#include <nccl.h>
