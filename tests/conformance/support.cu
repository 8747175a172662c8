// The kernels of `Fixture::module` in support.rs.
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

extern "C" __global__ void saxpy(float a, const float *x, float *y, unsigned n) {
    if (INDEX < n) y[INDEX] += a * x[INDEX];
}

// to = 3 * from + add: the result shows the order in which several of these ran.
extern "C" __global__ void step(const unsigned *from, unsigned *to, unsigned add, unsigned n) {
    if (INDEX < n) to[INDEX] = 3 * from[INDEX] + add;
}

extern "C" __global__ void hold(const volatile unsigned *is_open) {
    while (!*is_open) {}
}
