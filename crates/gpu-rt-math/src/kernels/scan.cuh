// A scan in one pass, whose order of operations is the same at every run.
//
// The usual "decoupled look-back" adds up whatever earlier tiles have finished, so its float sums
// vary. Here the tiles are the leaves of a fixed tree with 32 children to a node. The last tile of a
// node publishes that node's total, and each tile adds up its earlier siblings at every level.
//
// The host defines Value and Operation, and VECTOR and ROUNDS: a thread takes VECTOR neighbouring
// items, ROUNDS times.
#pragma once

#include "operations.cuh"
#include "tiles.cuh"
#include "warp.cuh"

constexpr unsigned TILE = THREADS * ROUNDS * VECTOR, LEVELS = 6, CHILD_BITS = 5, CHILDREN = 1 << CHILD_BITS;

// A node's total, with 32 bits in each word.
struct Node {
    static constexpr unsigned PARTS = (sizeof(Value) + 3) / 4;
    static constexpr u64 READY = 1ull << 32;
    u64 words[PARTS];

    INLINE void publish(Value total) {
        unsigned parts[PARTS] = {};
        memcpy(parts, &total, sizeof total);
        UNROLL for (unsigned i = 0; i < PARTS; i++) write_word(&words[i], READY | parts[i]);
    }

    INLINE Value await() {
        unsigned parts[PARTS];
        UNROLL for (unsigned i = 0; i < PARTS; i++) parts[i] = unsigned(await_word(&words[i], READY));
        Value total;
        memcpy(&total, parts, sizeof total);
        return total;
    }
};

// Returns the node that holds `tile` at `level`. The levels are stored one after another.
INLINE Node *node_of(Node *nodes, unsigned tile, unsigned level) {
    for (unsigned below = 0; below < level; below++) nodes += gridDim.x >> CHILD_BITS * below;
    return nodes + (tile >> CHILD_BITS * level);
}

// Publishes this tile's total, and returns that of all earlier tiles.
INLINE Value look_back(Node *nodes, unsigned tile, Value total) {
    __shared__ Value of_siblings[LEVELS];
    const auto ends_node = [&](unsigned level) { return (tile + 1) % (1u << CHILD_BITS * level) == 0; };
    if (thread_index() == 0) nodes[tile].publish(total);
    for (unsigned level = warp_index(); level < LEVELS; level += WARPS) {
        const unsigned earlier = (tile >> CHILD_BITS * level) % CHILDREN;
        Value sum = Operation::identity();
        for (unsigned i = lane_index(); i < earlier; i += LANES) sum = Operation::combine(sum, (node_of(nodes, tile, level) - earlier + i)->await());
        sum = warp_reduce<Operation>(sum);
        if (lane_index() != 0) continue;
        of_siblings[level] = sum;
        // If this waited for the higher levels, the nodes of level 1 would finish one at a time.
        if (level == 0 && ends_node(1)) node_of(nodes, tile, 1)->publish(Operation::combine(sum, total));
    }
    sync_block();
    Value before = of_siblings[0];
    UNROLL for (unsigned level = 1; level < LEVELS; level++) {
        before = Operation::combine(of_siblings[level], before);
        if (thread_index() == 0 && level + 1 < LEVELS && ends_node(level + 1))
            node_of(nodes, tile, level + 1)->publish(Operation::combine(before, total));
    }
    return before;
}

// Returns where in its tile this thread's vector of a round starts.
INLINE unsigned start_of(unsigned round) { return ((warp_index() * ROUNDS + round) * LANES + lane_index()) * VECTOR; }

// Replaces the total of each of this thread's vectors by the total of all that comes before it.
INLINE void scan_vectors(Value (&totals)[ROUNDS], unsigned tile, Node *nodes) {
    // Rounds are added up in runs of 16, to keep chains of additions short.
    Value of_runs = Operation::identity(), of_run = Operation::identity();
    UNROLL for (unsigned round = 0; round < ROUNDS; round++) {
        if (round > 0 && round % 16 == 0) of_runs = Operation::combine(of_runs, of_run), of_run = Operation::identity();
        const Value through = warp_scan<Operation>(totals[round]), below = from_lane_below(through, 1);
        totals[round] = lane_index() == 0 ? of_run : Operation::combine(of_run, below);
        if (round >= 16) totals[round] = Operation::combine(of_runs, totals[round]);
        of_run = Operation::combine(of_run, from_lane(through, LANES - 1));
    }
    __shared__ Value of_warps[WARPS];
    if (lane_index() == 0) of_warps[warp_index()] = Operation::combine(of_runs, of_run);
    sync_block();
    Value before = Operation::identity(), total = Operation::identity();
    UNROLL for (unsigned warp = 0; warp < WARPS; warp++) {
        if (warp == warp_index()) before = total;
        total = Operation::combine(total, of_warps[warp]);
    }
    before = Operation::combine(look_back(nodes, tile, total), before);
    UNROLL for (Value &vector : totals) vector = Operation::combine(before, vector);
}

// Reads this thread's vectors from a tile of `count` items, and gives `padding` for the rest.
template <class T, class Convert>
INLINE void load_tile(const Input *tile, unsigned count, T (&items)[ROUNDS][VECTOR], T padding, Convert converted) {
    if (count == TILE && Vector<Input, VECTOR>::fits(tile)) {
        UNROLL for (unsigned round = 0; round < ROUNDS; round++) {
            const auto vector = *(const Vector<Input, VECTOR> *)(tile + start_of(round));
            UNROLL for (unsigned i = 0; i < VECTOR; i++) items[round][i] = converted(vector.items[i]);
        }
    } else {
        UNROLL for (unsigned round = 0; round < ROUNDS; round++)
            UNROLL for (unsigned i = 0; i < VECTOR; i++)
                items[round][i] = start_of(round) + i < count ? converted(tile[start_of(round) + i]) : padding;
    }
}
