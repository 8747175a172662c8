// Keeps the items whose flags are not zero.
//
// The host defines Input, the type of a flag; Word and WORDS, which make up an item; Count; and what
// scan.cuh asks for.
#include "scan.cuh"

struct Item {
    Word words[WORDS];
};

KERNEL select_flagged(const Item *__restrict__ items, const Input *flags, Item *__restrict__ output, Count *selected, u64 length, u64 *words) {
    const unsigned tile = take_tile(words);
    const u64 first = u64(tile) * TILE;
    bool is_kept[ROUNDS][VECTOR];
    load_tile(flags + first, items_before(length, first, TILE), is_kept, false, [](Input flag) { return flag != 0; });
    Value places[ROUNDS];
    UNROLL for (unsigned round = 0; round < ROUNDS; round++) {
        unsigned kept = 0;
        UNROLL for (bool flag : is_kept[round]) kept += flag;
        places[round] = kept;
    }
    scan_vectors(places, tile, (Node *)(words + 1));

    UNROLL for (unsigned round = 0; round < ROUNDS; round++) {
        const Item *vector = items + first + start_of(round);
#if THREADS == 1
        // A processor would mispredict a branch on each flag.
        unsigned kept = 0, indices[VECTOR];
        for (unsigned i = 0; i < VECTOR; i++) indices[kept] = i, kept += is_kept[round][i];
        for (unsigned i = 0; i < kept; i++) output[places[round]++] = vector[indices[i]];
#else
        UNROLL for (unsigned i = 0; i < VECTOR; i++)
            if (is_kept[round][i]) output[places[round]++] = vector[i];
#endif
    }
    if (tile == gridDim.x - 1 && thread_index() == THREADS - 1) *selected = Count(places[ROUNDS - 1]);
}
