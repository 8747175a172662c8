// Sets `target = activation(source + beta * target + bias)` for a batch of matrices. It finishes a
// product that a library could not fuse, and also converts and packs a product's factors.
//
// The host defines Source, Target, Value, Activation, CONJUGATE, and RUN: the number of neighbouring
// elements that a thread takes.
#include "activations.cuh"

// A *line* is a row or a column, whichever is contiguous.
struct Shape {
    u64 batch, lines, line_length;
    u64 source_leading, source_stride, target_leading, target_stride;
    // Whether the bias has an element for each line, and not for each place in a line.
    u64 is_bias_by_line;
};

KERNEL epilogue(Shape shape, const Source *__restrict__ source, Target *__restrict__ target, const Target *__restrict__ bias, Value beta) {
    const u64 runs = (shape.line_length + RUN - 1) / RUN;
    const bool reads_target = beta != Value(0), is_beta_one = beta == Value(1);
    for_each_index<4>(shape.batch * shape.lines * runs, [&](u64 task) {
        const u64 first = task % runs * RUN, line = task / runs % shape.lines, matrix = task / runs / shape.lines;
        const u64 from = matrix * shape.source_stride + line * shape.source_leading;
        const u64 to = matrix * shape.target_stride + line * shape.target_leading;
        const u64 end = first + items_before(shape.line_length, first, RUN);
        for (u64 i = first; i < end; i++) {
            Value value = source ? convert<Value>(source[from + i]) : Value(0);
#if CONJUGATE
            value = thrust::conj(value);
#endif
            // A complex 1 times an infinity would give a NaN.
            if (is_beta_one) value += convert<Value>(target[to + i]);
            else if (reads_target) value += beta * convert<Value>(target[to + i]);
            if (bias) value += convert<Value>(bias[shape.is_bias_by_line ? line : i]);
            target[to + i] = Target(Activation(value));
        }
    });
}
