// The first launch of a built-in reduction. The host defines Input, and what reduce.cuh asks for.
#include "reduce.cuh"

KERNEL reduce_rows(Rows rows, Output *output, Value *partials, u64 *positions, const Input *input) {
    reduce(Stored<Input>{input, nullptr}, rows, {output, partials, positions});
}
