// The ways to combine two values. As in NumPy, a NaN wins both a minimum and a maximum.
#pragma once

#include <limits>

#include "block.cuh"

template <class T> struct Sum {
    static INLINE T identity() { return 0; }
    static INLINE T combine(T a, T b) { return a + b; }
};

template <class T> struct Min {
    typedef std::numeric_limits<T> Limits;
    static INLINE T identity() { return Limits::has_infinity ? Limits::infinity() : Limits::max(); }
    static INLINE T combine(T a, T b) { return (b < a) | (b != b) ? b : a; }
};

template <class T> struct Max {
    typedef std::numeric_limits<T> Limits;
    static INLINE T identity() { return Limits::has_infinity ? -Limits::infinity() : Limits::lowest(); }
    static INLINE T combine(T a, T b) { return (b > a) | (b != b) ? b : a; }
};
