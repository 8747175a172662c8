/* Found only by cuBLASLt: see wrappers/cublasLt.h. */
