// to = times * from + add, after `dawdle` turns of a delay loop. The result shows the order in
// which several launches ran. It may be launched as programmatic.
extern "C" __global__ void step(const unsigned *from, unsigned *to, unsigned times, unsigned add, unsigned n, unsigned dawdle) {
    cudaTriggerProgrammaticLaunchCompletion();
    cudaGridDependencySynchronize();
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    for (volatile unsigned spins = 0; spins < dawdle;) spins = spins + 1;
    to[i] = times * from[i] + add;
}

__device__ unsigned table[16];
