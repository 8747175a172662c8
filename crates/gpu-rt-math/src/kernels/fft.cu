// What an FFT needs around a library's unscaled transform. The host defines Real, ITEMS, and
// RUN: the number of neighbouring elements that a thread takes.
#include "block.cuh"

// With no `source`, it scales in place.
KERNEL fft_scale(const Real *source, Real *target, u64 length, Real factor) {
    if (source) for_each_index<ITEMS>(length, [&](u64 index) { target[index] = source[index] * factor; });
    else for_each_index<ITEMS>(length, [&](u64 index) { target[index] *= factor; });
}

// The shape of the spectra, in complex numbers, and the length of the last real axis.
struct Spectra {
    u64 count, planes, rows, columns, real_columns;
};

// Copies and scales the input of a complex-to-real transform, which a library may overwrite.
//
// The first column, and the last if the real length is even, are their own mirror images. A library's
// result is undefined unless they are Hermitian. NumPy ignores the part that is not, so drop it.
KERNEL fft_hermitian(const Real *__restrict__ source, Real *__restrict__ target, Spectra shape, Real factor) {
    const u64 lines = shape.count * shape.planes * shape.rows, runs = (shape.columns + RUN - 1) / RUN;
    for_each_index<4>(lines * runs, [&](u64 task) {
        const u64 line = task / runs, first = task % runs * RUN, start = line * shape.columns;
        const u64 end = first + items_before(shape.columns, first, RUN);
        for (u64 i = 2 * (start + first); i < 2 * (start + end); i++) target[i] = source[i] * factor;

        const auto symmetrise = [&](u64 column) {
            const u64 row = line % shape.rows, plane = line / shape.rows % shape.planes;
            const u64 mirrored = (shape.planes - plane) % shape.planes * shape.rows + (shape.rows - row) % shape.rows;
            const u64 own = 2 * (start + column), other = 2 * ((line - plane * shape.rows - row + mirrored) * shape.columns + column);
            target[own] = (source[own] / 2 + source[other] / 2) * factor;
            target[own + 1] = own == other ? 0 : (source[own + 1] / 2 - source[other + 1] / 2) * factor;
        };
        if (first == 0) symmetrise(0);
        if (end == shape.columns && shape.real_columns % 2 == 0) symmetrise(end - 1);
    });
}

// The numbers in each line of some data, and the parts of each number: 1 if real, and 2 if complex.
struct Line {
    u64 columns, parts;
};

// Copies and scales lines, cutting them short or padding them with zeros, and likewise their numbers.
// The columns after the first and before `doubled_end` count twice.
KERNEL fft_resize(const Real *__restrict__ source, Line from, Real *__restrict__ target, Line to, u64 lines, u64 doubled_end, Real factor) {
    for_each_index<4>(lines * to.columns, [&](u64 index) {
        const u64 line = index / to.columns, column = index % to.columns;
        const Real weight = column > 0 && column < doubled_end ? 2 * factor : factor;
        for (u64 part = 0; part < to.parts; part++) {
            const bool exists = column < from.columns && part < from.parts;
            target[index * to.parts + part] = exists ? source[(line * from.columns + column) * from.parts + part] * weight : 0;
        }
    });
}
