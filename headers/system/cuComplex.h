/* Found only by cuBLAS and cuFFT: see wrappers/cuda_types.h. */
