/* Found only by RCCL, whose release has no HIP headers: see wrappers/rccl.h. */
