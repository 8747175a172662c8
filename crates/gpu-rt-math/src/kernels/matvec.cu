// Sets `y = activation(alpha * matrix * x + beta * y + bias)` for 16-bit factors. A group of threads
// takes each row, so every byte of the matrix is read once, in aligned runs of 16.
//
// The host defines Input, Target and Activation.
#include "activations.cuh"
#include "warp.cuh"

constexpr unsigned RUN = 8;
// The runs that a thread loads before it uses any. It needs several to keep the memory busy.
constexpr unsigned IN_FLIGHT = 4;
// Later blocks start only as these finish, so they never wait for the kernel before.
constexpr unsigned EARLY_BLOCKS = 1024;

using Run = Vector<Input, RUN>;

struct Add {
    static INLINE float combine(float a, float b) { return a + b; }
};

struct Shape {
    u64 rows, runs, leading, y_stride, bias_stride, group_log2;
};

// No pointer is `__restrict__`, since that would let the compiler move a load above the wait.
KERNEL matvec(Shape shape, const Input *matrix, const Input *x, Target *y, const Target *bias, float alpha, float beta) {
    cudaTriggerProgrammaticLaunchCompletion();
    const unsigned group = 1u << shape.group_log2, member = thread_index() & (group - 1);
    const u64 row = (u64(blockIdx.x) * THREADS + thread_index()) >> shape.group_log2;
    const unsigned runs = row < shape.rows ? unsigned(shape.runs) : 0;
    const Run *of_row = (const Run *)(matrix + (runs ? row : 0) * shape.leading), *of_x = (const Run *)x;
    const bool stores = runs > 0 && member == 0;

    // The kernel before may still be writing the matrix. A hint to L2 is safe, since writes go there too.
    if (blockIdx.x < EARLY_BLOCKS) {
        UNROLL for (unsigned k = 0; k < IN_FLIGHT; k++)
            if (member + k * group < runs) asm volatile("prefetch.global.L2 [%0];" ::"l"(of_row + member + k * group));
    }
    cudaGridDependencySynchronize();

    float sums[RUN] = {};
    const Target old = stores && beta != 0 ? y[row * shape.y_stride] : Target(0.0f);
    const Target own_bias = stores && bias ? bias[row * shape.bias_stride] : Target(0.0f);
    for (unsigned first = member; first < runs; first += IN_FLIGHT * group) {
        Run a[IN_FLIGHT], b[IN_FLIGHT];
        UNROLL for (unsigned k = 0; k < IN_FLIGHT; k++)
            if (first + k * group < runs) a[k] = of_row[first + k * group], b[k] = of_x[first + k * group];
        UNROLL for (unsigned k = 0; k < IN_FLIGHT; k++)
            if (first + k * group < runs) {
                UNROLL for (unsigned i = 0; i < RUN; i++) sums[i] += float(a[k].items[i]) * float(b[k].items[i]);
            }
    }
    float sum = ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
    sum = warp_reduce<Add>(sum, group);
    if (group > LANES) {
        __shared__ float of_warps[WARPS];
        if (lane_index() == 0) of_warps[warp_index()] = sum;
        sync_block();
        if (stores)
            for (unsigned warp = 1; warp < group / LANES; warp++) sum += of_warps[warp_index() + warp];
    }
    if (stores) y[row * shape.y_stride] = Target(Activation(alpha * sum + beta * float(old) + float(own_bias)));
}
