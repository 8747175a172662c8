// Running totals. The host defines Input, Output, IS_INCLUSIVE, and what scan.cuh asks for.
#include "scan.cuh"

KERNEL scan(const Input *input, Output *output, u64 length, u64 *words) {
    const unsigned tile = take_tile(words);
    const u64 first = u64(tile) * TILE;
    const unsigned count = items_before(length, first, TILE);
    Value items[ROUNDS][VECTOR], totals[ROUNDS];
    load_tile(input + first, count, items, Operation::identity(), [](Input item) { return convert<Value>(item); });
    UNROLL for (unsigned round = 0; round < ROUNDS; round++) {
        Value total = items[round][0];
        if (!IS_INCLUSIVE) items[round][0] = Operation::identity();
        UNROLL for (unsigned i = 1; i < VECTOR; i++) {
            const Value next = Operation::combine(total, items[round][i]);
            items[round][i] = IS_INCLUSIVE ? next : total;
            total = next;
        }
        totals[round] = total;
    }
    scan_vectors(totals, tile, (Node *)(words + 1));

    output += first;
    const bool has_vectors = count == TILE && Vector<Output, VECTOR>::fits(output);
    UNROLL for (unsigned round = 0; round < ROUNDS; round++) {
        Vector<Output, VECTOR> vector;
        UNROLL for (unsigned i = 0; i < VECTOR; i++) vector.items[i] = Output(Operation::combine(totals[round], items[round][i]));
        if (has_vectors) *(Vector<Output, VECTOR> *)(output + start_of(round)) = vector;
        else {
            UNROLL for (unsigned i = 0; i < VECTOR; i++)
                if (start_of(round) + i < count) output[start_of(round) + i] = vector.items[i];
        }
    }
}
