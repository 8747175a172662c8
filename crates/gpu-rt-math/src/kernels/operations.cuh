// The ways to combine two values. As in NumPy, a NaN wins both a minimum and a maximum.
#pragma once

#include <limits>
#include <type_traits>

#include "block.cuh"

// Returns `b` if it is better or a NaN, and otherwise `a`. With `?:`, g++ would branch on floats.
template <class T> INLINE T winner(T a, T b, bool is_b_better) {
    if constexpr (!std::numeric_limits<T>::has_infinity) return is_b_better ? b : a;
    else {
        std::conditional_t<sizeof(T) == 4, unsigned, u64> bits, of_b, mask = is_b_better | (b != b);
        memcpy(&bits, &a, sizeof a), memcpy(&of_b, &b, sizeof b);
        bits ^= (bits ^ of_b) & -mask;
        memcpy(&a, &bits, sizeof a);
        return a;
    }
}

template <class T> struct Sum {
    static INLINE T identity() { return 0; }
    static INLINE T combine(T a, T b) { return a + b; }
};

template <class T> struct Min {
    typedef std::numeric_limits<T> Limits;
    static INLINE T identity() { return Limits::has_infinity ? Limits::infinity() : Limits::max(); }
    static INLINE T combine(T a, T b) { return winner(a, b, b < a); }
};

template <class T> struct Max {
    typedef std::numeric_limits<T> Limits;
    static INLINE T identity() { return Limits::has_infinity ? -Limits::infinity() : Limits::lowest(); }
    static INLINE T combine(T a, T b) { return winner(a, b, b > a); }
};
