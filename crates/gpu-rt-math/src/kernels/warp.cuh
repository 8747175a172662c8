// Shuffles, sums and scans within a warp, for values of any type.
#pragma once

#include "block.cuh"

// Passes each 32-bit word of `value` through `shuffle`.
template <class T, class Shuffle> INLINE T by_words(T value, Shuffle shuffle) {
    if constexpr (LANES > 1) {
        unsigned words[(sizeof(T) + 3) / 4] = {};
        memcpy(words, &value, sizeof value);
        UNROLL for (unsigned &word : words) word = shuffle(word);
        memcpy((void *)&value, words, sizeof value);
    }
    return value;
}

template <class T> INLINE T from_lane(T value, unsigned lane) {
    return by_words(value, [=](unsigned word) { return __shfl_sync(ALL_LANES, word, lane); });
}

template <class T> INLINE T from_lane_below(T value, unsigned distance) {
    return by_words(value, [=](unsigned word) { return __shfl_up_sync(ALL_LANES, word, distance); });
}

// Gives each lane the combined values of its group of `width` lanes, a power of two.
template <class Operation, class T> INLINE T warp_reduce(T value, unsigned width = LANES) {
    UNROLL for (unsigned flip = 1; flip < LANES; flip *= 2)
        if (flip < width)
            value = Operation::combine(value, by_words(value, [=](unsigned word) { return __shfl_xor_sync(ALL_LANES, word, flip); }));
    return value;
}

// Gives each lane the combined values of the lanes up to and including itself.
template <class Operation, class T> INLINE T warp_scan(T value) {
    UNROLL for (unsigned distance = 1; distance < LANES; distance *= 2) {
        const T below = from_lane_below(value, distance);
        if (lane_index() >= distance) value = Operation::combine(below, value);
    }
    return value;
}
