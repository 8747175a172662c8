// Passing values from one block to later blocks of the same launch.
//
// Each block takes a *tile* of the input. A *word* holds a value together with the sign that it is
// ready, so no fence is needed. The host zeroes the words before the launch.
#pragma once

#include "block.cuh"

// Returns the number of the block's tile. Tiles are handed out in order, so whichever tile a block
// waits for has already started.
INLINE unsigned take_tile(u64 *next) {
    __shared__ unsigned tile;
    if (thread_index() == 0) tile = atomicAdd((unsigned *)next, 1u);
    sync_block();
    return tile;
}

// `volatile` would put a CPU kernel in lockstep, which is slow.
#ifdef GPU_RT_CPU
INLINE u64 read_word(u64 *word) { return atomicOr(word, 0ull); }
INLINE void write_word(u64 *word, u64 value) { atomicExch(word, value); }
#else
INLINE u64 read_word(u64 *word) { return *(volatile u64 *)word; }
INLINE void write_word(u64 *word, u64 value) { *(volatile u64 *)word = value; }
#endif

// Waits until the word is at least `least`, and returns it.
INLINE u64 await_word(u64 *word, u64 least) {
    u64 value;
    do value = read_word(word);
    while (value < least);
    return value;
}
