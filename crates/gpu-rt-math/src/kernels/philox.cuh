// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
#pragma once

#include "block.cuh"

struct Bits {
    unsigned words[4];
    INLINE u64 pair(unsigned index) const { return u64(words[2 * index + 1]) << 32 | words[2 * index]; }
};

INLINE Bits philox(u64 seed, u64 sequence, u64 index) {
    unsigned a = unsigned(index), b = index >> 32, c = unsigned(sequence), d = sequence >> 32;
    unsigned low_key = unsigned(seed), high_key = seed >> 32;
    UNROLL for (unsigned round = 0; round < 10; round++) {
        const u64 from_a = u64(a) * 0xD2511F53u, from_c = u64(c) * 0xCD9E8D57u;
        a = unsigned(from_c >> 32) ^ b ^ low_key, b = unsigned(from_c);
        c = unsigned(from_a >> 32) ^ d ^ high_key, d = unsigned(from_a);
        low_key += 0x9E3779B9u, high_key += 0xBB67AE85u;
    }
    return {{a, b, c, d}};
}
