/* Found only by hipBLAS and hipFFT: see wrappers/hip_types.h. */
