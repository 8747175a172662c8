// The kernels of the GPU benchmarks.

#define EACH(i, n) unsigned i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n)

// Each launch adds to `sums`, so the result tells how many ran.
extern "C" __global__ void add(const unsigned *a, const unsigned *b, unsigned *sums, unsigned n) {
    EACH(i, n) sums[i] += a[i] + b[i];
}

extern "C" __global__ void offset(const unsigned *in, const unsigned *shape, unsigned *out, unsigned n) {
    EACH(i, n) out[i] = in[i] + shape[i % 16];
}

extern "C" __global__ void increment(unsigned *values, unsigned n) {
    EACH(i, n) values[i] += 1;
}

// Does an adjustable amount of arithmetic. `scrambled` in apis.rs computes the same in Rust.
extern "C" __global__ void scramble(const unsigned *in, unsigned *out, unsigned rounds, unsigned n) {
    EACH(i, n) {
        unsigned value = in[i];
        for (unsigned round = 0; round < rounds; round++) value = (value ^ value >> 15) * 2654435761u + round;
        out[i] = value;
    }
}

extern "C" __global__ void spin(unsigned long long nanoseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < nanoseconds);
}

// Like `increment`, for a programmatic dependent launch.
extern "C" __global__ void increment_early(unsigned *values, unsigned n) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
#endif
    EACH(i, n) values[i] += 1;
}

// The end of a decode step: counts the token, and says whether another follows.
extern "C" __global__ void count_token(unsigned *count, unsigned *goes_on, unsigned tokens) {
    *goes_on = ++*count % tokens != 0;
}
