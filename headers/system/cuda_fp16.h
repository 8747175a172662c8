/* Found only by NCCL and cuBLAS: see wrappers/nccl.h and wrappers/cuda_types.h. */
