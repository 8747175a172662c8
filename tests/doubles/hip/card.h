// The AMD cards that the HIP double can imitate. The double is a mock of AMD's libraries that
// forwards to CUDA, so each card has NVIDIA's warps of 32, whatever the real one has.
#pragma once

#include <cstdlib>
#include <string_view>

#include "log.h"

// The features that a card can lack, as bits of `Card::lacks`.
enum Lack {
    IMAGES = 1 << 0,
    VOLUME_FILTERING = 1 << 1,
    MANAGED_MEMORY = 1 << 2,
    POOLS = 1 << 3,
    MAPPING = 1 << 4,
    COOPERATION = 1 << 5,
    PEER_ACCESS = 1 << 6,
    SERIAL_NUMBER = 1 << 7,
    // A card that lacks SOUND_POOLS or SOUND_MAPPING reports support for pools or virtual memory,
    // but loses data in that memory. The pool bug is only on ROCm 7.
    SOUND_POOLS = 1 << 8,
    SOUND_MAPPING = 1 << 9,
};

struct Card {
    const char *target;
    int lacks;
};

constexpr Card CARDS[] = {
    {"gfx908:sramecc+:xnack-", 0},
    {"gfx90a:sramecc+:xnack-", VOLUME_FILTERING},
    {"gfx942:sramecc+:xnack+", IMAGES},
    {"gfx1201", PEER_ACCESS | SERIAL_NUMBER | SOUND_POOLS | SOUND_MAPPING},
    {"gfx900:xnack-", MANAGED_MEMORY | POOLS | MAPPING | COOPERATION},
};

constexpr int SHARED_BYTES = 64 << 10;

// Strips the feature flags from a target: `gfx900:xnack-` gives `gfx900`.
inline std::string_view processor_of(std::string_view target) { return target.substr(0, target.find(':')); }

inline const Card *find_card(std::string_view target) {
    for (const Card &card : CARDS)
        if (processor_of(card.target) == processor_of(target)) return &card;
    return nullptr;
}

// Returns the card that HIP_DOUBLE_CARD names, or the first of CARDS if it is not set.
inline const Card &card() {
    static const Card *const chosen = getenv("HIP_DOUBLE_CARD") ? find_card(getenv("HIP_DOUBLE_CARD")) : CARDS;
    if (!chosen) refuse("HIP_DOUBLE_CARD names no card");
    return *chosen;
}

inline bool card_lacks(Lack lack) { return card().lacks & lack; }
