/* Found only by cuBLAS: see wrappers/cuda_types.h. */
