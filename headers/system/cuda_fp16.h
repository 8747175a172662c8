/* Found only by NCCL, whose release has no CUDA headers: see wrappers/nccl.h. */
