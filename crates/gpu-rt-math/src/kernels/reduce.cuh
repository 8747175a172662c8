// Reduces each row of a matrix, as a tree whose shape depends only on the row's length and stride.
//
// A row is cut into *segments*, and a *group* of threads reduces each. If a row has several, their
// results form a shorter row of *partials*, which the next launch reduces.
//
// The host defines:
// - Value, the type to compute in, and Operation;
// - Output, and LOCATE, which asks for the position of the result in its row;
// - VECTOR and ROUNDS: a thread takes VECTOR neighbouring items, up to ROUNDS times.
#pragma once

#include "operations.cuh"
#include "warp.cuh"

struct Rows {
    u64 count, length, stride, item_stride, rows_per_matrix, matrix_stride, segments, group_bits;
};

struct Results {
    Output *output;
    Value *partials;
    u64 *positions;
};

// Reads with a hint that keeps the cache for other data, such as the partials.
template <class T> INLINE T read_once(const T *address) {
#ifdef GPU_RT_CUDA
    if constexpr (sizeof(T) == sizeof(uint4)) {
        const uint4 words = __ldcs((const uint4 *)address);
        T value;
        memcpy((void *)&value, &words, sizeof value);
        return value;
    }
#endif
    return *address;
}

// Reads a row's items from memory.
template <class T> struct Stored {
    const T *items;
    // If the items are partials, the positions that they came from.
    const u64 *positions;

    INLINE Value at(u64 offset) const { return convert<Value>(items[offset]); }
    INLINE bool has_vectors(u64 offset) const { return Vector<T, VECTOR>::fits(items + offset); }
    INLINE void load(u64 offset, Value (&values)[VECTOR]) const {
        const auto vector = read_once((const Vector<T, VECTOR> *)(items + offset));
        UNROLL for (unsigned i = 0; i < VECTOR; i++) values[i] = convert<Value>(vector.items[i]);
    }
};

// Computes a row's items from their offsets.
template <class At> struct Computed {
    At at;

    INLINE bool has_vectors(u64) const { return true; }
    INLINE void load(u64 offset, Value (&values)[VECTOR]) const {
        UNROLL for (unsigned i = 0; i < VECTOR; i++) values[i] = at(offset + i);
    }
};

// Gives each thread the combined values of its group.
template <class Combine, class T> INLINE T group_reduce(T value, unsigned group) {
    value = warp_reduce<Combine>(value, group);
    if (group <= LANES) return value;
    __shared__ Vector<unsigned char, sizeof(T)> of_warps[WARPS];
    sync_block();
    if (lane_index() == 0) memcpy(&of_warps[warp_index()], &value, sizeof value);
    sync_block();
    const unsigned warps = group / LANES;
    memcpy((void *)&value, &of_warps[(warp_index() & -warps) + (lane_index() & (warps - 1))], sizeof value);
    return warp_reduce<Combine>(value, warps);
}

// Combines one thread's vectors into `totals`. They start at `index`, and are `step` apart.
template <class Load, class At>
INLINE void accumulate(Value (&totals)[VECTOR], unsigned index, unsigned step, unsigned count, Load load, At at) {
    Value v[4][VECTOR];
    for (; index + 3 * step + VECTOR <= count; index += 4 * step) {
        UNROLL for (unsigned round = 0; round < 4; round++) load(index + round * step, v[round]);
        UNROLL for (unsigned i = 0; i < VECTOR; i++) {
            const Value four = Operation::combine(Operation::combine(v[0][i], v[1][i]), Operation::combine(v[2][i], v[3][i]));
            totals[i] = Operation::combine(totals[i], four);
        }
    }
    for (; index + VECTOR <= count; index += step) {
        load(index, v[0]);
        UNROLL for (unsigned i = 0; i < VECTOR; i++) totals[i] = Operation::combine(totals[i], v[0][i]);
    }
    UNROLL for (unsigned i = 0; i < VECTOR - 1; i++) {
        if (index + i >= count) break;
        totals[i] = Operation::combine(totals[i], at(index + i));
    }
}

template <unsigned N> INLINE Value tree(const Value *values) {
    if constexpr (N == 1) return *values;
    else {
        Value halved[N / 2];
        UNROLL for (unsigned i = 0; i < N / 2; i++) halved[i] = Operation::combine(values[i], values[i + N / 2]);
        return tree<N / 2>(halved);
    }
}

template <class Source> INLINE void reduce(Source source, Rows rows, Results results) {
    const unsigned group_bits = THREADS == 1 ? 0 : rows.group_bits, group = 1 << group_bits, step = group * VECTOR, rank = thread_index() & (group - 1);
    const u64 tasks = rows.count * rows.segments, per_block = THREADS >> group_bits;
    for (u64 first = blockIdx.x * per_block; first < tasks; first += gridDim.x * per_block) {
        const u64 task = first + (thread_index() >> group_bits);
        // Neighbouring groups take whatever is nearest in memory.
        u64 row = task, segment = 0;
        if (rows.count == 1) row = 0, segment = task;
        else if (rows.segments > 1 && rows.item_stride == 1) row = task / rows.segments, segment = task % rows.segments;
        else if (rows.segments > 1) row = task % rows.count, segment = task / rows.count;
        const u64 matrix = row < rows.rows_per_matrix ? 0 : row / rows.rows_per_matrix, column = segment * step * ROUNDS;
        const u64 start = matrix * rows.matrix_stride + (row - matrix * rows.rows_per_matrix) * rows.stride + column * rows.item_stride;
        const unsigned count = task < tasks ? items_before(rows.length, column, step * ROUNDS) : 0;
        const auto at = [&](unsigned index) { return source.at(start + index * rows.item_stride); };

        Value totals[VECTOR];
        UNROLL for (Value &total : totals) total = Operation::identity();
        if (rows.item_stride == 1 && source.has_vectors(start)) {
            accumulate(totals, rank * VECTOR, step, count, [&](unsigned index, Value (&values)[VECTOR]) { source.load(start + index, values); }, at);
        } else {
            accumulate(totals, rank * VECTOR, step, count, [&](unsigned index, Value (&values)[VECTOR]) {
                UNROLL for (unsigned i = 0; i < VECTOR; i++) values[i] = at(index + i);
            }, at);
        }
        const Value total = group_reduce<Operation>(tree<VECTOR>(totals), group);

#if LOCATE
        // Only the few items whose total won are read again.
        const auto is_result = [&](Value value) { return value == total || value != value; };
        unsigned found = ~0u;
        UNROLL for (unsigned i = 0; i < VECTOR; i++) {
            if (!is_result(totals[i])) continue;
            UNROLL for (unsigned round = 0; round < ROUNDS; round++) {
                const unsigned index = rank * VECTOR + round * step + i;
                if (index < count && is_result(at(index))) found = min(found, index);
            }
        }
        found = group_reduce<Min<unsigned>>(found, group);
#endif
        if (rank != 0 || task >= tasks) continue;
        const u64 slot = row * rows.segments + segment;
        if (rows.segments > 1) results.partials[slot] = total;
#if LOCATE
        const u64 position = source.positions ? source.positions[start + found] : column + found;
        if (rows.segments > 1) results.positions[slot] = position;
        else results.output[row] = Output(position);
#else
        else results.output[row] = Output(total);
#endif
    }
}

KERNEL reduce_partials(Rows rows, Output *output, Value *partials, u64 *positions, const Value *input, const u64 *input_positions) {
    reduce(Stored<Value>{input, input_positions}, rows, {output, partials, positions});
}
