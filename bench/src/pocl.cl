// `sum_with_barriers` of cpu.cu, in OpenCL C.
__kernel void sum_with_barriers(__global const unsigned *in, __global unsigned *sums) {
    __local unsigned partial[256];
    const unsigned thread = get_local_id(0), block = get_group_id(0);
    partial[thread] = in[block * 256 + thread];
    for (unsigned step = 128; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (thread < step) partial[thread] += partial[thread + step];
    }
    if (thread == 0) sums[block] = partial[0];
}
